"""Build and measure a recipe under many settings, in order to choose a model."""

import json
from collections.abc import Sequence
from pathlib import Path

from lmforge.core.progress import Progress, silent
from lmforge.engine.session import open_stage_cache
from lmforge.io.atomic import atomic_directory
from lmforge.io.files import Location
from lmforge.metrics.error_rate import Metrics
from lmforge.recipe import Recipe, read_recipe
from lmforge.report.pages.rendering import render_sweep
from lmforge.workflows import sweep as sweep_workflow

_ROWS, _PAGE = "sweep.json", "sweep.html"


def sweep(
    recipe: Recipe | Path | str,
    output: Path | str,
    *,
    units: Sequence[str] = (),
    orders: Sequence[int] = (),
    smoothings: Sequence[str] = (),
    sizes: Sequence[int] = (),
    spark: str | None = None,
    work: Location | None = None,
    memory: int | None = None,
    progress: Progress = silent,
) -> list[Metrics]:
    """Measure every combination, and give a row for each model and test set.

    The folder `output` gets the rows as sweep.json, and their plots as sweep.html. The last four
    arguments are as for `build`.
    """
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(Path(recipe))
    grid = sweep_workflow.SweepGrid(units, orders, smoothings, sizes)
    sweep_workflow.plan_sweep(recipe, grid)
    with (
        atomic_directory(Path(output), _ROWS, recipe.inputs) as folder,
        open_stage_cache(spark, work, memory, progress, outside=output) as stages,
    ):
        rows = list(sweep_workflow.sweep(stages, recipe, grid))
        (folder / _ROWS).write_bytes(json.dumps(rows, ensure_ascii=False, indent=1).encode())
        (folder / _PAGE).write_bytes(render_sweep(rows).encode())
    return rows
