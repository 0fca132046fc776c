"""The `correct` command."""

from dataclasses import asdict
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import BuildFolder, Column, Encoding, Files, Format, Json, Written
from lmforge.core.read_options import ReadOptions


def correct(
    build: BuildFolder,
    files: Files = None,
    recognizer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Use what `tune --recognizer NAME` learned."),
    ] = None,
    ids: Annotated[
        bool, typer.Option("--ids", help="Each line starts with an id, which is kept.")
    ] = False,
    nbest: Annotated[
        bool,
        typer.Option("--nbest", help="Each line is an n-best list: best first, tabs between."),
    ] = False,
    written: Written = False,
    json: Json = False,
    column: Column = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Correct any recogniser's text by sound, with the build's models and names."""
    from lmforge.cli.console import print_json, print_lines

    options = ReadOptions(column, None, encoding, format)
    corrections = api.correct(
        build, files, recognizer=recognizer, ids=ids, nbest=nbest, written=written, options=options
    )
    if json:
        for correction in corrections:
            print_json(asdict(correction))
    else:
        print_lines(correction.text for correction in corrections)
