"""Estimation in steps that an engine can spread out, with the kernels that `estimate` uses.

    each batch    count_ngram_rows          then sum by key, and group by Sharding.of
    each shard    compute_shard_stats    then add up
    the driver    fit_parameters      then broadcast
    each shard    estimate_shard

All that is summed is an integer, so the model does not depend on the batches or the shards.
"""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.ngram.counting.counts import (
    CountingInput,
    Counts,
    accumulate_lower_order,
    accumulate_lower_orders,
    extract_full_rows,
    find,
    get_ngram_ids,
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
    """The summary of a shard's own n-grams, and its tallies of those that all shards share.

    `shared` has the unigrams, then the bigrams of heavy words.
    """

    count_stats: CountStats
    shared: tuple[SparseCounts, ...]

    def __add__(self, other: "ShardStats") -> "ShardStats":
        shared = tuple(a + b for a, b in zip(self.shared, other.shared, strict=True))
        return ShardStats(self.count_stats + other.count_stats, shared)


@dataclass(frozen=True)
class ShardParameters:
    """What every shard needs to estimate one source, and how many n-grams it will withhold."""

    config: EstimationConfig
    partitioner: Partitioner
    discounts: dict[DiscountClass, Discount]
    shared: tuple[SparseCounts, ...]
    withheld: int


def count_ngram_rows(sentences: Sentences, config: EstimationConfig) -> SparseCounts:
    """The full n-grams of some distinct sentences, with counts and numbers of sentences."""
    return extract_full_rows(config.count(CountingInput.of_sentences(sentences, config.unit)))


def compute_shard_stats(
    rows: SparseCounts, config: EstimationConfig, partitioner: Partitioner
) -> ShardStats:
    counts = config.count(CountingInput.of_rows(rows))
    accumulate_lower_orders(counts[1:])
    shared = []
    if config.order > 1:
        # A heavy word's bigrams are incomplete here, so the driver hands those down.
        split_words = np.isin(counts[1].grams.histories, partitioner.split_words)
        shared.append(_take(counts[:2], np.flatnonzero(split_words & (counts[1].counts > 0))))
        accumulate_lower_order(counts[1], counts[0])
    shared.insert(0, _take(counts[:1], np.flatnonzero(counts[0].counts)))
    return ShardStats(compute_count_stats(counts, config), tuple(shared))


def fit_parameters(
    statistics: ShardStats, config: EstimationConfig, partitioner: Partitioner
) -> ShardParameters:
    counts = _count_with(
        SparseCounts.empty(config.order, config.private), statistics.shared, config
    )
    _put(counts, statistics.shared)
    accumulate_lower_orders(counts[:2])
    count_stats = statistics.count_stats + compute_count_stats(counts, config)
    discounts = choose_discounts(count_stats, config)
    unigrams = _take(counts[:1], np.flatnonzero(counts[0].counts))
    return ShardParameters(
        config, partitioner, discounts, (unigrams, *statistics.shared[1:]), count_stats.withheld
    )


def estimate_shard(
    rows: SparseCounts, parameters: ShardParameters
) -> tuple[NgramModel, HistoryProbs]:
    """The shard's model. Histories that other shards own have no mass and no back-off weight."""
    counts = _count_with(rows, parameters.shared, parameters.config)
    accumulate_lower_orders(counts[1:])
    _put(counts, parameters.shared)
    return smooth_counts(counts, parameters.discounts, parameters.config)


def _count_with(
    rows: SparseCounts, shared: tuple[SparseCounts, ...], config: EstimationConfig
) -> Counts:
    """Count the rows, in a trie that also has a place for each shared bigram."""
    if config.order > 1:
        ids = np.concatenate((rows.ids, pad(shared[1].ids, config.order)))
        padding = (0, len(shared[1]))
        support = None if rows.support is None else np.pad(rows.support, padding)
        rows = SparseCounts(ids, np.pad(rows.counts, (padding, (0, 0))), support)
    return config.count(CountingInput.of_rows(rows))


def _take(counts: Counts, rows: Int64s) -> SparseCounts:
    """Move the tallies of some rows out of the last of these levels."""
    columns = counts[-1].columns()
    tallies = np.column_stack([column[rows] for column in columns])
    for column in columns:
        column[rows] = 0
    support = None
    if (supports := counts[-1].support) is not None:
        support = supports[rows]
        supports[rows] = NOBODY
    return SparseCounts(get_ngram_ids([level.grams for level in counts], rows), tallies, support)


def _put(counts: Counts, shared: tuple[SparseCounts, ...]) -> None:
    for level, rows in zip(counts, shared, strict=False):
        places = rows.ids[:, 0].astype(np.int64)
        if rows.ids.shape[1] == 2:
            places = find(level.grams, places, rows.ids[:, 1])
        for column, tallies in zip(level.columns(), rows.counts.T, strict=True):
            column[places] = tallies
        if level.support is not None and rows.support is not None:
            level.support[places] = rows.support
