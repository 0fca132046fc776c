"""lmforge decode"""

from pathlib import Path
from typing import Annotated

import typer

from lmforge.cli.options import (
    Beam,
    BuildFolder,
    Column,
    CountColumn,
    Encoding,
    Format,
    Json,
    Nbest,
    Rescore,
    Written,
)

_COLUMNS = "What the posteriors' columns are"

Phones = Annotated[
    str | None,
    typer.Option(help="A phone set. By default, the recipe's.", rich_help_panel=_COLUMNS),
]
Tokens = Annotated[
    Path | None,
    typer.Option(help="A recogniser's tokens.txt or vocab.json.", rich_help_panel=_COLUMNS),
]
BpeModel = Annotated[
    Path | None,
    typer.Option(help="That recogniser's SentencePiece model.", rich_help_panel=_COLUMNS),
]


def decode(
    build: BuildFolder,
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            help="Posteriors in .npy or .npz files; or with --syllables, text or standard input.",
            show_default=False,
        ),
    ] = None,
    syllables: Annotated[
        bool, typer.Option("--syllables", help="Read lines of Jyutping or Pinyin.")
    ] = False,
    nbest: Nbest = 1,
    beam: Beam = 12,
    rescore: Rescore = True,
    written: Written = False,
    json: Json = False,
    phones: Phones = None,
    tokens: Tokens = None,
    bpe_model: BpeModel = None,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Turn CTC posteriors, or lines of syllables, into text."""
    from lmforge.api import Columns, Search, decode_posteriors, decode_syllables
    from lmforge.cli.console import print_json, print_lines, print_nbest, report_drops
    from lmforge.core.batch import format_count
    from lmforge.core.drops import Drops
    from lmforge.core.errors import UserError
    from lmforge.core.read_options import ReadOptions

    search = Search(nbest, beam, rescore)
    columns = Columns(phones, tokens, bpe_model)
    drops = Drops()
    if syllables and columns != Columns():
        raise UserError("--phones, --tokens and --bpe-model are for posteriors, not --syllables")
    if syllables:
        options = ReadOptions(column, count_column, encoding, format)
        results = decode_syllables(build, inputs, options, search, drops, written=written)
    elif inputs:
        results = decode_posteriors(build, inputs, columns, search, written=written)
    else:
        raise UserError("give .npy or .npz files of posteriors, or add --syllables")

    one_array = inputs and len(inputs) == 1 and inputs[0].is_file() and inputs[0].suffix == ".npy"
    for result in results:
        count = "" if result.count is None else format_count(result.count)
        if json:
            found = [hypothesis._asdict() for hypothesis in result.hypotheses]
            counted = {"count": float(count)} if count else {}
            print_json({"id": result.id, "text": result.text, **counted, "nbest": found})
        elif nbest > 1:
            print_nbest(result.id, result.hypotheses)
        elif syllables or one_array:
            print_lines([f"{result.text}\t{count}" if count else result.text])
        else:
            print_lines([f"{result.id} {result.text}".rstrip()])
    report_drops(drops)
