"""Count each source's n-grams, and group the counts into shards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int32s, Int64s
from lmforge.core.vocabulary import UNK, Vocabulary
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.blocks import pack_blocks, unpack_blocks
from lmforge.engine.cache import CachedDataset, ShardedStage, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import (
    VALUES,
    collect_values,
    make_table,
    split_batches,
    to_pickled_rows,
    union,
)
from lmforge.ngram.counting.corpus_stats import CorpusStats, compute_corpus_stats
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.estimation.config import EstimationConfig, make_config
from lmforge.ngram.sharding.estimate import count_ngram_rows
from lmforge.ngram.sharding.partitioner import (
    SAMPLES_PER_SHARD,
    Partitioner,
    make_partitioner,
    sample_ngrams,
)
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.text_table import hash_uniform, to_batch

# N-grams travel in blocks, since an engine's cost is mostly per row.
COUNTS = pa.schema(
    {"shard": pa.int32(), "source": pa.int32()}
    | {name: pa.binary() for name in ("ids", "tallies", "support")}
)
WORD_IDS = pa.schema({"id": pa.int32(), "word": pa.string()})
_SPARSE_VECTOR = pa.schema({"index": pa.int64(), "value": pa.int64()})
_NO_SOURCE = -1
_TOKENS_PER_SAMPLE = 20  # so many are encoded, so that few samples come from the same sentence


@dataclass(frozen=True)
class CountConfig:
    """How to count the sources' n-grams, and how to estimate models from the counts.

    Attributes:
        vocabulary: The words of the models.
        order: The models' order.
        smoothing: "tuned", "kneser-ney" or "katz".
        cutoffs: The least count for an n-gram of each order.
        dev: Text to fit discounts and weights on.
        decompose_oov: Gives the tokens that replace a word outside the vocabulary.
        counted_order: The order to count up to, if higher. Counts serve any smoothing and any
            lower order, so a sweep sets this to its highest.
        source_cutoffs: Replace `cutoffs` for the sources that are named.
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
    def max_order(self) -> int:
        """The length of the n-grams that are counted."""
        return max(self.order, self.counted_order)

    @property
    def identity(self) -> tuple[object, ...]:
        """The values that estimation depends on, for a stage's key."""
        cutoffs = self.cutoffs, self.source_cutoffs
        return self.vocabulary, self.order, self.smoothing, cutoffs, identify_sentences(self.dev)


@dataclass(frozen=True)
class ShardedCounts:
    """The n-gram counts of all the sources, in shards.

    Attributes:
        stage: The counts, as COUNTS.
        words: The word of each id, as WORD_IDS, for other programs that read the counts.
        config: How they were counted.
        source_configs: How to estimate each source's model. COUNTS's `source` indexes it.
        partitioner: Gives each n-gram's shard.
    """

    stage: ShardedStage
    words: CachedDataset
    config: CountConfig
    source_configs: list[EstimationConfig]
    partitioner: Partitioner


def identify_sentences(sentences: Sentences | None) -> object:
    """Return a value that stands for the sentences in a stage's key."""
    return sentences and (sentences.vocabulary, sentences.ids.tobytes(), sentences.counts.tobytes())


def count_sources(
    stages: StageCache, label: str, sources: Mapping[str, CachedDataset], config: CountConfig
) -> ShardedCounts:
    """Count the n-grams of all the sources in one stage.

    Args:
        stages: The engine and its cache.
        label: What is counted, for progress.
        sources: Each source's distinct sentences of tokens. One with `support` is private.
        config: How to count.
    """
    engine = stages.engine
    shared = engine.broadcast(config)
    stats = {name: _collect_corpus_stats(stages, text, shared) for name, text in sources.items()}
    source_configs = [
        _configure_source(config, name, stats[name], "support" in text.data.schema.names)
        for name, text in sources.items()
    ]
    tokens = sum(int(each.words.sum()) for each in stats.values())
    partitioner = _choose_partitioner(stages, list(sources.values()), shared, tokens)

    def count() -> Dataset:
        # A row for every shard, so that one with no n-grams of its own is estimated too.
        markers = ((shard, _NO_SOURCE, b"", b"", b"") for shard in range(partitioner.shards))
        # The default smoothing's counts include those that the other methods need.
        counting_configs = engine.broadcast(
            [make_config(config.vocabulary, each, config.max_order) for each in stats.values()]
        )
        counts = (
            text.data.map_batches(
                partial(_count_ngrams, shared, counting_configs, source, partitioner), COUNTS
            )
            for source, text in enumerate(sources.values())
        )
        blocks = union([engine.distribute(make_table(COUNTS, markers)), *counts])
        return blocks.apply_per_shard(split_batches, COUNTS)

    text_keys = [text.key for text in sources.values()]
    key = make_stage_key(__name__, text_keys, config.vocabulary, config.max_order, partitioner)
    stage = stages.run_sharded("counts", f"Counting {label}", key, COUNTS, count)
    ids = make_table(WORD_IDS, enumerate(config.vocabulary.words))
    words = stages.run("word-ids", "", key, WORD_IDS, lambda: engine.distribute(ids))
    return ShardedCounts(stage, words, config, source_configs, partitioner)


def pack_counts(shards: Int32s, source: int, ngrams: SparseCounts) -> pa.Table:
    """Return COUNTS rows that take each of a source's n-grams to its shard."""
    support = np.empty((len(ngrams), 0)) if ngrams.support is None else ngrams.support
    blocks = pack_blocks(shards, ngrams.ids, ngrams.counts, support)
    return make_table(COUNTS, ((shard, source, *columns) for shard, columns in blocks))


