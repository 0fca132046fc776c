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
from lmforge.ngram.counting.trie import POSITION_BITS, Runs, TrieLevel, link_trie, sort_ngrams
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import trace_ngrams
from lmforge.ngram.support import NOBODY, SUPPORTED, group_support, merge_support
from lmforge.ngram.text.sentences import Sentences

MAX_POSITIONS = POSITION_BITS
MAX_REPEATS = 3 * COUNT_SCALE  # what one longer n-gram can add to the repeats of its suffix
_UNLIMITED = 2**63 - 1


@dataclass(frozen=True)
class CountingInput:
    """Text to count, in which each position adds its owner's weights to the n-gram that ends there.

    Attributes:
        ids: The word ids.
        owners: For each position, its index in the arrays below. It is empty if there is only one.
        weights: What each owner adds to an n-gram's count and adjusted count, a row for each.
        ends: The positions at which n-grams end, or None for all.
        support: For private text, the people behind each owner.
    """

    ids: Int32s
    owners: Int32s
    weights: Int64s
    ends: Int32s | None
    support: Int64s | None = None

    @classmethod
    def of_sentences(cls, sentences: Sentences, unit: int | None) -> Self:
        """Return sentences as input, each of which owns its positions.

        Args:
            sentences: The text.
            unit: For `tuned`, the count of a sentence that was seen once. A sentence then adds
                min(count / unit, 1) to adjusted counts. Otherwise it adds its count.

        Raises:
            UserError: The text has more than MAX_POSITIONS.
        """
        _check_length(len(sentences.ids))
        counts = sentences.counts
        if sentences.support is None and len(counts) and (counts == counts[0]).all():
            counts = counts[:1]
            owners = np.empty(0, np.int32)
        else:
            owners = np.empty_like(sentences.ids)
            spans = split_range(len(counts))
            map_in_parallel(lambda span: _number_positions(sentences.starts, *span, owners), spans)
        adjusted_counts = counts
        if unit:
            adjusted_counts = np.ceil(np.minimum(counts / unit, 1) * COUNT_SCALE).astype(np.int64)
        weights = np.column_stack((counts, adjusted_counts))
        return cls(sentences.ids, owners, weights, None, sentences.support)

    @classmethod
    def of_rows(cls, rows: SparseCounts) -> Self:
        """Return counted n-grams as input, each as a line of its own.

        An n-gram owns the position of its last word. The rest go to owner 0, which adds nothing, so
        its histories get rows in the trie but no counts.
        """
        size = rows.ids.size + len(rows)
        _check_length(size)
        ids = np.empty(size, np.int32)
        owners = np.zeros(size, np.int32)
        ends = np.empty(rows.ids.size, np.int32)
        used = _lay_out_rows(np.require(rows.ids, np.int32, ("C", "W")), ids, owners, ends)
        weights = np.concatenate((np.zeros((1, 2), np.int64), rows.counts))
        support = None if rows.support is None else np.append(NOBODY, rows.support)
        return cls(ids, owners, weights, ends[:used], support)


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
    orders = []
    sums = []
    for ngrams, full in sort_ngrams(text.ids, text.ends, words, order):
        orders.append(ngrams)
        sums.append(_sum_full_ngrams(text, full, len(ngrams.suffixes), unit))
        del full  # the top order's runs are as large as the text
    levels = [OrderCounts(trie, *each) for trie, each in zip(link_trie(orders), sums, strict=True)]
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


def _check_length(positions: int) -> None:
    if positions > MAX_POSITIONS:
        raise UserError("that is too much text to count in one piece; set a memory limit")


def _sum_full_ngrams(
    text: CountingInput, full: Runs, rows: int, unit: int | None
) -> tuple[Int64s, Int64s, Int64s | None, Int64s | None]:
    """Return the counts, adjusted counts, repeats and support of an order with this many rows."""
    columns = [full.spread(column, rows) for column in _sum_weights(text, full, unit)]
    repeats = None if unit is None else columns[2]
    support = None
    if text.support is not None:
        people = text.support[text.owners[full.ends & POSITION_BITS]]
        support = full.spread(group_support(len(full), np.cumsum(full.ends < 0) - 1, people), rows)
    return columns[0], columns[1], repeats, support


def _sum_weights(text: CountingInput, runs: Runs, unit: int | None) -> list[Int64s]:
    """Return `OrderCounts.columns` for these runs. With no unit, both are one array."""
    counts = np.empty(len(runs), np.int64)
    columns = [counts, counts]
    if unit is not None:
        columns = [counts, np.empty_like(counts), np.empty_like(counts)]

    def add(part: tuple[slice, slice]) -> None:
        occurrences, numbers = part
        counts, adjusted_counts, *repeats = (column[numbers] for column in columns)
        _add_occurrences(runs.ends[occurrences], text.owners, text.weights, counts, adjusted_counts)
        if unit is not None:
            _fill_repeats(counts, COUNT_SCALE / unit, adjusted_counts, *repeats)

    map_in_parallel(add, runs.split())
    return columns


@kernel
def _number_positions(starts: Int64s, first: int, stop: int, owners: Int32s) -> None:
    """Give each position the number of its sentence, for the sentences from `first` to `stop`."""
    for sentence in range(first, stop):
        owners[starts[sentence] : starts[sentence + 1]] = sentence


@kernel
def _lay_out_rows(ngrams: Int32s, ids: Int32s, owners: Int32s, ends: Int32s) -> int:
    """Write each n-gram to `ids` with PAD after it, and return how many `ends` that gives."""
    order = ngrams.shape[1]
    used = 0
    for row in range(len(ngrams)):
        first = row * (order + 1)
        last = first + order - 1
        for at in range(first, last):
            ids[np.uint64(at)] = ngrams[row, np.uint64(at - first)]
            # Only a unigram would end at the first word, and every unigram has a row anyway.
            if at > first and ids[np.uint64(at - 1)] != PAD:
                ends[np.uint64(used)] = at
                used += 1
        ids[last] = ngrams[row, order - 1]
        ids[last + 1] = PAD
        owners[last] = row + 1
        ends[used] = last
        used += 1
    return used


@kernel
def _add_occurrences(
    ends: Int32s, owners: Int32s, weights: Int64s, counts: Int64s, adjusted_counts: Int64s
) -> None:
    """Sum the weights of each run's owners. If the two outputs are one array, it gets the counts.

    Indices are cast as `core.arrays` explains.
    """
    run = -1
    count = 0
    adjusted_count = 0
    for i in range(len(ends)):
        if len(owners) and i + AHEAD < len(ends):
            prefetch(owners, ends[i + AHEAD] & POSITION_BITS)
            prefetch(weights, 2 * owners[np.uint32(ends[i + AHEAD // 3] & POSITION_BITS)])
        owner = np.uint32(owners[np.uint32(ends[i] & POSITION_BITS)] if len(owners) else 0)
        # Products with the comparison, since a branch here could not be predicted.
        continues = int(ends[i] >= 0)
        run += 1 - continues
        count = count * continues + weights[owner, 0]
        adjusted_count = adjusted_count * continues + weights[owner, 1]
        adjusted_counts[np.uint32(run)] = adjusted_count
        counts[np.uint32(run)] = count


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
