"""Build and measure a recipe under many settings, in order to choose a model."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lmforge.core.progress import Progress, silent
from lmforge.engine.session import open_stage_cache
from lmforge.io.atomic import atomic_directory
from lmforge.io.files import Location
from lmforge.recipe import Recipe, read_recipe
from lmforge.report.pages.rendering import render_sweep
from lmforge.workflows import sweep as sweep_workflow

_ROWS = "sweep.json"
_PAGE = "sweep.html"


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
) -> list[dict[str, Any]]:
    """Build and measure a recipe's first pass with every combination of the given settings.

    Args:
        recipe: A recipe with test text or speech, or its path.
        output: The folder for sweep.json, and for the plots in sweep.html.
        units: Any of "char", "word" and "subword". By default, the recipe's.
        orders: N-gram orders. By default, the recipe's.
        smoothings: Any of "tuned", "kneser-ney" and "katz". By default, the recipe's.
        sizes: Numbers of n-grams. By default, four up to the recipe's.
        spark: As for `build`.
        work: As for `build`.
        memory: As for `build`.
        progress: As for `build`.

    Returns:
        What sweep.json holds: a row for each model and test set, with the fields of `SweepRow`.

    Raises:
        UserError: A setting is not valid, there are too many models, or there is no test set.
    """
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(Path(recipe))
    grid = sweep_workflow.SweepGrid(units, orders, smoothings, sizes)
    sweep_workflow.plan_sweep(recipe, grid)  # a bad grid is refused before the engine starts
    with (
        atomic_directory(Path(output), _ROWS, recipe.inputs) as folder,
        open_stage_cache(spark, work, memory, progress, outside=output) as stages,
    ):
        rows = list(sweep_workflow.sweep(stages, recipe, grid))
        data = [row.as_dict() for row in rows]
        (folder / _ROWS).write_bytes(json.dumps(data, ensure_ascii=False, indent=1).encode())
        (folder / _PAGE).write_bytes(render_sweep(rows).encode())
    return data
