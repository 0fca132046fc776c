"""Keyed rows of integer counts: the form in which counts travel between tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lmforge.core.arrays import Bools, Int32s, Int64s
from lmforge.core.vocabulary import EOS
from lmforge.ngram.sorting import sort_by_key
from lmforge.ngram.support import group_support

PAD = EOS  # fills an n-gram that opens a sentence on the left, as no history holds </s>


@dataclass(frozen=True)
class SparseCounts:
    """Integer counts by key. Adding two of these sums the rows of each key, and sorts by key.

    Attributes:
        ids: The keys, with shape (rows, key length). They are usually padded n-grams.
        counts: Fixed-point counts, with shape (rows, columns). For n-grams, the first two columns
            are the count and the adjusted count.
        support: For n-grams of private text, the people who typed each.
    """

    ids: Int32s
    counts: Int64s
    support: Int64s | None = None

    @classmethod
    def empty(cls, order: int, private: bool = False) -> Self:
        """Return no n-grams, in the shape that `count_ngram_rows` gives."""
        support = np.empty(0, np.int64) if private else None
        return cls(np.empty((0, order), np.int32), np.empty((0, 2), np.int64), support)

    @classmethod
    def concatenate(cls, parts: Sequence["SparseCounts"]) -> Self:
        """Return the rows of one or more parts, without summing them."""
        supports = [part.support for part in parts if part.support is not None]
        return cls(
            np.concatenate([part.ids for part in parts]),
            np.concatenate([part.counts for part in parts]),
            np.concatenate(supports) if supports else None,
        )

    def __len__(self) -> int:
        return len(self.ids)

    def select(self, rows: Int32s | Int64s) -> "SparseCounts":
        """Return some of the rows."""
        support = None if self.support is None else self.support[rows]
        return SparseCounts(self.ids.take(rows, axis=0), self.counts.take(rows, axis=0), support)

    def sum_by_key(self) -> "SparseCounts":
        """Return one row for each key, in order."""
        by_key, is_first = sort_keys(self.ids)
        starts = np.flatnonzero(is_first)
        support = None
        if self.support is not None:
            support = group_support(len(starts), np.cumsum(is_first) - 1, self.support[by_key])
        counts = np.add.reduceat(self.counts[by_key], starts)
        return SparseCounts(self.ids[by_key[starts]], counts, support)

    def __add__(self, other: "SparseCounts") -> "SparseCounts":
        return self.concatenate((self, other)).sum_by_key()


def sort_keys(ids: Int32s) -> tuple[Int32s, Bools]:
    """Return the order that sorts the rows of `ids`, and which sorted rows start a new key."""
    limit = int(ids.max(initial=0)) + 1
    columns = np.ascontiguousarray(ids.T)
    by_key = np.arange(len(ids), dtype=np.int32)
    for column in columns[::-1]:
        by_key, _ = sort_by_key(column, limit, by_key)
    is_first = np.zeros(len(ids), np.bool_)
    for column in columns:
        is_first |= np.diff(column.take(by_key), prepend=np.int32(-1)) != 0
    return by_key, is_first


def pad(ids: Int32s, width: int) -> Int32s:
    """Return n-grams with PAD on the left, to make them `width` words long."""
    return np.pad(ids, ((0, 0), (width - ids.shape[1], 0)), constant_values=PAD)
