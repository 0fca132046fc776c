"""lmforge mix"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli import options
from lmforge.cli.console import print_json, report_drops, say, step
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.core.read_options import ReadOptions


def mix(
    models: Annotated[list[Path], typer.Argument(help="ARPA files, of any orders and words.")],
    output: options.Output,
    dev: Annotated[
        list[Path] | None, typer.Option(help="Tokenised text to fit the weights on.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="Or a weight for each model, such as 0.7,0.3.")
    ] = None,
    interpolation: Annotated[
        str,
        typer.Option(
            help="bayesian: a model's weight follows its probability of the history. "
            "linear: weights are constant, as in SRILM."
        ),
    ] = "bayesian",
    force: Annotated[
        bool, typer.Option("--force", help="Mix models that differ in script, case or units.")
    ] = False,
    json: options.Json = False,
    column: options.Column = None,
    count_column: options.CountColumn = None,
    encoding: options.Encoding = "utf-8",
    format: options.Format = None,
) -> None:
    """Mix models into one back-off model."""
    shares = None if weights is None else _parse_numbers(weights)
    reading = ReadOptions(column, count_column, encoding, format)
    drops = Drops()
    with step(f"mix {len(models)} models"):
        mixed = api.mix(
            models,
            output,
            shares,
            dev or (),
            interpolation=interpolation,
            force=force,
            options=reading,
            drops=drops,
        )
    report_drops(drops)
    for model, weight in zip(models, mixed.weights, strict=True):
        say(f"weight {weight:.4f}  {model}")
    if interpolation == "bayesian":
        say(f"power {mixed.power:.2f}")
    if dev:
        say(
            f"dev perplexity: {mixed.exact_perplexity:.2f} for the exact mixture, "
            f"{mixed.merged_perplexity:.2f} for the merged model"
        )
    say(f"{output} has {sum(mixed.counts):,} n-grams")
    if json:
        print_json(asdict(mixed))


def _parse_numbers(text: str) -> list[float]:
    try:
        return [float(number) for number in text.replace("，", ",").replace(",", " ").split()]
    except ValueError:
        raise UserError(f"--weights takes numbers such as 0.7,0.3, not {text!r}") from None
