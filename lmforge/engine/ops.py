"""Operations that are built from the engine protocol: union, top k and tree reduction."""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int64s
from lmforge.engine.base import Dataset

T = TypeVar("T")
_FAN_IN = 8  # how many tasks' results one task, or the driver, takes in


def union(parts: Sequence[Dataset]) -> Dataset:
    return reduce(lambda first, second: first.union(second), parts)


def make_table(schema: pa.Schema, rows: Iterable[Sequence[object]]) -> pa.Table:
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, schema=schema) if columns else schema.empty_table()


def top_k(data: Dataset, size: int) -> dict[str, int]:
    """The `size` rows with the highest `count`, by their `text`, which also breaks ties."""
    schema = data.schema.append(pa.field("shard", pa.int32()))
    spread = data.map_batches(_spread, schema).apply_per_shard(partial(_first, size), schema)
    rows = spread.apply_per_shard(partial(_first, size), schema).collect()
    return dict(zip(rows["text"].to_pylist(), rows["count"].to_pylist(), strict=True))


def _spread(rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.append_column("shard", pa.array(hash_strings(rows["text"]) % _FAN_IN, pa.int32()))


def _first(size: int, rows: pa.Table) -> Iterator[pa.Table]:
    rows = rows.sort_by([("count", "descending"), ("text", "ascending")])[:size].drop_columns(
        "shard"
    )
    yield rows.append_column("shard", pa.array(np.zeros(len(rows), np.int32)))


def hash_strings(text: pa.Array) -> Int64s:
    """32 bits for each string, the same in every process."""
    return np.fromiter(map(zlib.crc32, text.cast(pa.large_binary()).to_pylist()), np.int64)


# Values on their way between tasks. They are never saved, so no stored file is ever unpickled.
VALUES = pa.schema({"shard": pa.int32(), "value": pa.binary()})


def to_pickled_rows(function: Callable[[T], object]) -> Callable[[T], Iterable[pa.Table]]:
    """For a function that gives one value for a shard, to pass to `collect_values` or
    `tree_reduce`.
    """
    return partial(_emit, function)


def _emit(function: Callable[[T], object], argument: T) -> Iterator[pa.Table]:
    value = pickle.dumps(function(argument))
    yield make_table(VALUES, [(zlib.crc32(value) >> 1, value)])


def collect_values(emitted: Dataset) -> Iterator[Any]:
    return _unpickled(emitted.collect())


def tree_reduce(emitted: Dataset, count: int, combine: Callable[[Iterator[T]], T]) -> T:
    """Combine `count` values in a tree, so that neither a task nor the driver gets many."""
    while count > _FAN_IN:
        count = -(-count // _FAN_IN)
        groups = emitted.map_batches(partial(_regroup, count), VALUES)
        emitted = groups.apply_per_shard(to_pickled_rows(partial(_combine, combine)), VALUES)
    return combine(collect_values(emitted))


def _regroup(groups: int, rows: pa.Table) -> Iterator[pa.Table]:
    yield pa.table([np.asarray(rows["shard"]) % groups, rows["value"]], schema=VALUES)


def _combine(combine: Callable[[Iterator[T]], T], rows: pa.Table) -> T:
    return combine(_unpickled(rows))


def _unpickled(rows: pa.Table) -> Iterator[Any]:
    return (pickle.loads(value.as_buffer()) for value in rows["value"])
