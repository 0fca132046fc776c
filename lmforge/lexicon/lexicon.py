"""The lexicon: each word's readings with their probabilities, and the words that have none."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from lmforge.core.errors import InputError
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import SPECIAL_WORDS
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.lexicon.words import pronounce_words


class Entry(NamedTuple):
    """One pronunciation of a word, with its probability given the word."""

    word: str
    phones: tuple[str, ...]
    probability: float = 1.0


@dataclass(frozen=True)
class Lexicon:
    """A pronunciation lexicon, with the words that could not be given a pronunciation."""

    entries: tuple[Entry, ...]
    missing: tuple[str, ...] = ()  # words with no reading

    @classmethod
    def of(cls, entries: Iterable[Entry], missing: Iterable[str] = ()) -> Self:
        """Return a lexicon sorted by word, with each word's likeliest pronunciation first.

        Args:
            entries: In any order. Repeats are merged, and their probabilities added, up to 1.
            missing: The words that have no pronunciation.
        """
        totals: dict[tuple[str, tuple[str, ...]], float] = defaultdict(float)
        for word, phones, probability in entries:
            totals[word, phones] += probability
        # Rounded as lexicon.txt is, so that a lexicon that is read back gives the same graph.
        rounded = {p: float(f"{min(p, 1):.4g}") for p in set(totals.values())}
        rows = sorted((word, -rounded[p], phones) for (word, phones), p in totals.items())
        ordered = (Entry(word, phones, -negated) for word, negated, phones in rows)
        return cls(tuple(ordered), tuple(sorted(set(missing))))

    @cached_property
    def readings(self) -> Mapping[str, list[Entry]]:
        """The entries of each word."""
        grouped = defaultdict(list)
        for entry in self.entries:
            grouped[entry.word].append(entry)
        return dict(grouped)


def format_lexicon(lexicon: Lexicon) -> str:
    """Return the text of lexicon.txt: a word, a probability and phones on each line.

    Words with no pronunciation come last, each alone on its line.
    """
    lines = [f"{word}\t{p:.4g}\t{' '.join(phones)}" for word, phones, p in lexicon.entries]
    return "".join(f"{line}\n" for line in (*lines, *lexicon.missing))


def parse_lexicon(text: str, name: str = "lexicon.txt") -> Lexicon:
    """Return the lexicon in the text of a lexicon.txt, which may have been edited by hand.

    Args:
        text: Lines as `format_lexicon` writes them, with any white space between fields.
        name: The file's name, for errors.

    Raises:
        InputError: If a line lacks its phones, or a probability above 0 and up to 1.
    """
    entries = []
    missing = []
    for number, line in enumerate(text.split("\n"), 1):
        match line.split():
            case [word]:
                missing.append(word)
            case [word, weight, *phones]:
                probability = parse_number_or_nan(weight)
                if not (phones and 0 < probability <= 1):
                    problem = "write a word, a probability above 0 and up to 1, and its phones"
                    raise InputError(problem, name, number)
                entries.append(Entry(word, tuple(phones), probability))
    return Lexicon.of(entries, missing)


def parse_number_or_nan(text: str) -> float:
    """Return the text as a float, or NaN, which fails every range check, if it is none."""
    try:
        return float(text)
    except ValueError:
        return math.nan


def list_readable_characters(locale: Locale) -> frozenset[str]:
    """Return the Han characters that have a reading, in their usual spelling."""
    return load_dictionary(locale).characters


def build_lexicon(
    words: Iterable[str],
    locale: Locale,
    added: Iterable[Entry] = (),
    surface: Callable[[str], str] = str,
) -> Lexicon:
    """Return a lexicon for a vocabulary, in base units: tonal syllables and upper-case ARPAbet.

    Args:
        words: The vocabulary. Special words such as `<s>` are left out.
        locale: Decides between Jyutping and Pinyin.
        added: Users' entries.
        surface: Gives the text that a token stands for, such as `print` for `▁print`.
    """
    surfaces = {word: surface(word) for word in words if word not in SPECIAL_WORDS}
    readings = pronounce_words(set(surfaces.values()), locale, added)
    entries = (
        Entry(word, phones, probability)
        for word, text in surfaces.items()
        for phones, probability in readings[text].items()
    )
    return Lexicon.of(entries, (word for word, text in surfaces.items() if not readings[text]))
