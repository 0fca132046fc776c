"""The local engine's shuffle: batches on disk, each sorted by bucket, and read back by bucket."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int64s
from lmforge.engine.workers import Partition

# Gives each row's bucket, and the least number of buckets to list.
Bucketing = Callable[[pa.Table], tuple[Int64s, int]]
_MAX_RADIX_BUCKETS = 1 << 16  # NumPy sorts 16-bit keys in linear time


@dataclass(frozen=True)
class ShuffleFolder:
    """The folder of one shuffle. The engine deletes it once nothing refers to this object."""

    path: Path


class ShuffleRun(NamedTuple):
    """A batch in a shuffle file, sorted by bucket: bucket b is rows starts[b] to starts[b + 1]."""

    file: int
    batch: int
    starts: Int64s
    row_size: float


class _RunSlice(NamedTuple):
    """Some neighbouring rows of a batch in a shuffle file."""

    file: int
    batch: int
    start: int
    stop: int


def write_runs(
    folder: ShuffleFolder,
    schema: pa.Schema,
    bucketing: Bucketing,
    number: int,
    batches: Iterable[pa.Table],
) -> list[ShuffleRun]:
    """Write one task's batches to a shuffle file, each sorted by bucket."""
    runs: list[ShuffleRun] = []
    with pa.ipc.new_file(folder.path / str(number), schema) as file:
        for rows in filter(len, batches):
            buckets, at_least = bucketing(rows)
            sizes = np.bincount(buckets, minlength=at_least)
            if sizes.max() < len(rows):
                keys = buckets.astype(np.uint16) if len(sizes) <= _MAX_RADIX_BUCKETS else buckets
                rows = rows.take(np.argsort(keys, kind="stable"))
            [batch] = rows.combine_chunks().to_batches()
            file.write_batch(batch)
            starts = np.concatenate(([0], np.cumsum(sizes)))
            runs.append(ShuffleRun(number, len(runs), starts, batch.nbytes / len(batch)))
    return runs


def gather(
    folder: ShuffleFolder, runs: list[ShuffleRun], ranges: Iterable[tuple[int, int]]
) -> list[Partition]:
    """Return a partition of one batch for each range of buckets that has any rows."""
    partitions = []
    for first, end in ranges:
        pieces = []
        size = 0.0
        for run in runs:
            start, stop = run.starts.take([first, end], mode="clip").tolist()
            if stop > start:
                pieces.append(_RunSlice(run.file, run.batch, start, stop))
                size += (stop - start) * run.row_size
        if pieces:
            partitions.append(Partition(int(size), partial(_read_pieces, folder, pieces)))
    return partitions


def _read_pieces(folder: ShuffleFolder, pieces: list[_RunSlice]) -> Iterator[pa.Table]:
    yield pa.concat_tables(_read_files(folder, pieces)).combine_chunks()


def _read_files(folder: ShuffleFolder, pieces: list[_RunSlice]) -> Iterator[pa.Table]:
    for number, of_file in groupby(pieces, lambda piece: piece.file):
        with pa.memory_map(str(folder.path / str(number))) as source:
            file = pa.ipc.open_file(source)
            slices = (file.get_batch(batch)[start:stop] for _, batch, start, stop in of_file)
            # A copy, so that the file is not kept mapped.
            yield pa.table(pa.concat_batches(slices))
