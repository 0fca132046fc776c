"""Choose a model, and decide whether to ship a build."""

import json
from collections.abc import Sequence
from pathlib import Path

from lmforge.api._build import open_stages
from lmforge.builds.folder import MANIFEST, Build
from lmforge.core.errors import UserError
from lmforge.core.progress import Progress, silent
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.atomic import replacing_folder
from lmforge.io.files import Location
from lmforge.metrics.error_rate import Figures
from lmforge.pipeline.prepare import spoken_set
from lmforge.pipeline.runner import Steps
from lmforge.recipe import Recipe, Text, held_out_table, parse_recipe, read_recipe
from lmforge.report.pages.rendering import sweep_page
from lmforge.workflows import compare as comparing
from lmforge.workflows import sweep as sweeping
from lmforge.workflows.compare import Comparison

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
) -> list[Figures]:
    """Measure every combination, and give a row for each model and test set.

    The folder `output` gets the rows as sweep.json, and their plots as sweep.html. The last four
    arguments are as for `build`.
    """
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(Path(recipe))
    grid = sweeping.Grid(units, orders, smoothings, sizes)
    sweeping.plan_sweep(recipe, grid)
    with (
        replacing_folder(Path(output), _ROWS, recipe.inputs) as folder,
        open_stages(spark, work, memory, progress, outside=output) as stages,
    ):
        rows = list(sweeping.sweep(stages, recipe, grid))
        (folder / _ROWS).write_bytes(json.dumps(rows, ensure_ascii=False, indent=1).encode())
        (folder / _PAGE).write_bytes(sweep_page(rows).encode())
    return rows


def compare(
    old: Path | str,
    new: Path | str,
    *,
    tests: Sequence[Location] = (),
    options: ReadOptions = PLAIN,
    recipe: Path | str | None = None,
    spark: str | None = None,
    work: Location | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Measure both builds alike. The new one is safe to ship if the result's `past` is empty.

    Limits and test sets are those of `recipe`, or else of the recipe that made the new build.
    Files of raw text in `tests` replace its test text.
    """
    before, after = Build(old), Build(new)
    if before.locale != after.locale:
        raise UserError(f"{old} is for {before.locale.name}, and {new} for {after.locale.name}")
    if recipe is None:
        rules = parse_recipe(after.manifest["recipe"], str(Path(new, MANIFEST)))
    else:
        rules = read_recipe(Path(recipe), after.locale.name)
    given = {str(path): Text.model_validate(held_out_table(path, options)) for path in tests}

    with open_stages(spark, work, progress=progress) as stages:
        steps = Steps(stages, rules)
        steps.material.check()
        if not given and rules.holds_out_test:
            texts = steps.prepared.tests
        else:
            texts = {
                name: spoken_set(stages, f"test {name}", text, after.processor.normalizer)
                for name, text in (given or rules.evaluate.test).items()
            }
    if not (texts or rules.evaluate.speech):
        raise UserError("the recipe has no test text to compare on; give some with --test")
    with progress("Measuring both builds"):
        return comparing.compare(before, after, texts, steps.material, rules.compare)
