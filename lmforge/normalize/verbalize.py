"""Verbalisation: a span's best paths through its class's transducer, and a line's n-best list."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import pynini

from lmforge.core.han import join_words
from lmforge.grammars.compiled import load_grammar
from lmforge.grammars.tables import Additions, list_alternatives
from lmforge.normalize.classes.urls import split_hosts
from lmforge.normalize.domains.split import UrlWords
from lmforge.normalize.spans import Span

MAX_SPAN_READINGS = 8  # however many readings of the line are asked for
MAX_NUMBER_LENGTH = 64  # characters; a longer number is read digit by digit
MAX_CACHED_SPANS = 1 << 17

_MAX_SHORT_LENGTH = 10  # characters of a transducer's input
_LETTER = re.compile("[a-z](?:'s)?")


class Choice(NamedTuple):
    """One verbalisation of a span or a line.

    Attributes:
        cost: A negative natural logarithm of its relative weight. The usual reading costs least.
        text: The spoken form.
    """

    cost: float
    text: str


class Verbalizer:
    """Says spans, and keeps their verbalisations in a cache. Threads may share one.

    Args:
        url_words: A log's words and their counts, which help to split domain names.
        additions: What the user adds to the grammars' word lists.
        normalize_exception: Returns the spoken form of a reading that the user has given.
    """

    def __init__(
        self, url_words: UrlWords, additions: Additions, normalize_exception: Callable[[str], str]
    ) -> None:
        self._url_words = url_words
        self._additions = additions
        self._normalize_exception = normalize_exception
        self._cache: dict[Span, list[Choice]] = {}  # another thread may clear it at any time

    def say(self, span: Span) -> list[Choice]:
        """Return the verbalisations of one span, best first. There is always at least one."""
        if span.semiotic_class == "han":
            return [Choice(0.0, span.text)]
        return self._cache.get(span) or self._say_each({span})[span]

    def join_best(self, lines: Iterable[list[Span]]) -> list[str]:
        """Return for each line the best verbalisations of its spans, joined."""
        # A line's spans give way to numbers at once, so that few are in memory together.
        numbers: dict[Span, int] = {}
        numbered = [
            [
                s.text if s.semiotic_class == "han" else numbers.setdefault(s, len(numbers))
                for s in line
            ]
            for line in lines
        ]
        urls = {span for span in numbers if span.semiotic_class == "url"}
        said = {s: choices[0].text for s, choices in self._say_each(numbers.keys() - urls).items()}
        if urls:  # their labels are split together, and only their best readings are needed
            hosts = split_hosts(urls, self._url_words)
            said.update(zip(hosts, self.join_best(hosts.values()), strict=True))
        best = list(map(said.__getitem__, numbers))
        return [
            join_words([word for n in line if (word := n if isinstance(n, str) else best[n])])
            for line in numbered
        ]

    def _say_each(self, spans: set[Span]) -> dict[Span, list[Choice]]:
        """Return each span's verbalisations. Those that the cache lacks are made together."""
        cached = {span: choices for span in spans if (choices := self._cache.get(span))}
        new = spans.difference(cached)
        said = {span: choices for span in new if (choices := self._say_without_grammar(span))}
        said |= _transduce(new.difference(said), self._additions)
        if len(self._cache) > MAX_CACHED_SPANS:
            self._cache.clear()
        self._cache.update(said)
        return cached | said

    def _say_without_grammar(self, span: Span) -> list[Choice] | None:
        """Return a span's verbalisations if its letters, its parts or a list give them."""
        match span.semiotic_class:
            case "silent":
                return [Choice(0.0, "")]
            case "word":
                return [Choice(0.0, span.text.lower())]
            case "letters":
                return [Choice(0.0, " ".join(_LETTER.findall(span.text.lower())))]
            case "url":
                host = split_hosts([span], self._url_words)[span]
                parts = self._say_each(set(host))
                return combine([parts[part] for part in host], MAX_SPAN_READINGS)
            case "name" | "exception":
                listed = list_alternatives(dict(span.fields)["spoken"])
                if span.semiotic_class == "exception":
                    listed = ((self._normalize_exception(text), cost) for text, cost in listed)
                return [Choice(cost, text) for text, cost in listed] or [Choice(0.0, "")]
        return None


def _transduce(spans: Iterable[Span], additions: Additions) -> dict[Span, list[Choice]]:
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
    trie = pynini.string_map(map(pynini.escape, short))
    lattices = [pynini.compose(trie, transducer)]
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
