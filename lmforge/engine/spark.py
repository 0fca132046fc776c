"""The engine for a cluster: the same functions, as Spark tasks.

It uses only the DataFrame API, so it works through Spark Connect. Python reads and writes all files
itself, and what Spark carries between tasks is blocks of Arrow data, which the JVM never opens.
Neighbouring maps run as one function in one Python worker.
"""

import math
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import chain, groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import pyarrow as pa

from lmforge.core.cache import KEPT_SECONDS
from lmforge.core.errors import InputError, UserError, option
from lmforge.core.garbage import collect_rarely, freeze_loaded_tables, reuse_freed_memory
from lmforge.core.threads import use_one_core
from lmforge.engine.base import BatchFunction, Part, Query, TaskFunction, map_each, pack_files
from lmforge.engine.broadcast import FileBroadcast
from lmforge.engine.cache import open_default_folder
from lmforge.engine.keys import digest_installation
from lmforge.engine.ops import join_batches
from lmforge.engine.spark_session import Spark, is_local, open_session
from lmforge.engine.store import begin_folder, read_parts
from lmforge.io.stores import delete_entries, list_folder

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

T = TypeVar("T")

SHARD_TOKENS = "spark.lmforge.shardTokens"
DEFAULT_SHARD_TOKENS = 3_000_000
_MIN_TASKS = 8
_BLOCKS = pa.schema({"shard": pa.int32(), "block": pa.binary()})
_SPARK_BLOCKS = "shard int, block binary"
_BLOCK_BYTES = 256 << 10
_CHECKSUM = "sum(CAST(xxhash64(to_json(struct(*))) AS DECIMAL(38)))"
_SCRATCH = re.compile(r"scratch-(\d+)-[0-9a-f]{12}")
# A worker's exception reaches the driver only as text, inside a Java stack trace. So a UserError
# travels as JSON in hex, which no escaping on the way can change.
_REFUSAL = re.compile(r"lmforge refused: ([0-9a-f]+)\.")


@contextmanager
def open_spark_engine(spark: Spark, work: str | None = None) -> Iterator["SparkEngine"]:
    """Open a Spark session as an engine, and check its executors.

    Args:
        spark: As for `open_session`.
        work: A folder or URI that every executor can reach. In local mode, by default, the cache.

    Raises:
        MissingDependency: PySpark or Java is not installed.
        UserError: The executors lack this version of lmforge, or cannot reach `work`.
    """
    with open_session(spark) as session:
        local = is_local(session)
        if not work and not local:
            problem = " a folder or URI that every executor can reach"
            raise UserError("give " + option("work") + problem)
        with _open_scratch(work or open_default_folder(), local) as scratch:
            engine = SparkEngine(session, scratch, local)
            if not local:
                _check_executors(engine)
            yield engine


@contextmanager
def _open_scratch(work: str, private: bool) -> Iterator[str]:
    """Yield a new folder in `work`. Afterwards delete it, and any that a killed driver left."""
    name = f"scratch-{time.time():.0f}-{uuid.uuid4().hex[:12]}"
    try:
        yield begin_folder(f"{work}/{name}", private)
    finally:
        with suppress(OSError, UserError):  # the build's own error matters more
            found = filter(None, map(_SCRATCH.fullmatch, list_folder(work)))
            expired = [each[0] for each in found if int(each[1]) < time.time() - KEPT_SECONDS]
            delete_entries(work, [name, *expired])


def _check_executors(engine: "SparkEngine") -> None:
    """Refuse executors whose lmforge differs from the driver's, or that cannot read its files.

    Other code or tables there would give a model that does not fit the text processor.
    """
    module = digest_installation.__module__
    function = digest_installation.__name__

    def digest(_: object) -> Iterator[pa.RecordBatch]:  # nested, to arrive where lmforge does not
        try:
            found = getattr(import_module(module), function)()
        except ImportError:
            found = ""
        except AttributeError:
            found = "another version"
        yield pa.record_batch({"digest": [found]})

    one_task = engine.session.range(0, 1, 1, 1)
    theirs = one_task.mapInArrow(digest, "digest string").toArrow()["digest"][0].as_py()
    if theirs != digest_installation():
        problem = "have another version of lmforge" if theirs else "cannot import lmforge"
        raise UserError(f"the executors {problem}; install this one there, or use make submit")
    try:
        engine.distribute(pa.table({"n": [0]})).collect()
    except UserError as error:
        raise UserError(
            "the executors cannot read " + option("work") + ": " + error.message
        ) from None


