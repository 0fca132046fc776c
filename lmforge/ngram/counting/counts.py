"""Counting: a trie of n-grams with three fixed-point tallies on each row.

Only full n-grams, which have the top order or open a sentence, are tallied from the text. Every
other n-gram is the suffix of longer ones, and gets its tallies from them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lmforge.core.arrays import Bools, Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import UserError
from lmforge.core.jit import AHEAD, prefetch
from lmforge.core.threads import map_in_parallel, split_range
from lmforge.core.vocabulary import BOS
from lmforge.ngram.counting.sparse_counts import PAD, SparseCounts, pad
from lmforge.ngram.counting.trie import TrieLevel, grow_trie
from lmforge.ngram.support import NOBODY, SUPPORTED, group_support, merge_support
from lmforge.ngram.text.sentences import Sentences

MAX_POSITIONS = 2**31 - 1
MAX_REPEATS = 3 * COUNT_SCALE  # what one longer n-gram can add to the repeats of its suffix
_UNLIMITED = 2**63 - 1


@dataclass(frozen=True)
class CountingInput:
    """Ids, with tallies[:, owners[i]] for the full n-gram that ends at i.

    The tallies are a count and a number of distinct sentences. If all positions have the same
    ones, `owners` is empty. Private text has support[owners[i]] too.
    """

    ids: Int32s
    owners: Int32s
    counts: Int64s
    padded: bool
    support: Int64s | None = None

    @classmethod
    def of_sentences(cls, sentences: Sentences, unit: int | None) -> Self:
        """A sentence is wholly present from a count of `unit`, and partly so below it."""
        counts = sentences.counts
        if sentences.support is None and len(counts) and (counts == counts[0]).all():
            counts, owners = counts[:1], np.empty(0, np.int32)
        else:
            owners = np.repeat(np.arange(len(counts), dtype=np.int32), np.diff(sentences.starts))
        present = (
            np.ceil(np.minimum(counts / unit, 1) * COUNT_SCALE).astype(np.int64) if unit else counts
        )
        tallies = np.stack((counts, present))
        return cls(sentences.ids, owners, tallies, padded=False, support=sentences.support)

    @classmethod
    def of_rows(cls, rows: SparseCounts) -> Self:
        """Each row as a line of its own. Its contexts are counted too, with tallies of zero."""
        ids = np.pad(rows.ids, ((0, 0), (0, 1)), constant_values=PAD).astype(np.int32, copy=False)
        owners = np.zeros(ids.shape, np.int32)
        owners[:, -2] = np.arange(1, len(ids) + 1)
        tallies = np.zeros((2, len(ids) + 1), np.int64)
        tallies[:, 1:] = rows.counts.T
        support = None if rows.support is None else np.append(NOBODY, rows.support)
        return cls(ids.ravel(), owners.ravel(), tallies, padded=True, support=support)

    def ends(self) -> Int32s:
        """The positions at which n-grams end."""
        if len(self.ids) > MAX_POSITIONS:
            raise UserError("that is too much text to count in one piece; set a memory limit")
        positions = np.arange(len(self.ids), dtype=np.int32)
        return positions[(self.ids != PAD) | (self.owners > 0)] if self.padded else positions


@dataclass(frozen=True)
class OrderCounts:
    """The n-grams of one order.

    `counts` are plain counts. `adjusted_counts` are what Kneser-Ney discounts: for a full n-gram
    its distinct sentences, and for any other the distinct words before it. `repeats` are the
    evidence that types leave out: further occurrences of those sentences, or further types of those
    longer n-grams. Textbook methods count every sentence as distinct, and have no repeats. Only
    private text has `support`.
    """

    grams: TrieLevel
    counts: Int64s
    adjusted_counts: Int64s
    repeats: Int64s | None
    support: Int64s | None = None

    def columns(self) -> list[Int64s]:
        return [self.counts, self.adjusted_counts] + (
            [] if self.repeats is None else [self.repeats]
        )

    def reaches(self, min_count: int) -> Bools:
        """Return which n-grams have this fixed-point count, and enough people if they need any."""
        enough = self.counts >= min_count
        return enough if self.support is None else enough & (self.support == SUPPORTED)


Counts = list[OrderCounts]


def count(text: CountingInput, words: int, order: int, unit: int | None) -> Counts:
    """Tally the full n-grams. `unit` is the count of a sentence that was seen once."""
    levels: Counts = []
    for grams, occurrences in grow_trie(text.ids, text.ends(), words, order):
        is_top = len(levels) + 1 == order
        counts = _tally(text, 0, occurrences, len(grams))
        if unit is None:
            adjusted_counts, repeats = counts if is_top else counts.copy(), None
        else:
            adjusted_counts, repeats = (
                _tally(text, 1, occurrences, len(grams)),
                np.zeros(len(grams), np.int64),
            )
            full = slice(None) if is_top else grams.sentence_initial
            _excess(counts[full], COUNT_SCALE / unit, adjusted_counts[full], repeats[full])
        support = None
        if text.support is not None:
            positions, rows = occurrences.T
            support = group_support(len(grams), rows, text.support[text.owners[positions]])
        levels.append(OrderCounts(grams, counts, adjusted_counts, repeats, support))
    for column in levels[0].columns():
        column[BOS] = 0  # it is never predicted
    return levels


def accumulate_lower_order(upper: OrderCounts, lower: OrderCounts) -> None:
    """Add the tallies that one order's n-grams give to their suffixes."""
    jobs = [
        (upper.counts, 0, _UNLIMITED, lower.counts),
        (upper.adjusted_counts, 0, COUNT_SCALE, lower.adjusted_counts),
    ]
    if lower.repeats is not None:
        jobs.append((upper.adjusted_counts, COUNT_SCALE, MAX_REPEATS, lower.repeats))
    map_in_parallel(lambda job: _add_clipped(upper.grams.suffixes, *job), jobs)
    if lower.support is not None and upper.support is not None:
        merge_support(lower.support, upper.grams.suffixes, upper.support)


