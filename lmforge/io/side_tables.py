"""Read side files, such as names, word lists and manifests, as tables with named columns.

Unlike a log, a side file loses no row: one that cannot be placed or parsed is refused.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

from lmforge.core.errors import UserError, bad_rows, located
from lmforge.io.fields import is_numeric, is_total_label, parse_number
from lmforge.io.files import LINE_TOO_LONG, MAX_LINE, STANDARD_INPUT, Location
from lmforge.io.formats import MAX_TITLE_ROWS, Fields, Grid, Row, Selected, open_table
from lmforge.io.headings import find_heading, fold_heading, list_headings
from lmforge.io.json_records import BARE_STRING

T = TypeVar("T")
U = TypeVar("U")
Cells = Mapping[str, str]  # by column name; a column that the file lacks is absent

_MAX_PLAIN_TITLE_ROWS = 3  # above a header with only one known heading
_FIELD_SEPARATOR = re.compile(r"[\s,;，]+")


@dataclass(frozen=True)
class Schema:
    """The columns of one kind of side file.

    Attributes:
        layout: How to write the file, as the remedy of a message.
        required: Each column's name, and its other headings with spaces between them, in order
            of preference. Case, `_`, `-` and a heading's own spaces do not matter.
        optional: The same for the columns that a file may lack. Any others are ignored.
        place: Names the cells of a row in a file with no header, or raises UserError.
            Without it, a header is needed.
        comments: What a comment line starts with.
        min_headings: 2 where a row with one heading, such as `word`, may well be no header.
        lossy: Let a few bytes that do not decode pass, as in crawled text.
    """

    layout: str
    required: Mapping[str, str]
    optional: Mapping[str, str] = field(default_factory=dict)
    place: Callable[[list[str]], Cells] | None = None
    comments: tuple[str, ...] = ()
    min_headings: int = 1
    lossy: bool = False

    @property
    def headings(self) -> dict[str, list[str]]:
        """Every heading of each column."""
        columns = {**self.required, **self.optional}
        return {name: [name, *others.split()] for name, others in columns.items()}


def read_table(
    location: Location, schema: Schema, encoding: str = "utf-8"
) -> Iterator[tuple[int, Cells]]:
    """Yield the line number and the named cells of each row, in any format that a log may have.

    Cells are stripped, and their line breaks become spaces. An empty file yields nothing.

    Args:
        location: A path, a URI, or "-" for standard input.
        schema: The columns to find.
        encoding: That of a text format.

    Raises:
        UserError: A required column is missing, or some rows cannot be placed.
    """
    name = STANDARD_INPUT if str(location) == "-" else str(location)
    known = list(chain.from_iterable(schema.headings.values()))
    table = open_table(name, known, encoding, lossy=schema.lossy)
    if isinstance(table, Fields):
        return _read_fields(table, schema, name)
    head, rest = (_drop_comments(rows, schema) for rows in table)
    return _read_grid(Grid(list(head), rest), schema, name)


def parse_rows(
    rows: Iterable[tuple[int, T]], parse: Callable[[T], U], name: Location
) -> Iterator[tuple[int, U]]:
    """Yield each numbered row as parsed.

    Raises:
        UserError: After the last row, naming every row for which `parse` raised one.
    """
    problems = []
    for line, row in rows:
        try:
            yield line, parse(row)
        except UserError as error:
            problems.append((line, str(error)))
    if problems:
        raise bad_rows(problems, str(name))


def drop_total(rows: list[tuple[int, Cells]], label: str, count: str) -> list[tuple[int, Cells]]:
    """Return the rows, less a last one whose `label` is Total and whose `count` is their sum."""
    if rows and is_total_label(rows[-1][1][label]):
        with suppress(UserError):
            *counts, total = (parse_number(cells.get(count) or "0", True) for _, cells in rows)
            if total and total == sum(counts):
                return rows[:-1]
    return rows


def _drop_comments(rows: Iterable[Row], schema: Schema) -> Iterator[Row]:
    return (row for row in rows if not f"{row[1][0].strip()} ".startswith(schema.comments))


def _read_fields(table: Fields, schema: Schema, name: str) -> Iterator[tuple[int, Cells]]:
    if not table.names:
        return iter(())
    if indices := _find_columns(table.names, schema):
        return _name_cells(table.select(list(indices.values())), list(indices), schema, name)
    if table.names == [BARE_STRING] and schema.place:
        rows = ((line, [cell or ""]) for line, [cell] in table.select([0]) if cell != "")
        return _place_cells(rows, schema.place, name)
    raise _missing_columns(table.names, schema, name)


def _read_grid(table: Grid, schema: Schema, name: str) -> Iterator[tuple[int, Cells]]:
    if not table.head:
        return iter(())
    if header := _find_header(table.head, schema):
        indices = _find_columns(header[1], schema)
        rows = table.select(header, list(indices.values()))
        return _name_cells(rows, list(indices), schema, name)
    if not schema.place:
        raise _missing_columns(table.head[0][1], schema, name)
    # Where spaces split the fields, a header is skipped and each row is placed by what it holds.
    fields = _FIELD_SEPARATOR.split(" ".join(table.head[0][1]).strip())
    start = 1 if len(_find_columns(fields, schema)) == len(fields) > 1 else 0
    return _place_cells(chain(table.head[start:], table.rest), schema.place, name)


def _find_columns(headings: Sequence[str], schema: Schema) -> dict[str, int]:
    """Return the index of each column, or nothing unless all the required ones are there."""
    indices: dict[str, int] = {}
    for column, known in schema.headings.items():
        index = find_heading(headings, known, indices.values())
        if index is not None:
            indices[column] = index
    return indices if indices.keys() >= schema.required.keys() else {}


def _find_header(head: list[Row], schema: Schema) -> Row | None:
    """Return the row with the required headings, if only a title stands above it."""
    known = {fold_heading(heading) for each in schema.headings.values() for heading in each}
    widest_above = last_line = 0
    for above, (line, cells) in enumerate(head[:MAX_TITLE_ROWS]):
        filled = [cell for cell in cells if cell.strip()]
        headings = [cell for cell in filled if fold_heading(cell) in known]
        is_set_apart = len(filled) > widest_above or line > last_line + 1
        is_below_title = len(headings) > 1 or (is_set_apart and above <= _MAX_PLAIN_TITLE_ROWS)
        is_header = len(headings) >= schema.min_headings and not any(map(is_numeric, filled))
        if is_header and is_below_title and _find_columns(headings, schema):
            return line, cells
        widest_above = max(widest_above, len(filled))
        last_line = line
    return None


def _missing_columns(headings: Sequence[str], schema: Schema, name: str) -> UserError:
    missing = [c for c in schema.required if find_heading(headings, schema.headings[c]) is None]
    problem = f"it has no column `{(missing or list(schema.required))[0]}`"
    return located(f"{problem} among {list_headings(headings)}; {schema.layout}", name)


def _name_cells(
    rows: Iterable[Selected], columns: list[str], schema: Schema, name: str
) -> Iterator[tuple[int, Cells]]:
    def name_row(cells: Sequence[str | None]) -> Cells:
        if all(cell is None for cell in cells):
            problem = "this row does not fit the columns"
            raise UserError(f"{problem}; mend it, and quote any cell that holds the separator")
        return {column: _clean(cell or "") for column, cell in zip(columns, cells, strict=True)}

    return parse_rows(rows, name_row, name)


def _place_cells(
    rows: Iterable[Row], place: Callable[[list[str]], Cells], name: str
) -> Iterator[tuple[int, Cells]]:
    def place_row(typed: list[str]) -> Cells:
        cells = list(map(_clean, typed))
        while cells and not cells[-1]:
            cells.pop()
        if not cells:
            raise UserError("this row holds no text")
        return place(cells)

    return parse_rows(rows, place_row, name)


def _clean(cell: str) -> str:
    if len(cell) > MAX_LINE:
        raise UserError(LINE_TOO_LONG)
    # Files that were joined end to end keep their byte-order marks.
    cell = cell.lstrip("\ufeff").strip()
    return " ".join(cell.split()) if "\n" in cell or "\r" in cell else cell
