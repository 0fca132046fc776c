"""Pick the wanted columns out of TSV, CSV, JSON Lines and Parquet files."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from lmforge.core.drops import Dropped
from lmforge.core.errors import located
from lmforge.core.reading import ReadOptions
from lmforge.corpus.delimited import SAMPLE, find_delimiter, split_line, split_rows, usual_width
from lmforge.corpus.files import UNDECODABLE, open_binary, text_lines
from lmforge.corpus.headings import DATE_HEADINGS, TIME_HEADINGS, USER_HEADINGS, find_heading

# A line number, and the cells of text, count, user, date and time: None with no such column.
Row = tuple[int, Sequence[Any] | Dropped]

RAGGED = Dropped("ragged row")

_USUAL_HEADINGS = {
    *("query", "queries", "search query", "search term", "keyword", "keywords", "text", "sentence"),
    *("查詢", "查询", "關鍵字", "關鍵詞", "关键词", "搜尋字詞", "搜索词"),
}
_TELLING_ROWS = 4
_NUMERIC = re.compile(r"\s*\d[\d\s,.:/'TZ+-]*")
_SURROGATE = re.compile("[\ud800-\udfff]")


def _is_number(column: str | int) -> bool:
    return str(column).isdecimal()


def _folded(heading: str) -> str:
    return " ".join(heading.replace("\ufeff", "").casefold().split())


def _places(
    headings: Sequence[str], options: ReadOptions, name: str, usual: bool
) -> list[int | None]:
    """Where each wanted column is, from 0."""
    listing = ", ".join(f"{n} {heading[:24]!r}" for n, heading in enumerate(headings[:30], 1))
    folded = list(map(_folded, headings))

    def place(column: str | int) -> int:
        if _is_number(column):
            matches = [int(column) - 1] if 1 <= int(column) <= len(headings) else []
        else:
            matches = [n for n, heading in enumerate(folded) if heading == _folded(str(column))]
        if len(matches) != 1:
            problem = "several columns are called" if matches else "there is no column"
            raise located(f"{problem} {column!r}; choose from {listing}", name)
        return matches[0]

    text, *others = (None if column is None else place(column) for column in options.columns)
    if text is None:
        free = [n for n in range(len(headings)) if n not in others]
        if len(free) != 1:
            remedy = "name the text with --column, and any counts with --count-column"
            raise located(f"it has the columns {listing}; {remedy}", name)
        text = free[0]
    if text == others[0]:
        raise located(f"the text and the counts need different columns of {listing}", name)
    places = [text, *others, None]
    if usual:
        for role, known in enumerate((USER_HEADINGS, DATE_HEADINGS, TIME_HEADINGS), 2):
            if places[role] is None:
                places[role] = find_heading(headings, known, places)
    return places


def delimited_rows(
    name: str, options: ReadOptions, delimiter: str | None, usual: bool
) -> Iterator[Row]:
    """The rows below the header. With no delimiter given, the file's first lines tell it."""
    lines = text_lines(name, options.encoding)
    sample = list(islice(lines, SAMPLE))
    delimiter = delimiter or find_delimiter(sample)
    head = [split_line(line, delimiter) for line in sample]
    if not any(map(_has_text, head)):
        return
    width, _ = usual_width(sample, delimiter)
    start, headings = _header(head, width, options, name)
    places = _places(headings, options, name, usual and start > 0)
    width = len(head[start - 1]) if start else width
    required = [places[0], *(p for p, c in zip(places, options.columns, strict=False) if c)]
    needed = 1 + max(place for place in required if place is not None)

    for number, cells in split_rows(chain(sample[start:], lines), delimiter, width):
        if len(cells) != width and (len(cells) < needed or _has_text(cells[width:])):
            if _has_text(cells):
                yield start + number, RAGGED
        # Files that were joined end to end repeat their header.
        elif _has_text(cells) and not (start and _same_row(cells, headings)):
            cells += [""] * (width - len(cells))
            yield start + number, [None if place is None else cells[place] for place in places]


def _has_text(cells: Sequence[str]) -> bool:
    return any(map(str.strip, cells))


def _same_row(cells: list[str], headings: list[str]) -> bool:
    return cells[0].lstrip("\ufeff") == headings[0] and cells[1 : len(headings)] == headings[1:]


