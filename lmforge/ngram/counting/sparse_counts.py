"""Keyed rows of integer tallies: the form in which counts travel between tasks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lmforge.core.arrays import Int32s, Int64s
from lmforge.core.vocabulary import EOS
from lmforge.ngram.support import group_support

PAD = EOS  # fills an n-gram that opens a sentence on the left, as no history holds </s>


@dataclass(frozen=True)
class SparseCounts:
    """Integer tallies by key, which adding sums by key.

    `ids` has the shape (rows, key length), and `counts` (rows, tallies). The n-grams of private
    text also have a `support` each.
    """

    ids: Int32s
    counts: Int64s
    support: Int64s | None = None

    @classmethod
    def empty(cls, order: int, private: bool = False) -> Self:
        """No n-grams, in the shape that `count_ngram_rows` gives."""
        support = np.empty(0, np.int64) if private else None
        return cls(np.empty((0, order), np.int32), np.empty((0, 2), np.int64), support)

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: "SparseCounts") -> "SparseCounts":
        ids = np.concatenate((self.ids, other.ids))
        order = np.lexsort(ids.T[::-1])
        ids = ids[order]
        tallies = np.concatenate((self.counts, other.counts))[order]
        is_first = np.diff(ids, axis=0, prepend=-1).any(axis=1)
        starts = np.flatnonzero(is_first)
        support = None
        if self.support is not None and other.support is not None:
            each = np.concatenate((self.support, other.support))[order]
            support = group_support(len(starts), np.cumsum(is_first) - 1, each)
        return SparseCounts(ids[starts], np.add.reduceat(tallies, starts), support)


def pad(ids: Int32s, width: int) -> Int32s:
    return np.pad(ids, ((0, 0), (width - ids.shape[1], 0)), constant_values=PAD)
