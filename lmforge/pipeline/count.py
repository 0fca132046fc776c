"""Tokenised text to each source's n-gram counts, grouped into shards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int64s
from lmforge.core.vocabulary import UNK, Vocabulary
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.blocks import pack_blocks, unpack_blocks
from lmforge.engine.cache import CachedDataset, StageCache, make_stage_key
from lmforge.engine.ops import make_table, union
from lmforge.ngram.counting.corpus_stats import CorpusStats, compute_corpus_stats
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.estimation.config import EstimationConfig, make_config
from lmforge.ngram.sharding.estimate import count_ngram_rows
from lmforge.ngram.sharding.partitioner import Partitioner, make_partitioner
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import compute_word_counts
from lmforge.pipeline.text_table import WORDS, to_batch

# N-grams travel in blocks, since an engine's cost is mostly per row.
COUNTS = pa.schema(
    {"shard": pa.int32(), "source": pa.int32()}
    | {name: pa.binary() for name in ("ids", "tallies", "support")}
)
WORD_IDS = pa.schema({"id": pa.int32(), "word": pa.string()})
_SPARSE = pa.schema({"place": pa.int64(), "value": pa.int64()})
_NO_SOURCE = -1


@dataclass(frozen=True)
class CountConfig:
    """How to count and estimate. `decompose_oov` gives what stands for a word outside the
    vocabulary.

    Counts serve any smoothing and any lower order, so a sweep sets `counted_order` to its highest.
    """

    vocabulary: Vocabulary
    order: int
    smoothing: str
    cutoffs: tuple[int, ...] = ()
    dev: Sentences | None = None
    decompose_oov: Callable[[str], list[str]] | None = None
    counted_order: int = 0
    source_cutoffs: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @property
    def width(self) -> int:
        return max(self.order, self.counted_order)

    @property
    def identity(self) -> tuple[object, ...]:
        cutoffs = self.cutoffs, self.source_cutoffs
        return self.vocabulary, self.order, self.smoothing, cutoffs, identify_sentences(self.dev)


@dataclass(frozen=True)
class ShardedCounts:
    stage: CachedDataset
    words: CachedDataset  # what the ids stand for, for whoever else reads the counts
    method: CountConfig
    configs: list[EstimationConfig]
    partitioner: Partitioner


def identify_sentences(sentences: Sentences | None) -> object:
    return sentences and (sentences.vocabulary, sentences.ids.tobytes(), sentences.counts.tobytes())


def count_words(rows: pa.Table) -> Iterator[pa.Table]:
    yield make_table(WORDS, compute_word_counts(encode([to_batch(rows)])).items())


def count_sources(
    stages: StageCache, label: str, sources: Mapping[str, CachedDataset], method: CountConfig
) -> ShardedCounts:
    """Count each source's distinct sentences of tokens. One with `support` is private."""
    engine, shared = stages.engine, stages.engine.broadcast(method)
    texts = list(sources.values())
    surveys = [_survey(stages, text, shared) for text in texts]
    configs = []
    for (name, text), corpus_stats in zip(sources.items(), surveys, strict=True):
        cutoffs = method.source_cutoffs.get(name, method.cutoffs)[: method.order]
        config = make_config(
            method.vocabulary, corpus_stats, method.order, method.smoothing, method.dev, cutoffs
        )
        configs.append(replace(config, private="support" in text.data.schema.names))
    partitioner = Partitioner(1)
    if surveys:
        corpus_stats = reduce(add, surveys)
        partitioner = make_partitioner(
            corpus_stats, engine.shards_for(int(corpus_stats.words.sum()))
        )

    def counts() -> Dataset:
        # A row for every shard, so that one with no n-grams of its own is estimated too.
        markers = make_table(
            COUNTS, ((n, _NO_SOURCE, b"", b"", b"") for n in range(partitioner.shards))
        )
        # The tallies that `tuned` needs include those of the other methods.
        planned = engine.broadcast(
            [make_config(method.vocabulary, s, method.width) for s in surveys]
        )
        counted = (
            text.data.map_batches(partial(_count, shared, planned, source, partitioner), COUNTS)
            for source, text in enumerate(texts)
        )
        return union([engine.distribute(markers), *counted])

    keys = [text.key for text in texts]
    key = make_stage_key(["ngram"], keys, method.vocabulary, method.width, partitioner)
    stage = stages.run("counts", f"Counting {label}", key, COUNTS, counts)
    ids = make_table(WORD_IDS, enumerate(method.vocabulary.words))
    words = stages.run("word-ids", "", key, WORD_IDS, lambda: engine.distribute(ids))
    return ShardedCounts(stage, words, method, configs, partitioner)


