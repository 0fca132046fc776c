"""Parse each file of a source into a stage of its own, so that a later build reads only new files.

Nothing in such a stage depends on another file, or on the day of the build. A large file has a
stage for each of its pieces, and a table or query has one for all its rows.
"""

import math
import re
import tempfile
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Int64s
from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.drops import Drops
from lmforge.core.errors import InputError, UserError
from lmforge.core.locations import is_uri
from lmforge.engine.base import Part
from lmforge.engine.cache import StageCache, StageJob
from lmforge.engine.keys import identify_file, make_stage_key
from lmforge.engine.ops import hash_strings
from lmforge.io.builtin_corpora import read_builtin_corpus
from lmforge.io.files import find_files
from lmforge.io.formats import choose_format
from lmforge.io.pieces import Piece, cut_file
from lmforge.io.records import Records, number_line, read_file
from lmforge.io.rows import find_holders
from lmforge.io.times import SECONDS_PER_DAY, parse_day
from lmforge.ngram.estimation.config import check_total
from lmforge.ngram.support import to_person_ids
from lmforge.normalize.escapes import decode_escapes
from lmforge.pipeline.hygiene import BLANK_USER, LOG_KEYS, NO_USER_COLUMN, PARSED
from lmforge.pipeline.text_table import TRAIN, make_drops, merge_rows, replace_columns
from lmforge.recipe import Source
from lmforge.tokenize.word_list import load_shipped_words

_PARTITION = re.compile(r"(?:^|/)dt=([^/]+)/")
_UNDATED = "it has no date; give a date_column, or use dt=2024-10-31 folders"
_PARSED_IN_PYTHON = ("json", "jsonl", "xlsx")


class SourceFile(NamedTuple):
    """A file of a source, and the day of its dt= folder, or 0."""

    name: str
    day: int


class ParsedSource(NamedTuple):
    """The stages of all a source's files: a key for them together, and their parts, as PARSED."""

    key: str
    parts: list[Part]


def list_source_files(source: Source) -> list[SourceFile]:
    """Return the source's files, without the dt= folders that are older than its window.

    The first file's opening is read, so that most mistakes are refused before any long step.
    """
    if source.query:
        return []
    if source.corpus:
        return [SourceFile(source.corpus, 0)]
    names = find_files(source.path)
    for name in names:
        if not is_uri(name) and not Path(name).is_file():
            raise InputError(
                "a build cannot read a pipe, as it may read twice; save it first", name
            )
    files = [SourceFile(name, _parse_partition_day(name, source)) for name in names]
    opening = next(_read_records(source, files[0]), None)
    if opening:
        _find_days(opening, files[0], source)
    if not source.window_days:
        return files
    last = max((file.day for file in files if file.day <= get_tomorrow()), default=0)
    return [file for file in files if not file.day or last - file.day < source.window_days]


def get_tomorrow() -> int:
    """Return the last day that is not in the future in some time zone."""
    return date.today().toordinal() + 1


def _parse_partition_day(file: str, source: Source) -> int:
    """Return the ordinal of the day in a file's dt= folder, or 0 if there is none to use."""
    days = _PARTITION.findall(file)
    if not days or source.date_column is not None:
        return 0
    try:
        return parse_day(days[-1], source.date_format)
    except ValueError as error:
        if source.is_dated:
            raise InputError(str(error), file) from None
        return 0


