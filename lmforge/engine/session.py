"""Open the local or the Spark engine, together with its stage cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmforge.core.errors import UserError, option
from lmforge.core.progress import Progress, silent
from lmforge.engine.cache import StageCache, open_default_folder
from lmforge.engine.local import open_local_engine
from lmforge.engine.spark import open_spark_engine
from lmforge.io.files import Location, is_uri

SUBMITTED = "submitted"  # for `spark`: the master and settings that spark-submit gave


@contextmanager
def open_stage_cache(
    spark: str | None = None,
    work: Location | None = None,
    memory: int | None = None,
    progress: Progress = silent,
    outside: Path | str | None = None,
) -> Iterator[StageCache]:
    """Open an engine, and yield its stage cache.

    Args:
        spark: A Spark master, SUBMITTED, or None for the local engine.
        work: The folder or URI for the stages. By default, the user's cache.
        memory: The bytes that the local engine may use.
        progress: Shows the long steps.
        outside: The output folder, which must not hold `work`.

    Raises:
        UserError: The arguments do not go together.
        MissingDependency: Spark is asked for, and PySpark or Java is not installed.
    """
    if work and outside and Path(work).resolve().is_relative_to(Path(outside).resolve()):
        raise UserError(
            option("work") + " holds raw queries, so it must be outside the output folder"
        )
    if spark is None:
        if work and is_uri(work):
            problem = option("work") + " must be a folder on this machine"
            raise UserError("without " + option("spark") + ", " + problem)
        with open_local_engine(memory) as engine:
            yield StageCache(engine, str(work or open_default_folder()), progress)
        return
    if memory:
        raise UserError(
            option("memory") + " is for the local engine; on Spark, set spark.executor.memory"
        )
    with open_spark_engine(None if spark == SUBMITTED else spark) as cluster:
        if not work and not cluster.is_local:
            raise UserError(
                "give " + option("work") + " a folder or URI that every executor can reach"
            )
        yield StageCache(cluster, str(work or open_default_folder()), progress)
