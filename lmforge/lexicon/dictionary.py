"""The dictionary of Han characters and words, which training/readings.py makes."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from lmforge.core.locale import Locale
from lmforge.lexicon.tables import table

Reading = tuple[str, ...]
Readings = Mapping[Reading, float]  # probabilities, the likeliest first

WORD_PENALTY = 2.0  # in nats: a listed word says more about a reading than its characters do


def ranked(weights: Readings) -> Readings:
    """Weights as probabilities, the likeliest first. Ties keep their order."""
    total = sum(weights.values())
    return {r: weights[r] / total for r in sorted(weights, key=lambda r: -weights[r])}


def blend(first: Readings, second: Readings, share: float) -> Readings:
    """A mixture in which the second has this share. If one is empty, the other has it all."""
    readings = {**first, **second}
    return ranked({r: (1 - share) * first.get(r, 0) + share * second.get(r, 0) for r in readings})


def format_readings(readings: Readings) -> str:
    if len(readings) == 1:
        return " ".join(next(iter(readings)))
    return "|".join(f"{' '.join(units)}:{p:.3g}" for units, p in readings.items())


class Dictionary:
    """From rows of a word, its count, its word class, and readings like `ce1:0.99|geoi1:0.01`.

    A longer word has a syllable for each character. It may have no readings: it then only helps
    to find the words around it.
    """

    def __init__(self, rows: Iterable[Sequence[str]]) -> None:
        self.rows = {row[0]: row for row in rows}
        self._parsed: dict[str, Readings] = {}

    @cached_property
    def characters(self) -> frozenset[str]:
        return frozenset(word for word, row in self.rows.items() if len(word) == 1 and row[3])

    @cached_property
    def character_counts(self) -> Counter[str]:
        """Each character's uses, in all of its words."""
        counts: Counter[str] = Counter()
        for word, row in self.rows.items():
            for character in word:
                counts[character] += int(row[1])
        return counts

    @cached_property
    def total(self) -> int:
        return sum(int(row[1]) for row in self.rows.values())

    def word_class(self, word: str) -> str:
        return self.rows[word][2] if word in self.rows else ""

    def readings(self, word: str) -> Readings:
        if word not in self._parsed:
            if word not in self.rows:
                return {}
            cells = (cell.partition(":") for cell in self.rows[word][3].split("|") if cell)
            weights = {tuple(units.split()): float(p or 1) for units, _, p in cells}
            self._parsed[word] = ranked(weights)
        return self._parsed[word]

    def lattice(self, text: str) -> list[list[str]]:
        """For each position, the words that start there: its character, then the longer ones."""
        rows, reach = self.rows, self._reach
        lattice = []
        for start, character in enumerate(text):
            last = min(start + reach.get(text[start : start + 2], 0), len(text))
            longer = [w for end in range(start + 2, last + 1) if (w := text[start:end]) in rows]
            lattice.append([character, *longer])
        return lattice

    def best_path(self, lattice: list[list[str]]) -> list[str]:
        """The likeliest words through a lattice."""
        rows, each = self.rows, math.log(self.total) + WORD_PENALTY
        costs, first = [0.0] * (len(lattice) + 1), [""] * len(lattice)
        for start in reversed(range(len(lattice))):
            costs[start] = math.inf
            for word in lattice[start]:
                cost = each + costs[start + len(word)]
                if word in rows:
                    cost -= math.log(int(rows[word][1]))
                if cost < costs[start]:
                    costs[start], first[start] = cost, word
        words, start = [], 0
        while start < len(lattice):
            words.append(first[start])
            start += len(first[start])
        return words

    @cached_property
    def _reach(self) -> dict[str, int]:
        """The length of the longest word that starts with each pair of characters."""
        return {word[:2]: len(word) for word in sorted(self.rows, key=len)}


@cache
def dictionary(locale: Locale) -> Dictionary:
    return Dictionary(table(f"{locale.romanisation}_words.tsv.gz"))
