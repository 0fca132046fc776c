"""The table in which text moves between stages, with its samples and statistics.

A row has a `role`, a `text`, its weight in training as the fixed-point `count`, and the number of
input `records` that were merged into it.

A dropped record is a row too, with its reason for its text. So drops are summed like any other
count, and stay exact when a task runs twice.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Float64s, Int64s
from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.drops import DropReason, Drops
from lmforge.core.hashing import SIGNED_GOLDEN, hash_to_fractions
from lmforge.engine.base import Broadcast, Dataset, apply_per_group
from lmforge.engine.ops import hash_strings, hash_texts, split_batches
from lmforge.ngram.support import SUPPORTED, group_support

TEXTS = pa.schema(
    {"role": pa.string(), "text": pa.string(), "count": pa.int64(), "records": pa.int64()}
)
WORDS = pa.schema({"text": pa.string(), "count": pa.int64()})
# A build also keeps track of who typed each text or word: see lmforge.ngram.support.
_SUPPORT = pa.field("support", pa.int64())
SUPPORTED_TEXTS = TEXTS.append(_SUPPORT)
SUPPORTED_WORDS = WORDS.append(_SUPPORT)

# The values of `role`.
TRAIN = "train"
DEV = "dev"
TEST = "test"
DROPPED = "dropped"
RULE_COUNT = "rule"  # not records, but how often a translation rule fired, for the report

_SIZES = ("distinct", "characters", "weighted_chars")
_STATS = pa.schema([*TEXTS, *((name, pa.int64()) for name in _SIZES)])


def select_role(rows: pa.Table, role: str) -> pa.Table:
    """Return the rows that have the role."""
    return rows.filter(pc.equal(rows["role"], role))


def select_supported(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows that enough people typed, or that are public."""
    yield rows.filter(pc.equal(rows["support"], SUPPORTED))


def has_role(rows: pa.Table, *roles: str) -> Bools:
    """Return which rows have one of the roles."""
    return np.asarray(reduce(pc.or_, (pc.equal(rows["role"], role) for role in roles)), np.bool_)


def replace_columns(rows: pa.Table, **columns: object) -> pa.Table:
    """Return the rows with the named columns replaced, in the same schema."""
    arrays = [columns.get(name, rows[name]) for name in rows.column_names]
    return pa.table(arrays, schema=rows.schema)


def make_drops(schema: pa.Schema, drops: Drops) -> pa.Table:
    """Return a row for each reason that has any records. Its other columns are all 0."""
    blank = dict.fromkeys(schema.names, 0) | {"role": DROPPED}
    rows = [blank | {"text": reason, "records": total} for reason, total in (+drops).items()]
    return pa.Table.from_pylist(rows, schema)


def drop_rows(rows: pa.Table, mask: Bools, reason: str) -> pa.Table:
    """Return the rows, with those under the mask replaced by one drop for the reason."""
    if not mask.any():
        return rows
    drops = Drops({reason: np.asarray(rows["records"])[mask].sum()})
    return pa.concat_tables([rows.filter(~mask), make_drops(rows.schema, drops)])


def merge_by_key(data: Dataset, groups: int, *keys: str) -> Dataset:
    """Return one row for each distinct key, with `support` merged and every other column summed.

    The keys include `text`. The work is split into `groups` tasks, each held in memory whole.
    """
    merge = partial(merge_rows, keys)
    merged_batches = data.map_batches(merge, data.schema)
    return apply_per_group(merged_batches, hash_texts, groups, merge, data.schema)


