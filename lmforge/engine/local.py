"""The engine for one machine: a process per core, and shuffles through files on disk."""

import math
import os
import pickle
import shutil
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count, pairwise
from pathlib import Path
from typing import Generic, NamedTuple, Self, TypeVar, cast

import joblib
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lmforge.core.arrays import Int64s
from lmforge.core.cache import open_expiring_folder
from lmforge.core.digests import is_intact, write_manifest
from lmforge.core.errors import UserError, option
from lmforge.engine.base import BATCH_ROWS, BatchFunction, Dataset
from lmforge.engine.ops import hash_strings

T = TypeVar("T")

DEFAULT_MEMORY = 4 << 30
MIN_MEMORY = 700 << 20
_WORKER_MEMORY = 450 << 20  # what a process takes before it holds any data
_BYTES_PER_TOKEN = 480  # a shard's peak while it is estimated, mixed and scored
_PEAK_PER_TEXT_BYTE = 100  # from a partition's text to the peak of counting it
_MIN_PARALLEL_BYTES = 1 << 20  # less data than this does not repay starting processes
_MIN_PARALLEL_TOKENS = 2_000_000
_BUCKETS = 4096  # the hash values of a shuffle by key; a task takes a range of them
_MAX_WORKERS = 8  # unless `memory` makes room for more
_DONE = "_SUCCESS"  # the mark that other readers of Parquet wait for
_PARENT_CHECK_SECONDS = 0.5


class Partition(NamedTuple):
    """A task's input: roughly its bytes, and how to compute its batches."""

    size: int
    batches: Callable[[], Iterable[pa.Table]]


class ShuffleRun(NamedTuple):
    """A batch in a shuffle file, sorted by bucket: bucket b is rows starts[b] to starts[b + 1]."""

    path: Path
    batch: int
    starts: Int64s
    row_size: float


class _RunSlice(NamedTuple):
    """Some neighbouring rows of a batch in a shuffle file."""

    path: Path
    batch: int
    start: int
    stop: int


@dataclass
class LocalEngine:
    """The `Engine` of a pool of processes on this machine.

    Attributes:
        scratch: The folder for shuffle files and broadcasts.
        workers: The number of processes.
        memory: The bytes that each worker may use for data.
    """

    scratch: Path
    workers: int
    memory: int
    _numbers: Iterator[int] = field(default_factory=count)

    def distribute(self, table: pa.Table, tasks: int = 1) -> "LocalDataset":
        parts = (table.take(np.arange(task, len(table), tasks)) for task in range(tasks))
        size = (
            _MIN_PARALLEL_BYTES if tasks > 1 else table.nbytes
        )  # rows that are spread stand for more work
        partitions = [Partition(size, partial(iter, [part])) for part in parts]
        return LocalDataset(self, table.schema, partitions)

    def spill(self, batches: Iterable[pa.Table], schema: pa.Schema) -> "LocalDataset":
        """Return a dataset on disk of batches that only this process can read, as from a pipe."""
        runs = _write_runs(self.new_file(), schema, _one_bucket, 0, Partition(0, lambda: batches))
        gathered = (_gather([run], 0, 1) for run in runs)
        return LocalDataset(self, schema, [partition for partition in gathered if partition])

    def broadcast(self, value: T) -> "FileBroadcast[T]":
        path = self.new_file()
        path.write_bytes(pickle.dumps(value))
        return FileBroadcast(path)

    def load(self, location: str, schema: pa.Schema) -> "LocalDataset | None":
        if not is_intact(Path(location)):
            return None
        files = sorted(Path(location).glob("*.parquet"))
        partitions = [Partition(f.stat().st_size, partial(_read_parquet, f, schema)) for f in files]
        return LocalDataset(self, schema, partitions)

    def write_lines(self, data: Dataset, location: str) -> None:
        Path(location).mkdir(parents=True)
        self.run(partial(_write_lines, Path(location)), cast(LocalDataset, data).partitions)

    def shards_for(self, tokens: int) -> int:
        needed = 1 + tokens * _BYTES_PER_TOKEN // self.memory
        if needed == 1 and tokens < _MIN_PARALLEL_TOKENS:
            return 1
        return math.ceil(needed / self.workers) * self.workers  # so that no worker waits

    def new_file(self) -> Path:
        """Return an unused path in the scratch folder."""
        return self.scratch / str(next(self._numbers))

    def run(self, task: Callable[[int, Partition], T], partitions: Sequence[Partition]) -> list[T]:
        """Return `task(number, partition)` for each partition, in parallel if that is worth it."""
        if (
            len(partitions) < 2
            or self.workers < 2
            or sum(p.size for p in partitions) <= _MIN_PARALLEL_BYTES
        ):
            return [task(n, partition) for n, partition in enumerate(partitions)]
        pool = joblib.Parallel(
            self.workers,
            batch_size=1,
            max_nbytes=None,
            return_as="generator",
            initializer=_start_worker,
            # joblib reuses workers only while these stay the same, so os.chdir gets new ones.
            initargs=(os.getpid(), Path.cwd()),
        )
        with warnings.catch_warnings():
            # joblib replaces a worker whose memory has grown, which is no fault.
            warnings.filterwarnings("ignore", "A worker stopped while")
            with _children_ignore_sigint():
                results = pool(joblib.delayed(task)(n, each) for n, each in enumerate(partitions))
            return list(results)


