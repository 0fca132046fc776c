"""Estimate a model in steps that an engine can spread out, with the kernels of `estimation`.

    where        step                   input, in any order      then the engine
    each batch   count_ngram_rows       distinct sentences       groups by `Partitioner.place`
    each shard   count_shared_parts     its rows                 groups by `group_by_last_word`
    each group   complete_shared        those parts              sends by `Partitioner.list_holders`
    each shard   compute_shard_stats    its rows, and shared     adds the results up
    the driver   fit_parameters         that sum                 broadcasts the result
    each shard   estimate_shard         its rows, and shared

The second and third steps are for split histories, and most shards of a small model have none. All
that is summed is an integer, so the model does not depend on the batches or the shards.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Int32s, Int64s
from lmforge.core.vocabulary import BOS
from lmforge.ngram.counting.counts import (
    CountingInput,
    NgramCounts,
    accumulate_lower_order,
    accumulate_lower_orders,
    extract_full_rows,
    extract_ngram_ids,
    find_in_trie,
)
from lmforge.ngram.counting.sparse_counts import PAD, SparseCounts, pad
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.estimation.count_stats import CountStats, compute_count_stats
from lmforge.ngram.estimation.discounts import Discount, DiscountClass
from lmforge.ngram.estimation.estimate import choose_discounts, smooth_counts
from lmforge.ngram.model import HistoryProbs, NgramModel
from lmforge.ngram.sharding.partitioner import Partitioner
from lmforge.ngram.support import NOBODY
from lmforge.ngram.text.sentences import Sentences


class ShardCounts(NamedTuple):
    """One source's counts in one shard, with their n-grams padded.

    Attributes:
        rows: The full n-grams that were placed in the shard.
        shared: The complete counts of the n-grams that extend its split histories, if it has any.
    """

    rows: SparseCounts
    shared: SparseCounts | None = None


@dataclass(frozen=True)
class ShardStats:
    """What one shard reports to the driver. Those of all shards add up.

    Attributes:
        count_stats: The stats of the n-grams that it owns, from the bigrams up.
        unigrams: Its part of the unigrams' counts.
    """

    count_stats: CountStats
    unigrams: SparseCounts

    def __add__(self, other: "ShardStats") -> "ShardStats":
        return ShardStats(self.count_stats + other.count_stats, self.unigrams + other.unigrams)


@dataclass(frozen=True)
class ShardParameters:
    """What every shard needs to estimate one source.

    Attributes:
        config: The source's method.
        discounts: Those of the whole source.
        unigrams: Their complete counts.
        withheld: How many of the source's n-grams lack support.
    """

    config: EstimationConfig
    discounts: dict[DiscountClass, Discount]
    unigrams: SparseCounts
    withheld: int


def count_ngram_rows(sentences: Sentences, config: EstimationConfig) -> SparseCounts:
    """Return the full n-grams of some distinct sentences, with counts and adjusted counts."""
    return extract_full_rows(config.count_sentences(sentences))


def count_shared_parts(
    rows: SparseCounts, config: EstimationConfig, partitioner: Partitioner
) -> SparseCounts:
    """Return what a shard's full n-grams add to the counts of those with a split history.

    What a shared n-gram adds to its suffix depends on its whole count, and so is left out.
    """
    if config.order == 1:
        return rows.select(np.empty(0, np.int32))
    relevant = np.flatnonzero(partitioner.is_split(rows.ids[:, -2:-1]))
    counts = config.count(CountingInput.of_rows(rows.select(relevant)))
    parts = []
    for order in range(config.order, 1, -1):
        is_split = partitioner.is_split(_list_ngrams(counts[: order - 1]))
        parts.append(_take_counts(counts, order, is_split))
        accumulate_lower_order(counts[order - 1], counts[order - 2])
    return SparseCounts.concatenate(parts)


def group_by_last_word(parts: SparseCounts, partitioner: Partitioner) -> Int32s:
    """Return the group that completes each shared n-gram, which is also that of its suffixes."""
    return parts.ids[:, -1] % np.int32(partitioner.shards)


def complete_shared(parts: SparseCounts, config: EstimationConfig) -> SparseCounts:
    """Return the complete counts of some shared n-grams, given all the shards' parts of them."""
    summed = parts.sum_by_key()
    counts = config.count(CountingInput.of_rows(replace(summed, counts=summed.counts[:, :2])))
    # Counting has made the repeats of the full n-grams. Those of the others are the parts' sums.
    is_full = (summed.ids[:, 0] != PAD) | (summed.ids == BOS).any(axis=1)
    _put_counts(counts, summed.select(np.flatnonzero(~is_full)))
    accumulate_lower_orders(counts[1:])
    orders = range(2, config.order + 1)
    return SparseCounts.concatenate([_take_counts(counts, order) for order in orders])


