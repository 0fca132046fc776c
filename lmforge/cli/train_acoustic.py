"""lmforge train-acoustic"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.console import print_json, report_drops, say, step
from lmforge.cli.options import Encoding, Entries, Exceptions, Json, LocaleName, Output
from lmforge.core.drops import Drops
from lmforge.core.locale import DEFAULT_ACOUSTIC, DEFAULT_LOCALE


def train_acoustic(
    manifests: Annotated[
        list[Path],
        typer.Argument(
            help="Tables of `path` and `text`, or Kaldi data folders. With --build, also sound "
            "files and folders of them.",
            show_default=False,
        ),
    ],
    output: Output,
    dev: Annotated[
        list[Path] | None,
        typer.Option(help="Clips that choose the epoch.", show_default="5% of the others"),
    ] = None,
    build: Annotated[
        Path | None,
        typer.Option(help="Self-train: clips that have no text are recognised with this build."),
    ] = None,
    acoustic: Annotated[
        str | None,
        typer.Option(
            help="A model of lmforge's to continue from.",
            show_default=f"with --build, {DEFAULT_ACOUSTIC}",
        ),
    ] = None,
    locale: LocaleName = DEFAULT_LOCALE,
    phones: Annotated[str, typer.Option(help="A phone set, as for pronounce.")] = "separate-tone",
    encoder: Annotated[
        str, typer.Option(help="A Whisper or wav2vec 2.0 model: a hub name or a folder.")
    ] = "openai/whisper-small",
    layers: Annotated[
        int | None, typer.Option(help="How many of its layers to run.", show_default="all but one")
    ] = None,
    epochs: int = 20,
    perturb: Annotated[
        bool,
        typer.Option(help="Add slower and faster versions, as short as queries and with noise."),
    ] = True,
    pitch: Annotated[bool, typer.Option(help="Give the head the pitch contour too.")] = True,
    lexicon: Entries = None,
    exceptions: Exceptions = None,
    json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Train a CTC acoustic model for a phone set, over a frozen encoder."""
    trained = api.train_acoustic(
        manifests,
        output,
        dev=dev or (),
        build=build,
        acoustic=acoustic,
        locale=locale,
        phones=phones,
        encoder=encoder,
        layers=layers,
        epochs=epochs,
        perturb=perturb,
        pitch=pitch,
        lexicon=lexicon,
        exceptions=exceptions,
        encoding=encoding,
        progress=step,
    )
    report_drops(Drops(trained.dropped))
    if build:
        say(f"{trained.pseudo_labeled:,} clips that had no text were recognised with confidence")
    say(f"{output}: trained on {trained.clips:,} clips, {trained.hours:.2f} hours")
    if build or acoustic:
        say(
            f"the starting model gets {trained.start_error_rate:.1f}% of the dev clips' units wrong"
        )
    if trained.epoch:
        rate = trained.dev_error_rates[trained.epoch - 1]
        say(f"epoch {trained.epoch} is kept: it gets {rate:.1f}% of the dev clips' units wrong")
    else:
        say("no epoch did better on the dev clips, so the starting model is kept")
    if json:
        print_json(asdict(trained))