def _survey(stages: StageCache, text: CachedDataset, method: Broadcast[CountConfig]) -> CorpusStats:
    """Surveys are summed as one sparse vector: the words, then the bins, then the tokens."""
    vocabulary = method.value.vocabulary
    rows = stages.run(
        "survey",
        "",
        make_stage_key(["ngram"], text.key, vocabulary),
        _SPARSE,
        lambda: text.data.map_batches(partial(_look, method), _SPARSE).sum_by_key("place"),
    ).data.collect()
    empty = compute_corpus_stats(Sentences.of([], vocabulary))
    vector = _flat(empty)
    vector[rows["place"].to_numpy()] = rows["value"].to_numpy()
    bins = vector[len(vocabulary) : -1].reshape(empty.bins.shape)
    return CorpusStats(vector[: len(vocabulary)], bins, int(vector[-1]))


def _flat(corpus_stats: CorpusStats) -> Int64s:
    return np.concatenate((corpus_stats.words, corpus_stats.bins.ravel(), [corpus_stats.tokens]))


def _look(method: Broadcast[CountConfig], rows: pa.Table) -> Iterator[pa.Table]:
    vector = _flat(compute_corpus_stats(_sentences(method.value, rows)))
    yield pa.table([places := np.flatnonzero(vector), vector[places]], schema=_SPARSE)


def _sentences(method: CountConfig, rows: pa.Table) -> Sentences:
    """The rows over the vocabulary, with other words spelled out or else unknown."""
    if method.decompose_oov is None:
        return encode([to_batch(rows)], method.vocabulary)
    found, known = encode([to_batch(rows)]), method.vocabulary.ids
    spellings = [
        [word] if word in known else method.decompose_oov(word) for word in found.vocabulary.words
    ]
    pieces = np.array([known.get(p, UNK) for spelling in spellings for p in spelling], np.int32)
    sizes = np.fromiter(map(len, spellings), np.int64)
    lengths = sizes[found.ids]
    places = np.concatenate(([0], np.cumsum(lengths)))
    shifts = (np.cumsum(sizes) - sizes)[found.ids] - places[:-1]
    ids = pieces[np.arange(places[-1]) + np.repeat(shifts, lengths)]
    return replace(found, vocabulary=method.vocabulary, ids=ids, starts=places[found.starts])


def _count(
    method: Broadcast[CountConfig],
    configs: Broadcast[list[EstimationConfig]],
    source: int,
    partitioner: Partitioner,
    rows: pa.Table,
) -> Iterator[pa.Table]:
    sentences = _sentences(method.value, rows)
    if "support" in rows.column_names:
        sentences = replace(sentences, support=np.asarray(rows["support"]))
    ngrams = count_ngram_rows(sentences, configs.value[source])
    support = np.empty((len(ngrams), 0)) if ngrams.support is None else ngrams.support
    blocks = pack_blocks(partitioner.of(ngrams.ids), ngrams.ids, ngrams.counts, support)
    yield make_table(COUNTS, ((shard, source, *columns) for shard, columns in blocks))


def extract_source_counts(shard: pa.Table, source: int, config: EstimationConfig) -> SparseCounts:
    """One source's n-grams from the blocks of a shard, cut down to the plan's order."""
    blocks = shard.filter(np.asarray(shard["source"]) == source)
    if not len(tallies := unpack_blocks(blocks["tallies"], np.int64, 2)):
        return SparseCounts.empty(config.order, config.private)
    ids = unpack_blocks(blocks["ids"], np.int32, 1).reshape(len(tallies), -1)
    support = unpack_blocks(blocks["support"], np.int64, 1).ravel() if config.private else None
    return SparseCounts(ids[:, -config.order :], tallies, support)
