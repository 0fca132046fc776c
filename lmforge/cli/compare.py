"""lmforge compare"""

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
    found = api.compare(
        old,
        new,
        tests=test or (),
        options=ReadOptions(column, count_column, encoding, format),
        recipe=recipe,
        spark=spark,
        work=work,
        progress=step,
    )
    if json:
        changes = [each._asdict() | {"past_limit": each in found.past} for each in found.changes]
        lists = {"worse": [each._asdict() for each in found.worse], "lost_words": found.lost_words}
        print_json({"safe": not found.past, "changes": changes, "limits": found.limits, **lists})
    else:
        _print(found, new)
    if found.past:
        raise typer.Exit(1)


def _print(found: "Comparison", new: Path) -> None:
    headers = "", "old", "new", "change", "95% interval", "limit", ""
    print_table(headers, (_cells(change, found) for change in found.changes))
    if found.worse:
        print("\nQueries that got worse:")
        print_table(("test set", "said", "old", "new"), found.worse)
    if found.lost_words:
        print(f"\nThe commonest words lost: {' '.join(found.lost_words)}")
    if found.past:
        keys = ", ".join(dict.fromkeys(change.key for change in found.past))
        print(f"\n{new} is not safe to ship: it is past the recipe's [compare] limits for {keys}.")
    else:
        print(f"\n{new} is within every limit.")


def _cells(change: "Change", found: "Comparison") -> list[str]:
    unit = "%" * (change.unit == "%")
    return [
        change.name,
        *(
            format_number(value, 0 if isinstance(value, int) else 2)
            for value in (change.old, change.new)
        ),
        "-" if change.change is None else f"{change.change:+.2f}{unit}",
        " to ".join(f"{end:+.2f}" for end in change.interval or ()),
        f"{found.limits[change.key]:g}{unit}",
        "PAST" * (change in found.past),
    ]
