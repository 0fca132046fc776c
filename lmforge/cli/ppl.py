"""lmforge ppl"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lmforge.cli import options
from lmforge.cli.console import print_json, print_lines, print_table, report_drops, say
from lmforge.core.drops import Drops
from lmforge.core.read_options import ReadOptions

if TYPE_CHECKING:
    from lmforge.api import PerplexityResult

_HEADERS = ("model", "test", "perplexity", "with OOVs", "OOV %", "shared", "comparable", "hits %")
_TOKEN_FIELDS = ("sentence", "token", "logprob", "order", "oov")


def ppl(
    models: Annotated[
        list[Path], typer.Argument(help="ARPA files, KenLM binaries or build folders.")
    ],
    test: Annotated[
        list[Path],
        typer.Option(help="Text: tokenised for a model file, raw for a build. Repeatable."),
    ],
    per_token: Annotated[
        bool, typer.Option("--per-token", help="List each token's score and n-gram order.")
    ] = False,
    json: options.Json = False,
    column: options.Column = None,
    count_column: options.CountColumn = None,
    encoding: options.Encoding = "utf-8",
    format: options.Format = None,
) -> None:
    """Tabulate perplexity, OOV rate and n-gram hit ratios, for each model on each test set."""
    from lmforge import api

    drops = Drops()
    results = api.ppl(models, test, ReadOptions(column, count_column, encoding, format), drops)
    if json:
        print_json([_as_json(result, per_token) for result in results])
    elif per_token:
        print_lines(["\t".join(("model", "test", *_TOKEN_FIELDS))])
        rows = ((r.model, r.test, *token) for r in results for token in _tokens(r))
        print_lines("\t".join(map(str, row)) for row in rows)
    else:
        _print_figures(results)
    report_drops(drops)


def _print_figures(results: list["PerplexityResult"]) -> None:
    columns = zip(_HEADERS, *map(_cells, results), strict=True)
    headers, *rows = zip(*(column for column in columns if any(column[1:])), strict=True)
    print_table(headers, [[cell or "-" for cell in row] for row in rows])
    for test, share in {result.test: result.comparable_share for result in results}.items():
        if share < 1:
            say(f"comparable: on the {share:.1%} of {test} that no model has an OOV in")
    for result in results:
        if result.tally and result.tally.oov_rate > 0.5:
            say(f"most of {result.test} is unknown to {result.model}; is it tokenised alike?")


def _cells(result: "PerplexityResult") -> list[str]:
    figures: list[float | None] = [None, None, None]
    hits = ""
    if tally := result.tally:
        figures = [tally.perplexity, tally.perplexity_with_oovs, 100 * tally.oov_rate]
        hits = " ".join(f"{100 * ratio:.1f}" for ratio in tally.hit_ratios)
    numbers = map(_number, (*figures, result.shared, result.comparable))
    return [result.model, result.test, *numbers, hits]


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}" if value < 1e9 else f"{value:.2e}"


def _tokens(result: "PerplexityResult") -> Iterator[tuple[int, str, float, int, bool]]:
    if not (scored := result.tokens):
        return
    text, sentence = scored.text, 0
    columns = (text.ids, scored.logprobs.round(6), scored.orders, scored.unknown)
    for word, logprob, order, unknown in zip(*(c.tolist() for c in columns), strict=True):
        if not order:
            sentence += 1
        elif text.counts[sentence - 1]:
            yield sentence, text.vocabulary.words[word], logprob, order, unknown


def _as_json(result: "PerplexityResult", per_token: bool) -> dict[str, Any]:
    tokens = (dict(zip(_TOKEN_FIELDS, token, strict=True)) for token in _tokens(result))
    return result.as_dict() | ({"tokens": list(tokens)} if per_token else {})
