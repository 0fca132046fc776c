"""The one model type: a back-off model as a trie of sorted arrays, one level per order."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Float32s, Float64s, Int32s, Int64s
from lmforge.core.vocabulary import Vocabulary

LOG_ZERO = -99.0  # ARPA's stand-in for log10(0), which is what <s> gets


@dataclass(frozen=True)
class Level:
    """The n-grams of one order, sorted by (context, word).

    `contexts` is the row, one level down, of the n-gram without its last word, and `suffixes` the
    row there of the n-gram without its first word. Unigrams have a row for every word of the
    vocabulary, in id order, with contexts and suffixes 0. Probabilities and back-off weights are
    log10; an n-gram that nothing extends has back-off 0.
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
    """`levels[k]` holds the (k + 1)-grams. Every n-gram's context and suffix is present.

    A shard is a Model too, which is right for the histories that end in the shard's words. It has
    all the unigrams. Longer rows that it holds only as contexts have the log-probability NaN.
    """

    vocabulary: Vocabulary
    levels: tuple[Level, ...]

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def size(self) -> int:
        return sum(map(len, self.levels))

    def ngrams(self, order: int, rows: Int32s | Int64s | None = None) -> Int32s:
        """The word ids of one order's rows, or of some of them, with shape (rows, order)."""
        if rows is None:
            rows = np.arange(len(self.levels[order - 1]))
        ids = np.empty((len(rows), order), np.int32)
        for position in reversed(range(order)):
            ids[:, position] = self.levels[position].words[rows]
            rows = self.levels[position].histories[rows]
        return ids

    def ngram_text(self, ngram: Int32s) -> str:
        return " ".join(self.vocabulary.words[word] for word in ngram)

    def child_starts(self, order: int) -> Int64s:
        """Row r of this order is extended by rows starts[r] to starts[r + 1] of the next."""
        return self._child_starts[order - 1]

    @cached_property
    def _child_starts(self) -> list[Int64s]:
        return [
            find_group_starts(above.histories, len(level)) for level, above in pairwise(self.levels)
        ]


def find_group_starts(contexts: Int32s, count: int) -> Int64s:
    """Where each of `count` contexts starts among rows sorted by context, and where they end."""
    starts = np.zeros(count + 1, np.int64)
    np.cumsum(np.bincount(contexts, minlength=count), out=starts[1:])
    return starts


# For each level but the top, how often each row is the history of a predicted token: c(h) / N.
HistoryProbs = tuple[Float64s, ...]
