"""Keyed rows of integer tallies: the form in which counts travel between tasks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lmforge.core.arrays import Int32s, Int64s
from lmforge.core.vocabulary import EOS

PAD = EOS  # fills an n-gram that opens a sentence on the left, as no history holds </s>


@dataclass(frozen=True)
class Rows:
    """`ids` has the shape (rows, key length), and `tallies` (rows, tallies). Adding sums by key."""

    ids: Int32s
    tallies: Int64s

    @classmethod
    def empty(cls, order: int) -> Self:
        """No n-grams, in the shape that `ngram_rows` gives."""
        return cls(np.empty((0, order), np.int32), np.empty((0, 2), np.int64))

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: "Rows") -> "Rows":
        ids = np.concatenate((self.ids, other.ids))
        order = np.lexsort(ids.T[::-1])
        ids, tallies = ids[order], np.concatenate((self.tallies, other.tallies))[order]
        starts = np.flatnonzero(np.diff(ids, axis=0, prepend=-1).any(axis=1))
        return Rows(ids[starts], np.add.reduceat(tallies, starts))


def pad(ids: Int32s, width: int) -> Int32s:
    return np.pad(ids, ((0, 0), (width - ids.shape[1], 0)), constant_values=PAD)
