"""Open the local or the Spark engine, together with its stage cache."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmforge.core.errors import UserError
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
    """An engine with its work folder, which must not be in the output folder `outside`."""
    if work and outside and Path(work).resolve().is_relative_to(Path(outside).resolve()):
        raise UserError("--work holds raw queries, so it must be outside the output folder")
    if spark is None:
        if work and is_uri(work):
            raise UserError("without --spark, --work must be a folder on this machine")
        with open_local_engine(memory) as engine:
            yield StageCache(engine, str(work or open_default_folder()), progress)
        return
    if memory:
        raise UserError("--memory is for the local engine; on Spark, set spark.executor.memory")
    with open_spark_engine(None if spark == SUBMITTED else spark) as cluster:
        if not work and not cluster.is_local:
            raise UserError("give --work a folder or URI that every executor can reach")
        yield StageCache(cluster, str(work or open_default_folder()), progress)
