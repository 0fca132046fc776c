"""The one model type: a back-off n-gram model, as a trie of sorted arrays with a level per order.

An n-gram is written (h, w). Its *history* h is all but its last word w, and its *suffix* is all but
its first word. With h' for the suffix of h, and b(h) for the back-off weight of h:

    p(w | h) = the listed probability    if (h, w) is listed
             = b(h) p(w | h')            otherwise
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Protocol

import numpy as np

from lmforge.core.arrays import Float32s, Float64s, Int32s, Int64s, kernel
from lmforge.core.vocabulary import Vocabulary

LOG_ZERO = -99.0  # ARPA's stand-in for log10(0), which is what <s> gets

# P(h) for each row h of each level but the top: the share of all predicted tokens that follow h.
HistoryProbs = tuple[Float64s, ...]


@dataclass(frozen=True)
class Level:
    """The n-grams of one order, a row each, sorted by (history, word).

    The unigram level has a row for every word of the vocabulary, in id order. Its histories and
    suffixes are 0, which stands for the empty n-gram.

    Attributes:
        histories: The row, one level down, of the n-gram without its last word.
        suffixes: The row, one level down, of the n-gram without its first word.
        words: The id of the last word.
        logprobs: log10 p(word | history).
        backoffs: log10 of the n-gram's back-off weight as a history; 0 if nothing extends it.
    """

    histories: Int32s
    suffixes: Int32s
    words: Int32s
    logprobs: Float32s
    backoffs: Float32s

    def __len__(self) -> int:
        return len(self.words)


@dataclass(frozen=True)
class NgramModel:
    """A back-off n-gram model, in which every n-gram's history and suffix is listed too.

    One shard of a model has this type as well. It has all the unigrams, and scores rightly after
    the histories that it owns. A row that it holds only as a history has the log-probability NaN.

    Attributes:
        vocabulary: The words that the ids stand for.
        levels: `levels[k]` holds the n-grams of order k + 1.
    """

    vocabulary: Vocabulary
    levels: tuple[Level, ...]

    @property
    def order(self) -> int:
        """The length of the longest n-grams."""
        return len(self.levels)

    @property
    def size(self) -> int:
        """The number of n-grams, of all orders together."""
        return sum(map(len, self.levels))

    def ngrams(self, order: int, rows: Int32s | Int64s | None = None) -> Int32s:
        """Return the word ids of one order's rows, or of some of them, with shape (rows, order)."""
        if rows is None:
            rows = np.arange(len(self.levels[order - 1]))
        return trace_ngrams(self.levels[:order], rows)

    def ngram_text(self, ngram: Int32s) -> str:
        """Return the words of an n-gram of ids, with spaces between them."""
        return " ".join(self.vocabulary.words[word] for word in ngram)

    def child_starts(self, order: int) -> Int64s:
        """Return `starts`, where rows starts[r]:starts[r + 1] of the next order extend row r."""
        return self._child_starts[order - 1]

    @cached_property
    def hash_tables(self) -> dict[int, Int32s]:
        """The tables that `lookup.find` has built so far, by order."""
        return {}

    @cached_property
    def _child_starts(self) -> list[Int64s]:
        return [
            find_group_starts(above.histories, len(level)) for level, above in pairwise(self.levels)
        ]


class _Links(Protocol):
    """What a model's levels have in common with those of a trie of counts."""

    @property
    def histories(self) -> Int32s: ...

    @property
    def words(self) -> Int32s: ...


def trace_ngrams(levels: Sequence[_Links], rows: Int32s | Int64s) -> Int32s:
    """Return the word ids of some rows of the last of these levels, with shape (rows, levels)."""
    ids = np.empty((len(rows), len(levels)), np.int32)
    ancestors = rows.astype(np.int32)
    for position in reversed(range(len(levels))):
        _step_down(levels[position].words, levels[position].histories, ancestors, ids, position)
    return ids


@kernel
def _step_down(words: Int32s, histories: Int32s, rows: Int32s, ids: Int32s, position: int) -> None:
    """Put the last words of a level's `rows` in a column of `ids`, and move to their histories."""
    for i in range(len(rows)):
        row = rows[i]
        ids[i, np.uint32(position)] = words[row]
        rows[i] = histories[row]


def find_group_starts(groups: Int32s, count: int) -> Int64s:
    """Return where each of `count` groups starts among rows sorted by group, and then the end."""
    starts = np.zeros(count + 1, np.int64)
    np.cumsum(np.bincount(groups, minlength=count), out=starts[1:])
    return starts
