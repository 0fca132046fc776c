"""Compare two builds, in order to decide whether to ship the new one."""

from collections.abc import Sequence
from pathlib import Path

from lmforge.asr.eval_sets import EvalSets
from lmforge.builds.folder import MANIFEST, BuildDir
from lmforge.core.errors import UserError, option
from lmforge.core.progress import Progress, silent
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.engine.session import open_stage_cache
from lmforge.io.files import Location
from lmforge.lexicon.phrases import PhraseList, read_names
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
    must_recognize: Location | None = None,
    options: ReadOptions = PLAIN,
    recipe: Path | str | None = None,
    spark: str | None = None,
    work: Location | None = None,
    progress: Progress = silent,
) -> Comparison:
    """Measure two builds alike. The new one is safe to ship if the result's `past` is empty.

    Args:
        old: The build in use.
        new: The build to ship.
        tests: Files of raw text, in place of the recipe's test text.
        must_recognize: A file of queries that the new build must recognise from their syllables,
            in place of the recipe's. It has the form of a list of names.
        options: How to read `tests`, and the encoding of `must_recognize`.
        recipe: The recipe that gives the limits and test sets. By default, the new build's.
        spark: As for `build`. It is used to hold test text out of a log again.
        work: As for `build`.
        progress: As for `build`.

    Raises:
        UserError: The builds are for different locales, or there is nothing to compare them on.
    """
    old_build = BuildDir(old)
    new_build = BuildDir(new)
    locale = new_build.locale
    if old_build.locale != locale:
        raise UserError(f"{old} is for {old_build.locale.name}, and {new} for {locale.name}")
    if recipe is None:
        parsed = parse_recipe(new_build.manifest.recipe, str(Path(new, MANIFEST)))
    else:
        parsed = read_recipe(Path(recipe), locale.name)
    given = {
        str(path): TextFiles.model_validate(make_held_out_table(path, options)) for path in tests
    }
    normalizer = new_build.processor.normalizer
    required = PhraseList()
    if must_recognize:
        required = read_names(str(must_recognize), options.encoding, normalizer)
    elif parsed.compare.must_recognize:
        required = read_names(parsed.compare.must_recognize, PLAIN.encoding, normalizer)

    eval_sets = EvalSets.from_recipe(parsed)
    eval_sets.check()
    with open_stage_cache(spark, work, progress=progress) as stages:
        if not given and parsed.holds_out_test:
            texts = Pipeline(stages, parsed, eval_sets.transcripts).corpus.tests
        else:
            texts = {
                name: normalize_test_set(stages, f"test {name}", files, normalizer)
                for name, files in (given or parsed.evaluate.test).items()
            }
    if not (texts or parsed.evaluate.speech or required.phrases):
        problem = "the recipe has no test text to compare on"
        raise UserError(f"{problem}; give some with " + option("tests"))
    with progress("Measuring both builds"):
        return compare_workflow.compare(
            old_build, new_build, texts, eval_sets, parsed.compare, required
        )
