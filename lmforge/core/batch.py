"""Records of (text, count)."""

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
    """Records in order: an Arrow large_string array, and a count for each in units of 1 /
    COUNT_SCALE.
    """

    text: pa.LargeStringArray
    counts: Int64s

    @classmethod
    def of(cls, lines: Iterable[str], counts: Sequence[int] | Int64s | None = None) -> Self:
        text = pa.array(lines, pa.large_string())
        if counts is None:
            return cls(text, np.full(len(text), COUNT_SCALE, np.int64))
        return cls(text, np.asarray(counts, np.int64))

    def __len__(self) -> int:
        return len(self.text)

    def lines(self) -> list[str]:
        return list(self.text.to_pylist())


def format_count(count: int) -> str:
    """A fixed-point count as a person writes it: 3, or 0.25."""
    whole, fraction = divmod(count, COUNT_SCALE)
    return f"{whole}.{fraction:06d}".rstrip("0") if fraction else str(whole)
