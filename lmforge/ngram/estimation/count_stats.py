"""What discounts are chosen from: a few integer sums over the counts, which add across shards."""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.threads import map_in_parallel
from lmforge.ngram.counting.counts import Counts, OrderCounts, find
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.estimation.discounts import (
    KATZ_LIMIT,
    SEGMENTS,
    compute_counts_of_counts,
    split_by_class,
    split_into_segments,
)

_BLOCK = 1 << 16


@dataclass(frozen=True)
class CountStats:
    """Counts of counts as [order - 1, opening, count - 1], and what the dev text meets.

    For each order, `ngrams` has the types and repeats of dev n-grams, and `histories` the sums of
    those tallies' segments over all that follows a dev history. Keys are rows of the dev trie.
    `withheld` is the number of n-grams that lack support.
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


def compute_count_stats(counts: Counts, config: EstimationConfig) -> CountStats:
    ngrams, histories = [], []
    contexts = np.zeros(1, np.int64)  # where each dev history is among the counts, or -1
    for level, dev in zip(counts, config.dev or (), strict=False):
        assert level.repeats is not None
        histories.append(_history_sums(level, contexts))
        contexts = find(level.grams, contexts[dev.grams.histories], dev.grams.words)
        met = np.flatnonzero(contexts >= 0)
        rows = contexts[met]
        ngrams.append(
            _keyed(met, np.column_stack((level.adjusted_counts[rows], level.repeats[rows])))
        )
    withheld = sum(
        np.count_nonzero(level.counts) - np.count_nonzero(level.reaches(1))
        for level in counts[1:]
        if level.support is not None
    )
    return CountStats(
        _counts_of_counts(counts, config), tuple(ngrams), tuple(histories), int(withheld)
    )


def _counts_of_counts(counts: Counts, config: EstimationConfig) -> Int64s:
    places, blocks = [], []
    for order, level in enumerate(counts, 1):
        tallies = level.counts if config.backs_off else level.adjusted_counts
        for kind, start, stop in split_by_class(level.grams, order):
            for first in range(start, stop, _BLOCK):
                places.append((order - 1, int(kind.sentence_initial)))
                blocks.append(tallies[first : min(first + _BLOCK, stop)])
    totals = np.zeros((len(counts), 2, KATZ_LIMIT + 1), np.int64)
    for place, found in zip(places, map_in_parallel(compute_counts_of_counts, blocks), strict=True):
        totals[place] += found
    return totals


def _history_sums(level: OrderCounts, contexts: Int64s) -> SparseCounts:
    wanted = contexts.astype(np.int32)
    starts = np.searchsorted(level.grams.histories, wanted)
    sizes = np.searchsorted(level.grams.histories, wanted, side="right") - starts
    met = np.flatnonzero(sizes)
    starts, sizes = starts[met], sizes[met]
    offsets = np.cumsum(sizes) - sizes
    children = np.repeat(starts - offsets, sizes) + np.arange(sizes.sum())
    sums = [
        np.add.reduceat(segment, offsets)
        for tallies in level.columns()[1:]
        for segment in split_into_segments(tallies[children])
    ]
    return _keyed(met, np.column_stack(sums).reshape(len(met), 2 * SEGMENTS))


def _keyed(keys: Int64s, tallies: Int64s) -> SparseCounts:
    filled = tallies.any(axis=1)
    return SparseCounts(keys[filled, None].astype(np.int32), tallies[filled])
