"""A table's cells in Arrow arrays, a block of neighbouring rows at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Int64s

T = TypeVar("T")
U = TypeVar("U")
Row = tuple[int, list[str]]  # a line number and its cells
Selected = tuple[int, Sequence[str | None]]  # some of a row's cells; None is one that it lacks

TEXT = pa.large_string()
CELLS = pa.list_(TEXT)
SAMPLE = 200  # the lines that tell a file's layout
_PYTHON_BLOCK_ROWS = 10_000


class Rows(NamedTuple):
    """Rows of any width: the line on which each starts, and its cells."""

    lines: Int64s
    cells: pa.ListArray

    def to_python(self, limit: int | None = None) -> Iterator[Row]:
        return zip(self.lines[:limit].tolist(), self.cells[:limit].to_pylist(), strict=True)

    def keep(self, mask: Bools) -> "Rows":
        """Return the rows under the mask."""
        return self if mask.all() else Rows(self.lines[mask], self.cells.filter(mask))

    def has_text(self, first: int = 0) -> Bools:
        """Return which rows hold more than white space, from their cell `first` on."""
        filled = np.concatenate(([0], np.cumsum(~is_blank(self.cells.values))))
        offsets = np.asarray(self.cells.offsets)
        starts = np.minimum(offsets[:-1] + first, offsets[1:])
        return np.asarray(filled[offsets[1:]] > filled[starts])

    def get_column(self, index: int, hidden: Bools | bool = False) -> pa.LargeStringArray:
        """Return each row's cell at the index, or null if it has none or is hidden."""
        offsets = np.asarray(self.cells.offsets)
        places = offsets[:-1] + index
        return self.cells.values.take(pa.array(places, mask=(places >= offsets[1:]) | hidden))


class Columns(NamedTuple):
    """Some columns of some rows. A cell that its row lacks is null."""

    lines: Int64s
    cells: list[pa.LargeStringArray]

    def to_python(self) -> Iterator[Selected]:
        columns = (column.to_pylist() for column in self.cells)
        return zip(self.lines.tolist(), zip(*columns, strict=True), strict=True)


def to_blocks(rows: Iterable[Selected]) -> Iterator[Rows]:
    """Yield rows that Python made as blocks."""
    remaining = iter(rows)
    while block := list(islice(remaining, _PYTHON_BLOCK_ROWS)):
        lines, cells = zip(*block, strict=True)
        yield Rows(np.array(lines), pa.array(cells, CELLS))


def is_blank(text: pa.LargeStringArray) -> Bools:
    """Return which strings are empty or all white space."""
    is_empty = pc.invert(pc.binary_length(text).cast("bool"))
    return np.asarray(pc.or_(pc.utf8_is_space(text), is_empty))


def find_holders(text: pa.LargeStringArray, marks: bytes) -> Int64s:
    """Return which strings hold any of some ASCII marks, many times as fast as Arrow's search."""
    text = text.cast(TEXT)  # the offsets are read as 64-bit
    _, offset_buffer, data = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(text) + 1, 8 * text.offset)
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    places = np.flatnonzero(np.logical_or.reduce([content == mark for mark in marks]))
    rows = np.searchsorted(offsets, places + offsets[0], side="right") - 1
    return np.asarray(rows[np.diff(rows, prepend=-1) > 0])


def split_block(block: str) -> pa.LargeStringArray:
    """Return the lines, by way of buffers: a Python value would make Arrow import pandas."""
    data = pa.py_buffer(block.encode())
    whole = pa.LargeStringArray.from_buffers(1, pa.py_buffer(np.array([0, data.size])), data)
    return pc.split_pattern(whole, "\n").values


def peek(blocks: Iterator[T], to_items: Callable[[T], Iterable[U]]) -> tuple[list[U], Iterator[T]]:
    """Return the first SAMPLE items of some blocks, and all the blocks again."""
    items: list[U] = []
    seen = []
    for block in blocks:
        seen.append(block)
        items += to_items(block)
        if len(items) >= SAMPLE:
            break
    return items[:SAMPLE], chain(seen, blocks)
