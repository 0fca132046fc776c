"""Build from a recipe or from a bare log, on this machine or on Spark."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lmforge.core.errors import UserError
from lmforge.core.locale import DEFAULT_LOCALE, locale_named
from lmforge.core.progress import Progress, silent
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.engine.cache import Stages, default_folder
from lmforge.engine.local import local_engine
from lmforge.engine.spark import spark_engine
from lmforge.io.files import Location, extension, is_uri
from lmforge.pipeline.runner import Steps
from lmforge.recipe import Recipe, held_out_table, parse_recipe, read_recipe
from lmforge.report.measure import Report
from lmforge.workflows import build as flow

SUBMITTED = "submitted"  # for `spark`: the master and settings that spark-submit gave

GENERAL_TEXT = {"yue": "ctcpc", "cmn": "mandarin-words"}  # built-in corpora, by language


def build(
    recipe: Recipe | Path | str,
    output: Path | str,
    *,
    spark: str | None = None,
    work: Location | None = None,
    memory: int | None = None,
    progress: Progress = silent,
) -> Report:
    """Run the whole flow into the folder `output`, and return what its report.json holds.

    `spark` is a master, such as "local[2]" or "yarn". Finished stages are kept in `work`, or else
    in the user's cache. `memory` is the bytes that the local engine's processes may use together.
    Each long step runs within `progress(description)`.
    """
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(Path(recipe))
    with open_stages(spark, work, memory, progress, outside=output) as stages:
        return flow.build(Steps(stages, recipe), Path(output))


def recipe_for(
    inputs: Sequence[Location],
    locale: str | None = None,
    options: ReadOptions = PLAIN,
    dev: Location | None = None,
    test: Sequence[Location] = (),
    *,
    public: bool = False,
) -> Recipe:
    """Return the recipe in a .toml file, or the default recipe for some logs.

    The default holds out whichever of dev and test text is not given, and offers the built-in
    general text as an optional source.

    Args:
        inputs: One recipe, or the logs' files, folders and globs.
        locale: Overrides the recipe's, or the default.
        options: How to read the logs.
        dev: Raw text to tune on.
        test: Files of raw text to measure on.
        public: Whether the logs and test text hold nothing private, so that all may be kept.

    Raises:
        UserError: If the recipe is invalid, or comes with arguments that are for logs.
    """
    if any(extension(path) == ".toml" for path in inputs):
        if len(inputs) > 1 or options != PLAIN or dev or test or public:
            raise UserError("a recipe names its own inputs and their options; give it alone")
        return read_recipe(Path(inputs[0]), locale)
    declared = {"public": True} if public else {}
    log = {"path": list(map(str, inputs)), **options.given, "hold_out": "auto", **declared}
    corpus = GENERAL_TEXT[locale_named(locale or DEFAULT_LOCALE).language]
    # Its trigrams seen once would quadruple a small log's model, for 3% in perplexity.
    general = {"corpus": corpus, "prose": True, "optional": True, "cutoffs": [1, 1, 2]}
    table = {
        "sources": {"log": log, "general": general},
        "evaluate": {
            "dev": dev and held_out_table(dev, options),
            "test": {str(path): held_out_table(path, options) | declared for path in test},
        },
    }
    return parse_recipe(table | ({"locale": locale} if locale else {}), "the command line")


@contextmanager
def open_stages(
    spark: str | None = None,
    work: Location | None = None,
    memory: int | None = None,
    progress: Progress = silent,
    outside: Path | str | None = None,
) -> Iterator[Stages]:
    """An engine with its work folder, which must not be in the output folder `outside`."""
    if work and outside and Path(work).resolve().is_relative_to(Path(outside).resolve()):
        raise UserError("--work holds raw queries, so it must be outside the output folder")
    if spark is None:
        if work and is_uri(work):
            raise UserError("without --spark, --work must be a folder on this machine")
        with local_engine(memory) as engine:
            yield Stages(engine, str(work or default_folder()), progress)
        return
    if memory:
        raise UserError("--memory is for the local engine; on Spark, set spark.executor.memory")
    with spark_engine(None if spark == SUBMITTED else spark) as cluster:
        if not work and not cluster.is_local:
            raise UserError("give --work a folder or URI that every executor can reach")
        yield Stages(cluster, str(work or default_folder()), progress)
