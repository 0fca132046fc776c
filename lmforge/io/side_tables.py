"""Read side files, such as names, word lists and manifests, as tables with named columns.

Unlike a log, a side file loses no row: one that cannot be placed or parsed is refused.
"""

import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from lmforge.core.errors import InputError, UserError, bad_rows
from lmforge.core.han import HAN
from lmforge.io.fields import TOTAL_TOLERANCE, is_numeric, is_total_label, parse_number
from lmforge.io.files import LINE_TOO_LONG, MAX_LINE, STANDARD_INPUT, Location
from lmforge.io.formats import MAX_TITLE_ROWS, RawTable, has_text, open_table
from lmforge.io.headings import find_heading, fold_heading, fold_headings, list_headings
from lmforge.io.json_records import BARE_STRING
from lmforge.io.rows import Row, Rows, Selected, to_blocks

T = TypeVar("T")
U = TypeVar("U")
Cells = Mapping[str, str]  # by column name; a column that the file lacks is absent

_MAX_PLAIN_TITLE_ROWS = 3  # above a header with only one known heading
_FIELD_SEPARATOR = re.compile(r"[\s,;，]+")
_FENCE = re.compile(
    r"\s*(```+|~~~+) ?[A-Za-z]*\s*"
)  # as around a list that was copied from Markdown
_LIST_WORD = re.compile(r"(?i)\b(names|list|(hot|key)?words|vocabulary)\b|[名清][單单]|[列詞词]表")
_HAN = re.compile(f"[{HAN}]")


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
        may_have_title: Skip a first row that is plainly a title, even where no header follows it.
    """

    layout: str
    required: Mapping[str, str]
    optional: Mapping[str, str] = field(default_factory=dict)
    place: Callable[[list[str]], Cells] | None = None
    comments: tuple[str, ...] = ()
    min_headings: int = 1
    lossy: bool = False
    may_have_title: bool = False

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
    filled_lines = {line for line, _ in table.head}
    rows = _drop_comments(chain.from_iterable(map(Rows.to_python, table.blocks)), schema)
    if not table.select_fields:
        table = RawTable(list(_drop_comments(table.head, schema)), to_blocks(rows))
    if not table.head:
        return iter(())

    first = table.head[0]
    header = first if table.select_fields else _find_header(table.head, schema)
    indices = _find_columns(header[1], schema) if header else {}
    if header and indices:
        selected = _select(table, header, list(indices.values()))
        return parse_rows(selected, partial(_name_cells, list(indices)), name)

    if not schema.place or (table.select_fields and first[1] != [BARE_STRING]):
        raise _describe_missing_column(first[1], schema, name)
    if table.select_fields:
        strings = _select(table, first, [0])
        rows = ((line, [cell or ""]) for line, [cell] in strings if cell != "")
    else:
        opening = _drop_opening(table.head, filled_lines, schema, name)
        rows = chain(opening, islice(rows, len(table.head), None))
    return parse_rows(rows, partial(_place_cells, schema.place), name)


def _select(table: RawTable, header: Row, indices: Sequence[int]) -> Iterator[Selected]:
    for columns in table.select(header, indices):
        yield from columns.to_python()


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
            problems.append((line, error.message))
    if problems:
        raise bad_rows(problems, str(name))


def drop_total(rows: list[tuple[int, Cells]], label: str, count: str) -> list[tuple[int, Cells]]:
    """Return the rows, less a first or last one that is their total.

    Such a row has a label like `Total`. That is also a word and a name, so the label must have a
    colon, or the count must be the sum of the others' counts or the number of rows.

    Args:
        rows: Line numbers and cells.
        label: The column of names or words.
        count: The column of numbers.
    """
    ends = {end for end in (0, len(rows) - 1) if rows and is_total_label(rows[end][1][label])}
    if not ends:
        return rows
    others = [cells.get(count) for index, (_, cells) in enumerate(rows) if index not in ends]

    def is_total(cells: Cells) -> bool:
        if re.search("[:：]", cells[label]):
            return True
        with suppress(UserError):
            total = float(parse_number(cells.get(count) or "0", True))
            summed = float(sum(parse_number(cell or "0", True) for cell in others))
            expected = summed or len(others)
            return len(others) > 1 and abs(total - expected) <= TOTAL_TOLERANCE * expected
        return False

    return [row for index, row in enumerate(rows) if index not in ends or not is_total(row[1])]


def _drop_comments(rows: Iterable[Row], schema: Schema) -> Iterator[Row]:
    for line, cells in rows:
        if not (f"{cells[0].strip()} ".startswith(schema.comments) or _FENCE.fullmatch(cells[0])):
            yield line, cells


def _drop_opening(head: list[Row], filled_lines: set[int], schema: Schema, name: str) -> list[Row]:
    """Return the first rows of a table with no columns, less any title or spaced-out header."""
    (line, first), *below = head
    fields = _FIELD_SEPARATOR.split(" ".join(first).strip())
    if len(_find_columns(fields, schema)) == len(fields) > 1:
        return below
    if schema.may_have_title and below:
        blank_lines = set(range(line, below[-1][0])) - filled_lines
        is_set_apart = bool(blank_lines) and max(blank_lines) < below[0][0]
        if _is_title(first, [cells for _, cells in below], is_set_apart):
            title = first[0][:30]
            warnings.warn(f"{name}, line {line}: {title!r} was skipped as a title", stacklevel=1)
            return below
    return head


def _is_title(first: list[str], below: list[list[str]], is_set_apart: bool) -> bool:
    """Return whether the first row of a list with no header is its title.

    Any one sign but a colon could be a name's, as in `Schindler's List`, so two are needed.

    Args:
        first: That row's cells.
        below: The next rows.
        is_set_apart: Blank lines follow the first row, and none of the others.
    """
    title = first[0].strip()
    if has_text(first[1:]) or not any(map(str.isalpha, title)):
        return False
    if title.endswith((":", "：")):
        return True
    is_narrower = all(has_text(row[1:]) or row[0].rstrip()[-1:].isdigit() for row in below)
    if not _LIST_WORD.search(title):
        return is_set_apart and is_narrower and not title[-1].isdigit()
    is_other_script = not _HAN.search(title) and all(_HAN.search(row[0]) for row in below)
    return is_set_apart or is_narrower or is_other_script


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
    known = fold_headings(chain.from_iterable(schema.headings.values()))
    widest_above = 0
    last_line = 0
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


def _describe_missing_column(headings: Sequence[str], schema: Schema, name: str) -> InputError:
    missing = [c for c in schema.required if find_heading(headings, schema.headings[c]) is None]
    problem = f"it has no column `{(missing or list(schema.required))[0]}`"
    return InputError(f"{problem} among {list_headings(headings)}; {schema.layout}", name)


def _name_cells(columns: list[str], cells: Sequence[str | None]) -> Cells:
    if all(cell is None for cell in cells):
        problem = "this row does not fit the columns"
        raise InputError(f"{problem}; mend it, and quote any cell that holds the separator")
    return {column: _clean(cell or "") for column, cell in zip(columns, cells, strict=True)}


def _place_cells(place: Callable[[list[str]], Cells], typed: list[str]) -> Cells:
    cells = list(map(_clean, typed))
    while cells and not cells[-1]:
        cells.pop()
    if not cells:
        raise InputError("this row holds no text")
    return place(cells)


def _clean(cell: str) -> str:
    if len(cell) > MAX_LINE:
        raise InputError(LINE_TOO_LONG)
    # Files that were joined end to end keep their byte-order marks.
    cell = cell.lstrip("\ufeff").strip()
    return " ".join(cell.split()) if "\n" in cell or "\r" in cell else cell
