"""Compare two builds, in order to decide whether to ship the new one."""

from collections.abc import Sequence
from pathlib import Path

from lmforge.asr.eval_sets import Material
from lmforge.builds.folder import MANIFEST, Build
from lmforge.core.errors import UserError
from lmforge.core.progress import Progress, silent
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.engine.session import open_stages
from lmforge.io.files import Location
from lmforge.pipeline.prepare import spoken_set
from lmforge.pipeline.runner import Steps
from lmforge.recipe import Text, held_out_table, parse_recipe, read_recipe
from lmforge.workflows import compare as comparing
from lmforge.workflows.compare import Comparison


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
        material = Material.from_recipe(rules)
        steps = Steps(stages, rules, material.transcripts)
        material.check()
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
        return comparing.compare(before, after, texts, material, rules.compare)
