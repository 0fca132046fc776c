"""A stable counting sort, for keys that are word ids, rows or shards."""

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.core.threads import THREADS, map_in_parallel, split_range

_ALL_ROWS = np.empty(0, np.int32)


def sort_by_key(keys: Int32s, limit: int, rows: Int32s | None = None) -> tuple[Int32s, Int64s]:
    """Sort rows by their keys, keeping the order of those with equal keys.

    Args:
        keys: Each row's key, in range(limit).
        limit: The number of possible keys.
        rows: The rows to sort. By default all, in order.

    Returns:
        The sorted rows; and where each key's rows start among them, and then the end.
    """
    keys = np.require(keys, np.int32, ("C", "W"))
    given = _ALL_ROWS if rows is None else rows
    ordered = np.empty(len(keys if rows is None else rows), np.int32)
    # Each thread counts every key, which only pays if the keys are few.
    spans = split_range(len(ordered)) if limit * THREADS < len(ordered) else [(0, len(ordered))]
    cursors = np.zeros((len(spans), limit), np.int32)
    parts = list(zip(spans, cursors, strict=True))
    map_in_parallel(lambda part: _count_keys(keys, given, *part[0], part[1]), parts)
    starts = turn_sizes_into_cursors(cursors)
    map_in_parallel(lambda part: _place_rows(keys, given, *part[0], part[1], ordered), parts)
    return ordered, starts


def turn_sizes_into_cursors(sizes: Int32s) -> Int64s:
    """Replace each sizes[thread, key] by where those items go, if sorted by key and then thread.

    Returns:
        Where each key's items start, and then the end.
    """
    starts = np.zeros(sizes.shape[1] + 1, np.int64)
    np.cumsum(sizes.sum(axis=0), out=starts[1:])
    following = starts[1:]
    for row in sizes[::-1]:
        row[:] = following - row
        following = row
    return starts


@kernel
def _count_keys(keys: Int32s, rows: Int32s, start: int, stop: int, sizes: Int32s) -> None:
    for i in range(start, stop):
        row = rows[np.uint64(i)] if len(rows) else i
        sizes[np.uint32(keys[np.uint32(row)])] += 1


@kernel
def _place_rows(
    keys: Int32s, rows: Int32s, start: int, stop: int, cursors: Int32s, ordered: Int32s
) -> None:
    for i in range(start, stop):
        row = rows[np.uint64(i)] if len(rows) else i
        key = np.uint32(keys[np.uint32(row)])
        ordered[np.uint32(cursors[key])] = row
        cursors[key] += 1
