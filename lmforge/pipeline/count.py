"""Tokenised text to each source's n-gram counts, grouped into shards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int64s
from lmforge.core.vocabulary import UNK, Vocabulary
from lmforge.engine.base import Data, Shared
from lmforge.engine.blocks import from_blocks, in_blocks
from lmforge.engine.cache import Stage, Stages, stage_key
from lmforge.engine.ops import table, union
from lmforge.ngram.counting.corpus_stats import Survey, survey
from lmforge.ngram.counting.sparse_counts import Rows
from lmforge.ngram.estimation.config import Plan, make_plan
from lmforge.ngram.sharding.estimate import ngram_rows
from lmforge.ngram.sharding.partitioner import Sharding, plan_sharding
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import word_counts
from lmforge.pipeline.text_table import WORDS, as_batch

# N-grams travel in blocks, since an engine's cost is mostly per row.
COUNTS = pa.schema(
    {"shard": pa.int32(), "source": pa.int32()}
    | {name: pa.binary() for name in ("ids", "tallies", "support")}
)
WORD_IDS = pa.schema({"id": pa.int32(), "word": pa.string()})
_SPARSE = pa.schema({"place": pa.int64(), "value": pa.int64()})
_NO_SOURCE = -1


@dataclass(frozen=True)
class Method:
    """How to count and estimate. `spell` gives what stands for a word outside the vocabulary.

    Counts serve any smoothing and any lower order, so a sweep sets `counted_order` to its highest.
    """

    vocabulary: Vocabulary
    order: int
    smoothing: str
    cutoffs: tuple[int, ...] = ()
    dev: Sentences | None = None
    spell: Callable[[str], list[str]] | None = None
    counted_order: int = 0
    source_cutoffs: Mapping[int, Sequence[int]] = field(default_factory=dict)  # by place

    @property
    def width(self) -> int:
        return max(self.order, self.counted_order)

    @property
    def identity(self) -> tuple[object, ...]:
        cutoffs = self.cutoffs, self.source_cutoffs
        return self.vocabulary, self.order, self.smoothing, cutoffs, identity_of(self.dev)


@dataclass(frozen=True)
class Counted:
    stage: Stage
    words: Stage  # what the ids stand for, for whoever else reads the counts
    method: Method
    plans: list[Plan]
    sharding: Sharding


def identity_of(sentences: Sentences | None) -> object:
    return sentences and (sentences.vocabulary, sentences.ids.tobytes(), sentences.counts.tobytes())


def count_words(rows: pa.Table) -> Iterator[pa.Table]:
    yield table(WORDS, word_counts(encode([as_batch(rows)])).items())


def count_sources(stages: Stages, label: str, texts: Sequence[Stage], method: Method) -> Counted:
    """Count each source's distinct sentences of tokens. One with `support` is private."""
    engine, shared = stages.engine, stages.engine.broadcast(method)
    surveys = [_survey(stages, text, shared) for text in texts]
    plans = []
    for place, (text, surveyed) in enumerate(zip(texts, surveys, strict=True)):
        cutoffs = method.source_cutoffs.get(place, method.cutoffs)[: method.order]
        plan = make_plan(
            method.vocabulary, surveyed, method.order, method.smoothing, method.dev, cutoffs
        )
        plans.append(replace(plan, private="support" in text.data.schema.names))
    sharding = Sharding(1)
    if surveys:
        surveyed = reduce(add, surveys)
        sharding = plan_sharding(surveyed, engine.shards_for(int(surveyed.words.sum())))

    def counts() -> Data:
        # A row for every shard, so that one with no n-grams of its own is estimated too.
        markers = table(COUNTS, ((n, _NO_SOURCE, b"", b"", b"") for n in range(sharding.shards)))
        # The tallies that `tuned` needs include those of the other methods.
        planned = engine.broadcast([make_plan(method.vocabulary, s, method.width) for s in surveys])
        counted = (
            text.data.map_batches(partial(_count, shared, planned, source, sharding), COUNTS)
            for source, text in enumerate(texts)
        )
        return union([engine.distribute(markers), *counted])

    keys = [text.key for text in texts]
    key = stage_key(["ngram"], keys, method.vocabulary, method.width, sharding)
    stage = stages.run("counts", f"Counting {label}", key, COUNTS, counts)
    ids = table(WORD_IDS, enumerate(method.vocabulary.words))
    words = stages.run("word-ids", "", key, WORD_IDS, lambda: engine.distribute(ids))
    return Counted(stage, words, method, plans, sharding)