def parse_source(
    stages: StageCache, name: str, source: Source, files: list[SourceFile]
) -> ParsedSource:
    """Return the stages of a source's files, parsing those that are new or have changed."""
    options = source.options, _has_people(source), source.is_dated
    if source.query:
        return _parse_query(stages, name, source, options)
    jobs = {}
    for file in files:
        identity = None if source.corpus else identify_file(file.name)
        size = identity.size if identity else 0
        format = choose_format(file.name, source.format)
        # A row of totals is known by all the counts above it, so such a file is read in one.
        pieces = [file.name] if source.count_column else list(cut_file(file.name, size, format))
        for number, piece in enumerate(pieces):
            key = make_stage_key(__name__, file, number, len(pieces), identity, options)
            parsing = partial(_parse_file, source, SourceFile(piece, file.day))
            jobs[key] = StageJob(parsing, size // len(pieces), format in _PARSED_IN_PYTHON)
    parts = stages.run_each("parsed", f"Reading {name}", jobs, PARSED)
    return ParsedSource(make_stage_key(__name__, sorted(jobs)), parts)


def _parse_query(stages: StageCache, name: str, source: Source, options: object) -> ParsedSource:
    """Return the stage of a table or query, parsing it if any of its rows has changed."""
    label = f"sources.{name}"
    try:
        query = stages.engine.query(source.query or "")
    except UserError as error:
        raise error.at(label) from None
    parsing = partial(_parse_rows, source, label)
    key = make_stage_key(__name__, query.fingerprint, options)
    stage = stages.store(
        "parsed", f"Reading {name}", key, lambda: query.rows.map_batches(parsing, PARSED)
    )
    return ParsedSource(key, stage.parts)


def _parse_rows(source: Source, label: str, rows: pa.Table) -> Iterator[pa.Table]:
    """Yield some rows of a query as PARSED rows, by way of a file, so that all its rules apply."""
    import pyarrow.parquet as pq

    with tempfile.NamedTemporaryFile(suffix=".parquet") as file:
        pq.write_table(rows, file.name, compression="none", use_dictionary=False)
        try:
            yield from _parse_file(source, SourceFile(file.name, 0))
        except UserError as error:
            raise InputError(error.problem, label) from None


def _has_people(source: Source) -> bool:
    return not (source.prose and source.is_public)


def _parse_file(source: Source, file: SourceFile) -> Iterator[pa.Table]:
    """Yield the file's records as PARSED rows."""
    total = 0.0
    try:
        for records in _read_records(source, file):
            total += records.batch.counts.sum(dtype=float) / COUNT_SCALE
            check_total(total)
            yield from _to_rows(records, file, source)
    except InputError as error:
        if not (isinstance(file.name, Piece) and error.line):
            raise
        line = number_line(file.name, source.options, error.line)
        raise InputError(error.problem, error.path, line) from None


def _read_records(source: Source, file: SourceFile) -> Iterator[Records]:
    if not source.corpus:
        return read_file(file.name, source.options, usual_columns=_has_people(source))
    if source.corpus != "mandarin-words":
        return iter([read_builtin_corpus(source.corpus)])
    words = load_shipped_words("cmn")
    counts = [math.ceil(count * COUNT_SCALE) for count in words.values()]
    return iter([Records(Batch.of(words, counts), np.arange(1, len(words) + 1), {})])


def _to_rows(records: Records, file: SourceFile, source: Source) -> Iterator[pa.Table]:
    size = len(records.batch)
    days = _find_days(records, file, source)
    own_days = days if records.days is None else np.where(records.days, records.days, days)
    seconds = np.nan if records.seconds is None else records.seconds
    columns = {
        "role": pa.repeat(TRAIN, size),
        "text": _unescape(records.batch.text),
        "count": records.batch.counts,
        "records": np.ones(size, np.int64),
        "user": np.full(size, NO_USER_COLUMN) if records.users is None else _hash(records.users),
        "day": days,
        "time": own_days * SECONDS_PER_DAY + seconds,
    }
    rows = pa.table(columns, schema=PARSED)
    if records.problems:
        rows = rows.filter(records.usable())
        drops = make_drops(PARSED, Drops(records.problems.values()))
        yield replace_columns(drops, day=np.full(len(drops), file.day))
    if records.users is None:  # with no people to follow, equal rows can be merged at once
        yield from merge_rows(LOG_KEYS, rows)
    else:
        yield rows


def _find_days(records: Records, file: SourceFile, source: Source) -> Int64s:
    """Return each record's day: that of its dt= folder, or else its own, or else 0."""
    days = records.days
    if file.day or days is None:
        days = np.full(len(records.batch), file.day)
    if source.is_dated:
        undated = np.flatnonzero(records.usable() & (days == 0))
        if len(undated):
            raise InputError(_UNDATED, file.name, int(records.lines[undated[0]]))
    return days


def _unescape(text: pa.LargeStringArray) -> pa.Array:
    """Return the texts unescaped and trimmed, so that an encoded log counts as the plain one."""
    escaped = np.zeros(len(text), np.bool_)
    escaped[find_holders(text, b"%&+")] = True
    distinct = text.filter(escaped).dictionary_encode()
    decoded = pa.array(map(decode_escapes, distinct.dictionary.to_pylist()), text.type)
    unescaped = pc.replace_with_mask(text, escaped, decoded.take(distinct.indices))
    return pc.utf8_trim_whitespace(unescaped)


def _hash(users: pa.Array) -> Int64s:
    """Return hashes in place of the users' ids, so that no stage holds one as it was logged."""
    is_blank = np.asarray(pc.binary_length(users)) == 0
    return np.where(is_blank, BLANK_USER, to_person_ids(hash_strings(users)))
