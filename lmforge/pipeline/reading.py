"""A source's files to its distinct records as typed: dated, weighted, thinned and held out."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.batch import ONE
from lmforge.core.errors import located
from lmforge.corpus.bundled import bundled_records
from lmforge.corpus.cells import parse_day
from lmforge.corpus.files import find_files, is_uri
from lmforge.corpus.records import Records, read_file
from lmforge.ngram.plan import check_total
from lmforge.pipeline.engine import Data, table
from lmforge.pipeline.recipe import Source
from lmforge.pipeline.stages import Stage, Stages, file_identity, stage_key
from lmforge.pipeline.texts import (
    DEV,
    DROPPED,
    TEST,
    TEXTS,
    TRAIN,
    drawn,
    dropping,
    has_role,
    with_columns,
)

_FILES = pa.schema({"file": pa.string(), "day": pa.int64()})
_DAYS = pa.schema({"day": pa.int64(), "records": pa.int64()})
_LOGGED = pa.schema([*TEXTS, ("user", pa.string()), ("day", pa.int64())])
# `seen` is the count before it decays.
_WEIGHED = pa.schema([*TEXTS, ("seen", pa.int64()), ("user", pa.string()), ("users", pa.int64())])
_PARTITION = re.compile(r"(?:^|/)dt=([^/]+)/")
_NOT_READING = {"weight", "translate", "readings", "blocklist", "prose"}


def source_files(source: Source) -> list[tuple[str, int]]:
    """Each file, with its partition's day if dates are needed and no column gives them.

    The first file's opening is read, so that most mistakes are refused before any long step.
    """
    if source.corpus:
        return [(source.corpus, 0)]
    files = find_files(source.path)
    for file in files:
        if not is_uri(file) and not Path(file).is_file():
            raise located("a build cannot read a pipe, as it may read twice; save it first", file)
    next(read_file(files[0], source.options), None)
    if not source.is_dated or source.date_column is not None:
        return [(file, 0) for file in files]
    dated = [(file, _partition_day(file, source)) for file in files]
    last = max(day for _, day in dated)
    return [(file, day) for file, day in dated if last - day < (source.window_days or np.inf)]


def _partition_day(file: str, source: Source) -> int:
    if not (days := _PARTITION.findall(file)):
        raise located("it has no date; give a date_column, or use dt=2024-10-31 folders", file)
    try:
        return parse_day(days[-1], source.date_format)
    except ValueError as error:
        raise located(str(error), file) from None


def read_source(stages: Stages, name: str, source: Source, files: list[tuple[str, int]]) -> Stage:
    identities = [] if source.corpus else [file_identity(file) for file, _ in files]
    key = stage_key(["corpus"], identities, source.model_dump(exclude=_NOT_READING))

    def logged() -> Data:
        rows = stages.engine.distribute(table(_FILES, files), len(files))
        rows = rows.map_batches(partial(_read, source), _LOGGED)
        return rows.sum_by_key("role", "text", "user", "day")

    def records() -> Data:
        if not source.is_dated and not source.min_users:
            rows = logged().map_batches(partial(_weigh, source, 0), _WEIGHED)
            return rows.map_batches(partial(_select, source), TEXTS)
        rows = stages.run("logged", f"Reading the log of {name}", key, _LOGGED, logged).data
        days = rows.map_batches(_days, _DAYS).sum_by_key("day").collect()["day"]
        last_day = max(days.to_pylist(), default=0)
        rows = rows.map_batches(partial(_weigh, source, last_day), _WEIGHED)
        if source.min_users:
            rows = rows.sum_by_key("role", "text", "user").map_batches(_count_users, _WEIGHED)
        return rows.sum_by_key("role", "text", "user").map_batches(partial(_select, source), TEXTS)

    return stages.run("records", f"Reading {name}", key, TEXTS, records)


def _read(source: Source, files: pa.Table) -> Iterator[pa.Table]:
    for file in files.to_pylist():
        name = file["file"]
        chunks = [bundled_records(name)] if source.corpus else read_file(name, source.options)
        total = 0.0
        for records in chunks:
            check_total(total := total + records.batch.counts.sum(dtype=float) / ONE)
            yield _as_rows(records, file["day"], source)


def _as_rows(records: Records, day: int, source: Source) -> pa.Table:
    size, usable = len(records.batch), records.usable()
    columns = [
        pa.repeat(TRAIN, size),
        pc.utf8_trim_whitespace(records.batch.text),
        records.batch.counts,
        np.ones(size, np.int64),
        records.users if source.min_users else pa.repeat("", size),
        (source.is_dated and records.days) or np.full(size, day),
    ]
    drops = [(DROPPED, reason, 0, 1, "", 0) for reason in records.problems.values()]
    kept = pa.table(columns, schema=_LOGGED).filter(usable)
    return pa.concat_tables([kept, table(_LOGGED, drops)])


def _days(rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.select(_DAYS.names)


def _weigh(source: Source, last_day: int, rows: pa.Table) -> Iterator[pa.Table]:
    """The last days are test text, those before them dev text, and the rest fade with age."""
    age = last_day - np.asarray(rows["day"])
    test_days = source.test_days or 0
    held_days = test_days + (source.dev_days or 0)
    kept = has_role(rows, TRAIN)
    role = pc.if_else(kept & (age < held_days), DEV, rows["role"])
    role = pc.if_else(kept & (age < test_days), TEST, role)
    count = seen = np.asarray(rows["count"])
    if source.half_life_days:
        fading = 0.5 ** (np.maximum(age - held_days, 0) / source.half_life_days)
        count = np.ceil(seen * fading).astype(np.int64)
    columns = [role, rows["text"], count, rows["records"], seen, rows["user"], np.zeros_like(age)]
    too_old = kept & (age >= (source.window_days or np.inf))
    yield dropping(pa.table(columns, schema=_WEIGHED), too_old, "before the window")


def _count_users(rows: pa.Table) -> Iterator[pa.Table]:
    is_known = pc.not_equal(rows["user"], "").cast(pa.int64())
    yield with_columns(rows, user=pa.repeat("", len(rows)), users=is_known)


def _select(source: Source, rows: pa.Table) -> Iterator[pa.Table]:
    rare = np.asarray(rows["seen"]) < (source.min_count or 0) * ONE
    rows = dropping(rows, has_role(rows, TRAIN) & rare, "below min_count")
    few = np.asarray(rows["users"]) < (source.min_users or 0)
    rows = dropping(rows, has_role(rows, TRAIN) & few, "below min_users").select(TEXTS.names)
    if source.hold_out:
        for role, share in (
            (TEST, source.hold_out),
            (DEV, source.hold_out / (1 - source.hold_out)),
        ):
            held, rows = _hold_out(rows, role, share)
            yield held
    yield rows


def _hold_out(rows: pa.Table, role: str, share: float) -> tuple[pa.Table, pa.Table]:
    """Move a share of the training occurrences to the role, as if they were later traffic."""
    count, records = np.asarray(rows["count"]), np.asarray(rows["records"])
    moved = np.minimum(drawn(rows, share, role) * ONE, count) * has_role(rows, TRAIN)
    moved_records = (records * (moved / np.maximum(count, 1))).astype(np.int64)
    held = with_columns(rows, role=pa.repeat(role, len(rows)), count=moved, records=moved_records)
    rest = with_columns(rows, count=count - moved, records=records - moved_records)
    return held.filter(moved > 0), rest.filter((moved == 0) | (moved < count))
