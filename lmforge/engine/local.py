"""The engine for one machine: a task on each core, and shuffles through files on disk."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Self, TypeVar

import joblib
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Int64s
from lmforge.core.cache import open_expiring_folder
from lmforge.core.errors import UserError, option
from lmforge.engine.base import (
    MIN_TASK_BYTES,
    BatchFunction,
    Part,
    Query,
    TaskFunction,
    map_each,
    pack_files,
)
from lmforge.engine.broadcast import FileBroadcast
from lmforge.engine.ops import hash_strings, split_batches
from lmforge.engine.shuffle import Bucketing, ShuffleFolder, ShuffleRun, gather, write_runs
from lmforge.engine.store import read_parts
from lmforge.engine.workers import Partition, Task, run_tasks

T = TypeVar("T")

DEFAULT_MEMORY = 4 << 30
MIN_MEMORY = 700 << 20
_WORKER_MEMORY = 450 << 20  # what a process takes before it holds any data
_BYTES_PER_TOKEN = 480  # a shard's peak while it is estimated, mixed and scored
_PEAK_PER_TEXT_BYTE = 100  # from a partition's text to the peak of counting it
_TASKS_PER_WORKER = 2
_MIN_PARALLEL_TOKENS = 500_000
_BUCKETS = 4096  # the hash values of a shuffle by key; a task takes a range of them
_MAX_WORKERS = 8  # unless `memory` makes room for more


@dataclass(frozen=True)
class LocalEngine:
    """The `Engine` of this machine's cores.

    Attributes:
        scratch: The folder for shuffle files and broadcasts.
        workers: The number of tasks that run at once.
        memory: The bytes that each of them may use for data.
    """

    scratch: Path
    workers: int
    memory: int

    @property
    def is_local(self) -> bool:
        return True

    @property
    def min_tasks(self) -> int:
        return _TASKS_PER_WORKER * self.workers

    def distribute(self, table: pa.Table, tasks: int = 1, size: int = 0) -> "LocalDataset":
        parts = (table.take(np.arange(task, len(table), tasks)) for task in range(tasks))
        partitions = [Partition(size // tasks, partial(iter, [part])) for part in parts]
        return LocalDataset(self, table.schema, partitions)

    def broadcast(self, value: T) -> FileBroadcast[T]:
        return FileBroadcast(value, str(self.scratch))

    def read(self, parts: Sequence[Part], schema: pa.Schema) -> "LocalDataset":
        partitions = [
            Partition(sum(part.size for part in pack), partial(read_parts, pack, schema))
            for pack in pack_files(parts, [part.size for part in parts], self.min_tasks)
        ]
        return LocalDataset(self, schema, partitions)

    def query(self, sql: str) -> Query:
        raise UserError("only Spark can read a table or a query; give " + option("spark"))

    def shards_for(self, tokens: int) -> int:
        needed = 1 + tokens * _BYTES_PER_TOKEN // self.memory
        if needed == 1 and tokens < _MIN_PARALLEL_TOKENS:
            return 1
        return math.ceil(needed / self.workers) * self.workers  # so that no worker waits

    def has_room_for_fork(self, tokens: int) -> bool:
        shard_bytes = tokens * _BYTES_PER_TOKEN // self.workers
        return self.workers > 1 and (self.workers + 1) * shard_bytes <= self.workers * self.memory

    def make_shuffle_folder(self) -> ShuffleFolder:
        """Return a new folder in the scratch folder, which lasts while any dataset reads it."""
        folder = ShuffleFolder(Path(tempfile.mkdtemp(dir=self.scratch)))
        weakref.finalize(folder, shutil.rmtree, folder.path, ignore_errors=True)
        return folder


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
class LocalDataset:
    """A `Dataset` as a list of partitions, each of which one task computes."""

    engine: LocalEngine
    schema: pa.Schema
    partitions: Sequence[Partition]

    def map_batches(
        self, function: BatchFunction, schema: pa.Schema, *, in_python: bool = False
    ) -> Self:
        marked = [p._replace(in_python=p.in_python or in_python) for p in self.partitions]
        return replace(self, partitions=marked).map_tasks(partial(map_each, function), schema)

    def map_tasks(self, function: TaskFunction, schema: pa.Schema) -> Self:
        mapped = [p._replace(batches=partial(_apply, function, p)) for p in self.partitions]
        return replace(self, schema=schema, partitions=mapped)

    def sum_by_key(self, *keys: str) -> Self:
        add = partial(_sum_by_key, keys)
        folder, runs = self.map_batches(add, self.schema)._shuffle(partial(_bucket_by_key, keys))
        # Neighbouring buckets are cut into tasks of about the same bytes, which fit in memory.
        bucket_bytes = sum((np.diff(run.starts) * run.row_size for run in runs), np.zeros(1))
        sizes = np.cumsum(bucket_bytes)
        even_share = max(MIN_TASK_BYTES, sizes[-1] / self.engine.min_tasks)
        tasks = sizes // min(even_share, self.engine.memory / _PEAK_PER_TEXT_BYTE)
        edges = [0, *(np.flatnonzero(np.diff(tasks)) + 1).tolist(), _BUCKETS]
        gathered = replace(self, partitions=gather(folder, runs, pairwise(edges)))
        return gathered.map_batches(add, self.schema)

    def apply_per_shard(self, function: BatchFunction, schema: pa.Schema) -> Self:
        folder, runs = self._shuffle(_bucket_by_shard)
        edges = range(max((len(run.starts) for run in runs), default=0))
        shards = replace(self, partitions=gather(folder, runs, pairwise(edges)))
        return shards.map_batches(function, schema)

    def _shuffle(self, bucketing: Bucketing) -> tuple[ShuffleFolder, list[ShuffleRun]]:
        folder = self.engine.make_shuffle_folder()
        runs = self.run(partial(write_runs, folder, self.schema, bucketing))
        return folder, list(chain.from_iterable(runs))

    def union(self, other: Self) -> Self:
        return replace(self, partitions=[*self.partitions, *other.partitions])

    def collect(self) -> pa.Table:
        return pa.concat_tables(chain([self.schema.empty_table()], *self.run(_materialize)))

    def run(self, task: Task[T]) -> list[T]:
        """Return the task's value for each partition."""
        return run_tasks(task, self.partitions, self.engine.workers)


def _apply(function: TaskFunction, partition: Partition) -> Iterable[pa.Table]:
    return function(iter(partition.batches()))


def _materialize(_: int, batches: Iterable[pa.Table]) -> list[pa.Table]:
    return list(batches)


def _sum_by_key(keys: Sequence[str], rows: pa.Table) -> Iterator[pa.Table]:
    values = [name for name in rows.column_names if name not in keys]
    summed = rows.group_by(keys, use_threads=False).aggregate([(name, "sum") for name in values])
    summed = summed.rename_columns({f"{name}_sum": name for name in values})
    return split_batches(summed.select(rows.column_names).cast(rows.schema))


def _bucket_by_key(keys: Sequence[str], rows: pa.Table) -> tuple[Int64s, int]:
    joined = pc.binary_join_element_wise(*(rows[key].cast(pa.string()) for key in keys), " ")
    return hash_strings(joined) % _BUCKETS, _BUCKETS


def _bucket_by_shard(rows: pa.Table) -> tuple[Int64s, int]:
    return rows["shard"].to_numpy(), 0
