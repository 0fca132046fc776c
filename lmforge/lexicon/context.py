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
from lmforge.lexicon.dictionary import Dictionary, Reading, Readings, dictionary, ranked
from lmforge.lexicon.tables import table

SHARED = "*"  # stands for the character in the weights of evidence, which all characters share
_LONGEST_OVERLAP = 4


class Place(NamedTuple):
    """A character that no word reads: where it is in the text, and in which word of the path."""

    text: str
    lattice: list[list[str]]
    words: list[str]
    position: int
    number: int
    offset: int


def parts(text: str, entries: Dictionary) -> Iterator[tuple[str, Place | None]]:
    """The text as words that have readings, and as characters, with a place if they have many."""
    lattice = entries.lattice(text)
    words = entries.best_path(lattice)
    start = 0
    for number, word in enumerate(words):
        if len(word) > 1 and entries.readings(word):
            yield word, None
        else:
            for offset, character in enumerate(word):
                doubtful = len(entries.readings(character)) > 1
                place = (text, lattice, words, start + offset, number, offset)
                yield character, Place(*place) if doubtful else None
        start += len(word)


def features(place: Place, entries: Dictionary) -> list[str]:
    """What surrounds the character. The first says whether it is a word by itself."""
    text, _, words, position, number, offset = place
    word = words[number]
    alone = len(word) == 1
    found = ["alone" if alone else "inside"]
    if not alone:
        edge = "first" if offset == 0 else "last" if offset == len(word) - 1 else "middle"
        found += [edge, f"word={word}", f"{edge},class={entries.word_class(word)}"]
    for side, step in (("before", -1), ("after", 1)):
        if 0 <= position + step < len(text):
            found.append(f"{side}={_shape(text[position + step])}")
        if alone and 0 <= number + step < len(words):
            other = words[number + step]
            kind = entries.word_class(other) or unicodedata.category(other[0])[0]
            found.append(f"{side},class={kind}")
            if len(other) > 1:
                found.append(f"{side}={other}")
    return found


def _shape(character: str) -> str:
    """Han characters stand for themselves, and others for their kind: digit, letter, mark."""
    category = unicodedata.category(character)
    return character if category == "Lo" else category[0]


def evidence(place: Place, entries: Dictionary) -> Iterator[tuple[str, Reading, float]]:
    """How the dictionary words over this character read it: a kind, a reading, a probability."""
    first = place.position - place.offset
    last = first + len(place.words[place.number])
    for start in range(max(place.position - _LONGEST_OVERLAP + 1, 0), place.position + 1):
        for word in place.lattice[start][1:]:
            if (end := start + len(word)) > place.position:
                kind = "within" if first <= start and end <= last else "across"
                for reading, probability in entries.readings(word).items():
                    yield kind, (reading[place.position - start],), probability


Weights = Mapping[str, Mapping[str, Mapping[Reading, float]]]  # by character, then feature


@dataclass(frozen=True)
class Reader:
    entries: Dictionary
    weights: Weights

    def read(self, text: str) -> Iterator[tuple[str, Readings]]:
        """The text in parts, each with its readings here. What is not Han has none."""
        for part, place in parts(text, self.entries):
            if place and part in self.weights:
                yield part, self._choose(part, place)
            else:
                yield part, self.entries.readings(part)

    def _choose(self, character: str, place: Place) -> Readings:
        scores = dict.fromkeys(self.entries.readings(character), 0.0)
        weights = self.weights[character]
        for feature in features(place, self.entries):
            if feature in weights:
                for reading, weight in weights[feature].items():
                    scores[reading] += weight
        shared = self.weights.get(SHARED, {})
        for kind, reading, probability in evidence(place, self.entries):
            if reading in scores and kind in shared:
                scores[reading] += probability * shared[kind][()]
        return ranked({reading: math.exp(score) for reading, score in scores.items()})


@cache
def reader(locale: Locale) -> Reader:
    weights: dict[str, dict[str, dict[Reading, float]]] = defaultdict(dict)
    for character, feature, units, weight in table(f"{locale.romanisation}_context.tsv.gz"):
        weights[character].setdefault(feature, {})[tuple(units.split())] = float(weight)
    return Reader(dictionary(locale), dict(weights))
