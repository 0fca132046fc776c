"""The `lmforge learn-rules` command."""

from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import Encoding, Output


def learn_rules(
    pairs: Annotated[
        list[Path], typer.Argument(help="Files of Standard Chinese, a tab, and Cantonese.")
    ],
    output: Output,
    classes: Annotated[
        int, typer.Option(help="How many word classes rules may name; 0 for words alone.")
    ] = 10,
    encoding: Encoding = "utf-8",
) -> None:
    """Learn rules for translate from pairs of sentences."""
    from lmforge.cli.console import say, step

    with step("Learning rules"):
        rules = api.learn_rules(pairs, output, classes, encoding).rules
    saved = sum(rule.gain or 0 for rule in rules)
    say(f"wrote {len(rules):,} rules to {output}; they save {saved:,} edits in these pairs")
