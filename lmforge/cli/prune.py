"""lmforge prune"""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli import options
from lmforge.cli.console import report_drops, say, step
from lmforge.core.drops import Drops
from lmforge.core.read_options import ReadOptions


def prune(
    model: Annotated[Path, typer.Argument(help="An ARPA file from any toolkit.")],
    output: options.Output,
    size: Annotated[int | None, typer.Option(help="N-grams to keep, of all orders.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Or the least rise in perplexity worth an n-gram: 1e-8.")
    ] = None,
    text: Annotated[
        list[Path] | None,
        typer.Option(
            help="Tokenised text, best the training text, to tell how common histories are."
        ),
    ] = None,
    refit: Annotated[
        bool | None,
        typer.Option(
            "--refit/--no-refit",
            help="Re-estimate the n-grams that stay, for a better model. The default with --size.",
            show_default=False,
        ),
    ] = None,
    column: options.Column = None,
    count_column: options.CountColumn = None,
    encoding: options.Encoding = "utf-8",
    format: options.Format = None,
) -> None:
    """Prune a model by relative entropy, to a size or at a threshold."""
    read_options = ReadOptions(column, count_column, encoding, format)
    drops = Drops()
    with step(f"prune {model}"):
        pruned = api.prune(
            model,
            output,
            size,
            threshold,
            text=text or (),
            refit=refit,
            options=read_options,
            drops=drops,
        )
    report_drops(drops)
    by_order = " + ".join(f"{count:,}" for count in pruned.after)
    say(f"{output} keeps {sum(pruned.after):,} of {sum(pruned.before):,} n-grams: {by_order}")
