"""Read a source's files into distinct records as typed: cleaned, dated, thinned and held out."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Int64s
from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.drops import DropReason
from lmforge.core.errors import InputError
from lmforge.engine.base import Dataset, apply_per_group
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import identify_file, make_stage_key
from lmforge.engine.ops import hash_strings, make_table
from lmforge.io.builtin_corpora import read_builtin_corpus
from lmforge.io.files import find_files, is_uri
from lmforge.io.records import Records, read_file
from lmforge.io.times import parse_day
from lmforge.ngram.estimation.config import check_total
from lmforge.ngram.support import NOBODY, to_person_ids
from lmforge.normalize.escapes import decode_escapes
from lmforge.pipeline.hygiene import (
    BLANK_USER,
    LOGGED,
    NO_USER_COLUMN,
    TIMED,
    clean_log,
    compute_hygiene_key,
)
from lmforge.pipeline.text_table import (
    DEV,
    DROPPED,
    SUPPORTED_TEXTS,
    TEST,
    TRAIN,
    has_role,
    hash_sample,
    mark_dropped,
    merge_by_key,
    merge_rows,
    replace_columns,
)
from lmforge.recipe import Source
from lmforge.tokenize.word_list import load_shipped_words

MIN_TO_HOLD_OUT = 1000  # occurrences, below which hold_out = "auto" trains on everything

_FILES = pa.schema({"file": pa.string(), "day": pa.int64()})
_DAYS = pa.schema({"day": pa.int64(), "records": pa.int64(), "count": pa.int64()})
# `seen` is the count before it decays, and `users` the number of known users.
_WEIGHED = pa.schema([*SUPPORTED_TEXTS, *((n, pa.int64()) for n in ("seen", "user", "users"))])
_PARTITION = re.compile(r"(?:^|/)dt=([^/]+)/")
_UNDATED = "it has no date; give a date_column, or use dt=2024-10-31 folders"
# The keys of a source that the `records` stage depends on.
_SELECTION_KEYS = {"min_count", "min_users", "hold_out", "window_days", "half_life_days"}
_SELECTION_KEYS |= {"dev_days", "test_days"}
_SECONDS_IN_A_DAY = 86_400
_FILE_BYTES_PER_TOKEN = 8  # a group of rows from this many bytes needs a counted token's memory
_MIN_GROUP_BYTES = 400_000  # less than this does not repay a task
_PARALLEL_GROUPS = 16  # enough to keep one machine's cores busy
_CORPUS_BYTES = 3_000_000  # roughly, of a built-in corpus


class SourceFile(NamedTuple):
    """A file of a source, and the day of its dt= folder, or 0."""

    name: str
    day: int


@dataclass(frozen=True)
class RawSource:
    """A source as it was typed.

    Attributes:
        records: Its distinct records by role, as SUPPORTED_TEXTS.
        logged: The same by user and day, before any is thinned or held out, as LOGGED.
        daily_records: The number of records on each day that has any, by the day's ordinal.
        groups: How many tasks should share its rows when they are grouped.
    """

    records: CachedDataset
    logged: CachedDataset
    daily_records: dict[int, int]
    groups: int


def list_source_files(source: Source) -> list[SourceFile]:
    """Return the source's files, without the dt= folders that are older than its window.

    The first file's opening is read, so that most mistakes are refused before any long step.
    """
    if source.corpus:
        return [SourceFile(source.corpus, 0)]
    names = find_files(source.path)
    for name in names:
        if not is_uri(name) and not Path(name).is_file():
            raise InputError(
                "a build cannot read a pipe, as it may read twice; save it first", name
            )
    files = [SourceFile(name, _parse_partition_day(name, source)) for name in names]
    next(_read_file(source, files[0]), None)
    if not source.window_days:
        return files
    last = max((file.day for file in files if file.day <= _get_tomorrow()), default=0)
    return [file for file in files if not file.day or last - file.day < source.window_days]


def _get_tomorrow() -> int:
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


def read_source(
    stages: StageCache,
    name: str,
    source: Source,
    files: list[SourceFile],
    needed: Sequence[str] = (),
) -> RawSource:
    """Read, clean and select one source's records.

    Args:
        stages: The engine and its cache.
        name: The source's name, for progress.
        source: Its table of the recipe.
        files: What `list_source_files` gave.
        needed: The roles, of TEST and DEV, that `hold_out = "auto"` should fill.
    """
    identities = [] if source.corpus else [identify_file(file.name) for file in files]
    size = _CORPUS_BYTES if source.corpus else sum(each.size for each in identities)
    groups = max(
        stages.engine.shards_for(size // _FILE_BYTES_PER_TOKEN),
        min(1 + size // _MIN_GROUP_BYTES, _PARALLEL_GROUPS),
    )

    def clean() -> Dataset:
        listed = stages.engine.distribute(make_table(_FILES, files), len(files), size)
        rows = listed.map_batches(partial(_read_files, source), TIMED)
        cleaning = partial(clean_log, source.is_public)
        return apply_per_group(rows, compute_hygiene_key, groups, cleaning, LOGGED)

    def count_days() -> list[dict[str, int]]:
        days = logged.data.map_batches(_select_days, _DAYS).sum_by_key("day").collect()
        return list(days.sort_by("day").to_pylist())

    options = source.options, source.is_public, source.is_dated, source.prose
    key = make_stage_key(__name__, files, identities, options)
    logged = stages.run("logged", f"Reading {name}", key, LOGGED, clean)
    days = [
        row for row in stages.cached_value("days", key, count_days) if row["day"] <= _get_tomorrow()
    ]
    last_day = max((row["day"] for row in days), default=0)
    shares = _choose_held_out_shares(
        source, needed, sum(row["count"] for row in days) / COUNT_SCALE
    )

    def select() -> Dataset:
        rows = logged.data.map_batches(partial(_weigh, source, last_day), _WEIGHED)
        if source.min_users:
            rows = merge_by_key(rows, groups, "role", "text", "user")
        rows = merge_by_key(rows.map_batches(_count_users, _WEIGHED), groups, "role", "text")
        return rows.map_batches(partial(_select, source, shares), SUPPORTED_TEXTS)

    key = make_stage_key(
        __name__, key, source.model_dump(include=_SELECTION_KEYS), last_day, shares
    )
    records = stages.run("records", f"Merging the records of {name}", key, SUPPORTED_TEXTS, select)
    daily_records = {row["day"]: row["records"] for row in days if row["day"]}
    return RawSource(records, logged, daily_records, groups)


def _choose_held_out_shares(
    source: Source, needed: Sequence[str], occurrences: float
) -> dict[str, float]:
    """Return the share of the occurrences that each held-out role gets."""
    if source.hold_out != "auto":
        return dict.fromkeys((TEST, DEV), source.hold_out) if source.hold_out else {}
    if occurrences < MIN_TO_HOLD_OUT:
        return {}
    # 50 of 1,000 and 4,000 of a million: enough to fit and measure, and little to lose.
    return dict.fromkeys(needed, min(0.05, 4 / occurrences**0.5))


def _read_files(source: Source, files: pa.Table) -> Iterator[pa.Table]:
    for row in files.to_pylist():
        yield from _read_file(source, SourceFile(row["file"], row["day"]))


def _read_file(source: Source, file: SourceFile) -> Iterator[pa.Table]:
    """Yield the file's records as TIMED rows."""
    if source.corpus:
        chunks = iter([_read_corpus(file.name)])
    else:
        has_people = not (source.prose and source.is_public)
        chunks = read_file(file.name, source.options, usual_columns=has_people)
    total = 0.0
    for records in chunks:
        total += records.batch.counts.sum(dtype=float) / COUNT_SCALE
        check_total(total)
        yield from _to_timed_rows(records, file, source)


