"""The command lines of the spark-submit jobs. Each first runs whatever earlier step is not done."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from lmforge.api import _build
from lmforge.cli import friendly
from lmforge.cli.console import print_table, step
from lmforge.cli.options import Output
from lmforge.cli.summary import print_summary
from lmforge.pipeline.runner import Steps
from lmforge.recipe import read_recipe

RecipeFile = Annotated[Path, typer.Argument(help="The recipe, a .toml file.")]
Work = Annotated[
    str | None, typer.Option(help="A folder or URI for the stages, which every executor can reach.")
]


def run(job: Callable[..., None]) -> None:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(job)
    with friendly():
        app()


@contextmanager
def _steps(recipe: Path, work: str | None) -> Iterator[Steps]:
    parsed = read_recipe(recipe)
    with _build.open_stages(_build.SUBMITTED, work, progress=step) as stages:
        yield Steps(stages, parsed)


def build(recipe: RecipeFile, output: Output, work: Work = None) -> None:
    report = _build.build(recipe, output, spark=_build.SUBMITTED, work=work, progress=step)
    print_summary(report, output)


def normalize(recipe: RecipeFile, work: Work = None) -> None:
    with _steps(recipe, work) as steps:
        sources = steps.prepared.sources.items()
        rows = [(n, s.tally.kept, s.tally.drops.total(), s.stage.location) for n, s in sources]
    print_table(["source", "kept", "dropped", "spoken text"], rows)


def count(recipe: RecipeFile, work: Work = None) -> None:
    with _steps(recipe, work) as steps:
        counted = {units: steps.counts(units).counted for units in steps.recipe.all_units}
        rows = [(units, c.stage.location, c.words.location) for units, c in counted.items()]
    print_table(["units", "counts", "word ids"], rows)


def estimate(recipe: RecipeFile, work: Work = None) -> None:
    with _steps(recipe, work) as steps:
        rows = [(u, steps.model(u).mixture.stage.location) for u in steps.recipe.all_units]
    print_table(["units", "mixture"], rows)


def prune(recipe: RecipeFile, output: Output, work: Work = None) -> None:
    with _steps(recipe, work) as steps:
        steps.write_pruned(output)


def unpruned(
    recipe: RecipeFile,
    output: Annotated[str, typer.Option("--output", "-o", help="A new folder or URI.")],
    work: Work = None,
) -> None:
    with _steps(recipe, work) as steps:
        steps.write_unpruned(output)
