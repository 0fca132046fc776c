"""The table in which text moves between stages, and small facts drawn from it.

A dropped record is a row too, with its reason for its text. So drops are summed like any other
count, and stay exact when a task runs twice.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Float64s, Int64s
from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.drops import Drops
from lmforge.engine.base import BATCH_ROWS, Broadcast, Dataset, apply_per_group
from lmforge.engine.ops import hash_strings
from lmforge.ngram.support import SUPPORTED, group_support

TEXTS = pa.schema(
    {"role": pa.string(), "text": pa.string(), "count": pa.int64(), "records": pa.int64()}
)
WORDS = pa.schema({"text": pa.string(), "count": pa.int64()})
# A build also keeps track of who typed each text or word: see lmforge.ngram.support.
_SUPPORT = pa.field("support", pa.int64())
SUPPORTED_TEXTS = TEXTS.append(_SUPPORT)
SUPPORTED_WORDS = WORDS.append(_SUPPORT)
TRAIN, DEV, TEST, DROPPED = "train", "dev", "test", "dropped"
RULE_COUNT = "noted"  # not records, but tallies for the report, such as a rule's firings

_TALLIES = pa.schema([*TEXTS, *((name, pa.int64()) for name in ("distinct", "length", "volume"))])


def select_role(rows: pa.Table, role: str) -> pa.Table:
    return rows.filter(pc.equal(rows["role"], role))


def select_supported(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows that enough people typed, or that are public."""
    yield rows.filter(pc.equal(rows["support"], SUPPORTED))


def has_role(rows: pa.Table, *roles: str) -> Bools:
    return np.asarray(pc.is_in(rows["role"], pa.array(roles)), np.bool_)


def replace_columns(rows: pa.Table, **columns: object) -> pa.Table:
    arrays = [columns.get(name, rows[name]) for name in rows.column_names]
    return pa.table(arrays, schema=rows.schema)


def mark_dropped(rows: pa.Table, mask: Bools, reason: str) -> pa.Table:
    """The rows, with those under the mask turned into drops."""
    role, text = pc.if_else(mask, DROPPED, rows["role"]), pc.if_else(mask, reason, rows["text"])
    return replace_columns(rows, role=role, text=text, count=pc.if_else(mask, 0, rows["count"]))


def merge_by_key(data: Dataset, groups: int, *keys: str) -> Dataset:
    """Return one row for each distinct key, with `support` merged and every other column summed.

    The keys include `text`. The work is split into `groups` tasks, each held in memory whole.
    """
    merge = partial(merge_rows, keys)
    merged_batches = data.map_batches(merge, data.schema)
    return apply_per_group(merged_batches, hash_texts, groups, merge, data.schema)


def merge_rows(keys: Sequence[str], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield `merge_by_key` of one table, in batches."""
    summed = [name for name in rows.column_names if name not in (*keys, "support")]
    aggregates = [*((name, "sum") for name in summed), ("support", "list")]
    merged = rows.group_by(keys, use_threads=False).aggregate(aggregates)
    merged = merged.rename_columns({f"{name}_sum": name for name in summed})
    lists = merged["support_list"].combine_chunks()
    groups = np.asarray(pc.list_parent_indices(lists))
    support = group_support(len(merged), groups, np.asarray(lists.flatten()))
    merged = merged.append_column("support", pa.array(support))
    merged = merged.select(rows.column_names).cast(rows.schema)
    for start in range(0, len(merged), BATCH_ROWS):
        yield merged.slice(start, BATCH_ROWS)


def hash_texts(rows: pa.Table) -> Int64s:
    """Return a hash of each row's text."""
    return hash_strings(rows["text"])


def to_batch(rows: pa.Table) -> Batch:
    text = rows["text"].cast(pa.large_string()).combine_chunks()
    return Batch(text, np.array(rows["count"], np.int64))


def hash_uniform(rows: pa.Table, draw: str) -> Float64s:
    """A number in [0, 1) for each text, which stands in for chance on any engine."""
    salt = int(hash_strings(pa.array([draw]))[0])
    mixed = (hash_strings(rows["text"]) ^ salt).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(11)) / 2.0**53


def hash_sample(rows: pa.Table, share: float, draw: str) -> Int64s:
    """How many of each text's occurrences fall in a sample of that share."""
    return np.asarray(
        np.asarray(rows["count"]) / COUNT_SCALE * share + hash_uniform(rows, draw), np.int64
    )


@dataclass(frozen=True)
class SourceStats:
    """What became of a source's records. Those held out are among the drops."""

    kept: int
    drops: Drops
    distinct: int
    characters: int  # of the distinct texts
    weighted_chars: int  # characters, counting every occurrence
    occurrences: dict[str, float]  # by role
    notes: Counter[str]


def compute_source_stats(texts: Dataset) -> SourceStats:
    rows = texts.map_batches(_tallies, _TALLIES).sum_by_key("role", "text").collect().to_pylist()
    train = Counter(next((row for row in rows if row["role"] == TRAIN), {}))
    drops = Drops({row["text"]: row["records"] for row in rows if row["role"] == DROPPED})
    for row in rows:
        if row["role"] in (DEV, TEST):
            drops[f"held out for {row['role']}"] = row["records"]
    return SourceStats(
        train["records"],
        +drops,
        train["distinct"],
        train["length"],
        train["volume"],
        {
            row["role"]: row["count"] / COUNT_SCALE
            for row in rows
            if row["role"] in (TRAIN, DEV, TEST)
        },
        Counter({row["text"]: row["records"] for row in rows if row["role"] == RULE_COUNT}),
    )


def _tallies(rows: pa.Table) -> Iterator[pa.Table]:
    label = pc.if_else(has_role(rows, DROPPED, RULE_COUNT), rows["text"], "")
    lengths = np.asarray(pc.utf8_length(rows["text"]))
    volumes = np.ceil(np.asarray(rows["count"]) / COUNT_SCALE * lengths).astype(np.int64)
    extra = [np.ones(len(rows), np.int64), lengths, volumes]
    labeled = replace_columns(rows, text=label).select(TEXTS.names)
    yield pa.table([*labeled.columns, *extra], schema=_TALLIES)


def sample_occurrences(texts: Dataset, role: str, occurrences: float, limit: int) -> list[str]:
    """About `limit` of the role's occurrences at most, so frequent texts repeat."""
    if not occurrences:
        return []
    rows = texts.map_batches(partial(_sample, role, min(1, limit / occurrences)), TEXTS).collect()
    pairs = sorted(zip(rows["text"].to_pylist(), rows["records"].to_pylist(), strict=True))
    return [text for text, times in pairs for _ in range(times)]


def _sample(role: str, share: float, rows: pa.Table) -> Iterator[pa.Table]:
    rows = select_role(rows, role).select(TEXTS.names)
    times = hash_sample(rows, share, "sample")
    yield replace_columns(rows, records=times).filter(times > 0)


def _in_training(wanted: Broadcast[pa.Array], rows: pa.Table) -> Bools:
    return has_role(rows, TRAIN) & np.asarray(pc.is_in(rows["text"], wanted.value), np.bool_)


def exclude_texts(unwanted: Broadcast[pa.Array], rows: pa.Table) -> Iterator[pa.Table]:
    yield mark_dropped(rows, _in_training(unwanted, rows), "in the dev or test text")


def select_texts(wanted: Broadcast[pa.Array], rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.filter(_in_training(wanted, rows))
