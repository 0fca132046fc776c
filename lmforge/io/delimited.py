"""Split TSV and CSV lines into cells.

A spreadsheet quotes cells, and a log holds whatever quotes its users typed. One parser reads both:
quotes count as quoting only where they are well formed and do not join the table's rows or cells.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

SAMPLE = 200  # the lines that tell a file's layout
_MAX_CELL_LINES = 100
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


def split_rows(lines: Iterator[str], delimiter: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's cells, with the number of its first line. `width` is the usual one."""
    ahead: deque[str] = deque()  # lines that were read in search of a closing quote
    number = 1
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        cells = line.split(delimiter)
        taken = 1
        if '"' in line:
            quoted, _ = _parse_quoted([line], delimiter)
            if not quoted:
                ahead.extend(islice(lines, _MAX_CELL_LINES - len(ahead)))
                window = [line, *ahead]
                quoted, spanned = _parse_quoted(window, delimiter)
                if len(quoted) >= width and not _are_rows(window[:spanned], delimiter, width):
                    cells = quoted
                    taken = spanned
            elif delimiter != "\t" or len(cells) != width or len(quoted) == width:
                cells = quoted
            for _ in range(taken - 1):
                ahead.popleft()
        yield number, cells
        number += taken


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Return whether lines that look like one quoted row are whole rows between stray quotes."""
    if width == 1 and delimiter != "\t":
        return False
    return all(line.count(delimiter) == width - 1 for line in lines if line)