def unpack_counts(
    rows: pa.Table, source: int, config: EstimationConfig, width: int
) -> SparseCounts:
    """Return one source's n-grams of this width from COUNTS rows, cut down to its order."""
    blocks = rows.filter(np.asarray(rows["source"]) == source)
    ids = unpack_blocks(blocks["ids"], np.int32, width)
    if not len(ids):
        return SparseCounts.empty(config.order, config.private)
    counts = unpack_blocks(blocks["tallies"], np.int64, 1).reshape(len(ids), -1)
    support = unpack_blocks(blocks["support"], np.int64, 1).ravel() if config.private else None
    return SparseCounts(ids[:, -config.order :], counts, support)


def _choose_partitioner(
    stages: StageCache, texts: list[CachedDataset], config: Broadcast[CountConfig], tokens: int
) -> Partitioner:
    """Return the partitioner for texts with this many tokens, cut by a sample of them."""
    shards = stages.engine.shards_for(tokens)
    order = config.value.max_order
    if shards == 1 or not tokens:
        return Partitioner(order)

    def cut() -> Sequence[Sequence[int]]:
        sampling = to_pickled_rows(partial(_sample, config, SAMPLES_PER_SHARD * shards / tokens))
        samples = union([text.data.map_batches(sampling, VALUES) for text in texts])
        return make_partitioner(collect_values(samples), shards).cuts

    text_keys = [text.key for text in texts]
    key = make_stage_key(__name__, text_keys, config.value.vocabulary, order, shards)
    return Partitioner(order, tuple(map(tuple, stages.cached_value("cuts", key, cut))))


def _sample(config: Broadcast[CountConfig], share: float, rows: pa.Table) -> Int32s:
    """Return the n-grams at a share of the tokens, without encoding all the rows."""
    row_share = min(1, share * _TOKENS_PER_SAMPLE)
    sentences = _encode_rows(config.value, rows.filter(hash_uniform(rows, "cuts") < row_share))
    return sample_ngrams(sentences, config.value.max_order, share / row_share)


def _configure_source(
    config: CountConfig, name: str, stats: CorpusStats, private: bool
) -> EstimationConfig:
    cutoffs = config.source_cutoffs.get(name, config.cutoffs)[: config.order]
    estimation = make_config(
        config.vocabulary, stats, config.order, config.smoothing, config.dev, cutoffs
    )
    return replace(estimation, private=private)


def _collect_corpus_stats(
    stages: StageCache, text: CachedDataset, config: Broadcast[CountConfig]
) -> CorpusStats:
    """Return a source's statistics, which the workers sum as one sparse vector."""
    vocabulary = config.value.vocabulary

    def sum_stats() -> Dataset:
        vectors = text.data.map_batches(partial(_compute_sparse_stats, config), _SPARSE_VECTOR)
        return vectors.sum_by_key("index")

    key = make_stage_key(__name__, text.key, vocabulary)
    rows = stages.run("corpus-stats", "", key, _SPARSE_VECTOR, sum_stats).data.collect()
    empty = compute_corpus_stats(Sentences.of([], vocabulary))
    vector = _flatten_stats(empty)
    vector[rows["index"].to_numpy()] = rows["value"].to_numpy()
    bins = vector[len(vocabulary) : -1].reshape(empty.bins.shape)
    return CorpusStats(vector[: len(vocabulary)], bins, int(vector[-1]))


def _flatten_stats(stats: CorpusStats) -> Int64s:
    return np.concatenate((stats.words, stats.bins.ravel(), [stats.tokens]))


def _compute_sparse_stats(config: Broadcast[CountConfig], rows: pa.Table) -> Iterator[pa.Table]:
    vector = _flatten_stats(compute_corpus_stats(_encode_rows(config.value, rows)))
    indices = np.flatnonzero(vector)
    yield pa.table([indices, vector[indices]], schema=_SPARSE_VECTOR)


def _encode_rows(config: CountConfig, rows: pa.Table) -> Sentences:
    """Return the rows as ids of the vocabulary. Other words are decomposed, or else <unk>."""
    if config.decompose_oov is None:
        return encode([to_batch(rows)], config.vocabulary)
    sentences = encode([to_batch(rows)])  # over the rows' own words
    known = config.vocabulary.ids
    pieces_by_word = [
        [word] if word in known else config.decompose_oov(word)
        for word in sentences.vocabulary.words
    ]
    piece_ids = np.array(
        [known.get(piece, UNK) for pieces in pieces_by_word for piece in pieces], np.int32
    )
    # Each token is replaced by its word's slice of piece_ids.
    word_lengths = np.fromiter(map(len, pieces_by_word), np.int64)
    word_starts = np.cumsum(word_lengths) - word_lengths
    token_lengths = word_lengths[sentences.ids]
    token_starts = np.concatenate(([0], np.cumsum(token_lengths)))
    offsets = word_starts[sentences.ids] - token_starts[:-1]
    ids = piece_ids[np.arange(token_starts[-1]) + np.repeat(offsets, token_lengths)]
    starts = token_starts[sentences.starts]
    return replace(sentences, vocabulary=config.vocabulary, ids=ids, starts=starts)


def _count_ngrams(
    config: Broadcast[CountConfig],
    source_configs: Broadcast[list[EstimationConfig]],
    source: int,
    partitioner: Partitioner,
    rows: pa.Table,
) -> Iterator[pa.Table]:
    """Yield the n-grams of a batch of sentences, as COUNTS rows."""
    sentences = _encode_rows(config.value, rows)
    if "support" in rows.column_names:
        sentences = replace(sentences, support=np.asarray(rows["support"]))
    ngrams = count_ngram_rows(sentences, source_configs.value[source])
    yield pack_counts(partitioner.place(ngrams.ids), source, ngrams)