def _read_corpus(name: str) -> Records:
    if name != "mandarin-words":
        return read_builtin_corpus(name)
    words = load_shipped_words("cmn")
    counts = [math.ceil(count * COUNT_SCALE) for count in words.values()]
    return Records(Batch.of(words, counts), range(1, len(words) + 1), {})


def _to_timed_rows(records: Records, file: SourceFile, source: Source) -> Iterator[pa.Table]:
    size = len(records.batch)
    usable = records.usable()
    own_days = np.asarray(records.days, np.int64) if len(records.days) else np.zeros(size, np.int64)
    days = np.full(size, file.day) if file.day else own_days
    undated = np.flatnonzero(usable & (days == 0))
    if source.is_dated and len(undated):
        raise InputError(_UNDATED, file.name, records.lines[undated[0]])
    seconds = np.asarray(records.seconds) if len(records.seconds) else np.nan
    columns = {
        "role": pa.repeat(TRAIN, size),
        "text": _unescape(records.batch.text),
        "count": records.batch.counts,
        "records": np.ones(size, np.int64),
        "support": np.full(size, NOBODY),
        "user": _hash_users(records),
        "day": days,
        "time": np.where(own_days, own_days, days) * _SECONDS_IN_A_DAY + seconds,
    }
    rows = pa.table(columns, schema=TIMED).filter(usable)
    if len(records.users):
        yield rows
    else:  # with no people to follow, equal rows can be merged before the shuffle
        yield from merge_rows(("role", "text", "user", "day"), rows)
    drops = (
        (DROPPED, reason, 0, 1, NOBODY, NO_USER_COLUMN, file.day, np.nan)
        for reason in records.problems.values()
    )
    yield make_table(TIMED, drops)


