"""lmforge sweep"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from lmforge import api
from lmforge.cli.console import format_number, print_json, print_table, say, step
from lmforge.cli.options import Json, Memory, Spark, Work
from lmforge.core.errors import UserError

# "1,000,000" splits into parts that start with 0, and is refused rather than misread.
_NUMBER = re.compile(r"(?!0\d)(?P<digits>\d[\d_]{0,18}(?<!_)(?:\.\d+)?)(?P<suffix>[km]?)")
_MULTIPLIERS = {"": 1, "k": 1e3, "m": 1e6}
_HEADINGS = {
    "perplexity": "perplexity",
    "typed_error_rate": "errors % from syllables",
    "error_rate": "errors %",
    "webscore": "WebScore@1",
}


def sweep(
    recipe: Annotated[Path, typer.Argument(help="A recipe with test text.", show_default=False)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="For the plots.", show_default="build/RECIPE-sweep"),
    ] = None,
    size: Annotated[
        list[str] | None,
        typer.Option(help="N-grams, such as 100k,1M.", show_default="four, up to the recipe's"),
    ] = None,
    order: Annotated[list[str] | None, typer.Option(help="Such as 3,4,5.")] = None,
    units: Annotated[list[str] | None, typer.Option(help="Any of char,word,subword.")] = None,
    smoothing: Annotated[
        list[str] | None, typer.Option(help="Any of tuned,kneser-ney,katz.")
    ] = None,
    spark: Spark = None,
    work: Work = None,
    memory: Memory = None,
    json: Json = False,
) -> None:
    """Try a recipe at several sizes, orders, units or smoothings, and plot the results."""
    output = output or Path("build", f"{recipe.stem}-sweep")
    rows = api.sweep(
        recipe,
        output,
        units=_split_list(units),
        orders=list(map(_parse_number, _split_list(order))),
        smoothings=_split_list(smoothing),
        sizes=list(map(_parse_number, _split_list(size))),
        spark=spark,
        work=work,
        memory=memory,
        progress=step,
    )
    if json:
        print_json(rows)
    else:
        for test in dict.fromkeys((row["test"], row["input"]) for row in rows):
            _print_test([row for row in rows if (row["test"], row["input"]) == test])
    say(f"The plots are in {output / 'sweep.html'}")


def _split_list(given: list[str] | None) -> list[str]:
    return re.findall(r"[^\s,，]+", ",".join(given or ()))


def _parse_number(text: str) -> int:
    number = _NUMBER.fullmatch(text.lower())
    if not number:
        raise UserError(f"{text!r} is not a number; write a list such as 3,4 or 50000,200k,1.5M")
    return round(float(number["digits"].replace("_", "")) * _MULTIPLIERS[number["suffix"]])


def _print_test(rows: list[dict[str, Any]]) -> None:
    """Print the table of one test set, with the metrics that it has."""
    headings = {key: heading for key, heading in _HEADINGS.items() if key in rows[0]}
    if rows[0]["input"] == "simulated" and "error_rate" in headings:
        headings["error_rate"] = "simulated"
    table = []
    for row in rows:
        metrics = [format_number(row[key]) for key in ("graph_megabytes", *headings)]
        table.append([row["units"], row["order"], row["smoothing"], f"{row['ngrams']:,}", *metrics])
    print(f"\n{rows[0]['test']}")
    print_table(["units", "order", "smoothing", "n-grams", "graph MB", *headings.values()], table)
