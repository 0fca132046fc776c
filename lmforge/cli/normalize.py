"""The `lmforge normalize` command."""

from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import (
    Additions,
    Column,
    CountColumn,
    Encoding,
    Exceptions,
    Files,
    Format,
    Json,
    LocaleName,
)
from lmforge.core.errors import UserError
from lmforge.core.garbage import reuse_freed_memory
from lmforge.core.locale import DEFAULT_LOCALE


def normalize(
    files: Files = None,
    locale: LocaleName = DEFAULT_LOCALE,
    script_only: Annotated[
        bool, typer.Option("--script-only", help="Convert the script, and change nothing else.")
    ] = False,
    readings: Annotated[
        int | None,
        typer.Option(metavar="N", help="Give up to N weighted readings. Implies --json."),
    ] = None,
    exceptions: Exceptions = None,
    additions: Additions = None,
    json: Json = False,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Write each record as it is said: $20 飯盒 becomes 二十蚊飯盒."""
    reuse_freed_memory()
    from lmforge.cli.console import print_json, print_lines, report_drops
    from lmforge.core.drops import Drops
    from lmforge.core.read_options import ReadOptions

    explaining = json or readings is not None
    if script_only and (explaining or exceptions or additions):
        raise UserError(
            "--script-only reads nothing aloud: "
            "drop --readings, --json, --exceptions and --additions"
        )
    options = ReadOptions(column, count_column, encoding, format)
    drops = Drops()
    if explaining:
        records = api.explain(
            files,
            locale,
            options=options,
            exceptions=exceptions,
            additions=additions,
            readings=1 if readings is None else readings,
            drops=drops,
        )
        for record in records:
            print_json(record)
    else:
        lines = api.normalize(
            files,
            locale,
            options=options,
            exceptions=exceptions,
            additions=additions,
            script_only=script_only,
            drops=drops,
        )
        print_lines(lines)
    report_drops(drops)
