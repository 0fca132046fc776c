"""Read users' files as batches of records, in order, marking those that cannot be used."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeGuard

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Int64s
from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.drops import Drops
from lmforge.core.errors import InputError, UserError, option
from lmforge.core.locations import is_uri
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.delimited import find_delimiter, split_line
from lmforge.io.fields import (
    NULL_MARKERS,
    TOTAL_TOLERANCE,
    is_total_label,
    parse_count,
    shows_fraction,
)
from lmforge.io.files import (
    LINE_TOO_LONG,
    MAX_LINE,
    STANDARD_INPUT,
    UNDECODABLE,
    Location,
    decode_file,
    find_files,
    join_blocks,
)
from lmforge.io.formats import choose_format, guess_format
from lmforge.io.headings import LOG_HEADINGS, list_headings
from lmforge.io.pieces import Piece
from lmforge.io.rows import SAMPLE, is_blank, split_block
from lmforge.io.tables import CHUNK_ROWS, Chunk, read_log_table
from lmforge.io.times import (
    DateLayout,
    Days,
    Seconds,
    describe_bad_date,
    list_date_layouts,
    parse_times,
)

BLANK = "blank"
NOT_DECODED = "undecodable"
TOO_LONG = "too long"
RAGGED = "ragged row"
NEVER_SEEN = "count of zero"
MISSING_VALUE = "missing value"
TOTAL_ROW = "total row"

_BREAKS = "\t\r\n"
_NULL_MARKER = f"^ *(?:{'|'.join(map(re.escape, sorted(NULL_MARKERS)))}) *$"
_SUBTOTAL = r"^ *(?:Total: |[總总合][計计][:：]) *\S"  # as in Google Ads' "Total: Account"
_SERVER_FIELD = re.compile(r"\d\d:\d\d:\d\d|(\d{1,3}\.){3}\d{1,3}")  # a time, or an IP address
_ENDS_IN_COUNT = re.compile(r"\t *\d[\d,.]*\s*$")


@dataclass(frozen=True)
class Records:
    """Neighbouring records of one file. `users`, `days` and `seconds` are None with no column."""

    batch: Batch
    lines: Int64s  # where each starts in the file
    problems: dict[int, str]  # the reason for each record that cannot be used
    users: pa.LargeStringArray | None = None  # "" where it is unknown
    days: Days | None = None
    seconds: Seconds | None = None

    def usable(self) -> Bools:
        """Return a mask of the records that have no problem."""
        mask = np.ones(len(self.batch), np.bool_)
        mask[list(self.problems)] = False
        return mask

    def skip(self, count: int) -> "Records":
        """Return the records without the first few."""
        batch = Batch(self.batch.text[count:], self.batch.counts[count:])
        problems = {index - count: why for index, why in self.problems.items() if index >= count}
        users = None if self.users is None else self.users[count:]
        days = None if self.days is None else self.days[count:]
        seconds = None if self.seconds is None else self.seconds[count:]
        return Records(batch, self.lines[count:], problems, users, days, seconds)


def read_batches(
    paths: Iterable[Location] | None, options: ReadOptions = PLAIN, drops: Drops | None = None
) -> Iterator[Batch]:
    """Yield the usable records of the files or standard input, counting the rest in `drops`."""
    for records in read_records(paths, options):
        batch = records.batch
        if records.problems:
            usable = records.usable()
            batch = Batch(batch.text.filter(usable), batch.counts[usable])
            if drops is not None:
                drops.update(records.problems.values())
        if len(batch):
            yield batch


def read_records(paths: Iterable[Location] | None, options: ReadOptions) -> Iterator[Records]:
    """Yield every record of the files or of standard input, usable or not."""
    for name in find_files(paths) if paths else [STANDARD_INPUT]:
        yield from read_file(name, options)


def read_file(name: str, options: ReadOptions, usual_columns: bool = False) -> Iterator[Records]:
    """Return a file's records in batches.

    Args:
        name: A path, a URI or a Piece. `number_line` gives a piece's true line numbers.
        options: The format, encoding and columns.
        usual_columns: Read it as a log. User and time columns that are not named are found by
            their headings, and a plain line such as NULL is a missing value, as in a table.

    Raises:
        UserError: The file cannot be read as the options say.
    """
    has_columns = any(column is not None for column in options.columns)
    chosen = choose_format(name, options.format)
    if options.format and chosen == "text" and has_columns:
        raise UserError("plain text has no columns; use " + option("format", "tsv") + " or csv")
    read = _read_plain if chosen == "text" and not has_columns else _read_table
    records = _refuse_if_mostly_bad(read(name, options, usual_columns), name)
    return _skip_opening(records, name) if _is_of_lines(name, options) else records


def number_line(name: str, options: ReadOptions, line: int) -> int:
    """Return the file's own number for a line that `read_file` gave. For a piece this is slow."""
    if not _is_of_lines(name, options) or line <= name.count_opening_lines():
        return line
    return line - name.count_opening_lines() + name.count_earlier_lines()


