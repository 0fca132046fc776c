"""Estimate a model in steps that an engine can spread out, with the kernels of `estimation`.

    where         step                    input, in any order      then the engine
    each batch    count_ngram_rows        distinct sentences       groups rows by Partitioner.of
    each shard    compute_shard_stats     the shard's rows         adds the results up
    the driver    fit_parameters          that sum                 broadcasts the result
    each shard    estimate_shard          the shard's rows

All that is summed is an integer, so the model does not depend on the batches or the shards.
"""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.ngram.counting.counts import (
    CountingInput,
    NgramCounts,
    accumulate_lower_order,
    accumulate_lower_orders,
    extract_full_rows,
    extract_ngram_ids,
    find_in_trie,
)
from lmforge.ngram.counting.sparse_counts import SparseCounts, pad
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.estimation.count_stats import CountStats, compute_count_stats
from lmforge.ngram.estimation.discounts import Discount, DiscountClass
from lmforge.ngram.estimation.estimate import choose_discounts, smooth_counts
from lmforge.ngram.model import HistoryProbs, NgramModel
from lmforge.ngram.sharding.partitioner import Partitioner
from lmforge.ngram.support import NOBODY
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class ShardStats:
    """What one shard reports to the driver. Those of all shards add up.

    Attributes:
        count_stats: The stats of the n-grams that only this shard holds.
        shared: Its part of the counts that all shards need: the unigrams', and then those of the
            bigrams that start with a split word.
    """

    count_stats: CountStats
    shared: tuple[SparseCounts, ...]

    def __add__(self, other: "ShardStats") -> "ShardStats":
        shared = tuple(a + b for a, b in zip(self.shared, other.shared, strict=True))
        return ShardStats(self.count_stats + other.count_stats, shared)


@dataclass(frozen=True)
class ShardParameters:
    """What every shard needs to estimate one source.

    Attributes:
        config: The source's method.
        partitioner: Which shard each n-gram belongs to.
        discounts: Those of the whole source.
        shared: The complete counts of the n-grams in `ShardStats.shared`.
        withheld: How many of the source's n-grams lack support.
    """

    config: EstimationConfig
    partitioner: Partitioner
    discounts: dict[DiscountClass, Discount]
    shared: tuple[SparseCounts, ...]
    withheld: int


def count_ngram_rows(sentences: Sentences, config: EstimationConfig) -> SparseCounts:
    """Return the full n-grams of some distinct sentences, with counts and adjusted counts."""
    return extract_full_rows(config.count_sentences(sentences))


def compute_shard_stats(
    rows: SparseCounts, config: EstimationConfig, partitioner: Partitioner
) -> ShardStats:
    """Return the stats of one shard, given its full n-grams."""
    counts = config.count(CountingInput.of_rows(rows))
    accumulate_lower_orders(counts[1:])
    shared = []
    if config.order > 1:
        # A split word's bigrams are incomplete here, so the driver adds those to the unigrams.
        is_split = np.isin(counts[1].trie.histories, partitioner.split_words)
        shared.append(_take_counts(counts[:2], np.flatnonzero(is_split & (counts[1].counts > 0))))
        accumulate_lower_order(counts[1], counts[0])
    shared.insert(0, _take_counts(counts[:1], np.flatnonzero(counts[0].counts)))
    return ShardStats(compute_count_stats(counts, config), tuple(shared))


def fit_parameters(
    stats: ShardStats, config: EstimationConfig, partitioner: Partitioner
) -> ShardParameters:
    """Return the discounts and shared counts, given the sum of all shards' stats."""
    no_rows = SparseCounts.empty(config.order, config.private)
    counts = _count_with_shared(no_rows, stats.shared, config)
    _put_shared(counts, stats.shared)
    accumulate_lower_orders(counts[:2])
    count_stats = stats.count_stats + compute_count_stats(counts, config)
    discounts = choose_discounts(count_stats, config)
    unigrams = _take_counts(counts[:1], np.flatnonzero(counts[0].counts))
    return ShardParameters(
        config, partitioner, discounts, (unigrams, *stats.shared[1:]), count_stats.withheld
    )


def estimate_shard(
    rows: SparseCounts, parameters: ShardParameters
) -> tuple[NgramModel, HistoryProbs]:
    """Return one shard's model and history probabilities, given its full n-grams.

    Histories that other shards own have no probability and no back-off weight.
    """
    counts = _count_with_shared(rows, parameters.shared, parameters.config)
    accumulate_lower_orders(counts[1:])
    _put_shared(counts, parameters.shared)
    return smooth_counts(counts, parameters.discounts, parameters.config)


def _count_with_shared(
    rows: SparseCounts, shared: tuple[SparseCounts, ...], config: EstimationConfig
) -> NgramCounts:
    """Count the rows, in a trie that also has a place for each shared bigram."""
    if config.order > 1:
        ids = np.concatenate((rows.ids, pad(shared[1].ids, config.order)))
        padding = (0, len(shared[1]))
        support = None if rows.support is None else np.pad(rows.support, padding)
        rows = SparseCounts(ids, np.pad(rows.counts, (padding, (0, 0))), support)
    return config.count(CountingInput.of_rows(rows))


def _take_counts(counts: NgramCounts, rows: Int64s) -> SparseCounts:
    """Return the counts of some rows of the last of these levels, and set them to zero there."""
    columns = counts[-1].columns
    values = np.column_stack([column[rows] for column in columns])
    for column in columns:
        column[rows] = 0
    support = None
    supports = counts[-1].support
    if supports is not None:
        support = supports[rows]
        supports[rows] = NOBODY
    return SparseCounts(extract_ngram_ids(counts, rows), values, support)


def _put_shared(counts: NgramCounts, shared: tuple[SparseCounts, ...]) -> None:
    """Overwrite the counts of the shared unigrams and bigrams."""
    for level, rows in zip(counts, shared, strict=False):
        places = rows.ids[:, 0].astype(np.int64)
        if rows.ids.shape[1] == 2:
            places = find_in_trie(level.trie, places, rows.ids[:, 1])
        for column, values in zip(level.columns, rows.counts.T, strict=True):
            column[places] = values
        if level.support is not None and rows.support is not None:
            level.support[places] = rows.support
