"""The lexicon: each word's readings with their probabilities, and the words that have none."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from lmforge.core.errors import located
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import SPECIAL_WORDS
from lmforge.lexicon.dictionary import dictionary
from lmforge.lexicon.words import word_readings


class Entry(NamedTuple):
    word: str
    phones: tuple[str, ...]
    probability: float = 1.0


@dataclass(frozen=True)
class Lexicon:
    entries: tuple[Entry, ...]
    missing: tuple[str, ...] = ()  # words with no reading

    @classmethod
    def of(cls, entries: Iterable[Entry], missing: Iterable[str] = ()) -> Self:
        """In order of word, likeliest reading first. Repeats become one entry."""
        totals: dict[tuple[str, tuple[str, ...]], float] = defaultdict(float)
        for word, phones, probability in entries:
            totals[word, phones] += probability
        # Rounded as lexicon.txt is, so that a lexicon that is read back gives the same graph.
        merged = (Entry(*key, float(f"{min(p, 1):.4g}")) for key, p in totals.items())
        ranked = sorted(merged, key=lambda entry: (entry.word, -entry.probability, entry.phones))
        return cls(tuple(ranked), tuple(sorted(set(missing))))

    @cached_property
    def readings(self) -> Mapping[str, list[Entry]]:
        """The entries of each word."""
        grouped = defaultdict(list)
        for entry in self.entries:
            grouped[entry.word].append(entry)
        return dict(grouped)


def format_lexicon(lexicon: Lexicon) -> str:
    """Lines of word, probability and phones. A word with no reading stands alone, at the end."""
    lines = [f"{word}\t{p:.4g}\t{' '.join(phones)}" for word, phones, p in lexicon.entries]
    return "".join(f"{line}\n" for line in (*lines, *lexicon.missing))


def parse_lexicon(text: str, name: str = "lexicon.txt") -> Lexicon:
    """What `format_lexicon` wrote, perhaps edited since."""
    entries, missing = [], []
    for number, line in enumerate(text.split("\n"), 1):
        match line.split():
            case [word]:
                missing.append(word)
            case [word, weight, *phones]:
                if not (phones and 0 < (probability := number_or_nan(weight)) <= 1):
                    problem = "write a word, a probability above 0 and up to 1, and its phones"
                    raise located(problem, name, number)
                entries.append(Entry(word, tuple(phones), probability))
    return Lexicon.of(entries, missing)


def number_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def readable_characters(locale: Locale) -> frozenset[str]:
    """The Han characters that have a reading, in their usual spelling."""
    return dictionary(locale).characters


def build_lexicon(
    words: Iterable[str],
    locale: Locale,
    added: Iterable[Entry] = (),
    surface: Callable[[str], str] = str,
) -> Lexicon:
    """Readings in base units: tonal syllables, and upper-case ARPAbet for English.

    `added` holds users' entries, and `surface` gives the text that a token stands for.
    """
    surfaces = {word: surface(word) for word in words if word not in SPECIAL_WORDS}
    found = word_readings(set(surfaces.values()), locale, added)
    entries = (
        Entry(word, phones, probability)
        for word, text in surfaces.items()
        for phones, probability in found[text].items()
    )
    return Lexicon.of(entries, (word for word, text in surfaces.items() if not found[text]))
