"""What discounts are chosen from: a few integer sums over the counts, which add across shards."""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.threads import in_parallel
from lmforge.ngram.counting.counts import Counts, Tallied, find
from lmforge.ngram.counting.sparse_counts import Rows
from lmforge.ngram.estimation.config import Plan
from lmforge.ngram.estimation.discounts import (
    KATZ_LIMIT,
    SEGMENTS,
    counts_of_counts,
    ranges,
    segments,
)

_BLOCK = 1 << 16


@dataclass(frozen=True)
class Summary:
    """Counts of counts as [order - 1, opening, count - 1], and what the dev text meets.

    For each order, `ngrams` has the types and repeats of dev n-grams, and `histories` the sums of
    those tallies' segments over all that follows a dev history. Keys are rows of the dev trie.
    `withheld` is the number of n-grams that lack support.
    """

    counts_of_counts: Int64s
    ngrams: tuple[Rows, ...]
    histories: tuple[Rows, ...]
    withheld: int

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            self.counts_of_counts + other.counts_of_counts,
            tuple(a + b for a, b in zip(self.ngrams, other.ngrams, strict=True)),
            tuple(a + b for a, b in zip(self.histories, other.histories, strict=True)),
            self.withheld + other.withheld,
        )


def summarise(counts: Counts, plan: Plan) -> Summary:
    ngrams, histories = [], []
    contexts = np.zeros(1, np.int64)  # where each dev history is among the counts, or -1
    for level, dev in zip(counts, plan.dev or (), strict=False):
        assert level.repeats is not None
        histories.append(_history_sums(level, contexts))
        contexts = find(level.grams, contexts[dev.grams.contexts], dev.grams.words)
        met = np.flatnonzero(contexts >= 0)
        rows = contexts[met]
        ngrams.append(_keyed(met, np.column_stack((level.types[rows], level.repeats[rows]))))
    withheld = sum(
        np.count_nonzero(level.counts) - np.count_nonzero(level.reaches(1))
        for level in counts[1:]
        if level.support is not None
    )
    return Summary(_counts_of_counts(counts, plan), tuple(ngrams), tuple(histories), int(withheld))


def _counts_of_counts(counts: Counts, plan: Plan) -> Int64s:
    places, blocks = [], []
    for order, level in enumerate(counts, 1):
        tallies = level.counts if plan.backs_off else level.types
        for kind, start, stop in ranges(level.grams, order):
            for first in range(start, stop, _BLOCK):
                places.append((order - 1, int(kind.opening)))
                blocks.append(tallies[first : min(first + _BLOCK, stop)])
    totals = np.zeros((len(counts), 2, KATZ_LIMIT + 1), np.int64)
    for place, found in zip(places, in_parallel(counts_of_counts, blocks), strict=True):
        totals[place] += found
    return totals


def _history_sums(level: Tallied, contexts: Int64s) -> Rows:
    wanted = contexts.astype(np.int32)
    starts = np.searchsorted(level.grams.contexts, wanted)
    sizes = np.searchsorted(level.grams.contexts, wanted, side="right") - starts
    met = np.flatnonzero(sizes)
    starts, sizes = starts[met], sizes[met]
    offsets = np.cumsum(sizes) - sizes
    children = np.repeat(starts - offsets, sizes) + np.arange(sizes.sum())
    sums = [
        np.add.reduceat(segment, offsets)
        for tallies in level.columns()[1:]
        for segment in segments(tallies[children])
    ]
    return _keyed(met, np.column_stack(sums).reshape(len(met), 2 * SEGMENTS))


def _keyed(keys: Int64s, tallies: Int64s) -> Rows:
    filled = tallies.any(axis=1)
    return Rows(keys[filled, None].astype(np.int32), tallies[filled])
