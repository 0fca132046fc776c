"""What a build needs from whatever runs it.

An engine maps batches, sums by key, applies a function per shard, broadcasts and collects. It also
keeps finished stages as Parquet. Functions given to it must be pure, as a task may run twice.
"""

import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int64s

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

Function = Callable[[pa.Table], Iterable[pa.Table]]

BATCH_ROWS = 100_000
_FAN_IN = 8  # how many tasks' results one task, or the driver, takes in


class Shared(Protocol[T_co]):
    """A broadcast value, which each worker loads once."""

    @property
    def value(self) -> T_co: ...


class Data(Protocol):
    """Rows in no order, computed when they are collected or saved."""

    @property
    def schema(self) -> pa.Schema: ...

    def map_batches(self, function: Function, schema: pa.Schema) -> Self: ...

    def sum_by_key(self, *keys: str) -> Self:
        """One row for each distinct key, with every other column summed."""

    def apply_per_shard(self, function: Function, schema: pa.Schema) -> Self:
        """Call the function once for each value of the column `shard`, on all of its rows."""

    def union(self, other: Self) -> Self: ...

    def collect(self) -> pa.Table: ...

    def save(self, location: str) -> None: ...


class Engine(Protocol):
    def distribute(self, table: pa.Table, tasks: int = 1) -> Data:
        """A small table from the driver, spread over that many tasks."""

    def broadcast(self, value: T) -> Shared[T]: ...

    def load(self, location: str, schema: pa.Schema) -> Data | None:
        """What `save` wrote there, if it finished."""

    def write_lines(self, data: Data, location: str) -> None:
        """The column `line` as text files in a folder."""

    def shards_for(self, tokens: int) -> int:
        """How many shards keep each task's n-grams within its memory."""


def union(parts: Sequence[Data]) -> Data:
    return reduce(lambda first, second: first.union(second), parts)


def table(schema: pa.Schema, rows: Iterable[Sequence[object]]) -> pa.Table:
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, schema=schema) if columns else schema.empty_table()


def apply_per_group(
    data: Data,
    key: Callable[[pa.Table], Int64s],
    groups: int,
    function: Function,
    schema: pa.Schema,
) -> Data:
    """Call the function on at most `groups` tables, with all the rows of one key in the same table.

    Args:
        data: The rows.
        key: Gives a well-spread number, zero or more, for each row of a batch.
        groups: How many tasks share the rows.
        function: Takes the rows of one task.
        schema: That of the function's results.
    """
    numbered = data.schema.append(pa.field("shard", pa.int32()))
    spread = data.map_batches(partial(_number_groups, key, groups), numbered)
    return spread.apply_per_shard(partial(_call_on_group, function), schema)


def _number_groups(
    key: Callable[[pa.Table], Int64s], groups: int, rows: pa.Table
) -> Iterator[pa.Table]:
    yield rows.append_column("shard", pa.array(key(rows) % groups, pa.int32()))


def _call_on_group(function: Function, rows: pa.Table) -> Iterable[pa.Table]:
    return function(rows.drop_columns("shard"))


def commonest(data: Data, size: int) -> dict[str, int]:
    """The `size` rows with the highest `count`, by their `text`, which also breaks ties."""
    schema = data.schema.append(pa.field("shard", pa.int32()))
    spread = data.map_batches(_spread, schema).apply_per_shard(partial(_first, size), schema)
    rows = spread.apply_per_shard(partial(_first, size), schema).collect()
    return dict(zip(rows["text"].to_pylist(), rows["count"].to_pylist(), strict=True))


def _spread(rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.append_column("shard", pa.array(hashes(rows["text"]) % _FAN_IN, pa.int32()))


def _first(size: int, rows: pa.Table) -> Iterator[pa.Table]:
    rows = rows.sort_by([("count", "descending"), ("text", "ascending")])[:size].drop_columns(
        "shard"
    )
    yield rows.append_column("shard", pa.array(np.zeros(len(rows), np.int32)))


def hashes(text: pa.Array) -> Int64s:
    """32 bits for each string, the same in every process."""
    return np.fromiter(map(zlib.crc32, text.cast(pa.large_binary()).to_pylist()), np.int64)


# Values on their way between tasks. They are never saved, so no stored file is ever unpickled.
VALUES = pa.schema({"shard": pa.int32(), "value": pa.binary()})


def emitting(function: Callable[[T], object]) -> Callable[[T], Iterable[pa.Table]]:
    """For a function that gives one value for a shard, to pass to `values` or `total`."""
    return partial(_emit, function)


def _emit(function: Callable[[T], object], argument: T) -> Iterator[pa.Table]:
    value = pickle.dumps(function(argument))
    yield table(VALUES, [(zlib.crc32(value) >> 1, value)])


def values(emitted: Data) -> Iterator[Any]:
    return _unpickled(emitted.collect())


def total(emitted: Data, count: int, combine: Callable[[Iterator[T]], T]) -> T:
    """Combine `count` values in a tree, so that neither a task nor the driver gets many."""
    while count > _FAN_IN:
        count = -(-count // _FAN_IN)
        groups = emitted.map_batches(partial(_regroup, count), VALUES)
        emitted = groups.apply_per_shard(emitting(partial(_combine, combine)), VALUES)
    return combine(values(emitted))


def _regroup(groups: int, rows: pa.Table) -> Iterator[pa.Table]:
    yield pa.table([np.asarray(rows["shard"]) % groups, rows["value"]], schema=VALUES)


def _combine(combine: Callable[[Iterator[T]], T], rows: pa.Table) -> T:
    return combine(_unpickled(rows))


def _unpickled(rows: pa.Table) -> Iterator[Any]:
    return (pickle.loads(value.as_buffer()) for value in rows["value"])