def _is_of_lines(name: str, options: ReadOptions) -> TypeGuard[Piece]:
    return isinstance(name, Piece) and choose_format(name, options.format) != "parquet"


def _skip_opening(batches: Iterator[Records], piece: Piece) -> Iterator[Records]:
    opening_lines = piece.count_opening_lines()
    for records in batches:
        foreign = int(np.searchsorted(records.lines, opening_lines, side="right"))
        if foreign < len(records.lines):
            yield records.skip(foreign)


def _find_problems(text: pa.LargeStringArray, nulls: bool) -> dict[int, str]:
    """Return the records that cannot be used, with the reasons."""
    found = {BLANK: is_blank(text)}
    if nulls:
        found[MISSING_VALUE] = pc.match_substring_regex(text, _NULL_MARKER)
    if text.nbytes > MAX_LINE:
        found[TOO_LONG] = pc.greater(pc.utf8_length(text), MAX_LINE)
    if _may_hold(text, UNDECODABLE):
        found[NOT_DECODED] = pc.match_substring(text, UNDECODABLE)
    return {n: why for why, mask in found.items() for n in np.flatnonzero(mask).tolist()}


def _may_hold(text: pa.LargeStringArray, characters: str) -> bool:
    """Return whether the strings' bytes hold any of the characters. That spares most a search."""
    content = bytes(text.buffers()[-1] or b"")
    return any(character.encode() in content for character in characters)


def _read_plain(name: str, options: ReadOptions, nulls: bool) -> Iterator[Records]:
    number = 1
    for block in join_blocks(decode_file(name, options.encoding)):
        text = split_block(block)
        if number == 1 and not options.format:
            _refuse_unless_plain(text[:SAMPLE].to_pylist(), name)
        batch = Batch(text, np.full(len(text), COUNT_SCALE, np.int64))
        yield Records(batch, np.arange(number, number + len(text)), _find_problems(text, nulls))
        number += len(text)


def _refuse_unless_plain(head: list[str], name: str) -> None:
    """Refuse models and tables, which read as lines without complaint and make a nonsense model."""
    lines = [line.strip() for line in head if line.strip()]
    if "\\data\\" in lines and any(line.startswith("ngram ") for line in lines):
        remedy = "give it to prune, mix, ppl or check, or to a recipe's source as `arpa`"
        raise InputError(f"this is an ARPA model, not text; {remedy}", name)
    problem = _describe_structure(lines)
    if problem:
        remedy = ", or use " + option("format", "text") + " if it is only text"
        raise InputError(problem + remedy, name)


def _describe_structure(lines: list[str]) -> str | None:
    """Return what shows that the lines are a table or a server's log, and how to read them."""
    column = option("column")
    if sum(bool(_ENDS_IN_COUNT.search(line)) for line in lines) > len(lines) / 2:
        problem = "its lines end in a tab and a number; name that column with "
        return problem + option("count_column") + " and the text with " + column
    guessed = guess_format(lines, LOG_HEADINGS)
    if guessed == "json":
        return "this is JSON; name the text's field with " + column
    if guessed != "text":
        listing = list_headings(split_line(lines[0], find_delimiter(lines)))
        return f"it has the columns {listing}; choose one with " + column
    server_lines = sum(bool(_SERVER_FIELD.search(line)) for line in lines)
    if len(lines) > 2 and server_lines > 0.9 * len(lines):
        problem = "its lines hold times or IP addresses, as a server's log does"
        return f"{problem}; save it as a table with a column of queries"
    return None


def _read_table(name: str, options: ReadOptions, usual_columns: bool) -> Iterator[Records]:
    has_fractions = False
    total = 0.0
    date_layouts: list[DateLayout] = []
    for chunk in read_log_table(name, options, usual_columns):
        cells = chunk.columns
        text = cells["text"]
        if _may_hold(text, _BREAKS):
            text = pc.replace_substring_regex(text, f"[{_BREAKS}]+", " ")
        problems = _find_problems(text, nulls=True) | dict.fromkeys(chunk.ragged, RAGGED)
        subtotals = pc.indices_nonzero(pc.match_substring_regex(text, _SUBTOTAL)).to_pylist()
        problems |= dict.fromkeys(subtotals, TOTAL_ROW)
        counts = np.full(len(text), COUNT_SCALE, np.int64)
        if "count" in cells:
            distinct = cells["count"].unique().to_pylist()
            has_fractions = has_fractions or any(map(shows_fraction, distinct))
            counts = _parse_counts(chunk, has_fractions, problems)
            counts[subtotals] = 0
            problems |= dict.fromkeys(_find_totals(text, counts, problems, total), TOTAL_ROW)
            total += counts.sum(dtype=float)
        users = _clean_users(cells["user"]) if "user" in cells else None
        date_layouts = date_layouts or _find_date_layouts(chunk, options, usual_columns)
        layout = date_layouts[0] if len(date_layouts) == 1 else None
        days, seconds = _parse_times(chunk, options, layout, usual_columns, problems)
        yield Records(Batch(text, counts), chunk.lines, problems, users, days, seconds)


