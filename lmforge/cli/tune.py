"""lmforge tune"""

from pathlib import Path
from typing import Annotated

import typer

from lmforge.cli.decode import BpeModel, Phones, Tokens
from lmforge.cli.options import BuildFolder, Column, Encoding, Format, Json


def tune(
    build: BuildFolder,
    dev: Annotated[
        Path,
        typer.Argument(
            help="Raw text, the posteriors' references, or with --acoustic a manifest.",
            show_default=False,
        ),
    ],
    posteriors: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Posteriors in .npy or .npz files, or more manifests.", show_default=False
        ),
    ] = None,
    acoustic: Annotated[
        str | None, typer.Option(help="The acoustic model to tune for, as for transcribe.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="Use at most so many lines of text.")] = 1000,
    json: Json = False,
    phones: Phones = None,
    tokens: Tokens = None,
    bpe_model: BpeModel = None,
    column: Column = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Fit the decoder's scales and insertion bonus to dev data, and keep them in the build."""
    from lmforge.api import Columns, tune_on_posteriors, tune_on_speech, tune_on_text
    from lmforge.cli.console import print_json, print_table, step
    from lmforge.core.errors import UserError
    from lmforge.core.read_options import ReadOptions

    columns = Columns(phones, tokens, bpe_model)
    if columns != Columns() and not posteriors:
        raise UserError("--phones, --tokens and --bpe-model need posteriors to tune on")
    if acoustic and columns != Columns():
        raise UserError("--acoustic knows its own tokens; drop --phones, --tokens and --bpe-model")
    with step("Tuning the decoder"):
        if acoustic:
            tuned = tune_on_speech(build, acoustic, [dev, *(posteriors or ())], encoding)
        elif posteriors:
            tuned = tune_on_posteriors(build, dev, posteriors, columns, encoding)
        else:
            tuned = tune_on_text(build, dev, ReadOptions(column, None, encoding, format), limit)
    if json:
        print_json(tuned)
        return
    headers = "input", "LM scale", "bonus", "second pass", "dev errors %, untuned", "tuned"
    rows = []
    for key, figures in tuned.items():
        scales = figures["scales"]
        models = ", ".join(f"{name} {scale:.2f}" for name, scale in scales["model_scales"].items())
        first = f"{scales['lm_scale']:.2f}", f"{scales['insertion_bonus']:.2f}"
        rows.append((key, *first, models, figures["default_error_rate"], figures["error_rate"]))
    print_table(headers, rows)