def _survey(stages: Stages, text: Stage, method: Shared[Method]) -> Survey:
    """Surveys are summed as one sparse vector: the words, then the bins, then the tokens."""
    vocabulary = method.value.vocabulary
    rows = stages.run(
        "survey",
        "",
        stage_key(["ngram"], text.key, vocabulary),
        _SPARSE,
        lambda: text.data.map_batches(partial(_look, method), _SPARSE).sum_by_key("place"),
    ).data.collect()
    empty = survey(Sentences.of([], vocabulary))
    vector = _flat(empty)
    vector[rows["place"].to_numpy()] = rows["value"].to_numpy()
    bins = vector[len(vocabulary) : -1].reshape(empty.bins.shape)
    return Survey(vector[: len(vocabulary)], bins, int(vector[-1]))


def _flat(surveyed: Survey) -> Int64s:
    return np.concatenate((surveyed.words, surveyed.bins.ravel(), [surveyed.tokens]))


def _look(method: Shared[Method], rows: pa.Table) -> Iterator[pa.Table]:
    vector = _flat(survey(_sentences(method.value, rows)))
    yield pa.table([places := np.flatnonzero(vector), vector[places]], schema=_SPARSE)


def _sentences(method: Method, rows: pa.Table) -> Sentences:
    """The rows over the vocabulary, with other words spelled out or else unknown."""
    if method.spell is None:
        return encode([as_batch(rows)], method.vocabulary)
    found, known = encode([as_batch(rows)]), method.vocabulary.ids
    spellings = [[word] if word in known else method.spell(word) for word in found.vocabulary.words]
    pieces = np.array([known.get(p, UNK) for spelling in spellings for p in spelling], np.int32)
    sizes = np.fromiter(map(len, spellings), np.int64)
    lengths = sizes[found.ids]
    places = np.concatenate(([0], np.cumsum(lengths)))
    shifts = (np.cumsum(sizes) - sizes)[found.ids] - places[:-1]
    ids = pieces[np.arange(places[-1]) + np.repeat(shifts, lengths)]
    return replace(found, vocabulary=method.vocabulary, ids=ids, starts=places[found.starts])


def _count(
    method: Shared[Method],
    plans: Shared[list[Plan]],
    source: int,
    sharding: Sharding,
    rows: pa.Table,
) -> Iterator[pa.Table]:
    sentences = _sentences(method.value, rows)
    if "support" in rows.column_names:
        sentences = replace(sentences, support=np.asarray(rows["support"]))
    ngrams = ngram_rows(sentences, plans.value[source])
    support = np.empty((len(ngrams), 0)) if ngrams.support is None else ngrams.support
    blocks = in_blocks(sharding.of(ngrams.ids), ngrams.ids, ngrams.tallies, support)
    yield table(COUNTS, ((shard, source, *columns) for shard, columns in blocks))


def source_rows(shard: pa.Table, source: int, plan: Plan) -> Rows:
    """One source's n-grams from the blocks of a shard, cut down to the plan's order."""
    blocks = shard.filter(np.asarray(shard["source"]) == source)
    if not len(tallies := from_blocks(blocks["tallies"], np.int64, 2)):
        return Rows.empty(plan.order, plan.private)
    ids = from_blocks(blocks["ids"], np.int32, 1).reshape(len(tallies), -1)
    support = from_blocks(blocks["support"], np.int64, 1).ravel() if plan.private else None
    return Rows(ids[:, -plan.order :], tallies, support)
