"""Verbalisation: a span's best paths through its class's transducer, and a line's n-best list."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pynini

from lmforge.core.han import join_words
from lmforge.grammars.compiled import load_grammar
from lmforge.grammars.tables import Additions
from lmforge.normalize.spans import Span

MAX_SPAN_READINGS = 8  # however many readings of the line are asked for
MAX_NUMBER_LENGTH = 64  # characters; a longer number is read digit by digit
_MAX_SHORT_LENGTH = 10


class Choice(NamedTuple):
    """One verbalisation of a span or a line.

    Attributes:
        cost: A negative natural logarithm of its relative weight. The usual reading costs least.
        text: The spoken form.
    """

    cost: float
    text: str


def transduce(spans: Iterable[Span], additions: Additions = ()) -> dict[Span, list[Choice]]:
    """Return each span's verbalisations by the grammar of its class and language, best first.

    If the grammar does not accept a span, its digits are read one by one.
    """
    groups = defaultdict(list)
    for span in spans:
        groups[span.language, span.semiotic_class].append(span)
    verbalized = {}
    for (language, semiotic_class), group in groups.items():
        rules = load_grammar(language, additions)
        if rule := rules.get(semiotic_class):
            inputs = {
                span: rule.layout.format(text=span.text, **dict(span.fields))
                for span in group
                if len(span.text) <= MAX_NUMBER_LENGTH
            }
            outputs = _best_paths(set(inputs.values()), rule.transducer)
            verbalized.update({s: outputs[text] for s, text in inputs.items() if text in outputs})
        for span in group:
            if span not in verbalized:
                verbalized[span] = [_read_digits(span.text, rules["digits"].transducer)]
    return verbalized


def _read_digits(text: str, transducer: pynini.Fst) -> Choice:
    """Return the reading of a text's digits, one by one."""
    digits = re.findall("[0-9]", text)
    names = _best_paths(set(digits), transducer)
    return Choice(0.0, join_words([names[digit][0].text for digit in digits]))


def _best_paths(texts: set[str], transducer: pynini.Fst) -> dict[str, list[Choice]]:
    """Return the transducer's best distinct outputs for each text that it accepts.

    Short texts share one composition, as a trie, and have so few paths that all can be listed.
    """
    short = {text for text in texts if len(text) <= _MAX_SHORT_LENGTH}
    lattices = [pynini.compose(_compile_trie(short), transducer)] if short else []
    for text in texts - short:
        lattice = pynini.compose(pynini.escape(text), transducer)
        # Twice as many paths as needed, since some have the same output.
        lattices.append(pynini.shortestpath(lattice, nshortest=2 * MAX_SPAN_READINGS))
    costs: dict[str, dict[str, float]] = defaultdict(dict)
    for lattice in lattices:
        for text, output, weight in lattice.paths().items():
            spoken = join_words(output.split())
            cost = round(float(weight), 3)
            costs[text][spoken] = min(cost, costs[text].get(spoken, cost))
    return {
        text: sorted(map(Choice, found.values(), found))[:MAX_SPAN_READINGS]
        for text, found in costs.items()
    }


def _compile_trie(texts: Iterable[str]) -> pynini.Fst:
    """Return a deterministic acceptor of the texts."""
    return pynini.string_map(map(pynini.escape, texts))


def combine(parts: Sequence[Sequence[Choice]], n: int) -> list[Choice]:
    """Return the n best verbalisations of a sequence of spans, best first.

    Args:
        parts: For each span in turn, its verbalisations, best first.
        n: The most verbalisations to return.

    Returns:
        Verbalisations of the whole, with costs relative to the best.
    """
    texts = [part[0].text for part in parts]
    if n == 1 or all(len(part) == 1 for part in parts):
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
