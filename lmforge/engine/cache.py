"""The stage cache: it runs a stage only if no earlier run left it whole."""

import json
import os
import pickle
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import pyarrow as pa

from lmforge.core.cache import open_expiring_folder
from lmforge.core.forks import is_fork, start_in_fork
from lmforge.core.locations import is_uri
from lmforge.core.progress import Progress, silent
from lmforge.core.threads import map_in_parallel
from lmforge.engine.base import BatchFunction, Dataset, Engine, Part, pack_files
from lmforge.engine.ops import VALUES, collect_values, make_table, to_pickled_rows
from lmforge.engine.store import (
    PARTS,
    StoredStage,
    begin_attempt,
    commit,
    open_stage,
    read_parts,
    write_parts,
    write_shards,
)
from lmforge.io.stores import list_folder

T = TypeVar("T")

_JSON = pa.schema({"json": pa.string()})
_TASKS = pa.schema({"task": pa.binary()})


class CachedDataset(NamedTuple):
    """A finished stage: its key, the folder or URI that holds its Parquet, and its rows."""

    key: str
    location: str
    data: Dataset


@dataclass(frozen=True)
class ShardedStage:
    """A finished stage whose parts each hold one shard, so that a pass over it needs no shuffle."""

    key: str
    location: str
    engine: Engine
    schema: pa.Schema
    parts: Sequence[Part]

    def apply(self, function: BatchFunction, schema: pa.Schema) -> Dataset:
        """Return the rows that the function yields, given all the rows of each shard in turn."""
        shards = self._group_parts()
        sizes = [sum(part.size for part in parts) for parts in shards]
        tasks = _distribute_packs(self.engine, shards, sizes)
        return tasks.map_batches(partial(_apply_to_shards, function, self.schema), schema)

    def read(self) -> Iterator[pa.Table]:
        """Yield the rows of each shard, on the driver."""
        for parts in self._group_parts():
            yield pa.concat_tables(read_parts(parts, self.schema))

    def select(self, shards: Set[int]) -> "ShardedStage":
        """Return the stage with only these shards."""
        return replace(self, parts=[part for part in self.parts if part.shard in shards])

    def join(self, other: "ShardedStage") -> "ShardedStage":
        """Return the stage with each shard's rows of another, which has the same schema."""
        return replace(self, parts=[*self.parts, *other.parts])

    def _group_parts(self) -> list[list[Part]]:
        shards: defaultdict[int, list[Part]] = defaultdict(list)
        for part in self.parts:
            shards[part.shard or 0].append(part)
        return [shards[shard] for shard in sorted(shards)]


class StageJob(NamedTuple):
    """A stage that one task makes alone.

    Attributes:
        make: Yields its rows. It must be picklable.
        size: Roughly the bytes that it reads.
        in_python: As for `Dataset.map_batches`.
    """

    make: Callable[[], Iterable[pa.Table]]
    size: int
    in_python: bool


