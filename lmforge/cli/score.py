"""lmforge score"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from lmforge import api
from lmforge.cli.options import Encoding, Json, LocaleName
from lmforge.core.locale import DEFAULT_LOCALE

_PARTS = {
    "chinese": "Chinese",
    "cantonese_terms": "  Cantonese terms",
    "other_characters": "  other characters",
    "english": "English",
}
_EDITS = ("substitutions", "deletions", "insertions")
_CONFUSIONS = 10


def score(
    reference: Annotated[
        Path,
        typer.Argument(
            help="Lines of an id and its text, a manifest, a .trn file, or bare lines.",
            show_default=False,
        ),
    ],
    hypothesis: Annotated[
        Path, typer.Argument(help="The same, from any recogniser.", show_default=False)
    ],
    documents: Annotated[
        Path | None, typer.Option(help="A collection to search, one to a line, for WebScore.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="Another recogniser's output, to compare with in pairs.")
    ] = None,
    locale: LocaleName = DEFAULT_LOCALE,
    json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Error rates and WebScore of any recogniser's output."""
    from lmforge.cli.console import format_number, print_json, print_lines, print_table

    stats = api.score(
        reference,
        hypothesis,
        locale=locale,
        documents=documents,
        baseline=baseline,
        encoding=encoding,
    )
    if json:
        print_json(stats)
        return
    parts = {label: stats["parts"].get(key) for key, label in _PARTS.items()}
    rows = [
        (
            label,
            part["tokens"],
            format_number(part["error_rate"], 2),
            *(part[edit] for edit in _EDITS),
        )
        for label, part in {"all": stats, **parts}.items()
        if part
    ]
    print_table(("", "tokens", "errors %", *_EDITS), rows)
    print_lines(["", *_summarize(stats)])
    if confusions := stats["confusions"][:_CONFUSIONS]:
        print_lines([""])
        print_table(
            ("reference", "hypothesis", "count"),
            ((c["reference"] or "∅", c["hypothesis"] or "∅", c["count"]) for c in confusions),
        )


def _summarize(stats: dict[str, Any]) -> Iterator[str]:
    yield f"mixed error rate {_format_with_interval(stats['error_rate'], stats['interval'])}"
    wrong = stats["utterance_error_rate"]
    yield f"{wrong:.2f}% of {stats['utterances']:,} utterances have an error"
    if stats["oracle_error_rate"] != stats["error_rate"]:
        yield f"oracle error rate of the n-best lists {stats['oracle_error_rate']:.2f}%"
    if change := stats.get("against_baseline"):
        low, high = change["interval"]
        yield (
            f"against the baseline {change['difference']:+.2f} points "
            f"(95% interval {low:+.2f} to {high:+.2f}): "
            f"{change['better']:,} utterances better, {change['worse']:,} worse"
        )
    if web := stats.get("webscore"):
        for rank, rate in web["at"].items() if web["searched"] else ():
            yield f"WebScore at {rank} {_format_with_interval(rate, web['intervals'][rank])}"
        yield f"{web['searched']:,} references find a document, and {web['found_nothing']:,} none"


def _format_with_interval(rate: float, interval: list[float]) -> str:
    return f"{rate:.2f}% (95% interval {interval[0]:.2f} to {interval[1]:.2f})"
