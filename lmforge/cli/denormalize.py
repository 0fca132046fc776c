"""The `lmforge denormalize` command."""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import Additions, Column, CountColumn, Encoding, Files, Format


def denormalize(
    files: Files = None,
    locale: Annotated[
        str | None,
        typer.Option(help="yue-HK, cmn-CN or en-US. By default the build's, or else yue-HK."),
    ] = None,
    build: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write as this build's log does.")
    ] = None,
    additions: Additions = None,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Write each record as it is typed: 九六零巴士 becomes 960巴士."""
    from lmforge.cli.console import print_lines, report_drops
    from lmforge.core.drops import Drops
    from lmforge.core.read_options import ReadOptions

    options = ReadOptions(column, count_column, encoding, format)
    drops = Drops()
    print_lines(
        api.denormalize(
            files, locale, options=options, build=build, additions=additions, drops=drops
        )
    )
    report_drops(drops)
