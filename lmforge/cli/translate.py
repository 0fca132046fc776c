"""lmforge translate"""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import Column, CountColumn, Encoding, Files, Format, Json
from lmforge.core.read_options import ReadOptions


def translate(
    files: Files = None,
    rules: Annotated[
        Path | None, typer.Option(help="A rule file, in place of the shipped rules.")
    ] = None,
    as_json: Json = False,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Turn Standard Chinese into written Cantonese. --json shows the rules that fired."""
    from lmforge.cli.console import print_json, print_lines, report_drops
    from lmforge.core.batch import COUNT_SCALE, format_count
    from lmforge.core.drops import Drops

    options, drops = ReadOptions(column, count_column, encoding, format), Drops()
    results = api.translate(files, rules, explain=as_json, options=options, drops=drops)
    if as_json:
        for source, text, count, firings in results:
            fired = [
                {
                    "rule": str(f.rule),
                    "number": f.number + 1,
                    "gain": f.rule.gain,
                    "offset": f.offset,
                }
                for f in firings or ()
            ]
            counted = {} if count is None else {"count": count / COUNT_SCALE}
            print_json({"source": source, "text": text, **counted, "rules": fired})
    else:
        print_lines(t if n is None else f"{t}\t{format_count(n)}" for _, t, n, _ in results)
    report_drops(drops)
