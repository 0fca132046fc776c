"""Verbalisation: a span's best paths through its class's transducer, and a line's n-best list."""

import heapq
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import pynini

from lmforge.core.han import join_words
from lmforge.grammars.compiled import load_grammar
from lmforge.grammars.tables import Additions
from lmforge.normalize.spans import Span

MAX_SPAN_READINGS = 8  # however many readings of the line are asked for
MAX_NUMBER_LENGTH = 64  # characters; a longer number is read digit by digit


class Choice(NamedTuple):
    """One verbalisation of a span or a line.

    Attributes:
        cost: A negative natural logarithm of its relative weight. The usual reading costs least.
        text: The spoken form.
    """

    cost: float
    text: str


def transduce(span: Span, additions: Additions = ()) -> list[Choice]:
    """Return a span's verbalisations by the grammar of its class and language, best first.

    If the grammar does not accept the span, its digits are read one by one.
    """
    rules = load_grammar(span.language, additions)
    if span.semiotic_class in rules and len(span.text) <= MAX_NUMBER_LENGTH:
        rule = rules[span.semiotic_class]
        grammar_input = rule.layout.format(text=span.text, **dict(span.fields))
        choices = _best_paths(grammar_input, rule.transducer)
        if choices:
            return choices
    digits = re.findall("[0-9]", span.text)
    names = {digit: _best_paths(digit, rules["digits"].transducer)[0].text for digit in set(digits)}
    return [Choice(0.0, join_words([names[digit] for digit in digits]))]


def _best_paths(text: str, transducer: pynini.Fst) -> list[Choice]:
    """Return the transducer's best distinct outputs for the text, or none if it is rejected."""
    lattice = pynini.compose(pynini.escape(text), transducer)
    if lattice.start() == pynini.NO_STATE_ID:
        return []
    # Twice as many paths as needed, since some have the same output.
    paths = pynini.shortestpath(lattice, nshortest=2 * MAX_SPAN_READINGS).paths()
    costs: dict[str, float] = {}
    while not paths.done():
        spoken = join_words(paths.ostring().split())
        cost = round(float(paths.weight()), 3)
        costs[spoken] = min(cost, costs.get(spoken, cost))
        paths.next()
    return sorted(Choice(cost, spoken) for spoken, cost in costs.items())[:MAX_SPAN_READINGS]


def combine(parts: Sequence[Sequence[Choice]], n: int) -> list[Choice]:
    """Return the n best verbalisations of a sequence of spans, best first.

    Args:
        parts: For each span in turn, its verbalisations, best first.
        n: The most verbalisations to return.

    Returns:
        Verbalisations of the whole, with costs relative to the best.
    """
    texts = [part[0].text for part in parts]
    if n == 1:
        return [Choice(0.0, join_words([text for text in texts if text]))]
    # The n best differ from the best only in the n - 1 parts whose second choice is closest.
    margins = (
        (part[1].cost - part[0].cost, index) for index, part in enumerate(parts) if len(part) > 1
    )
    varied = sorted(index for _, index in heapq.nsmallest(n - 1, margins))
    beam: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]  # a cost, and a rank in each part
    for index in varied:
        extended = (
            (round(cost + choice.cost - parts[index][0].cost, 3), (*ranks, rank))
            for cost, ranks in beam
            for rank, choice in enumerate(parts[index])
        )
        beam = heapq.nsmallest(n, extended)
    choices = []
    for cost, ranks in beam:
        for index, rank in zip(varied, ranks, strict=True):
            texts[index] = parts[index][rank].text
        choices.append(Choice(cost, join_words([text for text in texts if text])))
    return choices


def compute_reading_weights(choices: Sequence[Choice]) -> dict[str, float]:
    """Return the weight of each distinct text among the choices. The weights sum to one."""
    total = sum(math.exp(-choice.cost) for choice in choices)
    weights: dict[str, float] = {}
    for cost, text in choices:
        weights[text] = weights.get(text, 0.0) + math.exp(-cost) / total
    return weights
