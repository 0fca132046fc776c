"""Read users' files as batches of records, in order, marking those that cannot be used."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools
from lmforge.core.batch import ONE, Batch
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import UserError, located
from lmforge.core.reading import PLAIN, ReadOptions
from lmforge.corpus import tables
from lmforge.corpus.cells import NULL_MARKERS, parse_count, shows_fraction
from lmforge.corpus.delimited import SAMPLE
from lmforge.corpus.files import (
    MAX_LINE,
    STANDARD_INPUT,
    UNDECODABLE,
    Location,
    extension,
    find_files,
    text_blocks,
)
from lmforge.corpus.times import describe_bad_date, parse_times

BLANK = "blank"
NOT_DECODED = "undecodable"
TOO_LONG = "too long"
NEVER_SEEN = "count of zero"
TOTAL_ROW = "total row"

FORMATS = ("text", "tsv", "csv", "jsonl", "parquet")
_EXTENSIONS = {".tab": "tsv", ".ndjson": "jsonl", ".json": "jsonl", ".pq": "parquet"}
_EXTENSIONS |= {f".{name}": name for name in FORMATS}
_UNREADABLE = (".xlsx", ".xls", ".ods", ".numbers", ".docx", ".pdf", ".zip", ".tar", ".7z")
_ROWS = 50_000
_BREAKS = re.compile("[\t\r\n]+")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|[總总合][計计數数])[:：]?")
_ENDS_IN_COUNT = re.compile(r"\t *\d[\d,.]*\s*$")


@dataclass(frozen=True)
class Records:
    """Neighbouring records of one file. `users`, `days` and `seconds` are empty with no column."""

    batch: Batch
    lines: Sequence[int]  # where each starts in the file
    problems: dict[int, str]  # the reason for each record that cannot be used
    users: Sequence[str] = ()  # "" where it is unknown
    days: Sequence[int] = ()  # ordinals; 0 where it is unknown
    seconds: Sequence[float] = ()  # since midnight; NaN where it is unknown

    def usable(self) -> Bools:
        mask = np.ones(len(self.batch), np.bool_)
        mask[list(self.problems)] = False
        return mask


def read_batches(
    paths: Iterable[Location] | None, options: ReadOptions = PLAIN, drops: Drops | None = None
) -> Iterator[Batch]:
    """The usable records of the files or of standard input. The rest are counted in `drops`."""
    for records in read_records(paths, options):
        batch = records.batch
        if records.problems:
            batch = Batch(batch.text.filter(usable := records.usable()), batch.counts[usable])
            if drops is not None:
                drops.update(records.problems.values())
        if len(batch):
            yield batch


def read_records(paths: Iterable[Location] | None, options: ReadOptions) -> Iterator[Records]:
    for name in find_files(paths) if paths else [STANDARD_INPUT]:
        yield from read_file(name, options)


def read_file(name: str, options: ReadOptions, usual_columns: bool = False) -> Iterator[Records]:
    """Yield a file's records in batches.

    Args:
        name: A path or URI.
        options: The format, encoding and columns.
        usual_columns: Find the user and time columns that are not named, by their headings.
    """
    match _format(name, options):
        case "text":
            return _unless_mostly_bad(_plain_records(name, options), name, options)
        case "tsv":
            rows = tables.delimited_rows(name, options, "\t", usual_columns)
        case "csv":
            rows = tables.delimited_rows(name, options, None, usual_columns)
        case "jsonl":
            rows = tables.json_rows(name, options, usual_columns)
        case _:
            rows = tables.parquet_rows(name, options, usual_columns)
    return _unless_mostly_bad(_table_records(rows, name, options, usual_columns), name, options)


def _format(name: str, options: ReadOptions) -> str:
    has_columns = any(column is not None for column in options.columns)
    if options.format:
        chosen = options.format.lower()
        if chosen not in FORMATS:
            raise UserError(f"there is no format {chosen!r}; use one of {', '.join(FORMATS)}")
        if chosen == "text" and has_columns:
            raise UserError("plain text has no columns; use --format tsv or csv")
        return chosen
    if extension(name) in _UNREADABLE:
        raise located("lmforge cannot read this kind of file; save it as CSV or text", name)
    return _EXTENSIONS.get(extension(name), "tsv" if has_columns else "text")


def _problems(text: pa.LargeStringArray, whole: str) -> dict[int, str]:
    """The unusable records. `whole` is all their text, which spares most batches two passes."""
    found = {BLANK: pc.or_(pc.utf8_is_space(text), pc.invert(pc.binary_length(text).cast("bool")))}
    if len(whole) > MAX_LINE:
        found[TOO_LONG] = pc.greater(pc.utf8_length(text), MAX_LINE)
    if UNDECODABLE in whole:
        found[NOT_DECODED] = pc.match_substring(text, UNDECODABLE)
    return {n: why for why, mask in found.items() for n in pc.indices_nonzero(mask).to_pylist()}


def _split_lines(block: str) -> pa.LargeStringArray:
    """From buffers, since converting a Python value would make Arrow import pandas."""
    data = pa.py_buffer(block.encode())
    whole = pa.LargeStringArray.from_buffers(1, pa.py_buffer(np.array([0, data.size])), data)
    return pc.split_pattern(whole, "\n").values


def _plain_records(name: str, options: ReadOptions) -> Iterator[Records]:
    number = 1
    for block in text_blocks(name, options.encoding):
        text = _split_lines(block)
        if number == 1 and not options.format:
            _refuse_unless_plain(text[:SAMPLE].to_pylist(), name)
        batch = Batch(text, np.full(len(text), ONE, np.int64))
        yield Records(batch, range(number, number + len(text)), _problems(text, block))
        number += len(text)


def _refuse_unless_plain(head: list[str], name: str) -> None:
    """Models and tables read as lines without complaint, and would make a nonsense model."""
    lines = [line.strip() for line in head if line.strip()]
    if "\\data\\" in lines and any(line.startswith("ngram ") for line in lines):
        remedy = "give it to prune, mix, ppl or check, or to a recipe's source as `arpa`"
        raise located(f"this is an ARPA model, not text; {remedy}", name)
    remedy = "or use --format text if it is only text"
    if sum(bool(_ENDS_IN_COUNT.search(line)) for line in lines) > len(lines) / 2:
        problem = "its lines end in a tab and a number; name that column with --count-column"
        raise located(f"{problem} and the text with --column, {remedy}", name)
    tabs = {line.count("\t") for line in lines}
    if len(lines) > 2 and len(tabs) == 1 and tabs != {0}:
        listing = ", ".join(f"{n} {cell[:24]!r}" for n, cell in enumerate(lines[0].split("\t"), 1))
        raise located(f"it has the columns {listing}; choose one with --column, {remedy}", name)


def _table_records(
    rows: Iterator[tables.Row], name: str, options: ReadOptions, usual: bool
) -> Iterator[Records]:
    head = list(islice(rows, _ROWS))
    has_fractions = options.count_column is not None and any(
        shows_fraction(row[1]) for _, row in head if not isinstance(row, Dropped)
    )
    total = 0.0
    for chunk in filter(None, chain([head], iter(lambda: list(islice(rows, _ROWS)), []))):
        records = _parsed(chunk, name, options, has_fractions, usual)
        counts, last = records.batch.counts, len(chunk) - 1
        total += counts[records.usable()].sum(dtype=float)
        # A spreadsheet's last row would be the commonest query by far. Its count is half of all.
        is_sum = options.count_column is not None and counts[last] >= 0.499 * total
        if is_sum and _TOTAL.fullmatch(records.batch.text[last].as_py().strip()):
            records.problems[last] = TOTAL_ROW
        yield records


def _parsed(
    rows: list[tables.Row], name: str, options: ReadOptions, fractions: bool, usual: bool
) -> Records:
    lines = [number for number, _ in rows]
    problems = {n: row.reason for n, (_, row) in enumerate(rows) if isinstance(row, Dropped)}
    whole = next((row for _, row in rows if not isinstance(row, Dropped)), ["", *[None] * 4])
    blank = [None if cell is None else "" for cell in whole]
    filled = (blank if isinstance(row, Dropped) else row for _, row in rows)
    columns = [() if column[0] is None else column for column in zip(*filled, strict=True)]
    texts = [text if text.isprintable() else _BREAKS.sub(" ", text) for text in columns[0]]
    users = [user if user not in NULL_MARKERS else "" for user in map(str.strip, columns[2])]

    def refuse(index: int, problem: str) -> None:
        if not any(UNDECODABLE in column[index] for column in columns if column):
            raise located(problem, name, lines[index]) from None
        problems[index] = NOT_DECODED

    counts = [ONE] * len(rows)
    for index, cell in enumerate(columns[1]):
        if index not in problems:
            try:
                counts[index] = parse_count(cell, fractions)
            except ValueError as error:
                refuse(index, str(error))
            if not counts[index]:
                problems[index] = NEVER_SEEN

    days = np.zeros(len(rows), np.int64)
    seconds = np.full(len(rows), np.nan)
    if columns[3]:
        days, seconds = parse_times(
            columns[3], options.date_format if options.date_column else None
        )
    if columns[3] and options.date_column is not None:
        is_clock = usual and not days.any() and not np.isnan(seconds).all()
        for index in np.flatnonzero(np.isnan(seconds) if is_clock else days == 0).tolist():
            if index not in problems:
                refuse(index, describe_bad_date(columns[3][index], options.date_format))
    if columns[4] and np.isnan(seconds).any():
        more_days, more_seconds = parse_times(columns[4])
        days = np.where(days == 0, more_days, days)
        seconds = np.where(np.isnan(seconds), more_seconds, seconds)

    batch = Batch.of(texts, counts)
    problems = _problems(batch.text, "".join(texts)) | problems
    listed_days = days.tolist() if days.any() else []
    listed_seconds = seconds.tolist() if columns[3] or columns[4] else []
    return Records(batch, lines, problems, users, listed_days, listed_seconds)


def _unless_mostly_bad(
    chunks: Iterator[Records], name: str, options: ReadOptions
) -> Iterator[Records]:
    """A few bad lines are noise. Many mean that the file is being misread."""
    encoding = f"this is not {options.encoding}; name its encoding, such as --encoding big5-hkscs"
    refusals = {
        NOT_DECODED: f"{encoding} or gb18030",
        tables.RAGGED.reason: "most rows do not have the table's columns; check --format",
        TOO_LONG: f"lines may have {MAX_LINE:,} characters; put each record on its own line",
    }
    seen = not_ascii = 0
    bad: Drops = Drops()
    first_bad: dict[str, int] = {}
    for records in chunks:
        text = records.batch.text
        start = "" if seen else "".join(text[:SAMPLE].to_pylist())
        if start.count("\0") > 4 + len(start) / 4:
            raise located(f"{encoding} or utf-16le", name, 1)
        seen += len(text)
        not_ascii += pc.string_is_ascii(text).false_count
        bad.update(records.problems.values())
        for index, reason in sorted(records.problems.items()):
            first_bad.setdefault(reason, records.lines[index])
        filled = seen - bad[BLANK]
        # English decodes in any encoding, so it must not hide the loss of all the Chinese.
        misread = bad[NOT_DECODED] > max(not_ascii / 2, filled / 20, 1)
        if misread or sum(bad[reason] for reason in refusals) > filled / 2:
            reason = NOT_DECODED if misread else max(refusals, key=lambda reason: bad[reason])
            raise located(refusals[reason], name, first_bad[reason])
        yield records
