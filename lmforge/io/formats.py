"""Open a table of any format as rows of text, for logs and side files alike."""

import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools
from lmforge.core.errors import InputError, UserError
from lmforge.io.delimited import find_delimiter, find_usual_width, split_line, split_rows
from lmforge.io.fields import format_cell, is_numeric
from lmforge.io.files import decode_file, get_extension, join_blocks, open_binary
from lmforge.io.headings import LOG_HEADINGS, fold_headings
from lmforge.io.json_records import Select, is_json, open_json
from lmforge.io.pieces import Piece
from lmforge.io.rows import SAMPLE, TEXT, Columns, Row, Rows, peek, to_blocks

FORMATS = ("text", "tsv", "csv", "json", "jsonl", "parquet", "xlsx")
MAX_TITLE_ROWS = 20  # above a header that is known only by its usual headings

_EXTENSIONS = {f".{name}": name for name in FORMATS}
_EXTENSIONS |= {".tab": "tsv", ".ndjson": "jsonl", ".pq": "parquet"}
_EXTENSIONS |= dict.fromkeys((".xlsm", ".xlsb", ".xls", ".ods"), "xlsx")
_UNREADABLE = (".numbers", ".doc", ".docx", ".rtf", ".pdf", ".zip", ".tar", ".tgz", ".7z", ".rar")
_MIN_REGULAR_SHARE = 0.9
# In text a comma has a space after it, or groups the digits of a number.
_COMMA_IN_TEXT = re.compile(r"[,;] |(?<=\d),(?=\d{3}(?![\d.]))")


class RawTable(NamedTuple):
    """A table of any format as rows of text, without its blank ones.

    Attributes:
        head: The first rows, among which any header is yet to be found.
        blocks: All the rows, those too.
        select_fields: For JSON and Parquet, what reads only the wanted fields. Their `head` is
            one row, of the fields' names, in which a nested field is `outer.inner`.
    """

    head: list[Row]
    blocks: Iterator[Rows]
    select_fields: Select | None = None

    @classmethod
    def of_blocks(cls, blocks: Iterable[Rows]) -> "RawTable":
        filled = (rows.keep(rows.has_text()) for rows in blocks)
        return cls(*peek(filled, lambda rows: rows.to_python(SAMPLE)))

    @classmethod
    def of_fields(cls, names: list[str], select: Select) -> "RawTable":
        return cls([(1, names)] if names else [], iter(()), select)

    def find_likeliest_header(self, known: frozenset[str]) -> tuple[int, Row]:
        """Return how many of the known headings the best early row has, and that row."""
        scored = ((len(known & fold_headings(row[1])), row) for row in self.head)
        return max(scored, key=lambda each: each[0])

    def select(self, header: Row, indices: Sequence[int]) -> Iterator[Columns]:
        """Yield some columns of the rows below the header, whose line is 0 if there is none."""
        if self.select_fields:
            yield from self.select_fields(indices)
            return
        start, headings = header
        for rows in self.blocks:
            if start:
                rows = rows.keep((rows.lines > start) & ~_is_repeat(rows, headings))
            too_wide = np.diff(rows.cells.offsets) > len(headings)
            hidden = too_wide.any() and rows.has_text(len(headings))
            yield Columns(rows.lines, [rows.get_column(index, hidden) for index in indices])


def choose_format(name: str, given: str | None = None) -> str:
    """Return the format that was given, or else the extension's, or else "text".

    Raises:
        UserError: There is no such format, or the file is a document or an archive.
    """
    if given:
        if given.lower() not in FORMATS:
            raise UserError(f"there is no format {given!r}; use one of {', '.join(FORMATS)}")
        return given.lower()
    if get_extension(name) in _UNREADABLE:
        raise InputError("lmforge cannot read this kind of file; save it as CSV or text", name)
    return _EXTENSIONS.get(get_extension(name), "text")


def guess_format(head: Sequence[str], headings: Collection[str]) -> str:
    """Return "json", "tsv", "csv" or "text" for a file's first lines.

    Text has commas too, so CSV must show a header, or a column of numbers beside one of words.
    """
    lines = [line for line in head if line.strip()]
    if is_json(lines):
        return "json"
    delimiter = find_delimiter(lines)
    width, agreeing = find_usual_width(lines, delimiter)
    is_regular = width > 1 and len(lines) > 2 and agreeing >= _MIN_REGULAR_SHARE * len(lines)
    is_table = (
        _has_header(lines, delimiter, headings)
        or (is_regular and _has_numeric_column(lines, delimiter, width))
        or (is_regular and delimiter == "\t" and agreeing == len(lines))
    )
    if not is_table:
        return "text"
    return "tsv" if delimiter == "\t" else "csv"


def _has_header(lines: Sequence[str], delimiter: str, headings: Collection[str]) -> bool:
    """Return whether an early line has headings, and the lines below it have cells.

    One heading will do in the first line, unless its commas are as in text.
    """
    known = fold_headings([*headings, *LOG_HEADINGS])
    for number, line in enumerate(lines[:MAX_TITLE_ROWS]):
        cells = split_line(line, delimiter)
        needed = 2 if number or _COMMA_IN_TEXT.search(line) else 1
        if len(cells) > 1 and len(known & fold_headings(cells)) >= needed:
            below = lines[number + 1 :]
            return 2 * sum(delimiter in row for row in below) >= len(below)
    return False


