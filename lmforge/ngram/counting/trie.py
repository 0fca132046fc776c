"""Build the trie of a text's n-grams, without a comparison sort or a search.

Input: word ids, and the positions at which n-grams end.
Output: a TrieLevel for each order, sorted by its n-grams' words from the first to the last.

An *occurrence* is a position at which an n-gram ends, and a *run* is all the occurrences of one
n-gram. Given the runs in the order of their n-grams, a stable counting sort by the word before each
occurrence puts the (n + 1)-grams in order too. The run that an occurrence came from is its suffix.
This is the induced sorting of suffix arrays, stopped at the model's order: linear time, whatever
the order and the vocabulary.

Kernels cast their indices as `core.arrays` explains.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.core.jit import AHEAD, prefetch
from lmforge.core.threads import map_in_parallel, split_range
from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.sorting import sort_by_key, turn_sizes_into_cursors

POSITION_BITS = (1 << 31) - 1  # of an occurrence. Its sign bit is set if it starts a run
_SIGN_BIT = -(1 << 31)

# What the sort keeps for each word: its next occurrence, its next run, and the suffix of its last.
_END, _RUN, _LAST_SUFFIX = range(3)
_NO_SUFFIX = -1


@dataclass(frozen=True)
class TrieLevel:
    """The n-grams of one order: the links of a model's Level, without its weights.

    Attributes:
        histories: The row, one level down, of the n-gram without its last word.
        suffixes: The row, one level down, of the n-gram without its first word.
        words: The id of the last word.
        firsts: Rows firsts[w]:firsts[w + 1] begin with the word w.
    """

    histories: Int32s
    suffixes: Int32s
    words: Int32s
    firsts: Int64s

    def __len__(self) -> int:
        return len(self.words)

    @property
    def sentence_initial(self) -> slice:
        """The rows that begin with <s>."""
        return slice(int(self.firsts[BOS]), int(self.firsts[BOS + 1]))


@dataclass(frozen=True)
class Runs:
    """The occurrences of some n-grams, sorted by n-gram, in a bucket for each first word.

    Attributes:
        ends: The occurrences. The first of each run is negative: see POSITION_BITS.
        buckets: Bucket b is ends[buckets[b]:buckets[b + 1]].
        firsts: It holds the runs firsts[b]:firsts[b + 1].
        rows: The runs' rows in their level, or None if every row has a run.
    """

    ends: Int32s
    buckets: Int64s
    firsts: Int64s
    rows: Int64s | None = None

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def split(self) -> list[tuple[slice, slice]]:
        """Return a share of whole buckets for each thread, as slices of `ends` and of the runs."""
        return [
            (slice(*self.buckets[[first, stop]]), slice(*self.firsts[[first, stop]]))
            for first, stop in _split_buckets(self.buckets)
        ]

    def spread(self, values: Int64s, size: int) -> Int64s:
        """Return a value for each of the level's `size` rows: that of its run, or else 0."""
        if self.rows is None:
            return values
        by_row = np.zeros(size, np.int64)
        by_row[self.rows] = values
        return by_row


class SortedNgrams(NamedTuple):
    """One order's n-grams, as just their suffixes and first words: see TrieLevel."""

    suffixes: Int32s
    firsts: Int64s


def sort_ngrams(
    ids: Int32s, ends: Int32s | None, words: int, order: int
) -> Iterator[tuple[SortedNgrams, Runs]]:
    """Yield each order's n-grams, with the runs of its full ones.

    An n-gram is *full* if it has the top order or opens a sentence.

    Args:
        ids: The text, which ends with </s>. No n-gram reaches back to a </s>.
        ends: The positions at which n-grams end, or None for all.
        words: The size of the vocabulary.
        order: The top order.
    """
    runs = _sort_unigrams(ids, ends, words)
    ngrams = SortedNgrams(np.zeros(words, np.int32), np.arange(words + 1))
    spare = np.empty_like(runs.ends)
    before = np.empty_like(runs.ends)
    for length in range(1, order):
        # <s> itself is never predicted, so no unigram opens a sentence.
        yield ngrams, _copy_buckets(runs, BOS, BOS + 1 if length > 1 else BOS)
        longer, suffixes = _sort_by_word_before(ids, runs, length, before, spare)
        spare = runs.ends
        runs = longer
        ngrams = SortedNgrams(suffixes, runs.firsts)
    del spare, before  # to make room for the top order's counts
    yield ngrams, runs


def link_trie(orders: Sequence[SortedNgrams]) -> list[TrieLevel]:
    """Return the levels of these n-grams. Call it after sorting, whose memory it can reuse."""
    zeros, firsts = orders[0]
    levels = [TrieLevel(zeros, zeros, np.arange(len(zeros), dtype=np.int32), firsts)]
    for ngrams in orders[1:]:
        levels.append(_make_next_level(levels[-1], *ngrams))
    return levels


def _split_buckets(buckets: Int64s) -> list[tuple[int, int]]:
    """Return a range of buckets for each thread, with about the same number of items in each."""
    cuts = np.searchsorted(buckets, [start for start, _ in split_range(int(buckets[-1]))])
    return list(pairwise([*cuts.tolist(), len(buckets) - 1]))


def _sort_unigrams(ids: Int32s, ends: Int32s | None, words: int) -> Runs:
    """Return a run for each word that occurs."""
    ordered, buckets = sort_by_key(ids, words, ends)
    occurs = np.diff(buckets) > 0
    ordered[buckets[:-1][occurs]] |= _SIGN_BIT
    return Runs(ordered, buckets, np.append(0, np.cumsum(occurs)), np.flatnonzero(occurs))


