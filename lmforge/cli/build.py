"""lmforge build"""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import (
    Column,
    CountColumn,
    DateColumn,
    Encoding,
    Format,
    Json,
    Memory,
    Output,
    Spark,
    UserColumn,
    Work,
)
from lmforge.core.garbage import reuse_freed_memory
from lmforge.core.read_options import ReadOptions


def build(
    inputs: Annotated[list[str], typer.Argument(help="A recipe (.toml), or one or more logs.")],
    output: Output,
    locale: Annotated[
        str | None, typer.Option(help="yue-HK (the default), cmn-CN or en-US.")
    ] = None,
    dev: Annotated[Path | None, typer.Option(help="For a bare log: text to tune on.")] = None,
    test: Annotated[
        list[Path] | None, typer.Option(help="For a bare log: text to measure on.")
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option(help="For a bare log: a list of names to recognise.")
    ] = None,
    public: Annotated[
        bool,
        typer.Option(
            "--public", help="For a bare log: it is not private, so keep what few people typed."
        ),
    ] = False,
    spark: Spark = None,
    work: Work = None,
    memory: Memory = None,
    json: Json = False,
    column: Column = None,
    count_column: CountColumn = None,
    user_column: UserColumn = None,
    date_column: DateColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """From raw text to a language model, lexicon and search graph, and their figures."""
    reuse_freed_memory()
    from lmforge.cli.console import print_json, step
    from lmforge.cli.summary import print_summary

    options = ReadOptions(column, count_column, encoding, format, user_column, date_column)
    recipe = api.recipe_for(
        inputs, locale, options, dev, test or (), public=public, names=names or ()
    )
    report = api.build(recipe, output, spark=spark, work=work, memory=memory, progress=step)
    if json:
        print_json(report)
    else:
        print_summary(report, output)
