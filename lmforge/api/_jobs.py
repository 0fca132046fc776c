"""Run a recipe's pipeline up to one stage, for the spark-submit jobs.

Each function first runs whatever earlier stage is not in the cache.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lmforge.api._build import build
from lmforge.asr.eval_sets import EvalSets
from lmforge.core.locations import format_location, is_uri
from lmforge.core.progress import Progress
from lmforge.engine.session import open_stage_cache
from lmforge.engine.spark_session import SUBMITTED
from lmforge.io.atomic import atomic_write
from lmforge.io.stores import check_bucket, make_folder, open_output
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.pipeline.runner import Pipeline
from lmforge.pipeline.write_arpa import write_arpa_parts
from lmforge.recipe import read_recipe


class Job(NamedTuple):
    """A recipe's path, the folder or URI of its stages, and how to show progress."""

    recipe: Path
    work: str | None
    progress: Progress


@contextmanager
def _open_pipeline(job: Job, output: str | None = None) -> Iterator[Pipeline]:
    recipe = read_recipe(job.recipe)
    with open_stage_cache(SUBMITTED, job.work, progress=job.progress, outside=output) as stages:
        yield Pipeline(stages, recipe, EvalSets.from_recipe(recipe).transcripts)


def run_build(job: Job, output: Path) -> dict[str, Any]:
    """Make the whole build in a folder or at a URI, and return its report."""
    return build(job.recipe, output, spark=SUBMITTED, work=job.work, progress=job.progress)


def normalize_sources(job: Job) -> list[tuple[str, int, int, str]]:
    """Return each source's name, its kept and dropped records, and where its spoken text is."""
    with _open_pipeline(job) as pipeline:
        return [
            (name, source.stats.kept, source.stats.drops.total(), source.stage.location)
            for name, source in pipeline.corpus.sources.items()
        ]


def count_ngrams(job: Job) -> list[tuple[str, str, str]]:
    """Return each kind of unit, where its n-gram counts are, and where its word ids are."""
    rows: list[tuple[str, str, str]] = []
    with _open_pipeline(job) as pipeline:
        for units in pipeline.recipe.all_units:
            counts = pipeline.model(units).counts
            rows.append((units, counts.stage.location, counts.words.location))
    return rows


def estimate_mixtures(job: Job) -> list[tuple[str, str]]:
    """Return each kind of unit, and where the shards of its mixture are."""
    with _open_pipeline(job) as pipeline:
        return [
            (units, pipeline.model(units).mixture.stage.location)
            for units in pipeline.recipe.all_units
        ]


def write_pruned(job: Job, output: Path) -> None:
    """Write the first pass's pruned model as an ARPA file, on the driver or at a URI."""
    check_bucket(output)
    with _open_pipeline(job) as pipeline:
        write = (
            _upload_when_whole
            if is_uri(output)
            else partial(atomic_write, inputs=pipeline.recipe.inputs)
        )
        with write(output) as file:
            write_arpa(pipeline.first_pass.prune(pipeline.recipe.model.size), file)


@contextmanager
def _upload_when_whole(uri: Path) -> Iterator[BinaryIO]:
    with tempfile.TemporaryDirectory() as folder:
        local = Path(folder, uri.name)
        with atomic_write(local) as file:
            yield file
        make_folder(format_location(uri.parent))
        with local.open("rb") as source, open_output(uri) as target:
            shutil.copyfileobj(source, target)


def write_unpruned(job: Job, location: str) -> None:
    """Write the first pass's whole mixture as ARPA text in parts, under a new folder or URI."""
    check_bucket(location)
    with _open_pipeline(job, location) as pipeline:
        mixture = pipeline.first_pass.mixture
        with pipeline.stages.progress("Writing the unpruned model"):
            write_arpa_parts(pipeline.stages, mixture, location)