def _header(
    head: list[list[str]], width: int, options: ReadOptions, name: str
) -> tuple[int, list[str]]:
    """How many lines stand above the records, and the header or else the first record."""
    rows = [(n, cells) for n, cells in enumerate(head, 1) if _has_text(cells)]
    named = {_folded(str(c)) for c in options.columns if c is not None and not _is_number(c)}
    candidates = [(n, cells) for n, cells in rows if named & set(map(_folded, cells))]
    if candidates:
        n, cells = max(candidates, key=lambda row: len(named & set(map(_folded, row[1]))))
        return n, _trimmed(cells, head)

    full = [(n, cells) for n, cells in rows if len(cells) == width]
    # A spreadsheet pads its title with empty cells.
    filled = [(n, cells) for n, cells in full if sum(map(_has_text, zip(cells))) > 1] or full
    n, first = filled[0]
    if named and any(UNDECODABLE in cell or "\0" in cell for cell in first):
        raise located(f"this is not {options.encoding}; name its encoding with --encoding", name, n)
    if _is_header(first, [cells for _, cells in filled[1:]], options):
        return n, _trimmed(first, head)
    return 0, _trimmed(first, head)


def _is_header(first: list[str], below: list[list[str]], options: ReadOptions) -> bool:
    """Whether the row has a usual heading, or a word above a column of numbers or dates.

    A few numbers prove nothing, unless the column was declared to hold them.
    """
    declared = {str(options.count_column), str(options.date_column)}
    for number, (top, *rest) in enumerate(zip(first, *below, strict=True), 1):
        telling = len(rest) >= (1 if str(number) in declared else _TELLING_ROWS)
        is_word = any(map(str.isalpha, top)) and not _NUMERIC.match(top)
        if _folded(top) in _USUAL_HEADINGS or (
            telling and is_word and all(map(_NUMERIC.fullmatch, rest))
        ):
            return True
    return False


def _trimmed(cells: list[str], head: list[list[str]]) -> list[str]:
    """Without the empty columns that a spreadsheet leaves at the right."""
    used = len(cells)
    while used > 1 and not any(_has_text(row[used - 1 : used]) for row in head):
        used -= 1
    return cells[:used]


def json_rows(name: str, options: ReadOptions, usual: bool) -> Iterator[Row]:
    """One row for each line that holds an object, or a bare string."""
    lines = text_lines(name, options.encoding)
    objects = ((n, _json_object(line)) for n, line in enumerate(lines, 1) if line.strip())
    head = list(islice(objects, SAMPLE))
    keys = list(dict.fromkeys(key for _, record in head for key in record or ()))
    if head and not keys:
        raise located("this is not JSON Lines, with an object on each line", name, head[0][0])
    if not head:
        return
    wanted = [
        None if place is None else keys[place] for place in _places(keys, options, name, usual)
    ]
    for number, record in chain(head, objects):
        if record is None or isinstance(record.get(wanted[0] or "", {}), dict | list):
            yield number, RAGGED
        else:
            yield number, [None if key is None else _cell(record.get(key)) for key in wanted]


def _json_object(line: str) -> dict[str, object] | None:
    try:
        value = json.loads(line, strict=False)
    except (ValueError, RecursionError):
        return None
    return {"text": value} if isinstance(value, str) else value if isinstance(value, dict) else None


def _cell(value: object) -> str:
    if isinstance(value, str):
        return _SURROGATE.sub(UNDECODABLE, value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float):
        return f"{value:.6f}"  # never three decimals, which would look like thousands
    return "" if value is None else str(value)


def parquet_rows(name: str, options: ReadOptions, usual: bool) -> Iterator[Row]:
    import pyarrow.parquet as pq

    with open_binary(name) as file:
        try:
            table = pq.ParquetFile(file)
            names = table.schema_arrow.names
            wanted = [None if n is None else names[n] for n in _places(names, options, name, usual)]
            number = 0
            for batch in table.iter_batches(columns=sorted(set(filter(None, wanted)))):
                blank = [None] * len(batch)
                columns = (map(_cell, batch[key].to_pylist()) if key else blank for key in wanted)
                yield from enumerate(zip(*columns, strict=True), number + 1)
                number += len(batch)
        except pa.ArrowInvalid as error:
            raise located(f"this is not a whole Parquet file ({error})", name) from None
