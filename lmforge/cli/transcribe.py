"""lmforge transcribe"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lmforge import api
from lmforge.cli.console import print_json, print_lines, print_nbest, say
from lmforge.cli.options import Beam, BuildFolder, Encoding, Json, Nbest, Rescore, Written
from lmforge.core.errors import UserError
from lmforge.core.locale import DEFAULT_ACOUSTIC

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
        str,
        typer.Option(
            help="Another model: from train-acoustic or train-gmm, or a Hugging Face CTC model."
        ),
    ] = DEFAULT_ACOUSTIC,
    nbest: Nbest = 1,
    timings: Annotated[
        bool, typer.Option("--timings", help="Write CTM: each word with its start and length.")
    ] = False,
    beam: Beam = 12,
    rescore: Rescore = True,
    written: Written = False,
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
    for transcript in api.transcribe(
        build, acoustic, inputs, Search(nbest, beam, rescore), encoding, written=written
    ):
        if json:
            print_json(_as_json(transcript))
        elif timings:
            print_lines(
                f"{transcript.id} 1 {start:.2f} {end - start:.2f} {word}"
                for word, start, end in transcript.words
            )
        elif nbest > 1:
            print_nbest(transcript.id, transcript.hypotheses)
        else:
            print_lines([f"{transcript.id} {transcript.text}".rstrip()])
        if transcript.error or transcript.silent:
            say(f"lmforge: {transcript.error or f'{transcript.id}: it is empty or silent'}")
        if transcript.error:
            failed += 1
        clips += 1
        seconds += transcript.seconds
        work += transcript.cpu_seconds
    if seconds:
        say(f"{seconds:,.1f} s of audio, at {work / seconds:.3f} times real time on one core")
    if failed:
        raise UserError(f"{failed:,} of {clips:,} clips could not be read")


def _as_json(transcript: "Transcript") -> dict[str, object]:
    facts = {key: getattr(transcript, key) for key in ("seconds", "cpu_seconds", "silent", "error")}
    return {
        "id": transcript.id,
        "text": transcript.text,
        "nbest": [hypothesis._asdict() for hypothesis in transcript.hypotheses],
        "words": [word._asdict() for word in transcript.words],
        **facts,
    }
