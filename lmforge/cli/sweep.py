"""lmforge sweep"""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from lmforge import api
from lmforge.cli.console import format_number, print_json, print_table, say, step
from lmforge.cli.options import Json, Memory, Spark, Work
from lmforge.core.errors import UserError

_COLUMNS = {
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
    """Try a recipe at several sizes, orders, units or smoothings, and plot the figures."""
    output = output or Path("build", f"{recipe.stem}-sweep")
    rows = api.sweep(
        recipe,
        output,
        units=_values(units),
        orders=list(map(_number, _values(order))),
        smoothings=_values(smoothing),
        sizes=list(map(_number, _values(size))),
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


def _values(given: list[str] | None) -> list[str]:
    return re.findall(r"[^\s,，]+", ",".join(given or ()))


def _number(text: str) -> int:
    # "1,000,000" splits into parts that start with 0, and is refused rather than misread.
    if not (number := re.fullmatch(r"(?!0\d)(\d[\d_]{0,18}(?<!_)(?:\.\d+)?)([km]?)", text.lower())):
        raise UserError(f"{text!r} is not a number; write a list such as 3,4 or 50000,200k,1.5M")
    return round(float(number[1].replace("_", "")) * {"": 1, "k": 1e3, "m": 1e6}[number[2]])


def _print_test(rows: list[dict[str, Any]]) -> None:
    shown = {key: heading for key, heading in _COLUMNS.items() if key in rows[0]}
    if rows[0]["input"] == "simulated" and "error_rate" in shown:
        shown["error_rate"] = "simulated"
    print(f"\n{rows[0]['test']}")
    print_table(
        ["units", "order", "smoothing", "n-grams", "graph MB", *shown.values()],
        (
            [
                *(row["units"], row["order"], row["smoothing"], f"{row['ngrams']:,}"),
                *(format_number(row[key]) for key in ("graph_megabytes", *shown)),
            ]
            for row in rows
        ),
    )
