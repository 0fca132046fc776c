"""Helpers for steps that work on a batch of lines, of which most need no work."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress, count
from typing import TypeVar

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from lmforge.core.arrays import Bools, Bytes, Int64s
from lmforge.io.rows import split_block

T = TypeVar("T")
Flag = TypeVar("Flag", np.bool_, np.uint8)

CodePoints = NDArray[np.uint32]

MARGIN_WIDTH = 3  # so that a character's neighbours, this far on each side, are in no other line
_MIN_ARROW_LINES = 2_000  # for fewer, Arrow would spend longer on compiling a pattern than it saves


class JoinedLines:
    """A batch of lines as one text, with a margin of line breaks around each.

    Attributes:
        lines: The batch.
        text: The lines and their margins. Positions are indices in it.
        codes: Its code points.
        starts: The position of each line.
        ends: The position just after each line.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        self.text = ("\n" * MARGIN_WIDTH).join(["", *lines, ""])
        self.codes = to_code_points(self.text)
        lengths = np.fromiter(map(len, lines), np.int64, len(lines))
        self.ends = (lengths + MARGIN_WIDTH).cumsum()
        self.starts = self.ends - lengths

    def collect(self, flags: NDArray[Flag]) -> NDArray[Flag]:
        """Return for each line the union of its characters' flags, given those of each position."""
        return np.bitwise_or.reduceat(flags, self.starts)

    def spread(self, chosen: Bools) -> Bools:
        """Return for each position whether its line, which has the margin after it, is chosen."""
        sizes = self.ends - self.starts + MARGIN_WIDTH
        return np.concatenate([np.zeros(MARGIN_WIDTH, np.bool_), chosen.repeat(sizes)])

    def find_lines(self, positions: Int64s) -> Int64s:
        """Return the index of the line that holds each position."""
        return self.ends.searchsorted(positions)

    def find_changed(self, codes: CodePoints) -> Bools:
        """Return for each line whether these code points differ from its own."""
        return self.collect(codes != self.codes)

    def split(self, codes: CodePoints) -> list[str]:
        """Return the lines of a text that is laid out as this one is."""
        text = from_code_points(codes)
        lines = list(self.lines)
        [changed] = self.find_changed(codes).nonzero()
        columns = changed.tolist(), self.starts[changed].tolist(), self.ends[changed].tolist()
        for index, start, end in zip(*columns, strict=True):
            lines[index] = text[start:end]
        return lines


def search_lines(pattern: re.Pattern[str], lines: Sequence[str]) -> list[int]:
    """Return the indices of the lines in which a pattern finds a match.

    Args:
        pattern: It must mean the same to Arrow's RE2, so it has no look-around, and any flags are
            inline. RE2 takes no longer for many alternatives than for one.
        lines: Cleaned text, which has no lone surrogates.
    """
    if len(lines) >= _MIN_ARROW_LINES:
        array = split_block("\n".join(lines))  # three times as fast as encoding each line
        if len(array) == len(lines):  # unless some hold a line break
            is_found = np.asarray(pc.match_substring_regex(array, pattern.pattern))
            return list(is_found.nonzero()[0].tolist())
    return list(compress(count(), map(pattern.search, lines)))


def make_flag_table(groups: Mapping[int, Iterable[str]]) -> Bytes:
    """Return the flags of every code point, given the characters that have each flag."""
    table = np.zeros(sys.maxunicode + 1, np.uint8)
    for flag, characters in groups.items():
        table[to_code_points("".join(characters))] |= flag
    return table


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
