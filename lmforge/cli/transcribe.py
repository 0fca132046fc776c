"""lmforge transcribe"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lmforge import api
from lmforge.cli.console import print_json, print_lines, print_nbest, say
from lmforge.cli.options import Beam, BuildFolder, Encoding, Json, Nbest, Rescore
from lmforge.core.errors import UserError

if TYPE_CHECKING:
    from lmforge.api import Transcript


def transcribe(
    build: BuildFolder,
    inputs: Annotated[
        list[Path],
        typer.Argument(
            help="WAV, FLAC, MP3 or Ogg, or - for standard input; folders; manifests; or Kaldi "
            "data folders.",
            show_default=False,
        ),
    ],
    acoustic: Annotated[
        str, typer.Option(help="From train-acoustic, or any Hugging Face CTC model.")
    ],
    nbest: Nbest = 1,
    timings: Annotated[
        bool, typer.Option("--timings", help="Write CTM: each word with its start and length.")
    ] = False,
    beam: Beam = 12,
    rescore: Rescore = True,
    json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Turn speech into text. A clip that cannot be read is named, and the exit status is 1."""
    from lmforge.api import Search

    if timings and nbest > 1 and not json:
        raise UserError("--timings and --nbest write different tables; --json gives both")
    clips = 0
    failed = 0
    seconds = 0.0
    work = 0.0
    for heard in api.transcribe(build, acoustic, inputs, Search(nbest, beam, rescore), encoding):
        if json:
            print_json(_as_json(heard))
        elif timings:
            print_lines(f"{heard.id} 1 {a:.2f} {b - a:.2f} {word}" for word, a, b in heard.words)
        elif nbest > 1:
            print_nbest(heard.id, heard.hypotheses)
        else:
            print_lines([f"{heard.id} {heard.text}".rstrip()])
        if heard.error or heard.silent:
            say(f"lmforge: {heard.error or f'{heard.id}: it is empty or silent'}")
        if heard.error:
            failed += 1
        clips += 1
        seconds += heard.seconds
        work += heard.cpu_seconds
    if seconds:
        say(f"{seconds:,.1f} s of audio, at {work / seconds:.3f} times real time on one core")
    if failed:
        raise UserError(f"{failed:,} of {clips:,} clips could not be read")


def _as_json(heard: "Transcript") -> dict[str, object]:
    facts = {key: getattr(heard, key) for key in ("seconds", "cpu_seconds", "silent", "error")}
    return {
        "id": heard.id,
        "text": heard.text,
        "nbest": [hypothesis._asdict() for hypothesis in heard.hypotheses],
        "words": [word._asdict() for word in heard.words],
        **facts,
    }