def _copy_buckets(runs: Runs, first: int, stop: int) -> Runs:
    """Return the runs that begin with the words from `first` to `stop`, in memory of their own."""
    buckets = runs.buckets[first : stop + 1]
    firsts = runs.firsts[first : stop + 1]
    ends = runs.ends[buckets[0] : buckets[-1]].copy()
    return Runs(ends, buckets - buckets[0], firsts - firsts[0], np.arange(firsts[0], firsts[-1]))


def _sort_by_word_before(
    ids: Int32s, runs: Runs, length: int, before: Int32s, ordered: Int32s
) -> tuple[Runs, Int32s]:
    """Return the runs of the n-grams that are one word longer, and each one's suffix.

    Args:
        ids: The text.
        runs: Those of one order.
        length: That order.
        before: Room for the word before each occurrence.
        ordered: Room for the new runs.
    """
    spans, numbers = zip(*runs.split(), strict=True)
    parts = range(len(spans))
    cursors = np.zeros((len(parts), len(runs.buckets) - 1, 3), np.int32)
    map_in_parallel(
        lambda p: _gather(ids, runs.ends[spans[p]], length, before[spans[p]], cursors[p]), parts
    )
    cursors[:, EOS] = 0
    cursors[:, :, _LAST_SUFFIX] = _NO_SUFFIX
    buckets = turn_sizes_into_cursors(cursors[:, :, _END])
    firsts = turn_sizes_into_cursors(cursors[:, :, _RUN])
    suffixes = np.empty(firsts[-1], np.int32)

    def scatter(p: int) -> None:
        ends = runs.ends[spans[p]]
        _scatter(ends, numbers[p].start, before[spans[p]], cursors[p], ordered, suffixes)

    map_in_parallel(scatter, parts)
    if runs.rows is not None:
        suffixes = runs.rows.astype(np.int32)[suffixes]
    return Runs(ordered[: buckets[-1]], buckets, firsts), suffixes


def _make_next_level(lower: TrieLevel, suffixes: Int32s, firsts: Int64s) -> TrieLevel:
    """Return the level whose rows have these suffixes and first words."""
    histories = np.empty_like(suffixes)
    words = np.empty_like(suffixes)

    def fill(part: tuple[int, int]) -> None:
        rows = slice(firsts[part[0]], firsts[part[1]])
        _split_suffixes(suffixes[rows], lower.histories, lower.words, histories[rows], words[rows])
        _find_histories(histories, firsts, lower.suffixes, lower.firsts, *part)

    map_in_parallel(fill, _split_buckets(firsts))
    return TrieLevel(histories, suffixes, words, firsts)


@kernel
def _gather(ids: Int32s, ends: Int32s, length: int, before: Int32s, sizes: Int32s) -> None:
    """Note the word before each occurrence, and count each such word's occurrences and runs."""
    for i in range(len(ends)):
        if i + AHEAD < len(ends):
            prefetch(ids, (ends[i + AHEAD] & POSITION_BITS) - length)
        before[i] = ids[(ends[i] & POSITION_BITS) - length]  # -1 finds the last </s>
    suffix = 0
    for i in range(len(ends)):
        suffix += ends[i] < 0
        word = np.uint32(before[i])
        sizes[word, _END] += 1
        sizes[word, _RUN] += sizes[word, _LAST_SUFFIX] != suffix
        sizes[word, _LAST_SUFFIX] = suffix


@kernel
def _scatter(
    ends: Int32s, first_run: int, before: Int32s, cursors: Int32s, ordered: Int32s, suffixes: Int32s
) -> None:
    """Append each occurrence to the bucket of the word before it, unless that is </s>.

    It starts a new run there if the last one came from another run.
    """
    suffix = first_run - 1
    for i in range(len(ends)):
        suffix += ends[i] < 0
        word = np.uint32(before[i])
        if word == EOS:
            continue
        is_new = np.int64(cursors[word, _LAST_SUFFIX] != suffix)
        at = cursors[word, _END]
        run = cursors[word, _RUN] + is_new - 1
        cursors[word, _END] = at + 1
        cursors[word, _RUN] = run + 1
        cursors[word, _LAST_SUFFIX] = suffix
        prefetch(ordered, at + 16)  # this word's next cache lines
        prefetch(suffixes, run + 16)
        ordered[np.uint32(at)] = ends[i] & POSITION_BITS | is_new * _SIGN_BIT
        suffixes[np.uint32(run)] = suffix


@kernel
def _split_suffixes(
    suffixes: Int32s, lower_histories: Int32s, lower_words: Int32s, middles: Int32s, words: Int32s
) -> None:
    """Split each row's suffix into its last word and the rest, which is the n-gram's middle."""
    for row in range(len(suffixes)):
        if row + AHEAD < len(suffixes):
            prefetch(lower_histories, suffixes[row + AHEAD])
            prefetch(lower_words, suffixes[row + AHEAD])
        middles[row] = lower_histories[np.uint32(suffixes[row])]
        words[row] = lower_words[np.uint32(suffixes[row])]


@kernel
def _find_histories(
    middles: Int32s,
    firsts: Int64s,
    lower_suffixes: Int32s,
    lower_firsts: Int64s,
    first: int,
    stop: int,
) -> None:
    """Replace each middle by the history: the lower row with that suffix and the same first word.

    Within one first word both levels are sorted by the middle, so this is a merge.
    """
    for word in range(first, stop):
        history = lower_firsts[word]
        bucket = middles[firsts[word] : firsts[word + 1]]
        for i in range(len(bucket)):
            history += lower_suffixes[np.uint64(history)] != bucket[i]  # the usual step, unbranched
            while lower_suffixes[np.uint64(history)] != bucket[i]:
                history += 1
            bucket[i] = history
