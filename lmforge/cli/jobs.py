"""The command lines of the spark-submit jobs. Each first runs whatever earlier step is not done."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from lmforge.api import _jobs
from lmforge.api._jobs import Job
from lmforge.cli import handle_errors
from lmforge.cli.console import print_table, step
from lmforge.cli.options import Output
from lmforge.cli.summary import print_summary

RecipeFile = Annotated[Path, typer.Argument(help="The recipe: the path or URI of a .toml file.")]
Work = Annotated[
    str | None, typer.Option(help="A folder or URI for the stages, which every executor can reach.")
]


def run(job: Callable[..., None]) -> None:
    """Run one of the jobs below as a program."""
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(job)
    with handle_errors():
        app()


def build(recipe: RecipeFile, output: Output, work: Work = None) -> None:
    """Make a whole build."""
    report = _jobs.run_build(Job(recipe, work, step), output)
    print_summary(report, output)


def normalize(recipe: RecipeFile, work: Work = None) -> None:
    """Put every source in spoken form."""
    rows = _jobs.normalize_sources(Job(recipe, work, step))
    print_table(["source", "kept", "dropped", "spoken text"], rows)


def count(recipe: RecipeFile, work: Work = None) -> None:
    """Count the sources' n-grams, in each kind of unit."""
    rows = _jobs.count_ngrams(Job(recipe, work, step))
    print_table(["units", "counts", "word ids"], rows)


def estimate(recipe: RecipeFile, work: Work = None) -> None:
    """Estimate the sources' models and mix them, in each kind of unit."""
    rows = _jobs.estimate_mixtures(Job(recipe, work, step))
    print_table(["units", "mixture"], rows)


def prune(recipe: RecipeFile, output: Output, work: Work = None) -> None:
    """Write the pruned model as one ARPA file."""
    _jobs.write_pruned(Job(recipe, work, step), output)


def unpruned(
    recipe: RecipeFile,
    output: Annotated[str, typer.Option("--output", "-o", help="A new folder or URI.")],
    work: Work = None,
) -> None:
    """Write the unpruned model as ARPA text in parts."""
    _jobs.write_unpruned(Job(recipe, work, step), output)