def accumulate_lower_orders(levels: Counts) -> None:
    for upper in reversed(range(1, len(levels))):
        accumulate_lower_order(levels[upper], levels[upper - 1])


def get_ngram_ids(levels: Sequence[TrieLevel], rows: Int64s) -> Int32s:
    """The words of some rows of the last of these levels, with the shape (rows, levels)."""
    ids = np.empty((len(rows), len(levels)), np.int32)
    for position in reversed(range(len(levels))):
        ids[:, position] = levels[position].words[rows]
        rows = levels[position].histories[rows].astype(np.int64)
    return ids


def extract_full_rows(levels: Counts) -> SparseCounts:
    """The n-grams that `count` tallied, padded to one length."""
    trie = [level.grams for level in levels]
    ids = []
    tallies = []
    supports = []
    for order, level in enumerate(levels, 1):
        rows = np.flatnonzero(level.counts)
        ids.append(pad(get_ngram_ids(trie[:order], rows), len(levels)))
        tallies.append(np.column_stack((level.counts[rows], level.adjusted_counts[rows])))
        if level.support is not None:
            supports.append(level.support[rows])
    support = np.concatenate(supports) if supports else None
    return SparseCounts(np.concatenate(ids), np.concatenate(tallies), support)


def find(grams: TrieLevel, contexts: Int64s, words: Int32s) -> Int64s:
    """The row of each (context, word), or -1. A context of -1 is found nowhere."""
    keys = np.append(grams.histories.astype(np.int64) << 32 | grams.words, _UNLIMITED)
    wanted = contexts << 32 | words
    rows = np.searchsorted(keys, wanted)
    return np.where(keys[rows] == wanted, rows, -1)


def _tally(text: CountingInput, column: int, occurrences: Int32s, rows: int) -> Int64s:
    totals = np.zeros(rows, np.int64)
    weights = text.counts[column]
    map_in_parallel(
        lambda span: _add_occurrences(occurrences, text.owners, weights, totals, *span),
        split_range(len(occurrences)),
    )
    return totals


@kernel
def _add_occurrences(
    occurrences: Int32s, owners: Int32s, weights: Int64s, totals: Int64s, start: int, stop: int
) -> None:
    """Add up the weights of the rows whose first occurrence lies from `start` to `stop`."""
    while 0 < start < len(occurrences) and occurrences[start, 1] == occurrences[start - 1, 1]:
        start += 1
    while 0 < stop < len(occurrences) and occurrences[stop, 1] == occurrences[stop - 1, 1]:
        stop += 1
    mine = occurrences[start:stop]
    for i in range(len(mine)):
        if len(owners) and i + AHEAD < len(mine):
            prefetch(owners, mine[i + AHEAD, 0])
            prefetch(weights, owners[np.uint32(mine[i + AHEAD // 3, 0])])
        owner = owners[np.uint32(mine[i, 0])] if len(owners) else 0
        totals[np.uint32(mine[i, 1])] += weights[np.uint32(owner)]


@kernel
def _excess(counts: Int64s, scale: float, adjusted_counts: Int64s, repeats: Int64s) -> None:
    """How far each count, once scaled, exceeds its types."""
    for row in range(len(counts)):
        repeats[row] = max(int(counts[row] * scale) - adjusted_counts[row], 0)


@kernel
def _add_clipped(rows: Int32s, values: Int64s, skip: int, most: int, totals: Int64s) -> None:
    """Add to totals[rows[i]] what values[i] has beyond `skip`, up to `most`."""
    for i in range(len(rows)):
        if i + AHEAD < len(rows):
            prefetch(totals, rows[i + AHEAD])
        totals[np.uint32(rows[i])] += min(max(values[i] - skip, 0), most)
