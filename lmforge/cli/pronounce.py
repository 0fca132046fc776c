"""The `lmforge pronounce` command."""

from collections import Counter
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import (
    Column,
    CountColumn,
    Encoding,
    Entries,
    Files,
    Format,
    Json,
    LocaleName,
)
from lmforge.core.locale import DEFAULT_LOCALE
from lmforge.core.read_options import ReadOptions

MAX_LISTED = 20


def pronounce(
    files: Files = None,
    locale: LocaleName = DEFAULT_LOCALE,
    lexicon: Entries = None,
    phones: Annotated[
        str,
        typer.Option(
            help="syllable, initial-final, main-vowel, tonal-coda, separate-tone or toneless,"
            " with +full or +merged if wanted."
        ),
    ] = "syllable",
    json: Json = False,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Give each Han character its Jyutping or Pinyin, and each English word its phones."""
    from lmforge.cli.console import print_json, print_lines, report_drops, say

    options = ReadOptions(column, count_column, encoding, format)
    drops = api.Drops()
    unread: Counter[str] = Counter()
    if json:
        for record in api.explain_readings(files, locale, lexicon, phones, options, drops):
            print_json(record)
    else:
        print_lines(api.pronounce(files, locale, lexicon, phones, options, drops, unread))
    report_drops(drops)
    if unread:
        listed = " ".join(item for item, _ in unread.most_common(MAX_LISTED))
        more = " …" if len(unread) > MAX_LISTED else ""
        say(f"no reading for {len(unread):,}: {listed}{more}; add them with --lexicon")
