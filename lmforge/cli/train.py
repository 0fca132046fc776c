"""lmforge train"""

import re
from pathlib import Path
from typing import Annotated

import typer

from lmforge import api
from lmforge.cli.options import Column, CountColumn, Encoding, Files, Format, Memory, Output
from lmforge.core.errors import UserError
from lmforge.core.read_options import ReadOptions


def train(
    output: Output,
    files: Files = None,
    order: Annotated[int, typer.Option(help="The longest n-gram.")] = 4,
    smoothing: Annotated[str, typer.Option(help="tuned, kneser-ney or katz.")] = "tuned",
    dev: Annotated[
        Path | None, typer.Option(help="Text like the text to come, which tuned is fitted on.")
    ] = None,
    size: Annotated[int | None, typer.Option(help="Prune to this many n-grams.")] = None,
    cutoffs: Annotated[
        str | None, typer.Option(help="The least count that each order keeps, such as 1-1-2-2.")
    ] = None,
    vocabulary_size: Annotated[
        int | None, typer.Option(help="Keep this many words, and train the rest as <unk>.")
    ] = None,
    words: Annotated[
        Path | None, typer.Option(help="The vocabulary, as a file with a word on each line.")
    ] = None,
    memory: Memory = None,
    column: Column = None,
    count_column: CountColumn = None,
    encoding: Encoding = "utf-8",
    format: Format = None,
) -> None:
    """Estimate an ARPA model from text that is already tokenised."""
    from lmforge.cli.console import report_drops, say, step

    if cutoffs is not None and not re.fullmatch(r"\d+([-, ]+\d+)*", cutoffs):
        raise UserError(f"--cutoffs takes a whole number per order, as in 1-1-2-2, not {cutoffs!r}")
    result = api.train(
        files,
        output,
        order=order,
        smoothing=smoothing,
        dev=dev,
        size=size,
        cutoffs=[int(number) for number in re.findall(r"\d+", cutoffs or "")],
        vocabulary_size=vocabulary_size,
        words=words,
        options=ReadOptions(column, count_column, encoding, format),
        memory=memory,
        progress=step,
    )
    report_drops(result.drops)
    unknown = "" if result.oov_rate is None else f", OOV rate {result.oov_rate:.2%}"
    read = f"{result.sentences:,.0f} sentences, {result.tokens:,.0f} tokens"
    say(f"{read}, {result.words:,} words{unknown}")
    by_order = " + ".join(f"{count:,}" for count in result.ngrams)
    say(f"{output}: {sum(result.ngrams):,} n-grams ({by_order})")
