"""The `lmforge translate` command."""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import Additions, Column, CountColumn, Encoding, Files, Format, Json
from lmforge.core.read_options import ReadOptions


def translate(
    files: Files = None,
    rules: Annotated[
        Path | None, typer.Option(help="A rule file, in place of the shipped rules.")
    ] = None,
    additions: Additions = None,
    as_json: Json = False,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Turn Standard Chinese into written Cantonese. --json shows the rules that fired."""
    from lmforge.cli.console import print_json, report_drops
    from lmforge.core.batch import format_count
    from lmforge.core.drops import Drops

    options = ReadOptions(column, count_column, encoding, format)
    drops = Drops()
    results = api.translate(
        files, rules, additions=additions, explain=as_json, options=options, drops=drops
    )
    for result in results:
        if as_json:
            print_json(_describe(result))
        elif result.counted is None:
            print(result.text)
        else:
            print(f"{result.text}\t{format_count(result.counted)}")
    report_drops(drops)


def _describe(result: "api.Translation") -> dict[str, object]:
    """Return a translation as --json writes it."""
    from lmforge.core.batch import COUNT_SCALE

    counted = {} if result.counted is None else {"count": result.counted / COUNT_SCALE}
    rules = [
        {"rule": str(rule), "number": number + 1, "gain": rule.gain, "offset": offset}
        for number, rule, offset in result.firings or ()
    ]
    return {"source": result.source, "text": result.text, **counted, "rules": rules}
