"""Turn a source's parsed files into distinct records as typed: cleaned, weighed and held out.

Weights move from day to day, and thresholds count across files, so this is done anew for all the
rows when any file changes. It takes one shuffle by user and one by text, and no Python for a row.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import DropReason
from lmforge.engine.base import Dataset, apply_per_group
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import hash_texts, make_table, split_batches
from lmforge.pipeline.hygiene import NO_USER_COLUMN, PARSED, clean_log, compute_hygiene_key
from lmforge.pipeline.parse import SourceFile, get_tomorrow, parse_source
from lmforge.pipeline.text_table import (
    DEV,
    SUPPORTED_TEXTS,
    TEST,
    TRAIN,
    drop_rows,
    has_role,
    hash_sample,
    merge_rows,
    merge_table,
    replace_columns,
)
from lmforge.recipe import Source

MIN_TO_HOLD_OUT = 1000  # occurrences, below which hold_out = "auto" trains on everything
MAX_RECENT_DAYS = 7

# `seen` is the count before it fades, and `recent` its part from the recent days.
MERGED = pa.schema([*SUPPORTED_TEXTS, ("seen", pa.int64()), ("recent", pa.int64())])
USER_RECORDS = pa.schema([PARSED.field("user"), PARSED.field("records")])
_WEIGHED = MERGED.append(pa.field("users", pa.int64()))  # the number of known users
_DAY_RECORDS = pa.schema([PARSED.field("day"), PARSED.field("records")])
_ROLE_COUNTS = pa.schema([PARSED.field("role"), PARSED.field("count")])

# The keys of a source that the `records` stage depends on.
_SELECTION_KEYS = {"min_count", "min_users", "window_days", "half_life_days"}
_SELECTION_KEYS |= {"dev_days", "test_days"}
_PARSED_BYTES_PER_TOKEN = 8  # a group of rows from this many bytes needs a counted token's memory
_MIN_GROUP_BYTES = 400_000  # less than this does not repay a task
_PARALLEL_GROUPS = 16  # enough to keep one machine's cores busy


@dataclass(frozen=True)
class RawSource:
    """A source as it was typed.

    Attributes:
        records: Its distinct records by role, as SUPPORTED_TEXTS.
        merged: The same before `hold_out` takes its shares, as MERGED.
        users: Every record by its user, as USER_RECORDS. A user may have many rows.
        daily_records: The number of records on each day that has any, by the day's ordinal.
        recent_days: How many of the last days count as recent.
        groups: How many tasks should share its rows when they are grouped.
    """

    records: CachedDataset
    merged: Dataset
    users: Dataset
    daily_records: dict[int, int]
    recent_days: int
    groups: int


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
    engine = stages.engine
    parsed = parse_source(stages, name, source, files)
    size = sum(part.size for part in parsed.parts)
    groups = max(
        engine.shards_for(size // _PARSED_BYTES_PER_TOKEN),
        min(1 + size // _MIN_GROUP_BYTES, _PARALLEL_GROUPS),
    )

    def count_days() -> list[dict[str, int]]:
        days = engine.read(parsed.parts, _DAY_RECORDS).sum_by_key("day").collect()
        return list(days.sort_by("day").to_pylist())

    days = stages.cached_value("days", make_stage_key(__name__, parsed.key), count_days)
    daily_records = {row["day"]: row["records"] for row in days if 0 < row["day"] <= get_tomorrow()}
    last_day = max(daily_records, default=0)
    recent_days = min(MAX_RECENT_DAYS, (last_day - min(daily_records, default=0) + 1) // 2)

    def merge() -> Dataset:
        rows = engine.read(parsed.parts, PARSED)
        tallying = partial(_tally_users, source, last_day, recent_days)
        rows = apply_per_group(rows, compute_hygiene_key, groups, tallying, _WEIGHED)
        return apply_per_group(rows, hash_texts, groups, partial(_thin, source), MERGED)

    selection = source.model_dump(include=_SELECTION_KEYS), source.is_public
    key = make_stage_key(__name__, parsed.key, selection, last_day)
    merged = stages.run("records", f"Merging the records of {name}", key, MERGED, merge)
    shares = _choose_held_out_shares(stages, source, needed, merged)
    records = CachedDataset(
        make_stage_key(__name__, key, shares),
        merged.location,
        merged.data.map_batches(partial(_hold_out_shares, shares), SUPPORTED_TEXTS),
    )
    users = engine.read(parsed.parts, USER_RECORDS)
    return RawSource(records, merged.data, users, daily_records, recent_days, groups)


def _tally_users(
    source: Source, last_day: int, recent_days: int, rows: pa.Table
) -> Iterator[pa.Table]:
    """Yield a _WEIGHED row for each role and text, given all the PARSED rows of some users."""
    rows = _weigh(source, last_day, recent_days, clean_log(rows, source.is_public))
    if source.min_users:
        rows = merge_table(("role", "text", "user"), rows)
    # No other task has these users, so their numbers add up.
    is_known = np.asarray(rows["user"]) > NO_USER_COLUMN
    rows = rows.drop_columns("user").append_column("users", pa.array(is_known.astype(np.int64)))
    yield from merge_rows(("role", "text"), rows)


def _weigh(source: Source, last_day: int, recent_days: int, rows: pa.Table) -> pa.Table:
    """Return the rows by age: the last days are test text, then dev text, and the rest fade.

    They are MERGED rows, with `user` too.
    """
    too_new = np.asarray(rows["day"]) > last_day
    rows = drop_rows(rows, has_role(rows, TRAIN) & too_new, DropReason.IN_THE_FUTURE)
    if source.window_days:
        too_old = np.asarray(rows["day"]) <= last_day - source.window_days
        rows = drop_rows(rows, has_role(rows, TRAIN) & too_old, DropReason.BEFORE_THE_WINDOW)

    age = last_day - np.asarray(rows["day"])
    seen = np.asarray(rows["count"])
    test_days = source.test_days or 0
    held_days = test_days + (source.dev_days or 0)
    if held_days:
        kept = has_role(rows, TRAIN)
        role = pc.if_else(kept & (age < held_days), DEV, rows["role"])
        rows = replace_columns(rows, role=pc.if_else(kept & (age < test_days), TEST, role))
    if source.half_life_days:
        fading = 0.5 ** (np.maximum(age - held_days, 0) / source.half_life_days)
        rows = replace_columns(rows, count=np.ceil(seen * fading).astype(np.int64))
    weighed = pa.table(
        [*rows.select(SUPPORTED_TEXTS.names).columns, seen, np.where(age < recent_days, seen, 0)],
        schema=MERGED,
    )
    return weighed.append_column("user", rows["user"])


def _thin(source: Source, rows: pa.Table) -> Iterator[pa.Table]:
    """Yield MERGED rows with the rare texts dropped, given all the _WEIGHED rows of some texts."""
    rows = merge_table(("role", "text"), rows)
    rare = np.asarray(rows["seen"]) < (source.min_count or 0) * COUNT_SCALE
    rows = drop_rows(rows, has_role(rows, TRAIN) & rare, "below min_count")
    few = np.asarray(rows["users"]) < (source.min_users or 0)
    rows = drop_rows(rows, has_role(rows, TRAIN) & few, "below min_users")
    yield from split_batches(rows.select(MERGED.names))


def _choose_held_out_shares(
    stages: StageCache, source: Source, needed: Sequence[str], merged: CachedDataset
) -> dict[str, float]:
    """Return the share of the training occurrences that each held-out role gets."""
    if source.hold_out != "auto":
        return dict.fromkeys((TEST, DEV), source.hold_out) if source.hold_out else {}

    def count() -> float:
        totals = merged.data.map_batches(_total_training, _ROLE_COUNTS).collect()
        return float(sum(totals["count"].to_pylist()) / COUNT_SCALE)

    occurrences = stages.cached_value("occurrences", merged.key, count)
    if occurrences < MIN_TO_HOLD_OUT:
        return {}
    # 50 of 1,000 and 4,000 of a million: enough to fit and measure, and little to lose.
    return dict.fromkeys(needed, min(0.05, 4 / occurrences**0.5))


def _total_training(rows: pa.Table) -> Iterator[pa.Table]:
    total = np.asarray(rows["count"])[has_role(rows, TRAIN)].sum()
    yield make_table(_ROLE_COUNTS, [(TRAIN, total)])


def _hold_out_shares(shares: dict[str, float], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows as SUPPORTED_TEXTS, with the held-out shares moved to their roles."""
    rows = rows.select(SUPPORTED_TEXTS.names)
    remaining = 1.0
    for role, share in shares.items():
        rows = _hold_out(rows, role, share / remaining)
        remaining -= share
    yield rows


def _hold_out(rows: pa.Table, role: str, share: float) -> pa.Table:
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
    return pa.concat_tables([held.filter(moved > 0), rest.filter((moved == 0) | (moved < count))])
