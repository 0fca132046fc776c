"""Split TSV and CSV lines into cells.

A spreadsheet quotes cells, and a log holds whatever quotes its users typed. One parser reads both:
quotes count as quoting only where they are well formed and give a row of the table's width.
"""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

SAMPLE = 200  # the lines that tell a file's layout
_MAX_CELL_LINES = 100


def split_line(line: str, delimiter: str) -> list[str]:
    cells, _ = _quoted_row([line], delimiter) if '"' in line else ([], 0)
    return cells or line.split(delimiter)


def _quoted_row(lines: Iterable[str], delimiter: str) -> tuple[list[str], int]:
    """The first row and the lines that it takes; no cells if its quotes are not well formed."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return [], 0


def usual_width(lines: Sequence[str], delimiter: str) -> tuple[int, int]:
    """The commonest number of cells, and how many of the lines have it."""
    widths = Counter(len(split_line(line, delimiter)) for line in lines if line.strip())
    return max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))


def find_delimiter(lines: Sequence[str]) -> str:
    """Whichever of tab, semicolon and comma splits most lines alike; the rarer one wins a tie."""

    def lines_split(delimiter: str) -> int:
        width, agreeing = usual_width(lines, delimiter)
        return agreeing if width > 1 else 0

    best = max("\t;,", key=lines_split)
    return best if lines_split(best) else ","


def split_rows(lines: Iterator[str], delimiter: str, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the number of its first line."""
    ahead: deque[str] = deque()
    number = 1
    while (line := ahead.popleft() if ahead else next(lines, None)) is not None:
        cells, taken = line.split(delimiter), 1
        if '"' in line:
            ahead.extend(islice(lines, _MAX_CELL_LINES - len(ahead)))
            window = [line, *ahead]
            quoted, spanned = _quoted_row(window, delimiter)
            if len(quoted) == width and not _are_rows(window[:spanned], delimiter, width):
                cells, taken = quoted, spanned
                for _ in range(taken - 1):
                    ahead.popleft()
        yield number, cells
        number += taken


def _are_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether lines that look like one quoted row are rather whole rows between stray quotes."""
    if len(lines) == 1 or (width == 1 and delimiter != "\t"):
        return False
    return all(line.count(delimiter) == width - 1 for line in lines if line)
