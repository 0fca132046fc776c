"""lmforge compare"""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lmforge import api
from lmforge.cli.console import format_number, print_json, print_table, step
from lmforge.cli.options import Column, CountColumn, Encoding, Format, Json, Spark, Work
from lmforge.core.read_options import ReadOptions

if TYPE_CHECKING:
    from lmforge.api import Change, Comparison


def compare(
    old: Annotated[Path, typer.Argument(help="The build in use.", show_default=False)],
    new: Annotated[Path, typer.Argument(help="The build to ship.", show_default=False)],
    test: Annotated[
        list[Path] | None, typer.Option(help="Raw text, in place of the recipe's test text.")
    ] = None,
    must_recognize: Annotated[
        Path | None,
        typer.Option(help="A list of queries that the new build must get right, one on each line."),
    ] = None,
    recipe: Annotated[
        Path | None,
        typer.Option(help="For the limits and test sets.", show_default="the new build's"),
    ] = None,
    spark: Spark = None,
    work: Work = None,
    json: Json = False,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Say whether a new build is safe to ship, and exit with status 1 if it is not."""
    comparison = api.compare(
        old,
        new,
        tests=test or (),
        must_recognize=must_recognize,
        options=ReadOptions(column, count_column, encoding, format),
        recipe=recipe,
        spark=spark,
        work=work,
        progress=step,
    )
    if json:
        print_json(_to_json(comparison))
    else:
        _print_comparison(comparison, new)
    if comparison.past:
        raise typer.Exit(1)


def _to_json(comparison: "Comparison") -> dict[str, object]:
    return {
        "safe": not comparison.past,
        "changes": [
            change._asdict() | {"past_limit": change in comparison.past}
            for change in comparison.changes
        ],
        "limits": comparison.limits,
        "worse": [regression._asdict() for regression in comparison.worse],
        "lost_words": comparison.lost_words,
        "unrecognized": [query._asdict() for query in comparison.unrecognized],
    }


def _print_comparison(comparison: "Comparison", new: Path) -> None:
    headings = ["", "old", "new", "change", "95% interval", "limit", ""]
    print_table(headings, (_format_change(change, comparison) for change in comparison.changes))
    if any(change.key == "perplexity" for change in comparison.changes):
        print("Perplexity is per character or English word, on sentences that neither build has")
        print("an unknown word in, so it can differ from the figures in each build's own report.")
    if comparison.worse:
        print("\nQueries that got worse:")
        print_table(["test set", "said", "old", "new"], comparison.worse)
    if comparison.lost_words:
        print(f"\nThe commonest words lost: {' '.join(comparison.lost_words)}")
    if comparison.unrecognized:
        print("\nRequired queries that the new build gets wrong:")
        print_table(["query", "syllables", "old", "new"], comparison.unrecognized)
        first = comparison.unrecognized[0]
        if first.new:
            command = ["lmforge", "explain", str(new), first.query, "--against", first.new]
            print(f"To see why: {shlex.join(command)}")
    if comparison.past:
        keys = ", ".join(dict.fromkeys(change.key for change in comparison.past))
        print(f"\n{new} is not safe to ship: it is past the [compare] limits for {keys}.")
    else:
        print(f"\n{new} is within every limit.")


def _format_change(change: "Change", comparison: "Comparison") -> list[str]:
    unit = "%" if change.unit == "%" else ""
    digits = 0 if isinstance(change.new, int) else 2
    difference = "-"
    if change.change is not None:
        difference = f"{change.change:+.{2 if unit else digits}f}{unit}"
    return [
        change.name,
        format_number(change.old, digits),
        format_number(change.new, digits),
        difference,
        " to ".join(f"{end:+.2f}" for end in change.interval or ()),
        f"{comparison.limits[change.key]:g}{unit}",
        "PAST" if change in comparison.past else "",
    ]
