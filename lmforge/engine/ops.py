"""Operations that are built from the engine protocol: union, top k, hashes and tree reduction."""

import math
import pickle
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bytes, Int64s, kernel
from lmforge.engine.base import BATCH_ROWS, Dataset, apply_per_group, map_each

T = TypeVar("T")
_FAN_IN = 8  # how many tasks' results one task, or the driver, takes in
_MAX_BATCH_BYTES = 16 << 20
_RANKING = [("count", "descending"), ("text", "ascending")]
_CRC_MASK = 0xFFFFFFFF
_CRC_TABLE = np.array([zlib.crc32(bytes([byte]), _CRC_MASK) ^ _CRC_MASK for byte in range(256)])


def union(parts: Sequence[Dataset]) -> Dataset:
    """Return the rows of one or more datasets together."""
    return reduce(lambda first, second: first.union(second), parts)


def make_table(schema: pa.Schema, rows: Iterable[Sequence[object]]) -> pa.Table:
    """Return a table of the rows, of which there may be none."""
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, schema=schema) if columns else schema.empty_table()


def split_batches(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows in batches of at most BATCH_ROWS."""
    for start in range(0, len(rows), BATCH_ROWS):
        yield rows.slice(start, BATCH_ROWS)


def join_batches(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the rows again with small batches joined, since later steps pay for each batch."""
    waiting: list[pa.Table] = []
    rows = 0
    size = 0
    for batch in map_each(split_batches, batches):
        if waiting and (rows + len(batch) > BATCH_ROWS or size >= _MAX_BATCH_BYTES):
            yield pa.concat_tables(waiting)
            waiting = []
            rows = 0
            size = 0
        waiting.append(batch)
        rows += len(batch)
        size += batch.nbytes
    if waiting:
        yield pa.concat_tables(waiting)


def top_k(data: Dataset, size: int) -> dict[str, int]:
    """Return the `size` highest values of `count`, by their `text`, which also breaks ties."""
    keep_top = partial(_keep_top, size)
    data = data.map_batches(keep_top, data.schema)
    [rows] = keep_top(apply_per_group(data, hash_texts, _FAN_IN, keep_top, data.schema).collect())
    return dict(zip(rows["text"].to_pylist(), rows["count"].to_pylist(), strict=True))


def _keep_top(size: int, rows: pa.Table) -> Iterator[pa.Table]:
    yield rows.take(pc.select_k_unstable(rows, size, _RANKING)) if len(rows) else rows


def hash_texts(rows: pa.Table) -> Int64s:
    """Return a hash of each row's text."""
    return hash_strings(rows["text"])


def hash_strings(text: pa.Array | pa.ChunkedArray) -> Int64s:
    """Return the CRC-32 of each string, which is the same in every process."""
    hashes = np.empty(len(text), np.int64)
    done = 0
    for chunk in filter(len, pa.chunked_array(text).cast(pa.large_binary()).chunks):
        _, offset_buffer, data = chunk.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(chunk) + 1, 8 * chunk.offset)
        content = np.frombuffer(data or b"", np.uint8)
        # Read-only whatever their source, so that Numba compiles one version.
        offsets.flags.writeable = False
        content.flags.writeable = False
        _compute_crc32(content, offsets, hashes[done : done + len(chunk)])
        done += len(chunk)
    return hashes


@kernel
def _compute_crc32(content: Bytes, offsets: Int64s, hashes: Int64s) -> None:
    for row in range(len(hashes)):
        crc = _CRC_MASK
        for index in range(offsets[row], offsets[row + 1]):
            crc = _CRC_TABLE[np.uint8(crc ^ content[np.uint64(index)])] ^ (crc >> 8)
        hashes[row] = crc ^ _CRC_MASK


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