def _clean_users(cells: pa.LargeStringArray) -> pa.LargeStringArray:
    users = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(users, pa.array(NULL_MARKERS, users.type)), "", users)


def _refuse_cell(chunk: Chunk, index: int, problem: str, problems: dict[int, str]) -> None:
    """Refuse the file for a bad cell, unless its row is dropped anyway or is damaged."""
    if index in problems:
        return
    if not any(UNDECODABLE in cells[index].as_py() for cells in chunk.columns.values()):
        raise InputError(problem, chunk.file, int(chunk.lines[index])) from None
    problems[index] = NOT_DECODED


def _parse_counts(chunk: Chunk, has_fractions: bool, problems: dict[int, str]) -> Int64s:
    encoded = chunk.columns["count"].dictionary_encode()
    distinct = np.zeros(len(encoded.dictionary), np.int64)
    refusals = {}
    for place, cell in enumerate(encoded.dictionary.to_pylist()):
        try:
            distinct[place] = parse_count(cell, has_fractions)
        except UserError as error:
            refusals[place] = error.message
    places = np.asarray(encoded.indices)
    counts: Int64s = distinct[places]
    for index in np.flatnonzero(counts == 0).tolist():
        if places[index] in refusals:
            _refuse_cell(chunk, index, refusals[places[index]], problems)
        problems.setdefault(index, NEVER_SEEN)
    return counts


def _find_totals(
    text: pa.LargeStringArray, counts: Int64s, problems: dict[int, str], earlier: float
) -> Iterator[int]:
    """Yield the first or last row if it is a total, which would be by far the commonest query.

    A last row must be the sum. A first row may be more, as it stands above the top queries only.
    """
    usable = np.delete(np.arange(len(text)), list(problems))
    ends = {int(n) for n in (*usable[:1], *usable[-1:]) if is_total_label(text[n].as_py())}
    others = earlier + counts.sum(dtype=float) - sum(counts[index] for index in ends)
    for index in ends:
        excess = (counts[index] - others) / max(others, 1)
        is_first = index == usable[0] and not earlier and others > 0
        if abs(excess) <= TOTAL_TOLERANCE or (is_first and excess > 0):
            yield index


def _find_date_layouts(chunk: Chunk, options: ReadOptions, usual_columns: bool) -> list[DateLayout]:
    """Return the layouts that the file's dates fit, of those that no one cell can show."""
    layouts = list_date_layouts(chunk.times)
    can_reread = is_uri(chunk.file) or Path(chunk.file).is_file()
    has_more = len(chunk.lines) >= CHUNK_ROWS or isinstance(chunk.file, Piece)
    if len(layouts) > 1 and has_more and can_reread:
        # A sorted log may not reach the 13th of a month until much later.
        chunks = read_log_table(str(chunk.file), options, usual_columns)  # all of it
        later = (list_date_layouts(each.times) for each in chunks)
        return next((fitting for fitting in later if len(fitting) == 1), layouts)
    return layouts


def _parse_times(
    chunk: Chunk,
    options: ReadOptions,
    layout: DateLayout | None,
    allow_clock: bool,
    problems: dict[int, str],
) -> tuple[Days | None, Seconds | None]:
    """Return the days and seconds of a date column and a time column, either of which will do."""
    columns = chunk.times
    if not columns:
        return None, None
    days, seconds = parse_times(columns[0], options.date_format, layout)
    if options.date_column is not None:
        is_clock = allow_clock and not days.any() and not np.isnan(seconds).all()
        for index in np.flatnonzero(np.isnan(seconds) if is_clock else days == 0).tolist():
            problem = describe_bad_date(columns[0][index].as_py(), options.date_format)
            _refuse_cell(chunk, index, problem, problems)
    if len(columns) > 1:
        more_days, more_seconds = parse_times(columns[1], layout=layout)
        days = np.where(days == 0, more_days, days)
        # A spreadsheet's date is midnight, so the time column comes first.
        seconds = np.where(np.isnan(more_seconds), seconds, more_seconds)
    return days if days.any() else None, seconds


def _refuse_if_mostly_bad(chunks: Iterator[Records], name: str) -> Iterator[Records]:
    """Pass the records on. A few bad lines are noise, but many mean that the file is misread."""
    refusals = {
        RAGGED: "most rows do not have the table's columns; check " + option("format"),
        TOO_LONG: LINE_TOO_LONG,
    }
    seen = 0
    bad: Drops = Drops()
    first_bad: dict[str, int] = {}
    for records in chunks:
        seen += len(records.batch)
        bad.update(records.problems.values())
        for index, reason in sorted(records.problems.items()):
            first_bad.setdefault(reason, int(records.lines[index]))
        if sum(bad[reason] for reason in refusals) > (seen - bad[BLANK]) / 2:
            reason = max(refusals, key=bad.__getitem__)
            raise InputError(refusals[reason], name, first_bad[reason])
        yield records
