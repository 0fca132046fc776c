"""Find what is wrong with an ARPA file: as a distribution, and for programs that load it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Bools, Float64s
from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS
from lmforge.ngram.arpa.reader import ArpaContents, find_repeated_ngrams
from lmforge.ngram.assemble import assemble, fill_missing_probs
from lmforge.ngram.backoff import sum_by_group, to_probabilities
from lmforge.ngram.model import NgramModel

TOLERANCE = 1e-3

_KENLM_REFUSES = {
    "a byte-order mark or other text stands before \\data\\": rb"\A(?!(?:#.*\n|\s)*+\\data\\)",
    "the header's counts are padded with spaces": rb"(?m)^ngram +\d+ +=",
    "spaces stand for tabs": rb"\\1-grams:\s+\S+ ",
}


@dataclass(frozen=True)
class ValidationResult:
    """What `validate_arpa` found.

    Attributes:
        counts: The number of n-grams of each order.
        worst_sum: Of the sums of each history's probabilities, the furthest from one.
        problems: A sentence for each kind of fault, with an example. It is empty for a valid file.
    """

    counts: list[int]
    worst_sum: float
    problems: list[str]


def validate_arpa(contents: ArpaContents) -> ValidationResult:
    """Return a file's faults of layout, of single rows, of closure and of normalisation."""
    listed = assemble(contents.vocabulary, contents.tables)
    model = fill_missing_probs(listed)
    problems = [*_check_layout(contents), *_check_rows(contents, listed), *_check_closure(listed)]
    totals = sum_histories(model)
    if abs(totals[0][0] - 1) > TOLERANCE:
        problems.append(f"the 1-grams sum to {totals[0][0]:.4f}")
    for order, total in enumerate(totals[1:], 1):
        errors = np.abs(total - 1)
        wrong = np.count_nonzero(errors > TOLERANCE)
        if wrong:
            history = model.ngram_text(model.ngrams(order, np.array([errors.argmax()]))[0])
            problems.append(
                f"histories of length {order} that do not sum to one: {wrong:,}; "
                f"after {history!r} the sum is {total[errors.argmax()]:.4f}"
            )
    everything = np.concatenate(totals)
    worst = float(everything[np.abs(everything - 1).argmax()])
    return ValidationResult([len(table.ngrams) for table in contents.tables], worst, problems)


def sum_histories(model: NgramModel) -> list[Float64s]:
    """Return the sum of p(w | h) over all words: for the empty history, then for each level's rows.

    sum(h) = the listed p(w | h) + b(h) (sum(h') - the p(w | h') of those listed words)

    <s> is never predicted, so it is left out. Nothing follows </s>, so its histories count as 1.
    """
    values = [to_probabilities(level.logprobs) * (level.words != BOS) for level in model.levels]
    totals = [values[0].sum(keepdims=True)]
    for index, level in enumerate(model.levels[1:], 1):
        histories = model.levels[index - 1]
        listed = sum_by_group(level.histories, values[index], len(histories))
        shadowed = sum_by_group(level.histories, values[index - 1][level.suffixes], len(histories))
        others = totals[-1][histories.suffixes] - shadowed
        total = listed + to_probabilities(histories.backoffs) * others
        totals.append(np.where(histories.words == EOS, 1, total))
    return totals


def _check_layout(contents: ArpaContents) -> Iterator[str]:
    for problem, pattern in _KENLM_REFUSES.items():
        if re.search(pattern, contents.head):
            yield f"{problem}, which KenLM refuses"
    for order, table in enumerate(contents.tables, 1):
        found = len(table.ngrams)
        declared = contents.declared[order - 1]
        if found != declared:
            yield f"the header promises {declared:,} {order}-grams, but there are {found:,}"
    if len(contents.tables) == len(contents.declared) and contents.tables[-1].backoffs.any():
        yield "the top order has back-off weights, which KenLM refuses"


def _check_rows(contents: ArpaContents, model: NgramModel) -> Iterator[str]:
    for word, logprob in zip(SPECIAL_WORDS, model.levels[0].logprobs, strict=False):
        if np.isnan(logprob):
            yield f"there is no 1-gram {word}"
    repeats = find_repeated_ngrams(contents, model)
    if repeats:
        yield f"n-grams listed more than once: {len(repeats):,}, such as {repeats[0]!r}"
    for order, level in enumerate(model.levels, 1):
        yield from _describe_rows("with a probability above one", model, order, level.logprobs > 0)
        if order > 1:
            past = (level.words == BOS) | (model.levels[order - 2].words[level.histories] == EOS)
            yield from _describe_rows("that run past <s> or </s>", model, order, past)


def _check_closure(model: NgramModel) -> Iterator[str]:
    for order, level in enumerate(model.levels[2:], 3):
        unlisted = np.isnan(model.levels[order - 2].logprobs)
        listed = ~np.isnan(level.logprobs)
        for part, rows in (("history", level.histories), ("suffix", level.suffixes)):
            yield from _describe_rows(
                f"whose {part} is missing", model, order, listed & unlisted[rows]
            )


def _describe_rows(fault: str, model: NgramModel, order: int, marks: Bools) -> Iterator[str]:
    """Yield a problem that counts the marked rows and quotes one, if any are marked."""
    rows = np.flatnonzero(marks)
    if len(rows):
        example = model.ngram_text(model.ngrams(order, rows[:1])[0])
        yield f"{order}-grams {fault}: {len(rows):,}, such as {example!r}"