@dataclass(frozen=True)
class StageCache:
    """An engine, and the folder in which its work is kept.

    Attributes:
        engine: Runs the tasks.
        folder: The path or URI of the stages.
        shown: Shows the long steps.
        seconds: The time that each step has taken.
        used: The names of the stages that have been asked for.
    """

    engine: Engine
    folder: str
    shown: Progress = silent
    seconds: dict[str, float] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    @contextmanager
    def progress(self, description: str) -> Iterator[None]:
        """Show a step while it runs, and record its seconds."""
        start = time.perf_counter()
        with nullcontext() if is_fork() else self.shown(description):
            yield
        self.seconds[description] = round(time.perf_counter() - start, 2)

    @contextmanager
    def start_beside(self, function: Callable[[], T], tokens: int) -> Iterator[Callable[[], T]]:
        """Start a function that makes stages, as `start_in_fork` does, if there is the memory.

        On a small text, the driver's own work would otherwise leave the other cores idle.

        Args:
            function: It must need no stage that the block makes.
            tokens: The size of the text that it and the block work on.
        """
        if not self.engine.has_room_for_fork(tokens):
            yield function
            return
        with start_in_fork(lambda: (function(), self.used, self.seconds)) as wait:

            def finish() -> T:
                value, used, seconds = wait()
                self.used.update(used)
                self.seconds.update(seconds)
                return value

            yield finish

    def run(
        self, name: str, description: str, key: str, schema: pa.Schema, make: Callable[[], Dataset]
    ) -> CachedDataset:
        """Return the stage with this key, computing it only if no earlier run left it whole.

        Args:
            name: The start of its folder's name.
            description: What to show meanwhile, or "" for nothing.
            key: From `make_stage_key`.
            schema: That of its rows.
            make: Returns the dataset to save.
        """
        stage = self.store(name, description, key, make)
        return CachedDataset(key, stage.location, self.engine.read(stage.parts, schema))

    def run_sharded(
        self, name: str, description: str, key: str, schema: pa.Schema, make: Callable[[], Dataset]
    ) -> ShardedStage:
        """Return a stage as `run` does, of a dataset in which each batch holds one shard."""
        stage = self.store(name, description, key, make, write_shards)
        return ShardedStage(key, stage.location, self.engine, schema, stage.parts)

    def store(
        self,
        name: str,
        description: str,
        key: str,
        make: Callable[[], Dataset],
        write: Callable[[str, pa.Schema, Iterable[pa.Table]], Iterable[pa.Table]] = write_parts,
    ) -> StoredStage:
        """Return the files of the stage that `run` would return."""
        location = self._locate(self.folder, name, key)
        stage = open_stage(location)
        if stage is None:
            with self._show(description):
                rows = make()
                attempt = begin_attempt(location, self.engine.is_local)
                written = rows.map_tasks(partial(write, attempt, rows.schema), PARTS)
                stage = commit(attempt, [written.collect()])
        return stage

    def run_each(
        self, name: str, description: str, jobs: Mapping[str, StageJob], schema: pa.Schema
    ) -> list[Part]:
        """Return the parts of many stages together, computing the missing stages side by side.

        Each task commits its own stage, so one that fails costs the others nothing.

        Args:
            name: The start of their folders' names.
            description: What to show meanwhile.
            jobs: What makes each stage, by its key.
            schema: That of their rows.
        """
        located = {self._locate(self.folder, name, key): job for key, job in jobs.items()}
        found = dict(zip(located, map_in_parallel(open_stage, located), strict=True))
        stages = [stage for stage in found.values() if stage]
        missing = {location: job for location, job in located.items() if not found[location]}
        if missing:
            with self._show(description):
                stages += self._run_jobs(missing, schema)
        return [part for stage in stages for part in stage.parts]

    def _run_jobs(self, jobs: Mapping[str, StageJob], schema: pa.Schema) -> Iterator[StoredStage]:
        sizes = [job.size for job in jobs.values()]
        done = _distribute_packs(self.engine, list(jobs.items()), sizes).map_batches(
            to_pickled_rows(partial(_run_jobs, schema, self.engine.is_local)),
            VALUES,
            in_python=any(job.in_python for job in jobs.values()),
        )
        return (stage for stages in collect_values(done) for stage in stages)

    def cached_value(self, name: str, key: str, make: Callable[[], T], description: str = "") -> T:
        """Return the value of a stage whose result is small, and is kept as JSON."""
        location = self._locate(self.folder, name, key)
        stage = open_stage(location)
        if stage is None:
            with self._show(description):
                rows = make_table(_JSON, [(json.dumps(make(), ensure_ascii=False),)])
                stage = _write_stage(location, _JSON, self.engine.is_local, [rows])
        [rows] = read_parts(stage.parts, _JSON)
        return cast(T, json.loads(rows["json"][0].as_py()))

    def find_latest(self, name: str, schema: pa.Schema) -> Dataset | None:
        """Return the newest whole stage of this name, whatever its key, or None."""
        stages = (
            f"{self.folder.rstrip('/')}/{entry}"
            for entry in list_folder(self.folder)
            if entry.rpartition("-")[0] == name
        )
        for location in sorted(stages, key=_get_last_write, reverse=True):
            stage = open_stage(location)
            if stage:
                return self.engine.read(stage.parts, schema)
        return None

    def locate_on_driver(self, name: str, key: str) -> Path:
        """Return the local folder for a result that only the driver writes and reads."""
        folder = open_default_folder() if is_uri(self.folder) else self.folder
        return Path(self._locate(folder, name, key))

    def _locate(self, folder: str, name: str, key: str) -> str:
        """Return the path or URI of a stage, and note that it is in use."""
        entry = f"{name}-{key[:20]}"
        self.used.add(entry)
        if is_uri(folder):
            return f"{folder.rstrip('/')}/{entry}"
        path = Path(folder, entry).absolute()
        if os.access(path, os.W_OK):
            os.utime(path)  # so that it does not expire
        return str(path)

    def _show(self, description: str) -> AbstractContextManager[None]:
        return self.progress(description) if description else nullcontext()


def _distribute_packs(engine: Engine, items: Sequence[object], sizes: Sequence[int]) -> Dataset:
    """Return a dataset in which each task has a pack of the items, for `_unpack`."""
    packs = pack_files(items, sizes, engine.min_tasks)
    listed = make_table(_TASKS, ((pickle.dumps(pack),) for pack in packs))
    return engine.distribute(listed, max(len(packs), 1), sum(sizes))


def _unpack(listed: pa.Table) -> Iterator[Any]:
    return (item for pack in listed["task"].to_pylist() for item in pickle.loads(pack))


def _apply_to_shards(
    function: BatchFunction, schema: pa.Schema, listed: pa.Table
) -> Iterator[pa.Table]:
    for parts in _unpack(listed):
        yield from function(pa.concat_tables(read_parts(parts, schema)))


def _run_jobs(schema: pa.Schema, private: bool, listed: pa.Table) -> Sequence[StoredStage]:
    return [
        _write_stage(location, schema, private, job.make()) for location, job in _unpack(listed)
    ]


def _write_stage(
    location: str, schema: pa.Schema, private: bool, batches: Iterable[pa.Table]
) -> StoredStage:
    attempt = begin_attempt(location, private)
    return commit(attempt, write_parts(attempt, schema, batches))


def _get_last_write(location: str) -> int:
    return max((entry.mtime_ns or 0 for entry in list_folder(location).values()), default=0)


def open_default_folder() -> str:
    """Return the work folder in the user's cache, cleared of expired stages."""
    return str(open_expiring_folder("stages"))
