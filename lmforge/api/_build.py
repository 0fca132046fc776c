"""Build from a recipe or from a bare log, on this machine or on Spark."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lmforge.asr.eval_sets import EvalSets
from lmforge.core.errors import UserError
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.core.progress import Progress, silent
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.engine.retention import retain_stages
from lmforge.engine.session import open_stage_cache
from lmforge.engine.spark_session import Spark
from lmforge.io.files import Location, get_extension
from lmforge.io.published import open_output_folder
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import Recipe, make_held_out_table, parse_recipe, read_recipe
from lmforge.workflows import build as build_workflow

GENERAL_TEXT = {"yue": "ctcpc", "cmn": "mandarin-words"}  # built-in corpora, by language


def build(
    recipe: Recipe | Path | str,
    output: Location,
    *,
    spark: "Spark | None" = None,
    work: Location | None = None,
    memory: int | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Make a build from a recipe, and return what its report.json holds.

    Args:
        recipe: A recipe, or the path or URI of its TOML file.
        output: The build's folder or URI. One that is there already is replaced only on success.
        spark: A Spark master such as "local[2]", a Spark Connect address such as "sc://host", or a
            SparkSession. By default the local engine runs.
        work: A folder or URI for finished stages. By default they go to the user's cache.
        memory: The bytes that the local engine's processes may use together.
        progress: Each long step runs within `progress(description)`.

    Returns:
        Plain data. `Report.model_validate` gives it back with typed fields.

    Raises:
        UserError: If the recipe or one of its files cannot be used.
    """
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(Path(recipe))
    with (
        open_output_folder(output) as folder,
        open_stage_cache(spark, work, memory, progress, outside=output) as stages,
    ):
        eval_sets = EvalSets.from_recipe(recipe)
        pipeline = Pipeline(stages, recipe, eval_sets.transcripts)
        with retain_stages(stages.folder, recipe.model_dump_json(), stages.used):
            return build_workflow.build(pipeline, eval_sets, folder).as_dict()


def recipe_for(
    inputs: Sequence[Location],
    locale: str | None = None,
    options: ReadOptions = PLAIN,
    dev: Location | None = None,
    test: Sequence[Location] = (),
    *,
    public: bool = False,
    names: Sequence[Location] = (),
) -> Recipe:
    """Return the recipe in a .toml file, or the default recipe for some logs.

    The default holds out whichever of dev and test text is not given, and offers the built-in
    general text, if the language has one, as an optional source.

    Args:
        inputs: One recipe, or the logs' files, folders and globs.
        locale: Overrides the recipe's, or the default.
        options: How to read the logs.
        dev: Raw text to tune on.
        test: Files of raw text to measure on.
        public: Whether the logs and test text hold nothing private, so that all may be kept.
        names: Files, folders and globs of names that must be recognised.

    Raises:
        UserError: If the recipe is invalid, or comes with arguments that are for logs.
    """
    if any(get_extension(path) == ".toml" for path in inputs):
        if len(inputs) > 1 or options != PLAIN or dev or test or public or names:
            raise UserError("a recipe names its own inputs and their options; give it alone")
        return read_recipe(Path(inputs[0]), locale)
    declared = {"public": True} if public else {}
    log = {"path": list(map(str, inputs)), **options.given, "hold_out": "auto", **declared}
    corpus = GENERAL_TEXT.get(get_locale(locale or DEFAULT_LOCALE).language)
    # Its trigrams seen once would quadruple a small log's model, for 3% in perplexity.
    general = {"corpus": corpus, "prose": True, "optional": True, "cutoffs": [1, 1, 2]}
    sources = {"log": log, "general": general} if corpus else {"log": log}
    if names:
        sources["names"] = {"names": list(map(str, names))}
    table = {
        "sources": sources,
        "evaluate": {
            "dev": dev and make_held_out_table(dev, options),
            "test": {str(path): make_held_out_table(path, options) | declared for path in test},
        },
    }
    return parse_recipe(table | ({"locale": locale} if locale else {}), "the command line")
