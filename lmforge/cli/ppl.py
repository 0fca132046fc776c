"""lmforge ppl"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from lmforge import api
from lmforge.cli import options
from lmforge.cli.console import print_json, print_lines, print_table, report_drops, say
from lmforge.core.drops import Drops
from lmforge.core.read_options import ReadOptions

if TYPE_CHECKING:
    from lmforge.api import PerplexityResult

_HEADINGS = ("model", "test", "perplexity", "with OOVs", "OOV %", "shared", "comparable", "hits %")
_MAX_OOV_RATE = 0.5  # above this, the text is probably not tokenised as the model's was


class _TokenScore(NamedTuple):
    sentence: int
    token: str
    logprob: float
    order: int
    oov: bool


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
    drops = Drops()
    read_options = ReadOptions(column, count_column, encoding, format)
    results = api.ppl(models, test, read_options, drops, per_token=per_token)
    if json:
        print_json([_to_json(result, per_token) for result in results])
    elif per_token:
        _print_tokens(results)
    else:
        _print_results(results)
    report_drops(drops)


def _print_results(results: list["PerplexityResult"]) -> None:
    rows = [_format_result(result) for result in results]
    shown = [column for column in range(len(_HEADINGS)) if any(row[column] for row in rows)]
    headings = [_HEADINGS[column] for column in shown]
    print_table(headings, ([row[column] or "-" for column in shown] for row in rows))
    if "shared" in headings:
        say("shared: the perplexity on the tokens that every model knows")
    if "comparable" in headings:
        say("comparable: per character or English word, whatever the model's tokens are")
    for test, share in {result.test: result.comparable_share for result in results}.items():
        if share < 1:
            say(f"comparable: on the {share:.1%} of {test} that no model has an OOV in")
    for result in results:
        if result.tally and result.tally.oov_rate > _MAX_OOV_RATE:
            say(f"most of {result.test} is unknown to {result.model}; is it tokenised alike?")


def _format_result(result: "PerplexityResult") -> list[str]:
    """Return a cell for each of _HEADINGS, which is empty if the result has no such value."""
    values: list[float | None] = [None, None, None]
    hits = ""
    if result.tally:
        tally = result.tally
        values = [tally.perplexity, tally.perplexity_with_oovs, 100 * tally.oov_rate]
        hits = " ".join(f"{100 * ratio:.1f}" for ratio in tally.hit_ratios)
    values += [result.shared, result.comparable]
    return [result.model, result.test, *map(_format_value, values), hits]


def _format_value(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.2f}" if value < 1e9 else f"{value:.2e}"


def _print_tokens(results: list["PerplexityResult"]) -> None:
    print_lines(["\t".join(("model", "test", *_TokenScore._fields))])
    for result in results:
        rows = ((result.model, result.test, *token) for token in _iterate_tokens(result))
        print_lines("\t".join(map(str, row)) for row in rows)


def _iterate_tokens(result: "PerplexityResult") -> Iterator[_TokenScore]:
    """Yield each scored token. Sentences are numbered from 1, those that were dropped included."""
    sentence = 0
    for scored in result.tokens:
        text = scored.text
        counts = iter(text.counts.tolist())
        is_kept = False
        columns = (text.ids, scored.logprobs.round(6), scored.orders, scored.unknown)
        for word, logprob, order, is_oov in zip(*(each.tolist() for each in columns), strict=True):
            if order == 0:  # <s>
                sentence += 1
                is_kept = next(counts) > 0
            elif is_kept:
                yield _TokenScore(sentence, text.vocabulary.words[word], logprob, order, is_oov)


def _to_json(result: "PerplexityResult", per_token: bool) -> dict[str, Any]:
    fields = result.as_dict()
    if per_token:
        fields["tokens"] = [token._asdict() for token in _iterate_tokens(result)]
    return fields