@dataclass(frozen=True)
class SparkEngine:
    """The `Engine` of a Spark session.

    Attributes:
        session: A classic one, or one of Spark Connect.
        scratch: The folder or URI for broadcasts.
        is_local: Whether every task runs on this machine, as this user.
    """

    session: "SparkSession"
    scratch: str
    is_local: bool
    min_tasks: int = _MIN_TASKS

    def distribute(self, table: pa.Table, tasks: int = 1, size: int = 0) -> "SparkDataset":
        dealing = partial(_deal_rows, self.broadcast(table), tasks)
        return self._number_tasks(tasks, dealing, table.schema)

    def broadcast(self, value: T) -> FileBroadcast[T]:
        return FileBroadcast(value, self.scratch)

    def read(self, parts: Sequence[Part], schema: pa.Schema) -> "SparkDataset":
        packs = pack_files(parts, [part.size for part in parts], self.min_tasks) or [[]]
        return self._number_tasks(len(packs), partial(_read_packs, packs, schema), schema)

    def query(self, sql: str) -> Query:
        from pyspark.errors import AnalysisException
        from pyspark.sql.pandas.types import to_arrow_schema

        try:
            # As a subquery, it cannot be a command such as DROP TABLE.
            frame = self.session.sql("SELECT * FROM (\n" + sql.strip().removesuffix(";") + "\n)")
            # As text, a time keeps the session's zone, and so falls on the user's own day.
            times = [name for name, kind in frame.dtypes if kind == "timestamp"]
            frame = frame.withColumns({name: frame[f"`{name}`"].cast("string") for name in times})
            [totals] = frame.selectExpr(_CHECKSUM).collect()
        except AnalysisException as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"Spark cannot run this query: {reason}") from None
        schema = to_arrow_schema(frame.schema)
        return Query(SparkDataset(frame, join_batches, schema), f"{frame.dtypes} {totals[0]}")

    def shards_for(self, tokens: int) -> int:
        setting = self.session.conf.get(SHARD_TOKENS, None) or str(DEFAULT_SHARD_TOKENS)
        if not setting.isdecimal() or not int(setting):
            raise UserError(f"{SHARD_TOKENS} must be a whole number above 0, not {setting!r}")
        return 1 + tokens // int(setting)

    def has_room_for_fork(self, tokens: int) -> bool:
        return False  # a fork could not share the session

    def _number_tasks(self, tasks: int, compute: TaskFunction, schema: pa.Schema) -> "SparkDataset":
        """Return a dataset with exactly so many tasks, each given its number as the column `id`."""
        return SparkDataset(self.session.range(0, tasks, 1, tasks), compute, schema)


@dataclass(frozen=True)
class SparkDataset:
    """A `Dataset` as a DataFrame, and the function that each of its tasks has yet to apply."""

    frame: "DataFrame"
    compute: TaskFunction
    schema: pa.Schema
    others: tuple[Self, ...] = ()  # the rest of a union

    def map_batches(
        self, function: BatchFunction, schema: pa.Schema, *, in_python: bool = False
    ) -> Self:
        return self.map_tasks(partial(map_each, function), schema)

    def map_tasks(self, function: TaskFunction, schema: pa.Schema) -> Self:
        others = tuple(other.map_tasks(function, schema) for other in self.others)
        return type(self)(self.frame, partial(_compose, self.compute, function), schema, others)

    def sum_by_key(self, *keys: str) -> Self:
        from pyspark.sql.pandas.types import from_arrow_schema

        sums = [name for name in self.schema.names if name not in keys]
        rows = self._to_frame(from_arrow_schema(self.schema))
        summed = rows.groupBy(*keys).sum(*sums).toDF(*keys, *sums).select(self.schema.names)
        return type(self)(summed, partial(_join_as, self.schema), self.schema)

    def apply_per_shard(self, function: BatchFunction, schema: pa.Schema) -> Self:
        packed = self.map_batches(partial(_pack_by_shard, self.schema), _BLOCKS)
        grouped = packed._to_frame(_SPARK_BLOCKS).repartition("shard").sortWithinPartitions("shard")
        shards = type(self)(grouped, partial(_unpack_by_shard, self.schema), self.schema)
        return shards.map_batches(function, schema)

    def union(self, other: Self) -> Self:
        return replace(self, others=(*self.others, other))

    def collect(self) -> pa.Table:
        packed = self.map_batches(partial(_pack, self.schema, 0), _BLOCKS)
        with _reraise_user_errors():
            return _unpack(self.schema, packed._to_frame(_SPARK_BLOCKS).toArrow()["block"])

    def _to_frame(self, schema: "StructType | str") -> "DataFrame":
        frame = self.frame.mapInArrow(partial(_run_task, self.compute), schema)
        for other in self.others:
            frame = frame.union(other._to_frame(schema))
        return frame


