"""The engine for a cluster: the same functions, on Spark DataFrames through Arrow."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

import pyarrow as pa

from lmforge.core.errors import MissingDependency, UserError, option
from lmforge.engine.base import (
    BATCH_ROWS,
    BatchFunction,
    Broadcast,
    Dataset,
    Part,
    TaskFunction,
    map_each,
)
from lmforge.engine.keys import digest_installation
from lmforge.io.files import is_uri

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

T = TypeVar("T")

SHARD_TOKENS = "spark.lmforge.shardTokens"
_DEFAULTS = {
    SHARD_TOKENS: 4_000_000,
    "spark.sql.execution.arrow.maxRecordsPerBatch": BATCH_ROWS,
    "spark.sql.execution.arrow.maxBytesPerBatch": 16 << 20,
    # A row of n-grams is a quarter of a megabyte, so Spark's usual 4,096 would not fit.
    "spark.sql.parquet.columnarReaderBatchSize": 128,
    "spark.hadoop.parquet.block.size": 32 << 20,
    # Python does far more work for each byte than Spark expects when it sizes tasks.
    "spark.sql.files.maxPartitionBytes": 32 << 20,
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": 16 << 20,
    "spark.sql.adaptive.coalescePartitions.minPartitionSize": 256 << 10,
    "spark.driver.maxResultSize": 0,  # what is collected is bounded by the recipe's sizes
    "spark.executorEnv.NUMBA_NUM_THREADS": 1,  # Spark already runs a task on each core
    "spark.ui.showConsoleProgress": "false",
}
_LOCAL = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.ui.enabled": "false",
    "spark.log.level": "OFF",
}
_GLOB_CHARACTER = re.compile(r"[*?[\]{}]")
# A worker's exception reaches the driver only as text, inside a Java stack trace. So a UserError
# travels as JSON in hex, which no escaping on the way can change.
_REFUSAL = re.compile(r"lmforge refused: ([0-9a-f]+)\.")


@contextmanager
def open_spark_engine(master: str | None = None) -> Iterator["SparkEngine"]:
    """Open a Spark session, with lmforge's defaults for whatever the user has not set.

    Args:
        master: Such as "local[*]". By default, the one that spark-submit gave.

    Raises:
        MissingDependency: PySpark or Java is not installed.
        UserError: The executors lack this version of lmforge.
    """
    try:
        from pyspark import SparkConf, SparkContext
        from pyspark.sql import SparkSession
    except ImportError:
        problem = " needs pyspark: install lmforge with its extra, [spark]"
        raise MissingDependency(option("spark") + problem) from None
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        problem = " needs Java 17 or later: install openjdk-17-jre-headless"
        raise MissingDependency(option("spark") + problem)

    running = SparkSession.getActiveSession()
    builder = SparkSession.builder
    if master:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.master(master).appName("lmforge")
    if _is_local(master):  # the JVM must start with these settings, so it is not started yet
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    else:
        SparkContext._ensure_initialized()  # so that SparkConf sees the user's settings
    given = SparkConf()
    is_local = _is_local(master or given.get("spark.master"))
    for key, value in (_DEFAULTS | (_LOCAL if is_local else {})).items():
        if not given.contains(key):
            builder = builder.config(key, str(value))
    session = builder.getOrCreate()
    try:
        engine = SparkEngine(session)
        if not engine.is_local:
            _check_executors(session)
        yield engine
    finally:
        if not running:
            session.stop()


def _is_local(master: str | None) -> bool:
    return (master or "").partition("[")[0] == "local"


def _check_executors(session: "SparkSession") -> None:
    """Refuse executors whose lmforge differs from the driver's in any file.

    Other code or tables there would give a model that does not fit the text processor.
    """
    module = digest_installation.__module__
    function = digest_installation.__name__

    def digest(_: object) -> str:  # nested, so that it arrives where lmforge does not
        try:
            return str(getattr(import_module(module), function)())
        except ImportError:
            return ""
        except AttributeError:
            return "another version"

    [theirs] = session.sparkContext.parallelize([0], 1).map(digest).collect()
    if theirs != digest_installation():
        problem = "have another version of lmforge" if theirs else "cannot import lmforge"
        raise UserError(f"the executors {problem}; install this one there, or use make submit")


@dataclass(frozen=True)
class SparkEngine:
    """The `Engine` of a Spark session."""

    session: "SparkSession"

    @property
    def is_local(self) -> bool:
        return _is_local(self.session.sparkContext.master)

    def distribute(self, table: pa.Table, tasks: int = 1, size: int = 0) -> "SparkDataset":
        frame = self.session.createDataFrame(table)
        frame = frame.repartition(tasks) if tasks > 1 else frame.coalesce(1)
        return SparkDataset(frame, table.schema)

    def broadcast(self, value: T) -> Broadcast[T]:
        return self.session.sparkContext.broadcast(value)

    def read(self, parts: Sequence[Part], schema: pa.Schema) -> "SparkDataset":
        if not parts:
            return self.distribute(schema.empty_table())
        reader = self.session.read.schema(_to_spark_schema(schema))
        escaped = (_GLOB_CHARACTER.sub(r"\\\g<0>", _to_uri(part.location)) for part in parts)
        return SparkDataset(reader.parquet(*escaped), schema)

    def write_lines(self, data: Dataset, location: str) -> None:
        with _reraise_user_errors():
            cast(SparkDataset, data).frame.select("line").write.text(_to_uri(location))

    def shards_for(self, tokens: int) -> int:
        return 1 + tokens // int(self.session.conf.get(SHARD_TOKENS) or 0)


@dataclass(frozen=True)
class SparkDataset:
    """A `Dataset` as a DataFrame, with the Arrow schema that its batches are cast to."""

    frame: "DataFrame"
    schema: pa.Schema

    def map_batches(
        self, function: BatchFunction, schema: pa.Schema, *, in_python: bool = False
    ) -> Self:
        return self.map_tasks(partial(map_each, function), schema)

    def map_tasks(self, function: TaskFunction, schema: pa.Schema) -> Self:
        mapper = partial(_map, function, self.schema)
        return type(self)(self.frame.mapInArrow(mapper, _to_spark_schema(schema)), schema)

    def sum_by_key(self, *keys: str) -> Self:
        from pyspark.sql import functions

        sums = [functions.sum(name).alias(name) for name in self.schema.names if name not in keys]
        summed = self.frame.groupBy(*keys).agg(*sums).select(self.schema.names)
        return type(self)(summed, self.schema)

    def apply_per_shard(self, function: BatchFunction, schema: pa.Schema) -> Self:
        given = self.schema

        def apply(rows: pa.Table) -> pa.Table:
            return pa.concat_tables([schema.empty_table(), *_call(function, rows.cast(given))])

        grouped = self.frame.groupBy("shard")
        return type(self)(grouped.applyInArrow(apply, _to_spark_schema(schema)), schema)

    def union(self, other: Self) -> Self:
        return type(self)(self.frame.union(other.frame), self.schema)

    def collect(self) -> pa.Table:
        with _reraise_user_errors():
            return self.frame.toArrow().cast(self.schema)


def _to_uri(location: str) -> str:
    """Return a URI, in which a plain path is this machine's, whatever Hadoop's default is."""
    return location if is_uri(location) else f"file://{os.path.realpath(location)}"


def _to_spark_schema(schema: pa.Schema) -> Any:
    from pyspark.sql.pandas.types import from_arrow_schema

    return from_arrow_schema(schema)


def _map(
    function: TaskFunction, given: pa.Schema, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for rows in _call(function, (pa.table(batch).cast(given) for batch in batches)):
        yield from rows.to_batches(BATCH_ROWS)


def _call(function: Callable[[T], Iterable[pa.Table]], rows: T) -> Iterator[pa.Table]:
    """Call a task's function, marking any UserError so that the driver can raise it again."""
    try:
        yield from function(rows)
    except UserError as error:
        raise UserError(f"(lmforge refused: {error.to_json().encode().hex()}.) {error}") from None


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
