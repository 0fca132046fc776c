"""The arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

_INPUT = "Input"


def _parse_size(text: str) -> int:
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([MGT])(?:I?B)?", text.upper())
    if not size:
        raise typer.BadParameter("give a size such as 800M or 4G")
    return int(float(size[1]) * 1024 ** (2 + "MGT".index(size[2])))


Files = Annotated[
    list[Path] | None,
    typer.Argument(help="Files, folders or globs. With none, standard input.", show_default=False),
]
Column = Annotated[
    str | None,
    typer.Option(help="The text column: a name, or a number from 1.", rich_help_panel=_INPUT),
]
CountColumn = Annotated[
    str | None,
    typer.Option(help="The column of counts, if there is one.", rich_help_panel=_INPUT),
]
UserColumn = Annotated[
    str | None,
    typer.Option(
        help="The column that says who typed each query. By default, one with a usual heading.",
        rich_help_panel=_INPUT,
    ),
]
DateColumn = Annotated[
    str | None,
    typer.Option(
        help="The column of dates or times. By default, one with a usual heading.",
        rich_help_panel=_INPUT,
    ),
]
Encoding = Annotated[
    str,
    typer.Option(
        help="Such as big5-hkscs or gb18030. A byte-order mark overrides it.",
        rich_help_panel=_INPUT,
    ),
]
Format = Annotated[
    str | None,
    typer.Option(
        help="text, tsv, csv, json, jsonl, parquet or xlsx. By default the extension decides.",
        rich_help_panel=_INPUT,
    ),
]
LocaleName = Annotated[str, typer.Option("--locale", help="yue-HK, cmn-CN or en-US.")]
Output = Annotated[Path, typer.Option("--output", "-o", help="Where to write the result.")]
Memory = Annotated[
    int | None,
    typer.Option(
        parser=_parse_size,
        metavar="SIZE",
        help="Work in shards on disk within about this much, as in 4G.",
    ),
]
Spark = Annotated[
    str | None,
    typer.Option(metavar="MASTER", help="Run on Spark, such as local[*], yarn or sc://HOST."),
]
Work = Annotated[
    str | None, typer.Option(help="A folder or URI for finished stages. By default, your cache.")
]
BuildFolder = Annotated[Path, typer.Argument(help="A build folder.", show_default=False)]
Nbest = Annotated[
    int, typer.Option(help="Write so many texts for each: id-rank, text and confidence.")
]
Beam = Annotated[float, typer.Option(help="Wider is slower and makes fewer search errors.")]
Rescore = Annotated[bool, typer.Option(help="Run the second pass.")]
Entries = Annotated[
    Path | None, typer.Option(help="Your own entries: a word, a tab and its reading.")
]
Exceptions = Annotated[
    Path | None, typer.Option(help="A TSV or CSV of written forms and how each is said.")
]
Additions = Annotated[
    Path | None, typer.Option(help="A folder of your own word lists and translation rules.")
]
Written = Annotated[
    bool, typer.Option("--written", help="Write numbers and names as they are typed: 960巴士.")
]
Json = Annotated[bool, typer.Option("--json", help="Write JSON, with the details.")]