def _run_task(compute: TaskFunction, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Compute a task's rows, marking any fault of the user's so that the driver can raise it."""
    use_one_core()  # Spark already runs a task on each
    freeze_loaded_tables()  # Spark collects garbage after every task, and reuses the worker
    reuse_freed_memory()
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        with collect_rarely():
            for rows in compute(map(pa.table, batches)):
                yield from rows.to_batches()
    except (UserError, OSError) as error:
        fault = error if isinstance(error, UserError) else UserError(str(error))
        raise UserError(f"(lmforge refused: {fault.to_json().encode().hex()}.) {error}") from None


@contextmanager
def _reraise_user_errors() -> Iterator[None]:
    """Raise a worker's UserError here, as the local engine does."""
    try:
        yield
    except Exception as error:
        refusal = _REFUSAL.search(str(error))
        if refusal:
            raise UserError.from_json(bytes.fromhex(refusal[1]).decode()) from None
        raise


def _compose(
    first: TaskFunction, second: TaskFunction, batches: Iterator[pa.Table]
) -> Iterable[pa.Table]:
    return second(iter(first(batches)))


def _list_numbers(batches: Iterator[pa.Table]) -> list[int]:
    return [number for rows in batches for number in rows["id"].to_pylist()]


def _deal_rows(
    table: FileBroadcast[pa.Table], tasks: int, batches: Iterator[pa.Table]
) -> Iterator[pa.Table]:
    for task in _list_numbers(batches):
        yield table.value.take(np.arange(task, len(table.value), tasks))


def _read_packs(
    packs: list[list[Part]], schema: pa.Schema, batches: Iterator[pa.Table]
) -> Iterator[pa.Table]:
    return read_parts(chain.from_iterable(packs[task] for task in _list_numbers(batches)), schema)


def _join_as(schema: pa.Schema, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    return (rows.combine_chunks().cast(schema) for rows in join_batches(batches))


def _pack(schema: pa.Schema, shard: int, rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows as _BLOCKS of one shard."""
    block_rows = math.ceil(len(rows) * _BLOCK_BYTES / max(rows.nbytes, 1))
    batches = rows.cast(schema).to_batches(max(block_rows, 1))
    blocks = [batch.serialize().to_pybytes() for batch in batches]
    yield pa.table([[shard] * len(blocks), blocks], schema=_BLOCKS)


def _pack_by_shard(schema: pa.Schema, rows: pa.Table) -> Iterator[pa.Table]:
    by_shard = rows.sort_by("shard").combine_chunks()
    shards, starts, sizes = np.unique(by_shard["shard"], return_index=True, return_counts=True)
    slices = zip(shards.tolist(), map(by_shard.slice, starts, sizes), strict=True)
    packed = (blocks for shard, its_rows in slices for blocks in _pack(schema, shard, its_rows))
    yield pa.concat_tables([_BLOCKS.empty_table(), *packed]).combine_chunks()


def _unpack(schema: pa.Schema, blocks: Iterable[pa.BinaryScalar]) -> pa.Table:
    batches = (pa.ipc.read_record_batch(block.as_buffer(), schema) for block in blocks)
    return pa.Table.from_batches(batches, schema)


def _unpack_by_shard(schema: pa.Schema, batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Yield all the rows of each shard, given _BLOCKS in the order of their shards."""
    blocks = chain.from_iterable(
        zip(rows["shard"].to_pylist(), rows["block"], strict=True) for rows in batches
    )
    for _, of_shard in groupby(blocks, itemgetter(0)):
        yield _unpack(schema, map(itemgetter(1), of_shard)).combine_chunks()
