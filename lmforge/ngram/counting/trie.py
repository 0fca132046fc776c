"""The n-grams of a text as a sorted trie, without a comparison sort or a search.

An occurrence is a pair: where an n-gram ends in the text, and its row in its level. Given the
occurrences in the order of their rows, a stable counting sort by the word before each puts the
(n + 1)-grams in order too, with their suffixes beside them. This is the induced sorting of suffix
arrays, stopped at the model's order: linear time, whatever the order and the vocabulary.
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

_NO_WORD = -1


@dataclass(frozen=True)
class TrieLevel:
    """The links of a model's Level. Rows firsts[w] to firsts[w + 1] begin with the word w."""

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
    """For each order, the n-grams that end at `ends`, and the occurrences of the full ones.

    No n-gram reaches back to a </s>, and `ids` must end with one. An n-gram is full if it has the
    top order or opens a sentence. `ends` is overwritten. Occurrences have the shape (n, 2).
    """
    occurrences, spare = (np.empty((len(ends), 2), np.int32) for _ in range(2))
    before = ends  # whose memory is free for other use once `spare` has them
    del ends
    map_in_parallel(partial(_start, before, spare), split_range(len(spare)))
    buckets = _sort_by_word(ids, spare, 0, words, before, occurrences)
    zeros = np.zeros(words, np.int32)
    grams = TrieLevel(zeros, zeros, np.arange(words, dtype=np.int32), np.arange(words + 1))
    _number_rows(occurrences, buckets, grams.firsts, zeros, 0, words)
    for length in range(1, order):
        yield grams, occurrences[buckets[BOS] : buckets[BOS + 1] if length > 1 else 0].copy()
        buckets = _sort_by_word(ids, occurrences[: buckets[-1]], length, words, before, spare)
        occurrences, spare = spare, occurrences
        if length + 1 == order:
            del spare, before  # memory peaks as the top order is made
        grams = _next_level(grams, occurrences, buckets)
    yield grams, occurrences[: buckets[-1]]


def _start(ends: Int32s, occurrences: Int32s, span: tuple[int, int]) -> None:
    """The empty n-gram, row 0 of the level below the unigrams, occurs everywhere."""
    part = slice(*span)
    occurrences[part, 0], occurrences[part, 1] = ends[part], 0


def _sort_by_word(
    ids: Int32s, occurrences: Int32s, back: int, words: int, before: Int32s, ordered: Int32s
) -> Int64s:
    """Sort into `ordered` by the word `back` places before the end. Returns where words start."""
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


def _next_level(lower: TrieLevel, occurrences: Int32s, buckets: Int64s) -> TrieLevel:
    """Make a row of each run of equal suffixes, and point the occurrences at those rows."""
    cuts = np.searchsorted(buckets, [start for start, _ in split_range(int(buckets[-1]))])
    parts = list(pairwise([*cuts.tolist(), len(buckets) - 1]))
    firsts = np.zeros_like(buckets)
    map_in_parallel(lambda part: _count_runs(occurrences, buckets, firsts[1:], *part), parts)
    np.cumsum(firsts, out=firsts)
    contexts, suffixes, words = (np.empty(firsts[-1], np.int32) for _ in range(3))

    def fill(part: tuple[int, int]) -> None:
        _number_rows(occurrences, buckets, firsts, suffixes, *part)
        rows = slice(firsts[part[0]], firsts[part[1]])
        _follow(suffixes[rows], lower.histories, lower.words, contexts[rows], words[rows])
        _find_contexts(contexts, firsts, lower.suffixes, lower.firsts, *part)

    map_in_parallel(fill, parts)
    return TrieLevel(contexts, suffixes, words, firsts)


@kernel
def _gather(
    ids: Int32s, occurrences: Int32s, back: int, stop: int, before: Int32s, sizes: Int64s
) -> None:
    """Note the word `back` places before the end of each occurrence, and count all but `stop`."""
    for i in range(len(occurrences)):
        if i + AHEAD < len(occurrences):
            prefetch(ids, occurrences[i + AHEAD, 0] - back)
        before[i] = ids[occurrences[i, 0] - back]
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
            ordered[at, 0], ordered[at, 1] = occurrences[i, 0], occurrences[i, 1]


@kernel
def _count_runs(occurrences: Int32s, buckets: Int64s, runs: Int64s, first: int, stop: int) -> None:
    """Count the distinct suffixes in the bucket of each word from `first` to `stop`."""
    for word in range(first, stop):
        last, count = -1, 0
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
        last, row = -1, firsts[word] - 1
        bucket = occurrences[buckets[word] : buckets[word + 1]]
        for i in range(len(bucket)):
            row += bucket[i, 1] != last
            last = bucket[i, 1]
            suffixes[np.uint64(row)] = last
            bucket[i, 1] = row


@kernel
def _follow(
    suffixes: Int32s, lower_contexts: Int32s, lower_words: Int32s, middles: Int32s, words: Int32s
) -> None:
    """Split each row's suffix into its last word and the rest, which is the n-gram's middle."""
    for row in range(len(suffixes)):
        if row + AHEAD < len(suffixes):
            prefetch(lower_contexts, suffixes[row + AHEAD])
            prefetch(lower_words, suffixes[row + AHEAD])
        middles[row] = lower_contexts[np.uint32(suffixes[row])]
        words[row] = lower_words[np.uint32(suffixes[row])]


@kernel
def _find_contexts(
    middles: Int32s,
    firsts: Int64s,
    lower_suffixes: Int32s,
    lower_firsts: Int64s,
    first: int,
    stop: int,
) -> None:
    """Replace each middle by the context: the lower row with that suffix and the same first word.

    Within one first word both levels are sorted by the middle, so this is a merge.
    """
    for word in range(first, stop):
        context = lower_firsts[word]
        bucket = middles[firsts[word] : firsts[word + 1]]
        for i in range(len(bucket)):
            context += lower_suffixes[np.uint64(context)] != bucket[i]  # the usual step, unbranched
            while lower_suffixes[np.uint64(context)] != bucket[i]:
                context += 1
            bucket[i] = context
