"""The `lmforge tokenize` command."""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import Column, CountColumn, Encoding, Files, Format, LocaleName
from lmforge.core.locale import DEFAULT_LOCALE
from lmforge.core.read_options import ReadOptions


def tokenize(
    files: Files = None,
    units: Annotated[str, typer.Option(help="char, word or subword.")] = "char",
    locale: LocaleName = DEFAULT_LOCALE,
    words: Annotated[
        Path | None, typer.Option(help="A list (word, tab, count) that replaces the locale's.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A recogniser's SentencePiece model, for subwords.")
    ] = None,
    pieces: Annotated[
        int | None,
        typer.Option(help="How many subwords to learn from the input.", show_default="8000"),
    ] = None,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Cut spoken form into characters, words or subwords."""
    from lmforge.cli.console import print_lines, report_drops
    from lmforge.core.drops import Drops

    options = ReadOptions(column, count_column, encoding, format)
    drops = Drops()
    print_lines(
        api.tokenize(
            files,
            units,
            locale,
            words=words,
            model=model,
            pieces=pieces,
            options=options,
            drops=drops,
        )
    )
    report_drops(drops)
