"""Pack arrays into blocks of bytes that are grouped by shard, and unpack them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lmforge.core.arrays import Int32s

_BLOCK_ROWS = 8192


def pack_blocks(shards: Int32s, *columns: NDArray[Any]) -> Iterator[tuple[int, list[bytes]]]:
    """Yield blocks of rows that share a shard: the shard, and each column's raw bytes."""
    by_shard = np.argsort(shards, kind="stable")
    for rows in np.split(by_shard, np.flatnonzero(np.diff(shards[by_shard])) + 1):
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = rows[start : start + _BLOCK_ROWS]
            yield int(shards[block[0]]), [column[block].tobytes() for column in columns]


def unpack_blocks(blocks: pa.ChunkedArray, dtype: type[np.generic], width: int) -> NDArray[Any]:
    """Return one column's blocks as an array with `width` values in each row."""
    joined = bytearray().join(block.as_buffer() for block in blocks)
    return np.frombuffer(joined, dtype).reshape(-1, width)
