"""A log's traffic, for the report: records by day, top and rising queries, and the heaviest users.

Queries are quoted only from `find_quotable_queries`, and no user is ever named.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Int64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.engine.base import Broadcast, apply_per_group
from lmforge.engine.cache import StageCache
from lmforge.engine.ops import VALUES, collect_values, to_pickled_rows, top_k
from lmforge.pipeline.hygiene import BLANK_USER, NO_USER_COLUMN
from lmforge.pipeline.normalize import LogReadings
from lmforge.pipeline.read import MERGED, USER_RECORDS, RawSource
from lmforge.pipeline.text_table import SUPPORTED_WORDS, merge_by_key, merge_table, select_supported
from lmforge.pipeline.verbalize import is_record
from lmforge.report.schema import DailyRecords, RisingQuery, TopQuery, Traffic, UserShares

MAX_CANDIDATES = 20_000  # the commonest queries, among which the report finds what it quotes
MAX_QUERIES = 20  # in each list
MAX_DAYS = 366  # the last ones, whose records are listed
MIN_RISE = 2.0  # times the count that the earlier days predict
HEAVIEST = (1, 10, 100)  # the sizes of the groups of users whose share is given


def find_quotable_queries(raw: RawSource, min_count: int) -> list[str]:
    """Return the queries, as typed, that have support and `min_count`, the commonest first.

    A caller must still leave out those that the normaliser drops.
    """
    rows = raw.records.data.map_batches(_select_usable, SUPPORTED_WORDS)
    rows = merge_by_key(rows, raw.groups, "text").map_batches(select_supported, SUPPORTED_WORDS)
    counts = top_k(rows, MAX_CANDIDATES)
    common = (query for query, count in counts.items() if count >= min_count * COUNT_SCALE)
    return sorted(common, key=lambda query: (-counts[query], query))


def describe_traffic(
    stages: StageCache, raw: RawSource, readings: LogReadings, quotable: list[str]
) -> Traffic:
    """Return a log's records by day, its top and rising queries, and its users' shares.

    Args:
        stages: The engine and its cache.
        raw: The log, as it was typed.
        readings: How it was read. Queries that were dropped are not listed.
        quotable: The only queries that may be listed.
    """
    recent, earlier = _count_by_period(stages, raw, readings, quotable)
    last_earlier_day = max(raw.daily_records, default=0) - raw.recent_days
    recent_share = _compute_recent_share(raw.daily_records, last_earlier_day)
    top = sorted((recent + earlier).items(), key=lambda item: (-item[1], item[0]))
    return Traffic(
        days=_describe_days(raw.daily_records),
        top=[TopQuery(query=query, count=n // COUNT_SCALE) for query, n in top[:MAX_QUERIES]],
        recent_days=raw.recent_days,
        rising=_find_rising(recent, earlier, recent_share),
        users=_describe_users(raw),
    )


def _select_usable(rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.filter(is_record(rows)).select(SUPPORTED_WORDS.names)


def _describe_days(records: Mapping[int, int]) -> DailyRecords | None:
    if not records:
        return None
    first = min(records)
    last = max(records)
    listed = range(max(first, last - MAX_DAYS + 1), last + 1)
    return DailyRecords(
        first=date.fromordinal(first).isoformat(),
        last=date.fromordinal(last).isoformat(),
        records={date.fromordinal(day).isoformat(): records.get(day, 0) for day in listed},
    )


def _count_by_period(
    stages: StageCache, raw: RawSource, readings: LogReadings, queries: list[str]
) -> tuple[Counter[str], Counter[str]]:
    """Return the counts of the queries that are kept, by written form: recent, and earlier."""
    wanted = stages.engine.broadcast(pa.array(queries, pa.string()))
    rows = raw.merged.map_batches(partial(_select_wanted, wanted), MERGED).collect()
    kept = readings.find_kept(queries)
    recent: Counter[str] = Counter()
    earlier: Counter[str] = Counter()
    for row in rows.select(["text", "seen", "recent"]).to_pylist():
        if row["text"] in kept:
            written, _ = kept[row["text"]]
            recent[written] += row["recent"]
            earlier[written] += row["seen"] - row["recent"]
    return recent, earlier


def _select_wanted(wanted: Broadcast[pa.Array], rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.filter(is_record(rows) & np.asarray(pc.is_in(rows["text"], wanted.value), np.bool_))


def _compute_recent_share(records: Mapping[int, int], last_earlier_day: int) -> float:
    recent = sum(count for day, count in records.items() if day > last_earlier_day)
    return recent / sum(records.values()) if recent else 0.0


def _find_rising(
    recent: Counter[str], earlier: Counter[str], recent_share: float
) -> list[RisingQuery]:
    """Return the queries whose recent count most exceeds what their earlier count predicts."""
    if not 0 < recent_share < 1:
        return []
    odds = recent_share / (1 - recent_share)
    # Adding two occurrences keeps a query that is merely rare from looking as if it rose.
    rises = {
        query: count / (earlier[query] * odds + 2 * COUNT_SCALE) for query, count in recent.items()
    }
    risen = sorted((q for q in rises if rises[q] >= MIN_RISE), key=lambda q: (-rises[q], q))
    return [
        RisingQuery(
            query=query, recent=recent[query] // COUNT_SCALE, earlier=earlier[query] // COUNT_SCALE
        )
        for query in risen[:MAX_QUERIES]
    ]


class _UserTotals(NamedTuple):
    """Sums over some users, each of whom is in no other such group."""

    known: int  # the number of users
    records: int
    blank: int  # the records with a blank user
    heaviest: list[int]  # the records of the users who have most


def _describe_users(raw: RawSource) -> UserShares | None:
    """Return the shares of a log's users, or None if it has no user column."""
    rows = raw.users.map_batches(_select_with_users, USER_RECORDS)
    totaled = apply_per_group(rows, _get_users, raw.groups, to_pickled_rows(_total_users), VALUES)
    groups: list[_UserTotals] = list(collect_values(totaled))
    if not groups:
        return None
    users = sum(group.known for group in groups)
    heaviest = sorted((records for group in groups for records in group.heaviest), reverse=True)

    def to_percent(records: int) -> float:
        return float(round(100 * records / sum(group.records for group in groups), 2))

    return UserShares(
        count=users,
        heaviest={str(size): to_percent(sum(heaviest[:size])) for size in HEAVIEST if size < users},
        blank=to_percent(sum(group.blank for group in groups)),
    )


def _select_with_users(rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.filter(pc.not_equal(rows["user"], NO_USER_COLUMN))


def _get_users(rows: pa.Table) -> Int64s:
    return np.asarray(rows["user"], np.int64) - BLANK_USER  # none is then below zero


def _total_users(rows: pa.Table) -> _UserTotals:
    rows = merge_table(["user"], rows)
    records = np.asarray(rows["records"])
    known = np.sort(records[np.asarray(rows["user"]) != BLANK_USER])
    total = int(records.sum())
    return _UserTotals(
        len(known), total, total - int(known.sum()), known[-max(HEAVIEST) :].tolist()
    )