def _has_numeric_column(lines: Sequence[str], delimiter: str, width: int) -> bool:
    """Return whether some column holds only numbers, and some other does not."""
    rows = (split_line(_COMMA_IN_TEXT.sub("", line), delimiter) for line in lines[1:])
    full = [row for row in rows if len(row) == width]
    is_numeric_column = {all(map(is_numeric, column)) for column in zip(*full, strict=True)}
    return 2 * len(full) >= len(lines) and is_numeric_column == {True, False}


def open_table(
    name: str,
    headings: Collection[str],
    encoding: str = "utf-8",
    given_format: str | None = None,
    lossy: bool = True,
) -> RawTable:
    """Open a table. Plain text is a table whose cells are split by tabs.

    Args:
        name: A path or URI.
        headings: Those that the table may have. They show CSV under another extension, and which
            sheets of a workbook to read.
        encoding: That of a text format.
        given_format: One of FORMATS. By default the extension and the first lines decide.
        lossy: Let a few bytes that do not decode pass, and take the fields of JSON from its first
            records alone, so that it need not fit in memory.

    Raises:
        UserError: The file is damaged, or is not of its format.
    """
    chosen = choose_format(name, given_format)
    if chosen == "parquet":
        return _open_parquet(name)
    if chosen == "xlsx":
        return RawTable.of_blocks(_read_workbook(name, headings))
    pieces = decode_file(name, encoding, lossy)
    first = next(pieces, "")
    pieces = chain([first], pieces)
    sample, _ = peek(join_blocks(iter([first])), _split_sample)
    if not given_format and chosen in ("text", "tsv"):
        chosen = guess_format(sample, headings)
    if chosen in ("json", "jsonl"):
        return RawTable.of_fields(*open_json(name, sample, pieces, SAMPLE if lossy else None))
    sample, blocks = peek(join_blocks(pieces), _split_sample)
    delimiter = find_delimiter(sample) if chosen == "csv" else "\t"
    width, _ = find_usual_width(sample, delimiter)
    return RawTable.of_blocks(split_rows(blocks, delimiter, width))


def _split_sample(block: str) -> list[str]:
    return block.split("\n", SAMPLE)


def has_text(cells: Iterable[str]) -> bool:
    """Return whether any cell holds more than white space."""
    return any(map(str.strip, cells))


def _is_repeat(rows: Rows, headings: list[str]) -> Bools:
    """Return which rows are the header again, as in files that were joined end to end."""
    matches = np.ones(len(rows.lines), np.bool_)
    for index, heading in enumerate(headings):
        if matches.any():
            cells = pc.utf8_ltrim(rows.get_column(index), "\ufeff")
            matches &= np.asarray(pc.equal(cells, heading).fill_null(False))
    return matches


def _read_workbook(name: str, headings: Collection[str]) -> Iterator[Rows]:
    """Yield the rows of the visible sheets that have the most of the headings."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    sheets: dict[str, RawTable] = {}
    try:
        with open_binary(name) as file:
            content = io.BytesIO(file.read())
        workbook = CalamineWorkbook.from_filelike(content)
        for sheet in workbook.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible:
                loaded = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                rows = loaded.to_python(skip_empty_area=False)
                cells = ([format_cell(value) or "" for value in row] for row in rows)
                sheets[sheet.name] = RawTable.of_blocks(to_blocks(enumerate(cells, 1)))
    except CalamineError as error:
        raise InputError(f"this is not a whole workbook ({error}); save it again", name) from None

    known = fold_headings(headings)
    headers = {title: s.find_likeliest_header(known) for title, s in sheets.items() if s.head}
    most = max((found for found, _ in headers.values()), default=0)
    titles = [title for title, (found, _) in headers.items() if found == most]
    if any(not most or headers[title] != headers[titles[0]] for title in titles[1:]):
        problem = f"its sheets {', '.join(map(repr, titles))} do not share a header"
        raise InputError(f"{problem}; save the one that you want as a file of its own", name)
    for title in titles:
        yield from sheets[title].blocks


def _open_parquet(name: str) -> RawTable:
    import pyarrow.parquet as pq

    @contextmanager
    def open_file() -> Iterator[pq.ParquetFile]:
        try:
            with open_binary(name) as file:
                yield pq.ParquetFile(file)
        except pa.ArrowInvalid as error:
            raise InputError(f"this is not a whole Parquet file ({error})", name) from None

    def select(indices: Sequence[int]) -> Iterator[Columns]:
        wanted = [names[index] for index in indices]
        number = 1
        groups = None
        with open_file() as parquet:
            if isinstance(name, Piece):
                earlier, groups = name.choose_row_groups(parquet.metadata)
                number += earlier
            for batch in parquet.iter_batches(row_groups=groups, columns=sorted(set(wanted))):
                batch.validate(full=True)
                table = _flatten(pa.table(batch))
                columns = [_format_column(table[key].combine_chunks()) for key in wanted]
                yield Columns(np.arange(number, number + len(table)), columns)
                number += len(table)

    with open_file() as parquet:
        names = _flatten(parquet.schema_arrow.empty_table()).column_names
    return RawTable.of_fields(names, select)


def _format_column(column: pa.Array) -> pa.LargeStringArray:
    """Return a Parquet column as `format_cell` gives its values."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_timestamp(column.type):
        column = pc.replace_substring_regex(column.cast(TEXT), r"\.0+(\D|$)", r"\1")
    if pa.types.is_integer(column.type) or column.type in (pa.string(), TEXT, pa.date32()):
        return column.cast(TEXT).fill_null("")
    return pa.array(map(format_cell, column.to_pylist()), TEXT)


def _flatten(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table
