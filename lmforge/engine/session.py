"""Open the local or the Spark engine, together with its stage cache."""

from collections.abc import Iterator
from contextlib import contextmanager

from lmforge.core.errors import UserError, option
from lmforge.core.locations import Location, format_location
from lmforge.core.progress import Progress, silent
from lmforge.engine.cache import StageCache, open_default_folder
from lmforge.engine.local import open_local_engine
from lmforge.engine.spark import open_spark_engine
from lmforge.engine.spark_session import Spark
from lmforge.io.stores import check_bucket, is_within


@contextmanager
def open_stage_cache(
    spark: "Spark | None" = None,
    work: Location | None = None,
    memory: int | None = None,
    progress: Progress = silent,
    outside: Location | None = None,
) -> Iterator[StageCache]:
    """Open an engine, and yield its stage cache.

    Args:
        spark: As for `open_session`, or None for the local engine.
        work: The folder or URI for the stages. By default, the user's cache.
        memory: The bytes that the local engine may use.
        progress: Shows the long steps.
        outside: The output folder, which must not hold `work`.

    Raises:
        UserError: The arguments do not go together.
        MissingDependency: Spark is asked for, and PySpark or Java is not installed.
    """
    folder = format_location(work).rstrip("/") if work else None
    if folder:
        check_bucket(folder)
    if folder and outside and is_within(folder, outside):
        raise UserError(
            option("work") + " holds raw queries, so it must be outside the output folder"
        )
    if spark is not None and memory:
        raise UserError(
            option("memory") + " is for the local engine; on Spark, set spark.executor.memory"
        )
    with open_local_engine(memory) if spark is None else open_spark_engine(spark, folder) as engine:
        yield StageCache(engine, folder or open_default_folder(), progress)
