"""Compare two builds, in order to decide whether to ship the new one."""

from collections.abc import Sequence
from pathlib import Path

from lmforge.asr.eval_sets import EvalSets
from lmforge.builds.folder import MANIFEST, BuildDir
from lmforge.core.errors import UserError
from lmforge.core.progress import Progress, silent
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.engine.session import open_stage_cache
from lmforge.io.files import Location
from lmforge.pipeline.prepare import normalize_test_set
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import TextFiles, make_held_out_table, parse_recipe, read_recipe
from lmforge.workflows import compare as compare_workflow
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
    before, after = BuildDir(old), BuildDir(new)
    if before.locale != after.locale:
        raise UserError(f"{old} is for {before.locale.name}, and {new} for {after.locale.name}")
    if recipe is None:
        rules = parse_recipe(after.manifest["recipe"], str(Path(new, MANIFEST)))
    else:
        rules = read_recipe(Path(recipe), after.locale.name)
    given = {
        str(path): TextFiles.model_validate(make_held_out_table(path, options)) for path in tests
    }

    with open_stage_cache(spark, work, progress=progress) as stages:
        eval_sets = EvalSets.from_recipe(rules)
        pipeline = Pipeline(stages, rules, eval_sets.transcripts)
        eval_sets.check()
        if not given and rules.holds_out_test:
            texts = pipeline.corpus.tests
        else:
            texts = {
                name: normalize_test_set(stages, f"test {name}", text, after.processor.normalizer)
                for name, text in (given or rules.evaluate.test).items()
            }
    if not (texts or rules.evaluate.speech):
        raise UserError("the recipe has no test text to compare on; give some with --test")
    with progress("Measuring both builds"):
        return compare_workflow.compare(before, after, texts, eval_sets, rules.compare)
