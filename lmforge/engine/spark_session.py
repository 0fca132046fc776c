"""Open a Spark session: one that is started here, spark-submit's, the user's, or Spark Connect."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TypeAlias

from lmforge.core.errors import MissingDependency, UserError, option

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Spark: TypeAlias = "str | SparkSession"  # a master, an sc:// address, SUBMITTED or a session

SUBMITTED = "submitted"  # the session that is running, or the one that spark-submit has set up
CONNECT_SECONDS = 20  # Spark's own client would retry for ten minutes
_INSTALL = " needs pyspark 4: install lmforge with its extra, [spark]"

# These are for the time of a build, unless the user has set them.
_SESSION_DEFAULTS = {
    # A row is a block of up to a quarter of a megabyte.
    "spark.sql.execution.arrow.maxRecordsPerBatch": 500,
    "spark.sql.execution.arrow.maxBytesPerBatch": 16 << 20,
    # Python does far more work for each byte than Spark expects when it sizes tasks.
    "spark.sql.adaptive.advisoryPartitionSizeInBytes": 32 << 20,
    "spark.sql.adaptive.coalescePartitions.minPartitionSize": 256 << 10,
    # The JVM only passes blocks on, so compiling code for each stage would not repay its time.
    "spark.sql.codegen.wholeStage": "false",
}
# These are for a JVM that is started here, or by spark-submit.
_DRIVER_DEFAULTS = {
    "spark.driver.maxResultSize": 0,  # what is collected is bounded by the recipe's sizes
    "spark.ui.showConsoleProgress": "false",
}
_LOCAL_DEFAULTS = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "3g",
    "spark.ui.enabled": "false",
    "spark.log.level": "OFF",
}


@contextmanager
def open_session(spark: Spark) -> Iterator["SparkSession"]:
    """Yield a session with lmforge's settings. One that was running already is left as it was.

    Raises:
        MissingDependency: PySpark or Java is not installed.
        UserError: A Spark Connect server does not answer, or Spark is older than version 4.
    """
    try:
        from pyspark.sql import SparkSession
    except ImportError:
        raise MissingDependency(option("spark") + _INSTALL) from None

    running = SparkSession.getActiveSession()
    if not isinstance(spark, str):
        session = running = spark
    elif spark == SUBMITTED and running:
        session = running
    else:
        address = os.environ.get("SPARK_REMOTE", spark) if spark == SUBMITTED else spark
        session = _connect(address) if address.startswith("sc://") else _start(address)
    try:
        if int(session.version.partition(".")[0]) < 4:
            raise UserError(f"lmforge needs Spark 4, and this is Spark {session.version}")
        with _set_defaults(session, _SESSION_DEFAULTS):
            yield session
    finally:
        if session is not running:
            session.stop()


def is_local(session: "SparkSession") -> bool:
    """Return whether the session's tasks run on this machine, as this user."""
    is_connect = ".connect." in type(session).__module__
    return not is_connect and _is_local_master(session.conf.get("spark.master"))


def _is_local_master(master: str | None) -> bool:
    return (master or "").partition("[")[0] == "local"


def _connect(address: str) -> "SparkSession":
    try:
        import grpc
        from pyspark.sql.connect.client import DefaultChannelBuilder
        from pyspark.sql.connect.session import SparkSession
    except ImportError:
        raise MissingDependency(option("spark") + _INSTALL) from None

    server = address.partition("/;")[0]  # what follows may hold a token
    try:
        with DefaultChannelBuilder(address).toChannel() as channel:
            grpc.channel_ready_future(channel).result(CONNECT_SECONDS)
    except ValueError:
        raise UserError(option("spark") + " must be like sc://HOST:PORT/;NAME=VALUE") from None
    except grpc.FutureTimeoutError:
        raise UserError("no Spark Connect server answers; check the address", server) from None
    return SparkSession(address)  # type: ignore[return-value]


def _start(master: str) -> "SparkSession":
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        problem = " needs Java 17 or later: install openjdk-17-jre-headless"
        raise MissingDependency(option("spark") + problem)
    builder = SparkSession.builder
    if master != SUBMITTED:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        builder = builder.master(master).appName("lmforge")
    if _is_local_master(master):  # the JVM must start with these settings, so it is not started yet
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    else:
        SparkContext._ensure_initialized()  # so that SparkConf sees the user's settings
    given = SparkConf()
    local = _is_local_master(given.get("spark.master") if master == SUBMITTED else master)
    for key, value in (_DRIVER_DEFAULTS | (_LOCAL_DEFAULTS if local else {})).items():
        if not given.contains(key):
            builder = builder.config(key, str(value))
    return builder.getOrCreate()


@contextmanager
def _set_defaults(session: "SparkSession", defaults: Mapping[str, object]) -> Iterator[None]:
    from pyspark.errors import PySparkException

    changed = []
    for key, value in defaults.items():
        with suppress(PySparkException):  # a managed cluster may keep a setting to itself
            if session.conf.get(key, None) is None:
                session.conf.set(key, str(value))
                changed.append(key)
    try:
        yield
    finally:
        with suppress(Exception):  # the session may be lost, and the build's own error says why
            for key in changed:
                session.conf.unset(key)
