"""Count n-grams, in fixed point, so that sums are the same in any order.

Input: sentences, or the counted n-grams of one shard, in any order.
Output: OrderCounts for each order, sorted as the trie is.

Only *full* n-grams, which have the top order or open a sentence, are counted in the text. Every
other n-gram g is the suffix of longer ones, v g, and `accumulate_lower_order` sums over those:

    count(g)    = sum of count(v g)
    adjusted(g) = sum of min(adjusted(v g), 1)                   Kneser-Ney's continuation count
    repeats(g)  = sum of clip(adjusted(v g) - 1, 0, 3)           for the smoothing `tuned`
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lmforge.core.arrays import Bools, Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import UserError
from lmforge.core.jit import AHEAD, prefetch
from lmforge.core.threads import map_in_parallel, split_range
from lmforge.core.vocabulary import BOS
from lmforge.ngram.counting.sparse_counts import PAD, SparseCounts, pad
from lmforge.ngram.counting.trie import END, ROW, TrieLevel, grow_trie
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import trace_ngrams
from lmforge.ngram.support import NOBODY, SUPPORTED, group_support, merge_support
from lmforge.ngram.text.sentences import Sentences

MAX_POSITIONS = 2**31 - 1
MAX_REPEATS = 3 * COUNT_SCALE  # what one longer n-gram can add to the repeats of its suffix
_UNLIMITED = 2**63 - 1


@dataclass(frozen=True)
class CountingInput:
    """Text to count, in which each position adds its owner's weights to the n-gram that ends there.

    Attributes:
        ids: The word ids.
        owners: For each position, its index in the arrays below. It is empty if there is only one.
        counts: What each owner adds to an n-gram's count.
        adjusted_counts: What it adds to the adjusted count.
        padded: Whether the ids are rows of padded n-grams, and not sentences.
        support: For private text, the people behind each owner.
    """

    ids: Int32s
    owners: Int32s
    counts: Int64s
    adjusted_counts: Int64s
    padded: bool
    support: Int64s | None = None

    @classmethod
    def of_sentences(cls, sentences: Sentences, unit: int | None) -> Self:
        """Return sentences as input, each of which owns its positions.

        Args:
            sentences: The text.
            unit: For `tuned`, the count of a sentence that was seen once. A sentence then adds
                min(count / unit, 1) to adjusted counts. Otherwise it adds its count.
        """
        counts = sentences.counts
        if sentences.support is None and len(counts) and (counts == counts[0]).all():
            counts = counts[:1]
            owners = np.empty(0, np.int32)
        else:
            owners = np.repeat(np.arange(len(counts), dtype=np.int32), np.diff(sentences.starts))
        adjusted_counts = counts
        if unit:
            adjusted_counts = np.ceil(np.minimum(counts / unit, 1) * COUNT_SCALE).astype(np.int64)
        # Stacking copies, so Numba meets one type of array whatever the caller's were.
        counts, adjusted_counts = np.stack((counts, adjusted_counts))
        return cls(sentences.ids, owners, counts, adjusted_counts, False, sentences.support)

    @classmethod
    def of_rows(cls, rows: SparseCounts) -> Self:
        """Return counted n-grams as input, each as a line of its own.

        An n-gram owns the position of its last word. The rest go to owner 0, which adds nothing, so
        its histories get rows in the trie but no counts.
        """
        ids = np.pad(rows.ids, ((0, 0), (0, 1)), constant_values=PAD).astype(np.int32, copy=False)
        owners = np.zeros(ids.shape, np.int32)
        owners[:, -2] = np.arange(1, len(ids) + 1)
        weights = np.zeros((2, len(ids) + 1), np.int64)
        weights[:, 1:] = rows.counts.T
        counts, adjusted_counts = weights
        support = None if rows.support is None else np.append(NOBODY, rows.support)
        return cls(ids.ravel(), owners.ravel(), counts, adjusted_counts, True, support)

    def find_ends(self) -> Int32s:
        """Return the positions at which n-grams end.

        Raises:
            UserError: There are more than MAX_POSITIONS.
        """
        if len(self.ids) > MAX_POSITIONS:
            raise UserError("that is too much text to count in one piece; set a memory limit")
        positions = np.arange(len(self.ids), dtype=np.int32)
        return positions[(self.ids != PAD) | (self.owners > 0)] if self.padded else positions


@dataclass(frozen=True)
class OrderCounts:
    """The n-grams of one order, with their fixed-point counts.

    Attributes:
        trie: The n-grams.
        counts: How often each occurs.
        adjusted_counts: What Kneser-Ney discounts. For a full n-gram it is the count, in which
            `tuned` takes each distinct sentence once. For any other it is the number of distinct
            words that come before it.
        repeats: For `tuned` alone, the evidence that adjusted counts leave out: the further
            occurrences of those sentences, or the further adjusted counts of those longer n-grams.
        support: For private text alone, the people who typed each n-gram.
    """

    trie: TrieLevel
    counts: Int64s
    adjusted_counts: Int64s
    repeats: Int64s | None
    support: Int64s | None = None

    @property
    def columns(self) -> list[Int64s]:
        """The counts, the adjusted counts, and the repeats if there are any."""
        if self.repeats is None:
            return [self.counts, self.adjusted_counts]
        return [self.counts, self.adjusted_counts, self.repeats]

    def reaches(self, min_count: int) -> Bools:
        """Return which n-grams have this fixed-point count, and enough people if they need any."""
        enough = self.counts >= min_count
        return enough if self.support is None else enough & (self.support == SUPPORTED)


NgramCounts = list[OrderCounts]  # from the unigrams up


def count(text: CountingInput, words: int, order: int, unit: int | None) -> NgramCounts:
    """Return all the n-grams of a text, with the counts of the full ones.

    Args:
        text: What to count.
        words: The size of the vocabulary.
        order: The top order.
        unit: For `tuned`, the count of a sentence that was seen once. None leaves out the repeats.
    """
    levels: NgramCounts = []
    for trie, occurrences in grow_trie(text.ids, text.find_ends(), words, order):
        is_top = len(levels) + 1 == order
        counts = _sum_weights(text.counts, text.owners, occurrences, len(trie))
        if unit is None:
            adjusted_counts = counts if is_top else counts.copy()
            repeats = None
        else:
            adjusted_counts = _sum_weights(
                text.adjusted_counts, text.owners, occurrences, len(trie)
            )
            repeats = np.zeros(len(trie), np.int64)
            full = slice(None) if is_top else trie.sentence_initial
            _fill_repeats(counts[full], COUNT_SCALE / unit, adjusted_counts[full], repeats[full])
        support = None
        if text.support is not None:
            people = text.support[text.owners[occurrences[:, END]]]
            support = group_support(len(trie), occurrences[:, ROW], people)
        levels.append(OrderCounts(trie, counts, adjusted_counts, repeats, support))
    for column in levels[0].columns:
        column[BOS] = 0  # it is never predicted
    return levels


def accumulate_lower_order(upper: OrderCounts, lower: OrderCounts) -> None:
    """Add to `lower` what the n-grams of `upper` give to their suffixes."""
    add = partial(_add_clipped, upper.trie.suffixes)
    jobs = [
        partial(add, upper.counts, 0, _UNLIMITED, lower.counts),
        partial(add, upper.adjusted_counts, 0, COUNT_SCALE, lower.adjusted_counts),
    ]
    if lower.repeats is not None:
        jobs.append(partial(add, upper.adjusted_counts, COUNT_SCALE, MAX_REPEATS, lower.repeats))
    map_in_parallel(lambda job: job(), jobs)
    if lower.support is not None and upper.support is not None:
        merge_support(lower.support, upper.trie.suffixes, upper.support)


def accumulate_lower_orders(levels: NgramCounts) -> None:
    """Complete the counts of consecutive orders in place, from the top one down."""
    for upper in reversed(range(1, len(levels))):
        accumulate_lower_order(levels[upper], levels[upper - 1])


def extract_ngram_ids(levels: Sequence[OrderCounts], rows: Int64s) -> Int32s:
    """Return the words of some rows of the last of these levels, with shape (rows, levels)."""
    return trace_ngrams([level.trie for level in levels], rows)


def extract_full_rows(levels: NgramCounts) -> SparseCounts:
    """Return the full n-grams that `count` found, padded to the top order."""
    ids = []
    counts = []
    supports = []
    for order, level in enumerate(levels, 1):
        rows = np.flatnonzero(level.counts)
        ids.append(pad(extract_ngram_ids(levels[:order], rows), len(levels)))
        counts.append(np.column_stack((level.counts[rows], level.adjusted_counts[rows])))
        if level.support is not None:
            supports.append(level.support[rows])
    support = np.concatenate(supports) if supports else None
    return SparseCounts(np.concatenate(ids), np.concatenate(counts), support)


def find_in_trie(trie: TrieLevel, histories: Int64s, words: Int32s) -> Int64s:
    """Return the row of each (history, word), or ABSENT. Nothing extends an ABSENT history."""
    keys = np.append(trie.histories.astype(np.int64) << 32 | trie.words, _UNLIMITED)
    wanted = histories << 32 | words
    rows = np.searchsorted(keys, wanted)
    return np.where(keys[rows] == wanted, rows, ABSENT)


def _sum_weights(weights: Int64s, owners: Int32s, occurrences: Int32s, rows: int) -> Int64s:
    """Return, for each row, the sum of the weights of its occurrences' owners."""
    totals = np.zeros(rows, np.int64)
    map_in_parallel(
        lambda span: _add_occurrences(occurrences, owners, weights, totals, *span),
        split_range(len(occurrences)),
    )
    return totals


