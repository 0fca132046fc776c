"""lmforge check"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli import options
from lmforge.cli.console import print_json, print_lines


def check(
    model: Annotated[
        Path, typer.Argument(help="An ARPA file from any toolkit, or a build folder.")
    ],
    json: options.Json = False,
) -> None:
    """Say what is wrong with a model, and exit with status 1 if anything is."""
    result = api.check(model)
    if json:
        print_json({"valid": not result.problems, **asdict(result)})
    elif result.problems:
        print_lines(f"{model}: {problem}" for problem in result.problems)
    else:
        size = f"{sum(result.counts):,} n-grams"
        error = abs(result.worst_sum - 1)
        print_lines([f"{model} is valid: {size}, and every history sums to one within {error:.0e}"])
    if result.problems:
        raise typer.Exit(1)