def compute_shard_stats(
    shard: ShardCounts, config: EstimationConfig, partitioner: Partitioner, index: int
) -> ShardStats:
    """Return the stats of the shard with this index."""
    counts = _count_shard(shard, config)
    if shard.shared:
        foreign = shard.shared.select(np.flatnonzero(partitioner.of(shard.shared.ids) != index))
        nobody = None if foreign.support is None else np.full(len(foreign), NOBODY)
        _put_counts(counts, SparseCounts(foreign.ids, np.zeros_like(foreign.counts), nobody))
    accumulate_lower_orders(counts[:2])
    unigrams = _take_counts(counts, 1)
    return ShardStats(compute_count_stats(counts, config), unigrams)


def fit_parameters(stats: ShardStats, config: EstimationConfig) -> ShardParameters:
    """Return the discounts and the unigrams' counts, given the sum of all shards' stats."""
    counts = _count_shard(ShardCounts(SparseCounts.empty(config.order, config.private)), config)
    _put_counts(counts, stats.unigrams)
    count_stats = stats.count_stats + compute_count_stats(counts, config)
    discounts = choose_discounts(count_stats, config)
    return ShardParameters(config, discounts, stats.unigrams, count_stats.withheld)


def estimate_shard(
    shard: ShardCounts, parameters: ShardParameters
) -> tuple[NgramModel, HistoryProbs]:
    """Return one shard's model and history probabilities.

    Histories that it does not hold have no probability and no back-off weight.
    """
    counts = _count_shard(shard, parameters.config)
    _put_counts(counts, parameters.unigrams)
    return smooth_counts(counts, parameters.discounts, parameters.config)


def _count_shard(shard: ShardCounts, config: EstimationConfig) -> NgramCounts:
    """Return the complete counts of the n-grams that a shard holds, from the bigrams up."""
    rows, shared = shard
    if shared:  # they need a place in the trie
        rows = SparseCounts.concatenate([rows, replace(shared, counts=shared.counts[:, :2])])
    counts = config.count(CountingInput.of_rows(rows))
    accumulate_lower_orders(counts[1:])
    if shared:
        _put_counts(counts, shared)
    return counts


def _list_ngrams(levels: NgramCounts) -> Int32s:
    return extract_ngram_ids(levels, np.arange(len(levels[-1].trie)))


def _take_counts(counts: NgramCounts, order: int, histories: Bools | None = None) -> SparseCounts:
    """Return one order's counts, or those after the marked histories, and set them to zero."""
    level = counts[order - 1]
    rows = np.flatnonzero(level.counts)
    if histories is not None:
        rows = rows[histories[level.trie.histories[rows]]]
    values = np.column_stack([column[rows] for column in level.columns])
    for column in level.columns:
        column[rows] = 0
    support = None
    if level.support is not None:
        support = level.support[rows]
        level.support[rows] = NOBODY
    return SparseCounts(pad(extract_ngram_ids(counts[:order], rows), len(counts)), values, support)


def _put_counts(counts: NgramCounts, given: SparseCounts) -> None:
    """Overwrite the counts of some padded n-grams, all of which are in the trie."""
    orders = 1 + np.count_nonzero(given.ids[:, :-1] != PAD, axis=1)
    for order in np.unique(orders).tolist():
        rows = given.select(np.flatnonzero(orders == order))
        places = _find_rows(counts, rows.ids[:, -order:])
        level = counts[order - 1]
        for column, values in zip(level.columns, rows.counts.T, strict=True):
            column[places] = values
        if level.support is not None and rows.support is not None:
            level.support[places] = rows.support


def _find_rows(counts: NgramCounts, ngrams: Int32s) -> Int64s:
    first, *others = ngrams.T
    rows: Int64s = first.astype(np.int64)
    for level, words in zip(counts[1:], others, strict=False):
        rows = find_in_trie(level.trie, rows, words)
    return rows