def _start_worker(parent: int, folder: Path) -> None:
    """Work in the parent's folder, and end when the parent does, even if it is killed."""

    def watch_parent() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_CHECK_SECONDS)
        os._exit(1)

    os.chdir(folder)
    threading.Thread(target=watch_parent, daemon=True).start()


@contextmanager
def _children_ignore_sigint() -> Iterator[None]:
    """Make the processes that start meanwhile ignore Ctrl-C, so this one can stop them quietly."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def open_local_engine(memory: int | None = None) -> Iterator[LocalEngine]:
    """Open a local engine with a scratch folder, which is removed afterwards.

    Args:
        memory: The bytes for all processes together: by default 4 to 8 GB, by the cores.

    Raises:
        UserError: `memory` is under MIN_MEMORY.
    """
    cores = joblib.cpu_count()
    memory = memory or max(DEFAULT_MEMORY, min(cores, _MAX_WORKERS) << 30)
    if memory < MIN_MEMORY:
        raise UserError(option("memory") + f" must be at least {MIN_MEMORY >> 20}M")
    workers = max(1, min(cores, (memory - _WORKER_MEMORY) // (_WORKER_MEMORY * 3 // 2)))
    processes = workers + 1 if workers > 1 else 1  # one worker runs in this process
    with tempfile.TemporaryDirectory(dir=open_expiring_folder("scratch")) as scratch:
        yield LocalEngine(Path(scratch), workers, (memory - processes * _WORKER_MEMORY) // workers)


@dataclass(frozen=True)
class FileBroadcast(Generic[T]):
    """A `Broadcast` as a pickle in the scratch folder. Only its path travels with a task."""

    path: Path

    @cached_property
    def value(self) -> T:
        return cast(T, pickle.loads(self.path.read_bytes()))

    def __reduce__(self) -> tuple[type[Self], tuple[Path]]:
        return type(self), (self.path,)


@dataclass(frozen=True)
class LocalDataset:
    """A `Dataset` as a list of partitions, each of which one task computes."""

    engine: LocalEngine
    schema: pa.Schema
    partitions: Sequence[Partition]

    def map_batches(self, function: BatchFunction, schema: pa.Schema) -> Self:
        mapped = [Partition(p.size, partial(_map, function, p)) for p in self.partitions]
        return replace(self, schema=schema, partitions=mapped)

    def sum_by_key(self, *keys: str) -> Self:
        add = partial(_sum_by_key, keys)
        runs = self.map_batches(add, self.schema)._shuffle(partial(_bucket_by_key, keys))
        # Neighbouring buckets are cut into tasks of about the same bytes, which fit in memory.
        bucket_bytes = sum((np.diff(run.starts) * run.row_size for run in runs), np.zeros(1))
        sizes = np.cumsum(bucket_bytes)
        even_share = max(_MIN_PARALLEL_BYTES, sizes[-1] / (4 * self.engine.workers))
        tasks = sizes // min(even_share, self.engine.memory / _PEAK_PER_TEXT_BYTE)
        edges = [0, *(np.flatnonzero(np.diff(tasks)) + 1).tolist(), _BUCKETS]
        gathered = (_gather(runs, *buckets) for buckets in pairwise(edges))
        return replace(self, partitions=[p for p in gathered if p]).map_batches(add, self.schema)

    def apply_per_shard(self, function: BatchFunction, schema: pa.Schema) -> Self:
        return self._shards.map_batches(function, schema)

    @cached_property
    def _shards(self) -> Self:
        """The same rows with a partition for each shard, kept so that it is shuffled once."""
        runs = self._shuffle(_bucket_by_shard)
        shards = max((len(run.starts) - 1 for run in runs), default=0)
        gathered = (_gather(runs, shard, shard + 1) for shard in range(shards))
        return replace(self, partitions=[partition for partition in gathered if partition])

    def _shuffle(self, buckets: Callable[[pa.Table], tuple[Int64s, int]]) -> list[ShuffleRun]:
        task = partial(_write_runs, self.engine.new_file(), self.schema, buckets)
        return [run for runs in self.engine.run(task, self.partitions) for run in runs]

    def union(self, other: Self) -> Self:
        return replace(self, partitions=[*self.partitions, *other.partitions])

    def collect(self) -> pa.Table:
        parts = self.engine.run(_materialize, self.partitions)
        return pa.concat_tables([self.schema.empty_table(), *(t for part in parts for t in part)])

    def save(self, location: str) -> None:
        target = Path(location)
        target.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
        try:
            self.engine.run(partial(_write_parquet, folder, self.schema), self.partitions)
            write_manifest(folder)
            (folder / _DONE).touch()
            if not is_intact(target):  # unless another build has just made the same
                shutil.rmtree(target, ignore_errors=True)
                folder.rename(target)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _map(function: BatchFunction, partition: Partition) -> Iterator[pa.Table]:
    for batch in partition.batches():
        yield from filter(len, function(batch))


def _materialize(_: int, partition: Partition) -> list[pa.Table]:
    return list(partition.batches())


def _sum_by_key(keys: Sequence[str], rows: pa.Table) -> Iterator[pa.Table]:
    values = [name for name in rows.column_names if name not in keys]
    summed = rows.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in values])
    summed = summed.rename_columns({f"{name}_sum": name for name in values})
    summed = summed.select(rows.column_names).cast(rows.schema)
    for start in range(0, len(summed), BATCH_ROWS):
        yield summed.slice(start, BATCH_ROWS)


def _bucket_by_key(keys: Sequence[str], rows: pa.Table) -> tuple[Int64s, int]:
    joined = pc.binary_join_element_wise(*(rows[key].cast(pa.string()) for key in keys), " ")
    return hash_strings(joined) % _BUCKETS, _BUCKETS


def _one_bucket(rows: pa.Table) -> tuple[Int64s, int]:
    return np.zeros(len(rows), np.int64), 1


def _bucket_by_shard(rows: pa.Table) -> tuple[Int64s, int]:
    return rows["shard"].to_numpy(), 0


def _write_runs(
    prefix: Path,
    schema: pa.Schema,
    buckets: Callable[[pa.Table], tuple[Int64s, int]],
    number: int,
    partition: Partition,
) -> list[ShuffleRun]:
    """Write a partition to a shuffle file, with each batch sorted by bucket.

    `buckets` gives each row's bucket, and the least number of buckets to list.
    """
    path = prefix.with_suffix(f".{number}")
    runs: list[ShuffleRun] = []
    with pa.ipc.new_file(path, schema) as file:
        for rows in filter(len, partition.batches()):
            bucket, at_least = buckets(rows)
            [batch] = rows.take(np.argsort(bucket, kind="stable")).combine_chunks().to_batches()
            file.write_batch(batch)
            starts = np.concatenate(([0], np.cumsum(np.bincount(bucket, minlength=at_least))))
            runs.append(ShuffleRun(path, len(runs), starts, rows.nbytes / len(rows)))
    return runs


def _gather(runs: list[ShuffleRun], first: int, end: int) -> Partition | None:
    """Return the partition of the buckets from `first` to before `end`, or None if it is empty."""
    pieces = []
    size = 0.0
    for run in runs:
        start, stop = run.starts.take([first, end], mode="clip").tolist()
        if stop > start:
            pieces.append(_RunSlice(run.path, run.batch, start, stop))
            size += (stop - start) * run.row_size
    return Partition(int(size), partial(_read_pieces, pieces)) if pieces else None


def _read_pieces(pieces: list[_RunSlice]) -> Iterator[pa.Table]:
    batches = []
    for path, batch, start, stop in pieces:
        with pa.memory_map(str(path)) as file:
            # A copy, so that the file is not kept mapped.
            batches.append(pa.ipc.open_file(file).get_batch(batch).take(np.arange(start, stop)))
    yield pa.Table.from_batches(batches)


def _write_parquet(folder: Path, schema: pa.Schema, number: int, partition: Partition) -> None:
    options = {"compression": "lz4", "use_dictionary": ["role"], "write_statistics": False}
    with pq.ParquetWriter(folder / f"part-{number:05}.parquet", schema, **options) as file:
        for rows in partition.batches():
            file.write_table(rows, BATCH_ROWS)


def _read_parquet(path: Path, schema: pa.Schema) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield file.read_row_group(group, use_threads=False).cast(schema)


def _write_lines(folder: Path, number: int, partition: Partition) -> None:
    with (folder / f"part-{number:05}.txt").open("w", encoding="utf-8") as file:
        for rows in partition.batches():
            file.writelines(f"{line}\n" for line in rows["line"].to_pylist())