def merge_rows(keys: Sequence[str], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield `merge_table` in batches."""
    return split_batches(merge_table(keys, rows))


def merge_table(keys: Sequence[str], rows: pa.Table) -> pa.Table:
    """Return one row for each distinct key, with any `support` merged and the rest summed."""
    # Arrow's grouping costs several times a sort of hashes, so rows with no twin go round it.
    may_repeat = _find_shared_hashes(rows.select([key for key in keys if key != "role"]))
    values = [name for name in rows.column_names if name not in keys]
    aggregates = [(name, "list" if name == "support" else "sum") for name in values]
    merged = rows.filter(may_repeat).group_by(keys, use_threads=False).aggregate(aggregates)
    merged = merged.rename_columns([*keys, *values])
    if "support" in values:
        lists = merged["support"].combine_chunks()
        groups = np.asarray(pc.list_parent_indices(lists))
        support = group_support(len(merged), groups, np.asarray(lists.flatten()))
        merged = merged.drop_columns("support").append_column("support", pa.array(support))
    merged = merged.select(rows.column_names).cast(rows.schema)
    return pa.concat_tables([rows.filter(~may_repeat), merged])


def _find_shared_hashes(keys: pa.Table) -> Bools:
    """Return which rows have the same hash as another. All equal rows do."""
    hashes = np.zeros(len(keys), np.int64)
    for column in keys.columns:
        hashes *= SIGNED_GOLDEN
        hashes += hash_strings(column) if column.type == pa.string() else np.asarray(column)
    order = np.argsort(hashes)
    twins = np.flatnonzero(np.diff(hashes[order]) == 0)
    shared = np.zeros(len(keys), np.bool_)
    shared[order[twins]] = True
    shared[order[twins + 1]] = True
    return shared


def to_batch(rows: pa.Table) -> Batch:
    """Return the rows' texts and counts, as the n-gram code takes them."""
    text = rows["text"].cast(pa.large_string()).combine_chunks()
    return Batch(text, np.array(rows["count"], np.int64))


def hash_uniform(rows: pa.Table, draw: str) -> Float64s:
    """Return a pseudo-random number in [0, 1) for each text, the same on every engine.

    Different names for `draw` give independent numbers.
    """
    salt = int(hash_strings(pa.array([draw]))[0])
    return hash_to_fractions(hash_strings(rows["text"]) ^ salt)


def hash_sample(rows: pa.Table, share: float, draw: str) -> Int64s:
    """Return how many of each text's occurrences fall in a sample of that share."""
    expected = np.asarray(rows["count"]) / COUNT_SCALE * share
    return np.asarray(expected + hash_uniform(rows, draw), np.int64)


@dataclass(frozen=True)
class SourceStats:
    """What became of a source's records.

    Attributes:
        kept: The records that are trained on.
        drops: The other records by reason, with those that are held out.
        distinct: The distinct training texts.
        characters: Their total length.
        weighted_chars: The same, counting every occurrence.
        occurrences: The total count of TRAIN, DEV and TEST, where they have any.
        notes: How often each translation rule fired.
    """

    kept: int
    drops: Drops
    distinct: int
    characters: int
    weighted_chars: int
    occurrences: dict[str, float]
    notes: Counter[str]


def compute_source_stats(texts: Dataset) -> SourceStats:
    """Return the statistics of a source's distinct texts."""
    totals = texts.map_batches(_measure_rows, _STATS).sum_by_key("role", "text")
    rows = totals.collect().to_pylist()
    by_role = {row["role"]: row for row in rows if row["role"] in (TRAIN, DEV, TEST)}
    train = Counter(by_role.get(TRAIN, {}))
    drops = Drops({row["text"]: row["records"] for row in rows if row["role"] == DROPPED})
    for role, row in by_role.items():
        if role != TRAIN:
            reason = DropReason.HELD_OUT_FOR_DEV if role == DEV else DropReason.HELD_OUT_FOR_TEST
            drops[reason.value] = row["records"]
    return SourceStats(
        kept=train["records"],
        drops=+drops,
        distinct=train["distinct"],
        characters=train["characters"],
        weighted_chars=train["weighted_chars"],
        occurrences={role: row["count"] / COUNT_SCALE for role, row in by_role.items()},
        notes=Counter({row["text"]: row["records"] for row in rows if row["role"] == RULE_COUNT}),
    )


def _measure_rows(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield _STATS rows. Only drops and rules keep their text, so the rest are summed by role."""
    label = pc.if_else(has_role(rows, DROPPED, RULE_COUNT), rows["text"], "")
    lengths = np.asarray(pc.utf8_length(rows["text"]))
    weighted = np.ceil(np.asarray(rows["count"]) / COUNT_SCALE * lengths).astype(np.int64)
    sizes = [np.ones(len(rows), np.int64), lengths, weighted]
    labeled = replace_columns(rows, text=label).select(TEXTS.names)
    yield pa.table([*labeled.columns, *sizes], schema=_STATS)


def sample_occurrences(texts: Dataset, role: str, occurrences: float, limit: int) -> list[str]:
    """Return a sorted sample of one role's texts, in which frequent texts repeat.

    Args:
        texts: Distinct texts with their counts.
        role: The rows to draw from.
        occurrences: The total count of those rows.
        limit: About the most occurrences to draw.
    """
    if not occurrences:
        return []
    share = min(1, limit / occurrences)
    rows = texts.map_batches(partial(_sample_rows, role, share), TEXTS).collect()
    pairs = sorted(zip(rows["text"].to_pylist(), rows["records"].to_pylist(), strict=True))
    return [text for text, times in pairs for _ in range(times)]


def _sample_rows(role: str, share: float, rows: pa.Table) -> Iterator[pa.Table]:
    rows = select_role(rows, role).select(TEXTS.names)
    times = hash_sample(rows, share, "sample")
    yield replace_columns(rows, records=times).filter(times > 0)


def _is_among_training(wanted: Broadcast[pa.Array], rows: pa.Table) -> Bools:
    return has_role(rows, TRAIN) & np.asarray(pc.is_in(rows["text"], wanted.value), np.bool_)


def exclude_texts(unwanted: Broadcast[pa.Array], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows, with the training rows of these texts turned into drops."""
    yield drop_rows(rows, _is_among_training(unwanted, rows), "in the dev or test text")


def select_texts(wanted: Broadcast[pa.Array], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the training rows of these texts."""
    yield rows.filter(_is_among_training(wanted, rows))