def _unescape(text: pa.Array) -> pa.Array:
    """Return the texts unescaped and trimmed, so that an encoded log counts as the plain one."""
    escaped = pc.match_substring_regex(text, "[%&+]")
    decoded = pa.array(map(decode_escapes, text.filter(escaped).to_pylist()), text.type)
    return pc.utf8_trim_whitespace(pc.replace_with_mask(text, escaped, decoded))


def _hash_users(records: Records) -> Int64s:
    """Return hashes in place of the users' ids, so that no stage holds one as it was logged."""
    if not len(records.users):
        return np.full(len(records.batch), NO_USER_COLUMN)
    users = pa.array(records.users, pa.string())
    return np.where(np.asarray(pc.equal(users, "")), BLANK_USER, to_person_ids(hash_strings(users)))


def _select_days(rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.select(_DAYS.names)


def _weigh(source: Source, last_day: int, rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows by age: the last days are test text, then dev text, and the rest fade."""
    age = last_day - np.asarray(rows["day"])
    rows = mark_dropped(rows, has_role(rows, TRAIN) & (age < 0), DropReason.IN_THE_FUTURE)
    kept = has_role(rows, TRAIN)
    test_days = source.test_days or 0
    held_days = test_days + (source.dev_days or 0)
    role = pc.if_else(kept & (age < held_days), DEV, rows["role"])
    role = pc.if_else(kept & (age < test_days), TEST, role)
    seen = np.asarray(rows["count"])
    count = seen
    if source.half_life_days:
        fading = 0.5 ** (np.maximum(age - held_days, 0) / source.half_life_days)
        count = np.ceil(seen * fading).astype(np.int64)
    weighed = replace_columns(rows, role=role, count=count).select(SUPPORTED_TEXTS.names)
    columns = [*weighed.columns, seen, rows["user"], np.zeros_like(age)]
    too_old = kept & (age >= (source.window_days or np.inf))
    yield mark_dropped(pa.table(columns, schema=_WEIGHED), too_old, DropReason.BEFORE_THE_WINDOW)


def _count_users(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows with `users` set to 1 for a known user, ready to be summed by text."""
    is_known = np.asarray(rows["user"]) > NO_USER_COLUMN
    yield replace_columns(rows, user=np.zeros(len(rows), np.int64), users=is_known.astype(np.int64))


def _select(source: Source, shares: dict[str, float], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows with the rare ones dropped, and the held-out shares moved to their roles."""
    rare = np.asarray(rows["seen"]) < (source.min_count or 0) * COUNT_SCALE
    rows = mark_dropped(rows, has_role(rows, TRAIN) & rare, "below min_count")
    few = np.asarray(rows["users"]) < (source.min_users or 0)
    rows = mark_dropped(rows, has_role(rows, TRAIN) & few, "below min_users")
    rows = rows.select(SUPPORTED_TEXTS.names)
    remaining = 1.0
    for role, share in shares.items():
        held, rows = _hold_out(rows, role, share / remaining)
        remaining -= share
        yield held
    yield rows


def _hold_out(rows: pa.Table, role: str, share: float) -> tuple[pa.Table, pa.Table]:
    """Move a share of the training occurrences to the role, as if they were later traffic."""
    count = np.asarray(rows["count"])
    records = np.asarray(rows["records"])
    moved = np.minimum(hash_sample(rows, share, role) * COUNT_SCALE, count)
    moved[~has_role(rows, TRAIN)] = 0
    moved_records = (records * (moved / np.maximum(count, 1))).astype(np.int64)
    held = replace_columns(
        rows, role=pa.repeat(role, len(rows)), count=moved, records=moved_records
    )
    rest = replace_columns(rows, count=count - moved, records=records - moved_records)
    return held.filter(moved > 0), rest.filter((moved == 0) | (moved < count))
