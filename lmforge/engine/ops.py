"""Operations that are built from the engine protocol: union, top k and tree reduction."""

import math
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
    """Return the rows of one or more datasets together."""
    return reduce(lambda first, second: first.union(second), parts)


def make_table(schema: pa.Schema, rows: Iterable[Sequence[object]]) -> pa.Table:
    """Return a table of the rows, of which there may be none."""
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, schema=schema) if columns else schema.empty_table()


def top_k(data: Dataset, size: int) -> dict[str, int]:
    """Return the `size` highest values of `count`, by their `text`, which also breaks ties."""
    schema = data.schema.append(pa.field("shard", pa.int32()))
    keep_top = partial(_keep_top, size)
    top_of_each = data.map_batches(_spread, schema).apply_per_shard(keep_top, schema)
    rows = top_of_each.apply_per_shard(keep_top, schema).collect()
    return dict(zip(rows["text"].to_pylist(), rows["count"].to_pylist(), strict=True))


def _spread(rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.append_column("shard", pa.array(hash_strings(rows["text"]) % _FAN_IN, pa.int32()))


def _keep_top(size: int, rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the top rows, all in shard 0 so that they meet in the next round."""
    ranked = rows.sort_by([("count", "descending"), ("text", "ascending")])
    rows = ranked[:size].drop_columns("shard")
    yield rows.append_column("shard", pa.array(np.zeros(len(rows), np.int32)))


def hash_strings(text: pa.Array) -> Int64s:
    """Return a 32-bit hash of each string, which is the same in every process."""
    return np.fromiter(map(zlib.crc32, text.cast(pa.large_binary()).to_pylist()), np.int64)


# Values on their way between tasks. They are never saved, so no stored file is ever unpickled.
VALUES = pa.schema({"shard": pa.int32(), "value": pa.binary()})


def to_pickled_rows(function: Callable[[T], object]) -> Callable[[T], Iterable[pa.Table]]:
    """Wrap a function so that it yields its result as a row of VALUES.

    `collect_values` and `tree_reduce` take datasets of such rows.
    """
    return partial(_emit, function)


def _emit(function: Callable[[T], object], argument: T) -> Iterator[pa.Table]:
    value = pickle.dumps(function(argument))
    yield make_table(VALUES, [(zlib.crc32(value) >> 1, value)])


def collect_values(emitted: Dataset) -> Iterator[Any]:
    """Return the values of a dataset of VALUES on the driver, in no order."""
    return _unpickle(emitted.collect())


def tree_reduce(emitted: Dataset, count: int, combine: Callable[[Iterator[T]], T]) -> T:
    """Combine `count` values in a tree, so that neither a task nor the driver gets many."""
    while count > _FAN_IN:
        count = math.ceil(count / _FAN_IN)
        groups = emitted.map_batches(partial(_regroup, count), VALUES)
        emitted = groups.apply_per_shard(to_pickled_rows(partial(_combine, combine)), VALUES)
    return combine(collect_values(emitted))


def _regroup(groups: int, rows: pa.Table) -> Iterator[pa.Table]:
    yield pa.table([np.asarray(rows["shard"]) % groups, rows["value"]], schema=VALUES)


def _combine(combine: Callable[[Iterator[T]], T], rows: pa.Table) -> T:
    return combine(_unpickle(rows))


def _unpickle(rows: pa.Table) -> Iterator[Any]:
    return (pickle.loads(value.as_buffer()) for value in rows["value"])
