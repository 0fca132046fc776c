"""Find the header and the wanted columns of a log that is a table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int64s
from lmforge.core.errors import InputError, option
from lmforge.core.read_options import ReadOptions
from lmforge.io import headings as usual
from lmforge.io.fields import is_numeric
from lmforge.io.formats import RawTable, has_text, open_table
from lmforge.io.headings import find_heading, fold_heading, fold_headings, list_headings
from lmforge.io.rows import Columns, Row

CHUNK_ROWS = 50_000
_MIN_TELLING_ROWS = 4
_ROLES = ("text", "count", "user", "date")  # in the order of ReadOptions.columns
_FOUND_ROLES = {
    "user": usual.USER_HEADINGS,
    "date": usual.DATE_HEADINGS,
    "time": usual.TIME_HEADINGS,
}


class Chunk(NamedTuple):
    """Neighbouring rows of a table, as columns."""

    file: str
    lines: Int64s
    columns: dict[str, pa.Array]  # "text", and any of "count", "user", "date" and "time"
    ragged: list[int]  # the rows that lack a named column, or have too many cells

    @property
    def times(self) -> list[pa.Array]:
        """The date column and the time column, or whichever of them there is."""
        return [self.columns[role] for role in ("date", "time") if role in self.columns]


def read_log_table(name: str, options: ReadOptions, usual_columns: bool) -> Iterator[Chunk]:
    """Yield the columns that the options name, and with `usual_columns` those of users and times.

    Raises:
        UserError: A column is missing, or it is not clear which one holds the text.
    """
    named = [str(c) for c in options.columns if c is not None and not str(c).isdecimal()]
    table = open_table(name, named or usual.LOG_HEADINGS, options.encoding, options.format)
    if not table.head:
        return
    header = table.head[0] if table.select_fields else _find_header(table, named, options)
    start, headings = header
    indices = _place_columns(headings, options, name)
    required = list(indices)
    if usual_columns and start:
        for role, known in _FOUND_ROLES.items():
            index = find_heading(headings, known, indices.values())
            if index is not None:
                indices.setdefault(role, index)

    for lines, cells in _join_blocks(table.select(header, list(indices.values()))):
        columns = dict(zip(indices, cells, strict=True))
        ragged = np.any([columns[role].is_null() for role in required], axis=0)
        filled = {role: column.fill_null("") for role, column in columns.items()}
        yield Chunk(name, lines, filled, np.flatnonzero(ragged).tolist())


def _join_blocks(blocks: Iterator[Columns]) -> Iterator[Columns]:
    """Yield the rows again, with at least CHUNK_ROWS in each block but the last."""
    waiting: list[Columns] = []
    size = 0
    for block in chain(blocks, [None]):
        if block:
            waiting.append(block)
            size += len(block.lines)
        if size >= (CHUNK_ROWS if block else 1):
            lines, cells = zip(*waiting, strict=True)
            yield Columns(np.concatenate(lines), [*map(pa.concat_arrays, zip(*cells, strict=True))])
            waiting = []
            size = 0


def _place_columns(headings: Sequence[str], options: ReadOptions, name: str) -> dict[str, int]:
    """Return the index of the text and of each other column that the options name."""
    listing = list_headings(headings)

    def place(column: str) -> int:
        if column.isdecimal():
            matches = [int(column) - 1] if 1 <= int(column) <= len(headings) else []
        else:
            matches = [n for n, h in enumerate(headings) if fold_heading(h) == fold_heading(column)]
            # `query` and `_query` differ, but `query` and `Query` are too alike to choose between.
            matches = [n for n in matches if headings[n].lower() == column.lower()] or matches
        if len(matches) != 1:
            problem = "several columns are called" if matches else "there is no column"
            shown = column if column.isdecimal() else repr(column)
            raise InputError(f"{problem} {shown}; choose from {listing}", name)
        return matches[0]

    given = zip(_ROLES, options.columns, strict=True)
    indices = {role: place(str(column)) for role, column in given if column is not None}
    if "text" not in indices:
        free = [n for n in range(len(headings)) if n not in indices.values()]
        if len(free) != 1:
            problem = f"it has the columns {listing}; name the text with " + option("column")
            raise InputError(problem + ", and any counts with " + option("count_column"), name)
        indices["text"] = free[0]
    if indices["text"] == indices.get("count"):
        raise InputError(f"the text and the counts need different columns of {listing}", name)
    return indices


def _find_header(table: RawTable, named: list[str], options: ReadOptions) -> Row:
    """Return the header, or else line 0 and the first full row."""
    head = table.head
    found, (line, cells) = table.find_likeliest_header(fold_headings(named))
    if not found:
        widths = Counter(len(cells) for _, cells in head)
        width = max(widths, key=lambda width: (widths[width], width))
        full = [row for row in head if len(row[1]) == width]
        # A spreadsheet pads its title with empty cells.
        filled = [row for row in full if sum(bool(cell.strip()) for cell in row[1]) > 1] or full
        line, cells = filled[0]
        if not _is_header(cells, [below for _, below in filled[1:]], options):
            line = 0
    # A spreadsheet leaves empty columns at the right.
    used = len(cells)
    while used > 1 and not any(has_text(row[used - 1 : used]) for _, row in head):
        used -= 1
    return line, cells[:used]


def _is_header(first: list[str], below: list[list[str]], options: ReadOptions) -> bool:
    """Return whether the row has a usual heading, or a word above a column of numbers or dates.

    A few numbers prove nothing, unless the column was declared to hold them.
    """
    declared = {str(options.count_column), str(options.date_column)}
    for number, (top, *rest) in enumerate(zip(first, *below, strict=True), 1):
        is_telling = len(rest) >= (1 if str(number) in declared else _MIN_TELLING_ROWS)
        is_word = any(map(str.isalpha, top)) and not top.lstrip()[:1].isdigit()
        if is_telling and is_word and all(map(is_numeric, rest)):
            return True
        may_be_query = str(number) == str(options.column) or len(first) == 1
        known = usual.TEXT_HEADINGS if may_be_query else usual.LOG_HEADINGS
        if find_heading([top.replace(".", "")], known) is not None:
            return True
    return False