@kernel
def _add_occurrences(
    occurrences: Int32s, owners: Int32s, weights: Int64s, totals: Int64s, start: int, stop: int
) -> None:
    """Add up the weights of the rows whose first occurrence lies from `start` to `stop`.

    So no two threads write to one row. Indices are cast as `core.arrays` explains.
    """
    while 0 < start < len(occurrences) and occurrences[start, ROW] == occurrences[start - 1, ROW]:
        start += 1
    while 0 < stop < len(occurrences) and occurrences[stop, ROW] == occurrences[stop - 1, ROW]:
        stop += 1
    mine = occurrences[start:stop]
    for i in range(len(mine)):
        if len(owners) and i + AHEAD < len(mine):
            prefetch(owners, mine[i + AHEAD, END])
            prefetch(weights, owners[np.uint32(mine[i + AHEAD // 3, END])])
        owner = owners[np.uint32(mine[i, END])] if len(owners) else 0
        totals[np.uint32(mine[i, ROW])] += weights[np.uint32(owner)]


@kernel
def _fill_repeats(counts: Int64s, scale: float, adjusted_counts: Int64s, repeats: Int64s) -> None:
    """Set each row's repeats to what its count, once scaled, has beyond its adjusted count."""
    for row in range(len(counts)):
        repeats[row] = max(int(counts[row] * scale) - adjusted_counts[row], 0)


@kernel
def _add_clipped(rows: Int32s, values: Int64s, skip: int, limit: int, totals: Int64s) -> None:
    """Add to totals[rows[i]] what values[i] has beyond `skip`, up to `limit`."""
    for i in range(len(rows)):
        if i + AHEAD < len(rows):
            prefetch(totals, rows[i + AHEAD])
        totals[np.uint32(rows[i])] += min(max(values[i] - skip, 0), limit)
