"""Split TSV and CSV lines into cells.

A spreadsheet quotes cells, and a log holds whatever quotes its users typed. One parser reads both:
quotes count as quoting only where they are well formed and do not join the table's rows or cells.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.io.pieces import MAX_CELL_LINES
from lmforge.io.rows import CELLS, Rows, find_holders, split_block

_WITHIN_A_ROW = -1
_BACKSLASHED_CELL = re.compile(r'(?<![^,;\t])"((?:[^"\\]|\\.)*+)"(?![^,;\t])')
_ESCAPE = re.compile(r'\\(["\\])')

csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))  # a document may be one long cell


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of a row that takes one line."""
    cells, _ = _parse_quoted([line], delimiter) if '"' in line else ([], 0)
    return cells or line.split(delimiter)


def _parse_quoted(lines: Iterable[str], delimiter: str) -> tuple[list[str], int]:
    """Return the first row and the lines that it takes; no cells if it is not well formed."""
    standard = (_double_quotes(line) + "\n" for line in lines)
    reader = csv.reader(standard, delimiter=delimiter, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return [], 0


def _double_quotes(line: str) -> str:
    """Rewrite Spark's cells, which escape a quote with a backslash, as the CSV standard's."""

    def rewrite(cell: re.Match[str]) -> str:
        return '"' + _ESCAPE.sub(r"\1", cell[1]).replace('"', '""') + '"'

    return _BACKSLASHED_CELL.sub(rewrite, line) if '\\"' in line else line


def find_usual_width(lines: Sequence[str], delimiter: str) -> tuple[int, int]:
    """Return the commonest number of cells, and how many of the lines have it."""
    widths = Counter(len(split_line(line, delimiter)) for line in lines if line.strip())
    # A line with quotes may be only part of a row, so a tie goes to a width seen without them.
    plain = {line.count(delimiter) + 1 for line in lines if delimiter in line and '"' not in line}
    width = max(widths, key=lambda width: (widths[width], width in plain, width), default=1)
    return width, widths[width]


def find_delimiter(lines: Sequence[str]) -> str:
    """Return whichever of tab, semicolon and comma splits most lines alike, the first if tied."""

    def count_split_lines(delimiter: str) -> int:
        width, agreeing = find_usual_width(lines, delimiter)
        return agreeing if width > 1 else 0

    best = max("\t;,", key=count_split_lines)
    return best if count_split_lines(best) else ","


def split_rows(blocks: Iterator[str], delimiter: str, width: int) -> Iterator[Rows]:
    """Yield the rows of blocks of whole lines. `width` is the usual number of cells."""
    number = 1
    waiting = split_block("")[:0]  # lines that may end in the next block, for their open quote
    for block in chain(blocks, [None]):
        lines = waiting if block is None else pa.concat_arrays([waiting, split_block(block)])
        if block and not len(waiting) and '"' not in block:
            rows = Rows(np.arange(len(lines)), pc.split_pattern(lines, delimiter))
        else:
            rows, waiting = _split_quoted(lines, delimiter, width, is_last=block is None)
        yield Rows(rows.lines + number, rows.cells)
        number += len(lines) - len(waiting)


def _split_quoted(
    lines: pa.LargeStringArray, delimiter: str, width: int, is_last: bool
) -> tuple[Rows, pa.LargeStringArray]:
    """Return the rows of the lines, numbered from 0, and the lines that must wait for more."""
    # Where quotes only wrap plain cells they can simply go. The other lines are parsed one by one.
    cell = rf'(?:"[^"\\{delimiter}]*"|[^"{delimiter}]*)'
    quoted = find_holders(lines, b'"')
    is_plain = pc.match_substring_regex(lines.take(quoted), f"^{cell}(?:{delimiter}{cell})*$")
    unquoted = pc.replace_substring(lines.take(quoted), '"', "")
    plain_cells = pc.split_pattern(pa.concat_arrays([lines, unquoted]), delimiter)

    places = np.arange(len(lines))  # of each line's row, among the plain and then the parsed ones
    places[quoted] = np.arange(len(lines), len(plain_cells))
    parsed: list[list[str]] = []
    end = len(lines)
    for index in quoted[~np.asarray(is_plain)].tolist():
        if places[index] == _WITHIN_A_ROW:
            continue
        if index + MAX_CELL_LINES >= len(lines) and not is_last:
            end = index
            break
        cells, taken = _parse_row(lines[index : index + 1 + MAX_CELL_LINES], delimiter, width)
        places[index] = len(plain_cells) + len(parsed)
        places[index + 1 : index + taken] = _WITHIN_A_ROW
        parsed.append(cells)
    starts = np.flatnonzero(places[:end] != _WITHIN_A_ROW)
    rows = pa.concat_arrays([plain_cells, pa.array(parsed, CELLS)]).take(places[starts])
    return Rows(starts, rows), lines[end:]


def _parse_row(window: pa.LargeStringArray, delimiter: str, width: int) -> tuple[list[str], int]:
    """Return the cells of the row that opens these lines, and how many of the lines it takes."""
    line = window[0].as_py()
    unquoted = line.split(delimiter)
    quoted, taken = _parse_quoted([line], delimiter)
    if quoted:
        is_sound = delimiter != "\t" or len(unquoted) != width or len(quoted) == width
    else:
        lines = window.to_pylist()
        quoted, taken = _parse_quoted(lines, delimiter)
        is_sound = len(quoted) >= width and not _are_rows(lines[:taken], delimiter, width)
    return (quoted, taken) if is_sound else (unquoted, 1)


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Return whether lines that look like one quoted row are whole rows between stray quotes."""
    if width == 1 and delimiter != "\t":
        return False
    return all(line.count(delimiter) == width - 1 for line in lines if line)
