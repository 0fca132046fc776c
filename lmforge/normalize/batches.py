"""Helpers for steps that work on a batch of lines, of which most need no work."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress, count
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

CodePoints = NDArray[np.uint32]


def rewrite_where(
    lines: Sequence[T], chosen: Iterable[object], rewrite: Callable[[list[T]], Iterable[T]]
) -> list[T]:
    """Return the lines, with the chosen ones rewritten.

    Args:
        lines: The batch.
        chosen: A truth value for each line.
        rewrite: Takes all the chosen lines at once. It is not called if there are none.
    """
    rewritten = list(lines)
    indices = list(compress(count(), chosen))
    if indices and len(indices) == len(lines):
        return list(rewrite(rewritten))
    if indices:
        for index, line in zip(indices, rewrite([lines[i] for i in indices]), strict=True):
            rewritten[index] = line
    return rewritten


def to_code_points(text: str) -> CodePoints:
    """Return a text's code points, as a read-only array. Lone surrogates are kept."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def from_code_points(codes: CodePoints) -> str:
    """Return the text that has these code points."""
    return codes.tobytes().decode("utf-32-le", "surrogatepass")
