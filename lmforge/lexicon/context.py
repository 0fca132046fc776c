"""Read Han text by word and context.

The text is cut into its likeliest words. A word that the dictionary can read is read so. Any other
character with several readings goes to a log-linear model, which weighs its neighbours and the
dictionary words that overlap it or are split around it (開完個會). A surname has its own reading.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import (
    Dictionary,
    Pronunciation,
    Pronunciations,
    blend,
    load_dictionary,
    rank_pronunciations,
)
from lmforge.lexicon.surnames import find_surnames, load_surnames
from lmforge.lexicon.tables import read_locale_table
from lmforge.normalize.script.homophones import classify_register

SHARED = "*"  # stands for the character in the weights of evidence, which all characters share
TERM = "term"
MAX_TERM_LENGTH = 4
_MAX_OVERLAP_LENGTH = 4
_SURNAME_SHARE = 0.95  # of a character's probability, where it seems to be a surname
# What may stand inside a verb-object word: aspect markers, then an amount and a classifier.
_ASPECT = "咗緊過完晒返埋吓下開親住唔到得了过着"
_AMOUNT = "一兩两三幾几成半多少好大乜咩嘢呢嗰"
_CLASSIFIER = "個个次場场啲陣日天件條張隻間份本部架頂對套輪餐封幅首鋪嘅"
_INFIX = re.compile(f"[{_ASPECT}]{{0,2}}(?:[{_AMOUNT}]{{0,2}}[{_CLASSIFIER}]|[乜咩]嘢?)?")
_MAX_INFIX_LENGTH = 5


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


def is_term(text: str) -> bool:
    """Return whether a whole text may be one compound or idiom, with no sign of being speech.

    Characters have their literary readings there far more often than in a sentence.
    """
    is_short = len(text) <= MAX_TERM_LENGTH and all(map(is_han, text))
    return is_short and classify_register(text).startswith("0")


def extract_features(place: Place, entries: Dictionary, in_term: bool) -> list[str]:
    """Return the names of a polyphone's context features: its neighbours and their word classes.

    The first is `TERM` in a term. Elsewhere it is "alone" or "inside": whether the character is a
    word by itself. Terms have word class features of their own.
    """
    text, _, words, position, number, offset = place
    word = words[number]
    alone = len(word) == 1
    names = [TERM if in_term else "alone" if alone else "inside"]
    class_name = "term class" if in_term else "class"
    if not alone:
        edge = "first" if offset == 0 else "last" if offset == len(word) - 1 else "middle"
        names += [edge, f"word={word}", f"{edge},class={entries.word_class(word)}"]
    for side, step in (("before", -1), ("after", 1)):
        if 0 <= position + step < len(text):
            names.append(f"{side}={_shape(text[position + step])}")
        if alone and 0 <= number + step < len(words):
            neighbor = words[number + step]
            word_class = entries.word_class(neighbor) or unicodedata.category(neighbor[0])[0]
            names.append(f"{side},{class_name}={word_class}")
            if len(neighbor) > 1:
                names.append(f"{side}={neighbor}")
        elif in_term:
            names.append(f"nothing {side}")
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
        It is "verb" or "object" for that half of a split word.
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
    for kind, word, offset in _find_split_words(place.text, place.position):
        for reading, probability in entries.readings(word).items():
            yield kind, (reading[offset],), probability


def _find_split_words(text: str, position: int) -> Iterator[tuple[str, str, int]]:
    """Yield the words that a character would make with another across an infix, as in 開完個會.

    Yields:
        The character's role, the two characters, and its index in them.
    """
    for distance in range(2, _MAX_INFIX_LENGTH + 2):
        left = position - distance
        right = position + distance
        if left >= 0 and _INFIX.fullmatch(text, left + 1, position):
            yield "object", text[left] + text[position], 1
        if right < len(text) and _INFIX.fullmatch(text, position + 1, right):
            yield "verb", text[position] + text[right], 0


Weights = Mapping[str, Mapping[str, Mapping[Pronunciation, float]]]  # by character, then feature


@dataclass(frozen=True)
class Reader:
    """A grapheme-to-phoneme model for Han text: a dictionary and a log-linear polyphone model."""

    entries: Dictionary
    weights: Weights
    surnames: Mapping[str, Pronunciation] = field(default_factory=dict)

    def read(self, text: str) -> Iterator[tuple[str, Pronunciations]]:
        """Yield the text's words and characters, each with its readings in this context.

        Args:
            text: Text in the dictionary's script and spelling. What is not Han has no readings.
        """
        start = 0
        for position in find_surnames(text, self.surnames, self.entries):
            yield from self._read_words(text[start:position])
            surname = text[position]
            as_name = {self.surnames[surname]: 1.0}
            yield surname, blend(self.entries.readings(surname), as_name, _SURNAME_SHARE)
            start = position + 1
        yield from self._read_words(text[start:])

    def has_surname(self, text: str) -> bool:
        """Return whether the text holds a surname with a reading of its own."""
        return bool(list(find_surnames(text, self.surnames, self.entries)))

    def _read_words(self, text: str) -> Iterator[tuple[str, Pronunciations]]:
        """Yield the parts of a text that has no surname, each with its readings."""
        for part, place in split_parts(text, self.entries):
            if place and part in self.weights:
                yield part, self._disambiguate(part, place)
            else:
                yield part, self.entries.readings(part)

    def _disambiguate(self, character: str, place: Place) -> Pronunciations:
        """Return the posterior over a polyphone's readings at this place."""
        scores = dict.fromkeys(self.entries.readings(character), 0.0)
        weights = self.weights[character]
        in_term = TERM in weights and is_term(place.text)
        for feature in extract_features(place, self.entries, in_term):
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
    return Reader(load_dictionary(locale), dict(weights), load_surnames(locale))
