"""A log's traffic, for the report: records by day, top and rising queries, and the heaviest users.

Queries are quoted only from `find_quotable_queries`, and no user is ever named.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.batch import COUNT_SCALE
from lmforge.engine.base import Broadcast
from lmforge.engine.cache import StageCache
from lmforge.engine.ops import make_table, top_k
from lmforge.pipeline.hygiene import BLANK_USER, NO_USER_COLUMN
from lmforge.pipeline.normalize import SourceNormalizer
from lmforge.pipeline.read import RawSource
from lmforge.pipeline.text_table import (
    DEV,
    SUPPORTED_WORDS,
    TEST,
    TRAIN,
    WORDS,
    has_role,
    merge_by_key,
    select_supported,
)
from lmforge.report.schema import DailyRecords, RisingQuery, TopQuery, Traffic, UserShares

MAX_CANDIDATES = 20_000  # the commonest queries, among which the report finds what it quotes
MAX_QUERIES = 20  # in each list
MAX_DAYS = 366  # the last ones, whose records are listed
RECENT_DAYS = 7
MIN_RISE = 2.0  # times the count that the earlier days predict
HEAVIEST = (1, 10, 100)  # the sizes of the groups of users whose share is given

_PERIODS = pa.schema({"text": pa.string(), "recent": pa.int64(), "earlier": pa.int64()})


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
    stages: StageCache, raw: RawSource, source_normalizer: SourceNormalizer, quotable: list[str]
) -> Traffic:
    """Return a log's records by day, its top and rising queries, and its users' shares.

    Args:
        stages: The engine and its cache.
        raw: The log, as it was typed.
        source_normalizer: The log's normaliser. Queries that it drops are not listed.
        quotable: The only queries that may be listed.
    """
    days = sorted(raw.daily_records)
    first_day = days[0] if days else 0
    last_day = days[-1] if days else 0
    recent_days = min(RECENT_DAYS, (last_day - first_day + 1) // 2)
    recent, earlier = _count_by_period(
        stages, raw, source_normalizer, quotable, last_day, recent_days
    )
    recent_share = _compute_recent_share(raw.daily_records, last_day - recent_days)
    top = sorted((recent + earlier).items(), key=lambda item: (-item[1], item[0]))
    return Traffic(
        days=_describe_days(raw.daily_records),
        top=[TopQuery(query=query, count=n // COUNT_SCALE) for query, n in top[:MAX_QUERIES]],
        recent_days=recent_days,
        rising=_find_rising(recent, earlier, recent_share),
        users=_describe_users(raw),
    )


def _select_usable(rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.filter(has_role(rows, TRAIN, DEV, TEST)).select(SUPPORTED_WORDS.names)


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
    stages: StageCache,
    raw: RawSource,
    source_normalizer: SourceNormalizer,
    queries: list[str],
    last_day: int,
    recent_days: int,
) -> tuple[Counter[str], Counter[str]]:
    """Return the counts of the queries that are kept, by written form: recent, and earlier."""
    wanted = stages.engine.broadcast(pa.array(queries, pa.string()))
    splitting = partial(_split_periods, wanted, last_day, recent_days)
    rows = raw.logged.data.map_batches(splitting, _PERIODS).sum_by_key("text").collect()
    recent: Counter[str] = Counter()
    earlier: Counter[str] = Counter()
    for row in rows.to_pylist():
        forms = source_normalizer.kept(row["text"])
        if forms:
            written, _ = forms
            recent[written] += row["recent"]
            earlier[written] += row["earlier"]
    return recent, earlier


def _split_periods(
    wanted: Broadcast[pa.Array], last_day: int, recent_days: int, rows: pa.Table
) -> Iterator[pa.Table]:
    is_wanted = np.asarray(pc.is_in(rows["text"], wanted.value), np.bool_)
    rows = rows.filter(is_wanted & has_role(rows, TRAIN) & (np.asarray(rows["day"]) <= last_day))
    counts = np.asarray(rows["count"])
    recent = np.where(np.asarray(rows["day"]) > last_day - recent_days, counts, 0)
    yield pa.table([rows["text"], recent, counts - recent], schema=_PERIODS)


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


def _describe_users(raw: RawSource) -> UserShares | None:
    """Return the shares of a log's users, or None if it has no user column."""
    users = raw.logged.data.map_batches(_select_user_records, WORDS).sum_by_key("text")
    totals = users.map_batches(_total_users, WORDS).sum_by_key("text").collect().to_pylist()
    total = {row["text"]: row["count"] for row in totals}
    if not total.get("records"):
        return None
    known = users.map_batches(_select_known_users, WORDS)
    heaviest = sorted(top_k(known, max(HEAVIEST)).values(), reverse=True)
    sizes = [size for size in HEAVIEST if size < total["users"]]

    def to_percent(records: int) -> float:
        return float(round(100 * records / total["records"], 2))

    return UserShares(
        count=total["users"],
        heaviest={str(size): to_percent(sum(heaviest[:size])) for size in sizes},
        blank=to_percent(total["blank"]),
    )


def _select_user_records(rows: pa.Table) -> Iterator[pa.Table]:
    rows = rows.filter(pc.not_equal(rows["user"], NO_USER_COLUMN))
    yield pa.table([rows["user"].cast(pa.string()), rows["records"]], schema=WORDS)


def _select_known_users(users: pa.Table) -> Iterator[pa.Table]:
    yield users.filter(pc.not_equal(users["text"], str(BLANK_USER)))


def _total_users(users: pa.Table) -> Iterator[pa.Table]:
    [known] = _select_known_users(users)
    records = int(np.asarray(users["count"]).sum())
    blank = records - int(np.asarray(known["count"]).sum())
    yield make_table(WORDS, [("users", len(known)), ("records", records), ("blank", blank)])
