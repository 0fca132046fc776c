"""The integer sums over the counts from which discounts are chosen.

Input: the counts of a corpus, or of one shard of it.
Output: CountStats, which add up across shards.
"""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.threads import map_in_parallel
from lmforge.ngram.counting.counts import NgramCounts, OrderCounts, find_in_trie
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.estimation.discounts import (
    KATZ_LIMIT,
    SEGMENTS,
    compute_counts_of_counts,
    split_by_class,
    split_into_segments,
)
from lmforge.ngram.lookup import ABSENT

_BLOCK = 1 << 16  # rows that a thread takes at a time


@dataclass(frozen=True)
class CountStats:
    """The counts of counts, and the training counts that the dev text's likelihood depends on.

    Attributes:
        counts_of_counts: In fixed point, as [order - 1, whether sentence-initial, count - 1].
        ngrams: For each order, the adjusted count and the repeats of each dev n-gram, keyed by its
            row in the dev text's trie.
        histories: For each order, keyed by the row of each dev history: the sums, over all the
            n-grams that extend it, of each segment of the adjusted counts and then of the repeats.
        withheld: The number of n-grams that lack support.
    """

    counts_of_counts: Int64s
    ngrams: tuple[SparseCounts, ...]
    histories: tuple[SparseCounts, ...]
    withheld: int

    def __add__(self, other: "CountStats") -> "CountStats":
        return CountStats(
            self.counts_of_counts + other.counts_of_counts,
            tuple(a + b for a, b in zip(self.ngrams, other.ngrams, strict=True)),
            tuple(a + b for a, b in zip(self.histories, other.histories, strict=True)),
            self.withheld + other.withheld,
        )


def compute_count_stats(counts: NgramCounts, config: EstimationConfig) -> CountStats:
    """Return the statistics of counts whose lower orders have been accumulated."""
    ngrams = []
    histories = []
    rows = np.zeros(1, np.int64)  # where each dev n-gram of the order below is among the counts
    for level, dev in zip(counts, config.dev or (), strict=False):
        assert level.repeats is not None
        histories.append(_sum_segments_by_history(level, rows))
        rows = find_in_trie(level.trie, rows[dev.trie.histories], dev.trie.words)
        dev_rows = np.flatnonzero(rows != ABSENT)
        found = rows[dev_rows]
        columns = np.column_stack((level.adjusted_counts[found], level.repeats[found]))
        ngrams.append(_make_sparse(dev_rows, columns))
    withheld = sum(
        np.count_nonzero(level.counts) - np.count_nonzero(level.reaches(1))
        for level in counts[1:]
        if level.support is not None
    )
    return CountStats(
        _sum_counts_of_counts(counts, config), tuple(ngrams), tuple(histories), int(withheld)
    )


def _sum_counts_of_counts(counts: NgramCounts, config: EstimationConfig) -> Int64s:
    places = []
    blocks = []
    for order, level in enumerate(counts, 1):
        discounted = level.counts if config.backs_off else level.adjusted_counts
        for discount_class, start, stop in split_by_class(level.trie, order):
            for first in range(start, stop, _BLOCK):
                places.append((order - 1, int(discount_class.sentence_initial)))
                blocks.append(discounted[first : min(first + _BLOCK, stop)])
    totals = np.zeros((len(counts), 2, KATZ_LIMIT + 1), np.int64)
    for place, found in zip(places, map_in_parallel(compute_counts_of_counts, blocks), strict=True):
        totals[place] += found
    return totals


def _sum_segments_by_history(level: OrderCounts, histories: Int64s) -> SparseCounts:
    """Return one order's `CountStats.histories`, given each dev history's row among the counts."""
    wanted = histories.astype(np.int32)
    starts = np.searchsorted(level.trie.histories, wanted)
    sizes = np.searchsorted(level.trie.histories, wanted, side="right") - starts
    dev_rows = np.flatnonzero(sizes)
    starts = starts[dev_rows]
    sizes = sizes[dev_rows]
    offsets = np.cumsum(sizes) - sizes
    children = np.repeat(starts - offsets, sizes) + np.arange(sizes.sum())
    _, *adjusted_counts_and_repeats = level.columns
    sums = [
        np.add.reduceat(segment, offsets)
        for column in adjusted_counts_and_repeats
        for segment in split_into_segments(column[children])
    ]
    return _make_sparse(dev_rows, np.column_stack(sums).reshape(len(dev_rows), 2 * SEGMENTS))


def _make_sparse(keys: Int64s, columns: Int64s) -> SparseCounts:
    nonzero = columns.any(axis=1)
    return SparseCounts(keys[nonzero, None].astype(np.int32), columns[nonzero])
