"""A span's readings are the best paths through its class's transducer. A line's combine them."""

import heapq
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import pynini

from lmforge.core.han import join_words
from lmforge.grammars.compiled import grammar
from lmforge.normalize.spans import Span

PATHS = 8  # readings kept for each span, however many are asked for
LONGEST_NUMBER = 64  # characters; no grammar has more to say of a longer one than its digits


class Choice(NamedTuple):
    """A way to say something. Its cost is a natural log, and the usual way's is least."""

    cost: float
    text: str


def transduce(span: Span) -> list[Choice]:
    """The span's readings, best first. If its grammar has none, its digits are read one by one."""
    rules = grammar(span.language)
    if span.kind in rules and len(span.text) <= LONGEST_NUMBER:
        transducer, layout = rules[span.kind]
        if choices := _best_paths(layout.format(text=span.text, **dict(span.fields)), transducer):
            return choices
    digit = {
        d: _best_paths(d, rules["digits"].transducer)[0].text
        for d in set(re.findall("[0-9]", span.text))
    }
    return [Choice(0.0, join_words([digit[c] for c in span.text if c in digit]))]


def _best_paths(text: str, transducer: pynini.Fst) -> list[Choice]:
    lattice = pynini.compose(pynini.escape(text), transducer)
    if lattice.start() == pynini.NO_STATE_ID:
        return []
    paths = pynini.shortestpath(lattice, nshortest=2 * PATHS).paths()  # some may read the same
    costs: dict[str, float] = {}
    while not paths.done():
        spoken, cost = join_words(paths.ostring().split()), round(float(paths.weight()), 3)
        costs[spoken] = min(cost, costs.get(spoken, cost))
        paths.next()
    return sorted(Choice(cost, spoken) for spoken, cost in costs.items())[:PATHS]


def combine(parts: Sequence[Sequence[Choice]], n: int) -> list[Choice]:
    """The n best ways to say the parts in turn, each of which has its choices best first."""
    if n == 1:
        return [Choice(0.0, join_words([part[0].text for part in parts if part[0].text]))]
    # The n best leave the usual reading only in the n - 1 parts where that costs least.
    doubts = ((part[1].cost - part[0].cost, at) for at, part in enumerate(parts) if len(part) > 1)
    places = sorted(at for _, at in heapq.nsmallest(n - 1, doubts))
    beam: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    for at in places:
        extended = (
            (round(cost + choice.cost - parts[at][0].cost, 3), (*ranks, rank))
            for cost, ranks in beam
            for rank, choice in enumerate(parts[at])
        )
        beam = heapq.nsmallest(n, extended)
    words = [part[0].text for part in parts]
    choices = []
    for cost, ranks in beam:
        for at, rank in zip(places, ranks, strict=True):
            words[at] = parts[at][rank].text
        choices.append(Choice(cost, join_words([word for word in words if word])))
    return choices


def shares(choices: Sequence[Choice]) -> dict[str, float]:
    """Weights that sum to one, by reading."""
    total = sum(math.exp(-choice.cost) for choice in choices)
    weights: dict[str, float] = {}
    for cost, text in choices:
        weights[text] = weights.get(text, 0.0) + math.exp(-cost) / total
    return weights
