"""The table in which text moves between stages, and small facts drawn from it.

A dropped record is a row too, with its reason for its text. So drops are summed like any other
count, and stay exact when a task runs twice.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Float64s, Int64s
from lmforge.core.batch import ONE, Batch
from lmforge.core.drops import Drops
from lmforge.pipeline.engine import Data, Shared, hashes

TEXTS = pa.schema(
    {"role": pa.string(), "text": pa.string(), "count": pa.int64(), "records": pa.int64()}
)
WORDS = pa.schema({"text": pa.string(), "count": pa.int64()})
TRAIN, DEV, TEST, DROPPED = "train", "dev", "test", "dropped"
NOTED = "noted"  # not records, but tallies for the report, such as a rule's firings

_TALLIES = pa.schema([*TEXTS, *((name, pa.int64()) for name in ("distinct", "length", "volume"))])


def with_role(rows: pa.Table, role: str) -> pa.Table:
    return rows.filter(pc.equal(rows["role"], role))


def has_role(rows: pa.Table, *roles: str) -> Bools:
    return np.asarray(pc.is_in(rows["role"], pa.array(roles)), np.bool_)


def with_columns(rows: pa.Table, **columns: object) -> pa.Table:
    arrays = [columns.get(name, rows[name]) for name in rows.column_names]
    return pa.table(arrays, schema=rows.schema)


def dropping(rows: pa.Table, mask: Bools, reason: str) -> pa.Table:
    """The rows, with those under the mask turned into drops."""
    role, text = pc.if_else(mask, DROPPED, rows["role"]), pc.if_else(mask, reason, rows["text"])
    return with_columns(rows, role=role, text=text, count=pc.if_else(mask, 0, rows["count"]))


def as_batch(rows: pa.Table) -> Batch:
    text = rows["text"].cast(pa.large_string()).combine_chunks()
    return Batch(text, np.array(rows["count"], np.int64))


def lots(rows: pa.Table, draw: str) -> Float64s:
    """A number in [0, 1) for each text, which stands in for chance on any engine."""
    salt = int(hashes(pa.array([draw]))[0])
    mixed = (hashes(rows["text"]) ^ salt).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed >> np.uint64(11)) / 2.0**53


def drawn(rows: pa.Table, share: float, draw: str) -> Int64s:
    """How many of each text's occurrences fall in a sample of that share."""
    return np.asarray(np.asarray(rows["count"]) / ONE * share + lots(rows, draw), np.int64)


@dataclass(frozen=True)
class Tally:
    """What became of a source's records. Those held out are among the drops."""

    kept: int
    drops: Drops
    distinct: int
    characters: int  # of the distinct texts
    volume: int  # characters, counting every occurrence
    occurrences: dict[str, float]  # by role
    notes: Counter[str]


def tally(texts: Data) -> Tally:
    rows = texts.map_batches(_tallies, _TALLIES).sum_by_key("role", "text").collect().to_pylist()
    train = Counter(next((row for row in rows if row["role"] == TRAIN), {}))
    drops = Drops({row["text"]: row["records"] for row in rows if row["role"] == DROPPED})
    for row in rows:
        if row["role"] in (DEV, TEST):
            drops[f"held out for {row['role']}"] = row["records"]
    return Tally(
        train["records"],
        +drops,
        train["distinct"],
        train["length"],
        train["volume"],
        {row["role"]: row["count"] / ONE for row in rows if row["role"] in (TRAIN, DEV, TEST)},
        Counter({row["text"]: row["records"] for row in rows if row["role"] == NOTED}),
    )


def _tallies(rows: pa.Table) -> Iterator[pa.Table]:
    label = pc.if_else(has_role(rows, DROPPED, NOTED), rows["text"], "")
    lengths = np.asarray(pc.utf8_length(rows["text"]))
    volumes = np.ceil(np.asarray(rows["count"]) / ONE * lengths).astype(np.int64)
    extra = [np.ones(len(rows), np.int64), lengths, volumes]
    yield pa.table([*with_columns(rows, text=label).columns, *extra], schema=_TALLIES)


def sample(texts: Data, role: str, occurrences: float, limit: int) -> list[str]:
    """About `limit` of the role's occurrences at most, so frequent texts repeat."""
    if not occurrences:
        return []
    rows = texts.map_batches(partial(_sample, role, min(1, limit / occurrences)), TEXTS).collect()
    pairs = sorted(zip(rows["text"].to_pylist(), rows["records"].to_pylist(), strict=True))
    return [text for text, times in pairs for _ in range(times)]


def _sample(role: str, share: float, rows: pa.Table) -> Iterator[pa.Table]:
    rows = with_role(rows, role)
    times = drawn(rows, share, "sample")
    yield with_columns(rows, records=times).filter(times > 0)


def _in_training(wanted: Shared[pa.Array], rows: pa.Table) -> Bools:
    return has_role(rows, TRAIN) & np.asarray(pc.is_in(rows["text"], wanted.value), np.bool_)


def excluding(unwanted: Shared[pa.Array], rows: pa.Table) -> Iterator[pa.Table]:
    yield dropping(rows, _in_training(unwanted, rows), "in the dev or test text")


def among(wanted: Shared[pa.Array], rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.filter(_in_training(wanted, rows))
