"""Build the trie of a text's n-level, without a comparison sort or a search.

Input: word ids, and the positions at which n-level end.
Output: a TrieLevel for each order, sorted by its n-level' words from the first to the last.

An *occurrence* is a pair: the position where an n-gram ends in the text, and its row in its level.
Given the occurrences in the order of their rows, a stable counting sort by the word before each
puts the (n + 1)-level in order too, with their suffixes beside them. This is the induced sorting of
suffix arrays, stopped at the model's order: linear time, whatever the order and the vocabulary.

Kernels cast their indices as `core.arrays` explains.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.core.jit import AHEAD, prefetch
from lmforge.core.threads import map_in_parallel, split_range
from lmforge.core.vocabulary import BOS, EOS

END, ROW = range(2)  # the columns of an array of occurrences

_NO_WORD = -1


@dataclass(frozen=True)
class TrieLevel:
    """The n-level of one order: the links of a model's Level, without its weights.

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


def grow_trie(
    ids: Int32s, ends: Int32s, words: int, order: int
) -> Iterator[tuple[TrieLevel, Int32s]]:
    """Yield each order's n-level, with the occurrences of its full ones, sorted by row.

    An n-gram is *full* if it has the top order or opens a sentence.

    Args:
        ids: The text, which ends with </s>. No n-gram reaches back to a </s>.
        ends: The positions at which n-level end. This array is overwritten.
        words: The size of the vocabulary.
        order: The top order.
    """
    occurrences = np.empty((len(ends), 2), np.int32)
    spare = np.empty_like(occurrences)
    before = ends  # once `spare` has the ends, their memory holds the word before each n-gram
    del ends
    map_in_parallel(partial(_fill_empty_ngram, before, spare), split_range(len(spare)))
    buckets = _sort_by_word(ids, spare, 0, words, before, occurrences)
    zeros = np.zeros(words, np.int32)
    level = TrieLevel(zeros, zeros, np.arange(words, dtype=np.int32), np.arange(words + 1))
    _number_rows(occurrences, buckets, level.firsts, zeros, 0, words)
    for length in range(1, order):
        # <s> itself is never predicted, so no unigram opens a sentence.
        sentence_initial = slice(buckets[BOS], buckets[BOS + 1]) if length > 1 else slice(0)
        yield level, occurrences[sentence_initial].copy()
        buckets = _sort_by_word(ids, occurrences[: buckets[-1]], length, words, before, spare)
        occurrences, spare = spare, occurrences
        if length + 1 == order:
            del spare, before  # memory peaks as the top order is made
        level = _make_next_level(level, occurrences, buckets)
    yield level, occurrences[: buckets[-1]]


def _fill_empty_ngram(ends: Int32s, occurrences: Int32s, span: tuple[int, int]) -> None:
    """Fill in a span of the occurrences of the empty n-gram, which ends everywhere."""
    part = slice(*span)
    occurrences[part, END] = ends[part]
    occurrences[part, ROW] = 0


def _sort_by_word(
    ids: Int32s, occurrences: Int32s, back: int, words: int, before: Int32s, ordered: Int32s
) -> Int64s:
    """Sort occurrences into `ordered`, by the word `back` places before their end.

    Returns:
        Where each word's bucket starts in `ordered`, and then where the last one stops.
    """
    parts = [slice(*span) for span in split_range(len(occurrences))]
    stop = EOS if back else _NO_WORD
    sizes = np.zeros((len(parts), words), np.int64)
    map_in_parallel(
        lambda p: _gather(ids, occurrences[parts[p]], back, stop, before[parts[p]], sizes[p]),
        range(len(parts)),
    )
    buckets = np.concatenate(([0], np.cumsum(sizes.sum(axis=0))))
    cursors = buckets[:-1] + np.cumsum(sizes, axis=0) - sizes
    map_in_parallel(
        lambda p: _scatter(occurrences[parts[p]], before[parts[p]], stop, cursors[p], ordered),
        range(len(parts)),
    )
    return buckets


def _make_next_level(lower: TrieLevel, occurrences: Int32s, buckets: Int64s) -> TrieLevel:
    """Return the level with a row for each run of equal suffixes, and point occurrences at it."""
    cuts = np.searchsorted(buckets, [start for start, _ in split_range(int(buckets[-1]))])
    parts = list(pairwise([*cuts.tolist(), len(buckets) - 1]))
    firsts = np.zeros_like(buckets)
    map_in_parallel(lambda part: _count_runs(occurrences, buckets, firsts[1:], *part), parts)
    np.cumsum(firsts, out=firsts)
    histories, suffixes, words = (np.empty(firsts[-1], np.int32) for _ in range(3))

    def fill(part: tuple[int, int]) -> None:
        _number_rows(occurrences, buckets, firsts, suffixes, *part)
        rows = slice(firsts[part[0]], firsts[part[1]])
        _split_suffixes(suffixes[rows], lower.histories, lower.words, histories[rows], words[rows])
        _find_histories(histories, firsts, lower.suffixes, lower.firsts, *part)

    map_in_parallel(fill, parts)
    return TrieLevel(histories, suffixes, words, firsts)


@kernel
def _gather(
    ids: Int32s, occurrences: Int32s, back: int, stop: int, before: Int32s, sizes: Int64s
) -> None:
    """Note the word `back` places before the end of each occurrence, and count all but `stop`."""
    for i in range(len(occurrences)):
        if i + AHEAD < len(occurrences):
            prefetch(ids, occurrences[i + AHEAD, END] - back)
        before[i] = ids[occurrences[i, END] - back]
    for i in range(len(occurrences)):
        sizes[np.uint32(before[i])] += before[i] != stop


@kernel
def _scatter(
    occurrences: Int32s, before: Int32s, stop: int, cursors: Int64s, ordered: Int32s
) -> None:
    """Append each occurrence at the cursor of the word before it, unless that is `stop`."""
    for i in range(len(occurrences)):
        if before[i] != stop:
            word = np.uint32(before[i])
            at = np.uint64(cursors[word])
            cursors[word] += 1
            prefetch(ordered, 2 * np.int64(at) + 16)  # this word's next cache line
            ordered[at, END] = occurrences[i, END]
            ordered[at, ROW] = occurrences[i, ROW]


@kernel
def _count_runs(occurrences: Int32s, buckets: Int64s, runs: Int64s, first: int, stop: int) -> None:
    """Count the distinct suffixes in the bucket of each word from `first` to `stop`."""
    for word in range(first, stop):
        last = -1
        count = 0
        for _, suffix in occurrences[buckets[word] : buckets[word + 1]]:
            count += suffix != last
            last = suffix
        runs[word] = count


@kernel
def _number_rows(
    occurrences: Int32s, buckets: Int64s, firsts: Int64s, suffixes: Int32s, first: int, stop: int
) -> None:
    """Give each run the next row, record its suffix, and put the row in its occurrences."""
    for word in range(first, stop):
        last = -1
        row = firsts[word] - 1
        bucket = occurrences[buckets[word] : buckets[word + 1]]
        for i in range(len(bucket)):
            row += bucket[i, ROW] != last
            last = bucket[i, ROW]
            suffixes[np.uint64(row)] = last
            bucket[i, ROW] = row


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
