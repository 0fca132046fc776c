"""A batch of records, each a text with a fixed-point count."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int64s

# Counts are fixed-point integers, so that shares of them add up the same in any order.
COUNT_SCALE = 1_000_000


@dataclass(frozen=True)
class Batch:
    """Records in order. A record that occurred once has the count COUNT_SCALE."""

    text: pa.LargeStringArray
    counts: Int64s

    @classmethod
    def of(cls, lines: Iterable[str], counts: Sequence[int] | Int64s | None = None) -> Self:
        """Return a batch of these lines, with fixed-point counts or else one occurrence each."""
        text = pa.array(lines, pa.large_string())
        if counts is None:
            return cls(text, np.full(len(text), COUNT_SCALE, np.int64))
        return cls(text, np.asarray(counts, np.int64))

    def __len__(self) -> int:
        return len(self.text)

    def lines(self) -> list[str]:
        """Return the texts as Python strings."""
        return list(self.text.to_pylist())


def format_count(count: int) -> str:
    """Return a fixed-point count as a person writes it: 3, or 0.25."""
    whole, fraction = divmod(count, COUNT_SCALE)
    return f"{whole}.{fraction:06d}".rstrip("0") if fraction else str(whole)
