"""The dictionary of Han characters and words, which tools/tables/readings.py makes."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property

from lmforge.core.locale import Locale
from lmforge.lexicon.tables import read_locale_table

Pronunciation = tuple[str, ...]
Pronunciations = Mapping[Pronunciation, float]  # probabilities, the likeliest first

WORD_PENALTY = 2.0  # in nats: a listed word says more about a reading than its characters do


def rank_pronunciations(weights: Pronunciations) -> Pronunciations:
    """Return the weights normalised to probabilities, likeliest first. Ties keep their order."""
    total = sum(weights.values())
    order = sorted(weights, key=lambda reading: -weights[reading])
    return {reading: weights[reading] / total for reading in order}


def blend(first: Pronunciations, second: Pronunciations, share: float) -> Pronunciations:
    """Return the linear interpolation of two distributions over readings, likeliest first.

    Args:
        first: A distribution. If either is empty, the other has all the probability.
        second: Another.
        share: The weight of `second`, from 0 to 1.
    """
    readings = {**first, **second}
    return rank_pronunciations(
        {r: (1 - share) * first.get(r, 0) + share * second.get(r, 0) for r in readings}
    )


def format_readings(readings: Pronunciations) -> str:
    """Return readings as a cell of the dictionary: `ce1:0.99|geoi1:0.01`, or a lone `siu1`."""
    if len(readings) == 1:
        return " ".join(next(iter(readings)))
    return "|".join(f"{' '.join(units)}:{p:.3g}" for units, p in readings.items())


class Dictionary:
    """A pronouncing dictionary of Han characters and words, with unigram counts.

    A word has one syllable for each character. It may have no readings: it then only helps to
    segment the text around it.

    Attributes:
        rows: For each word, four strings: the word, its count, its part of speech, and its readings
            as `format_readings` writes them.
    """

    def __init__(self, rows: Iterable[Sequence[str]]) -> None:
        self.rows = {row[0]: row for row in rows}
        self._parsed: dict[str, Pronunciations] = {}

    @cached_property
    def characters(self) -> frozenset[str]:
        """The characters that have a reading."""
        return frozenset(word for word, row in self.rows.items() if len(word) == 1 and row[3])

    @cached_property
    def character_counts(self) -> Counter[str]:
        """Each character's count, summed over the words that hold it."""
        counts: Counter[str] = Counter()
        for word, row in self.rows.items():
            for character in word:
                counts[character] += int(row[1])
        return counts

    @cached_property
    def total(self) -> int:
        """The sum of all words' counts."""
        return sum(int(row[1]) for row in self.rows.values())

    def word_class(self, word: str) -> str:
        """Return the word's part of speech, or an empty string if it is unknown."""
        return self.rows[word][2] if word in self.rows else ""

    def readings(self, word: str) -> Pronunciations:
        """Return the word's readings, likeliest first; none if it is not listed."""
        if word not in self._parsed:
            if word not in self.rows:
                return {}
            cells = (cell.partition(":") for cell in self.rows[word][3].split("|") if cell)
            weights = {tuple(units.split()): float(p or 1) for units, _, p in cells}
            self._parsed[word] = rank_pronunciations(weights)
        return self._parsed[word]

    def lattice(self, text: str) -> list[list[str]]:
        """Return the words that start at each position: its character, then any longer ones."""
        rows = self.rows
        max_lengths = self._max_lengths
        lattice = []
        for start, character in enumerate(text):
            max_length = max_lengths.get(text[start : start + 2], 0)
            words = [character]
            for end in range(start + 2, min(start + max_length, len(text)) + 1):
                word = text[start:end]
                if word in rows:
                    words.append(word)
            lattice.append(words)
        return lattice

    def best_path(self, lattice: list[list[str]]) -> list[str]:
        """Return the likeliest segmentation in a lattice, by Viterbi search under the unigrams."""
        return self._search(lattice)[0]

    def compute_cost(self, text: str) -> float:
        """Return the cost of a text's likeliest segmentation, in nats."""
        return self._search(self.lattice(text))[1]

    def _search(self, lattice: list[list[str]]) -> tuple[list[str], float]:
        """Return the words of the best path through a lattice, and its cost."""
        rows = self.rows
        word_cost = math.log(self.total or 1) + WORD_PENALTY
        costs = [0.0] * (len(lattice) + 1)
        best_words = [""] * len(lattice)
        for start in reversed(range(len(lattice))):
            costs[start] = math.inf
            for word in lattice[start]:
                cost = word_cost + costs[start + len(word)]
                if word in rows:
                    cost -= math.log(int(rows[word][1]))
                if cost < costs[start]:
                    costs[start] = cost
                    best_words[start] = word
        words = []
        start = 0
        while start < len(lattice):
            words.append(best_words[start])
            start += len(best_words[start])
        return words, costs[0]

    @cached_property
    def _max_lengths(self) -> dict[str, int]:
        """The length of the longest word that starts with each pair of characters."""
        return {word[:2]: len(word) for word in sorted(self.rows, key=len)}


@cache
def load_dictionary(locale: Locale) -> Dictionary:
    """Return the locale's shipped dictionary, which is loaded once."""
    return Dictionary(read_locale_table(locale, "words.tsv.gz"))
