"""Read Han text by word and context.

The text is cut into its likeliest words. A word that the dictionary can read is read so. Any other
character with several readings goes to a log-linear model, which weighs its neighbours and the
dictionary words that overlap it.
"""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import (
    Dictionary,
    Pronunciation,
    Pronunciations,
    load_dictionary,
    rank_pronunciations,
)
from lmforge.lexicon.tables import read_locale_table

SHARED = "*"  # stands for the character in the weights of evidence, which all characters share
_MAX_OVERLAP_LENGTH = 4


class Place(NamedTuple):
    """The position of a polyphonic character that no dictionary word reads.

    Attributes:
        text: The whole text.
        lattice: The dictionary words that start at each position of the text.
        words: The text's best segmentation.
        position: The character's index in `text`.
        number: The index in `words` of the word that holds it.
        offset: Its index in that word.
    """

    text: str
    lattice: list[list[str]]
    words: list[str]
    position: int
    number: int
    offset: int


def split_parts(text: str, entries: Dictionary) -> Iterator[tuple[str, Place | None]]:
    """Segment text into words that have readings, and single characters elsewhere.

    Args:
        text: Text in the dictionary's script and spelling.
        entries: The dictionary.

    Yields:
        Each word or character, with its `Place` if it is a polyphone, and otherwise None.
    """
    lattice = entries.lattice(text)
    words = entries.best_path(lattice)
    start = 0
    for number, word in enumerate(words):
        if len(word) > 1 and entries.readings(word):
            yield word, None
        else:
            for offset, character in enumerate(word):
                if len(entries.readings(character)) > 1:
                    yield character, Place(text, lattice, words, start + offset, number, offset)
                else:
                    yield character, None
        start += len(word)


def extract_features(place: Place, entries: Dictionary) -> list[str]:
    """Return the names of a polyphone's context features: its neighbours and their word classes.

    The first is always "alone" or "inside": whether the character is a word by itself.
    """
    text, _, words, position, number, offset = place
    word = words[number]
    alone = len(word) == 1
    names = ["alone" if alone else "inside"]
    if not alone:
        edge = "first" if offset == 0 else "last" if offset == len(word) - 1 else "middle"
        names += [edge, f"word={word}", f"{edge},class={entries.word_class(word)}"]
    for side, step in (("before", -1), ("after", 1)):
        if 0 <= position + step < len(text):
            names.append(f"{side}={_shape(text[position + step])}")
        if alone and 0 <= number + step < len(words):
            neighbor = words[number + step]
            word_class = entries.word_class(neighbor) or unicodedata.category(neighbor[0])[0]
            names.append(f"{side},class={word_class}")
            if len(neighbor) > 1:
                names.append(f"{side}={neighbor}")
    return names


def _shape(character: str) -> str:
    """Return a Han character itself, and any other as its Unicode class: letter, digit, mark."""
    category = unicodedata.category(character)
    return character if category == "Lo" else category[0]


def collect_evidence(
    place: Place, entries: Dictionary
) -> Iterator[tuple[str, Pronunciation, float]]:
    """Yield the readings that overlapping dictionary words give a polyphone.

    Yields:
        A feature name, a reading and its probability in the overlapping word. The name is "within"
        if that word lies inside the segmented word that holds the polyphone, and else "across".
    """
    word_start = place.position - place.offset
    word_end = word_start + len(place.words[place.number])
    for start in range(max(place.position - _MAX_OVERLAP_LENGTH + 1, 0), place.position + 1):
        for word in place.lattice[start][1:]:
            end = start + len(word)
            if end > place.position:
                kind = "within" if word_start <= start and end <= word_end else "across"
                for reading, probability in entries.readings(word).items():
                    yield kind, (reading[place.position - start],), probability


Weights = Mapping[str, Mapping[str, Mapping[Pronunciation, float]]]  # by character, then feature


@dataclass(frozen=True)
class Reader:
    """A grapheme-to-phoneme model for Han text: a dictionary and a log-linear polyphone model."""

    entries: Dictionary
    weights: Weights

    def read(self, text: str) -> Iterator[tuple[str, Pronunciations]]:
        """Yield the text's words and characters, each with its readings in this context.

        Args:
            text: Text in the dictionary's script and spelling. What is not Han has no readings.
        """
        for part, place in split_parts(text, self.entries):
            if place and part in self.weights:
                yield part, self._disambiguate(part, place)
            else:
                yield part, self.entries.readings(part)

    def _disambiguate(self, character: str, place: Place) -> Pronunciations:
        """Return the posterior over a polyphone's readings at this place."""
        scores = dict.fromkeys(self.entries.readings(character), 0.0)
        weights = self.weights[character]
        for feature in extract_features(place, self.entries):
            if feature in weights:
                for reading, weight in weights[feature].items():
                    scores[reading] += weight
        shared = self.weights.get(SHARED, {})
        for kind, reading, probability in collect_evidence(place, self.entries):
            if reading in scores and kind in shared:
                scores[reading] += probability * shared[kind][()]
        return rank_pronunciations({reading: math.exp(score) for reading, score in scores.items()})


@cache
def load_reader(locale: Locale) -> Reader:
    """Return the locale's shipped reader, which is loaded once."""
    weights: dict[str, dict[str, dict[Pronunciation, float]]] = defaultdict(dict)
    for character, feature, units, weight in read_locale_table(locale, "context.tsv.gz"):
        weights[character].setdefault(feature, {})[tuple(units.split())] = float(weight)
    return Reader(load_dictionary(locale), dict(weights))
