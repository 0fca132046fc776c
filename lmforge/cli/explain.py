"""lmforge explain"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lmforge import api
from lmforge.cli.console import print_json, print_table
from lmforge.cli.options import Json

if TYPE_CHECKING:
    from lmforge.api import Divergence, TextExplanation, TokenExplanation

_MAX_READINGS = 3  # of each token, in the table


def explain(
    build: Annotated[Path, typer.Argument(help="A build folder.", show_default=False)],
    text: Annotated[str, typer.Argument(help="A query, as it is typed.", show_default=False)],
    against: Annotated[
        str | None, typer.Option(help="A rival text, such as what was recognised instead.")
    ] = None,
    json: Json = False,
) -> None:
    """Show why a build scores a query as it does: readings, n-grams, back-offs and sources."""
    explanation = api.explain_query(build, text, against)
    if json:
        print_json(explanation.as_dict())
        return
    _print_text(explanation.query)
    if explanation.against:
        _print_text(explanation.against)
        _print_divergences(explanation.divergences)
        _print_preferences(explanation.query, explanation.against)
    print("Costs are in nats, and include the back-off. The lower cost is the likelier text.")


def _print_text(text: "TextExplanation") -> None:
    print(text.text if text.text == text.spoken else f"{text.text}, said as {text.spoken}")
    headings = ["token", "cost", "back-off", "n-gram used", "readings"]
    if any(token.shares for token in text.tokens):
        headings.append("sources")
    print_table(headings, (_format_token(token)[: len(headings)] for token in text.tokens))
    totals = [f"{text.cost:.2f} in the first pass"]
    totals += (f"{cost:.2f} in the {name} rescoring model" for name, cost in text.rescoring.items())
    print(f"In all: {', '.join(totals)}.\n")


def _format_token(token: "TokenExplanation") -> list[str]:
    if token.is_oov:
        readings = "not in the vocabulary"
    elif token.readings:
        readings = _format_shares(dict(list(token.readings.items())[:_MAX_READINGS]))
    else:
        readings = "" if token.token == "</s>" else "none, so it cannot be recognised"
    backoff = f"{token.backoff_cost:.2f}" if token.backoff_cost else "-"
    shares = _format_shares(token.shares)
    return [token.token, f"{token.cost:.2f}", backoff, token.ngram, readings, shares]


def _format_shares(shares: dict[str, float]) -> str:
    """Return text such as "hang4 60%, hong4 40%", or only the name if one has the whole."""
    if list(shares.values()) == [1]:
        return next(iter(shares))
    return ", ".join(
        f"{name} {share:.0%}" if share > 0.005 else f"{name} <1%" for name, share in shares.items()
    )


def _print_divergences(divergences: list["Divergence"]) -> None:
    if not divergences:
        return
    print("Where the first pass's costs part:")
    rows = (
        [
            " ".join(each.tokens),
            f"{each.cost:.2f}",
            " ".join(each.against_tokens),
            f"{each.against_cost:.2f}",
            f"{each.cost - each.against_cost:+.2f}",
        ]
        for each in divergences
    )
    print_table(["query", "cost", "against", "cost", "difference"], rows)
    print()


def _print_preferences(query: "TextExplanation", rival: "TextExplanation") -> None:
    margins = {"The first pass": rival.cost - query.cost}
    for name, cost in query.rescoring.items():
        margins[f"The {name} rescoring model"] = rival.rescoring[name] - cost
    for model, margin in margins.items():
        if round(margin, 2):
            winner = query if margin > 0 else rival
            print(f"{model} prefers {winner.text}, by {abs(margin):.2f}.")
        else:
            print(f"{model} scores both alike.")
