"""The `tune` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from lmforge import api
from lmforge.cli.decode import BpeModel, Phones, Tokens
from lmforge.cli.options import BuildFolder, Column, Encoding, Format, Json
from lmforge.core.errors import UserError
from lmforge.core.locale import DEFAULT_ACOUSTIC
from lmforge.core.read_options import ReadOptions


def tune(
    build: BuildFolder,
    dev: Annotated[
        Path,
        typer.Argument(
            help="Raw text, a manifest of clips, or the posteriors' references. With "
            "--recognizer, lines of a reference, a tab and what was recognised.",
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
        str | None,
        typer.Option(help="The acoustic model to tune for.", show_default=DEFAULT_ACOUSTIC),
    ] = None,
    recognizer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Tune `correct` for a recogniser, under this name."),
    ] = None,
    limit: Annotated[
        int, typer.Option(min=1, help="Tune the decoder on at most so many utterances.")
    ] = 500,
    json: Json = False,
    phones: Phones = None,
    tokens: Tokens = None,
    bpe_model: BpeModel = None,
    column: Column = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Fit the decoder's scales, or `correct`, to dev data, and keep the result in the build."""
    from lmforge.cli.console import print_json, step

    if recognizer is not None:
        if any((posteriors, acoustic, phones, tokens, bpe_model, column, format)):
            raise UserError("--recognizer takes one file of pairs, and only --encoding and --json")
        with step("Tuning the corrector"):
            result = api.tune_corrector(build, dev, recognizer, encoding)
        if json:
            print_json(asdict(result))
        else:
            _print_correction_tuning(result, recognizer)
        return

    columns = api.Columns(phones, tokens, bpe_model)
    if columns != api.Columns() and not posteriors:
        raise UserError("--phones, --tokens and --bpe-model need posteriors to tune on")
    if acoustic and columns != api.Columns():
        raise UserError("--acoustic knows its own tokens; drop --phones, --tokens and --bpe-model")
    files = [dev, *(posteriors or ())]
    is_speech = not column and all(api.is_manifest(file, encoding) for file in files)
    with step("Tuning the decoder"):
        if acoustic or is_speech:
            tuned = api.tune_on_speech(build, acoustic or DEFAULT_ACOUSTIC, files, encoding, limit)
        elif posteriors:
            tuned = api.tune_on_posteriors(build, dev, posteriors, columns, encoding, limit=limit)
        else:
            tuned = api.tune_on_text(build, dev, ReadOptions(column, None, encoding, format), limit)
    if json:
        print_json(tuned)
    else:
        _print_scales(tuned)


def _print_scales(tuned: dict[str, dict[str, Any]]) -> None:
    from lmforge.cli.console import print_table

    headers = "input", "LM scale", "bonus", "second pass", "dev errors %, untuned", "tuned"
    rows = []
    for key, metrics in tuned.items():
        scales = metrics["scales"]
        models = ", ".join(f"{name} {scale:.2f}" for name, scale in scales["model_scales"].items())
        first = f"{scales['lm_scale']:.2f}", f"{scales['insertion_bonus']:.2f}"
        rows.append((key, *first, models, metrics["default_error_rate"], metrics["error_rate"]))
    print_table(headers, rows)


def _print_correction_tuning(result: "api.CorrectionTuning", recognizer: str) -> None:
    from lmforge.cli.console import print_table

    rows = [
        ("as recognised", f"{result.recognized_error_rate:.2f}"),
        ("corrected with the defaults", f"{result.default_error_rate:.2f}"),
        ("tuned, on held-out pairs", f"{result.error_rate:.2f}"),
    ]
    print_table((f"{result.pairs:,} pairs", "errors %"), rows)
    low, high = result.interval or (0.0, 0.0)
    if not result.is_kept:
        verdict = "Tuning did not help, so the defaults were kept"
    elif high < 0:
        verdict = "Tuning helped"
    else:
        verdict = "Tuning did no harm, but these pairs cannot show that it helps"
    print(f"\n{verdict} (95% interval of the change: {low:+.2f} to {high:+.2f} points).")
    print(f"Kept {result.confusions:,} confusions. Use: lmforge correct --recognizer {recognizer}")
