"""Read Han text by word and context.

The text is cut into its likeliest words. A word that the dictionary can read is read so. Any other
character with several readings goes to a log-linear model, which weighs its neighbours and the
dictionary words that overlap it or are split around it (開完個會). A surname has its own reading.

Many texts are read at once as the lines of one.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Bools, Int32s
from lmforge.core.han import HAN, is_han
from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import (
    Dictionary,
    Pronunciation,
    Pronunciations,
    blend,
    load_dictionary,
    rank_pronunciations,
)
from lmforge.lexicon.features import BREAK, Polyphones, describe_polyphones, find_readers
from lmforge.lexicon.polyphones import UNTRAINED, PolyphoneModel, classify, load_polyphone_model
from lmforge.lexicon.surnames import find_surnames, load_surnames
from lmforge.lexicon.trie import segment
from lmforge.normalize.script.homophones import has_cantonese_sign
from lmforge.tokenize.word_model import to_code_points

MAX_TERM_LENGTH = 4
_SHORT_LINE = re.compile(f"{BREAK}([{HAN}]{{1,{MAX_TERM_LENGTH}}})(?={BREAK})")
_SURNAME_SHARE = 0.95  # of a character's probability, where it seems to be a surname


class Translation(dict[int, str]):
    """A table for `str.translate` that applies a function to each character, and remembers it."""

    def __init__(self, function: Callable[[str], str]) -> None:
        self._function = function

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self._function(chr(code)))


def _shape(character: str) -> str:
    """Return a Han character itself, and any other as its Unicode class: letter, digit, mark."""
    is_kept = character == BREAK or is_han(character)
    return character if is_kept else unicodedata.category(character)[0]


_SHAPES = Translation(_shape)


def is_term(text: str) -> bool:
    """Return whether a whole text may be one compound or idiom, with no sign of being speech.

    Characters have their literary readings there far more often than in a sentence.
    """
    is_short = len(text) <= MAX_TERM_LENGTH and all(map(is_han, text))
    return is_short and not has_cantonese_sign(text)


class Parse(NamedTuple):
    """A text cut into its parts: the words that have readings, and single characters elsewhere.

    Positions count from a `BREAK` that is put before the text.

    Attributes:
        rows: For each character, its part's row in the dictionary.
        offsets: Its index in that part.
        polyphones: The parts whose reading is left to their context.
    """

    rows: Int32s
    offsets: Int32s
    polyphones: Polyphones


@dataclass(frozen=True)
class Reader:
    """A grapheme-to-phoneme model for Han text: a dictionary and a log-linear polyphone model.

    Its methods take text in the dictionary's script and spelling. What is not Han has no readings.

    Attributes:
        entries: The dictionary.
        model: Chooses the readings of polyphones.
        surnames: The readings that characters have as surnames.
        fixed: Characters whose readings keep their listed probabilities in any context.
    """

    entries: Dictionary
    model: PolyphoneModel = UNTRAINED
    surnames: Mapping[str, Pronunciation] = field(default_factory=dict)
    fixed: Collection[str] = ()

    def read(self, text: str) -> Iterator[tuple[str, Pronunciations]]:
        """Yield the text's words and characters, each with its readings in this context."""
        surnames = set(find_surnames(text, self.surnames, self.entries))
        _, offsets, polyphones = self.parse(text, surnames)
        scores = classify(polyphones, self.model)[0].tolist()
        sounds = [self.entries.sounds[sound] for sound in polyphones.sounds.tolist()]
        firsts = polyphones.first_candidates.tolist()
        candidates = dict(
            zip(polyphones.positions.tolist(), map(range, firsts, firsts[1:]), strict=True)
        )
        for start, end in pairwise(np.flatnonzero(offsets[1:] == 0).tolist()):
            part = text[start:end]
            if start + 1 in candidates:
                odds = {sounds[i]: math.exp(scores[i]) for i in candidates[start + 1]}
                yield part, rank_pronunciations(odds)
            elif start in surnames:
                as_name = {self.surnames[part]: 1.0}
                yield part, blend(self.entries.readings(part), as_name, _SURNAME_SHARE)
            else:
                yield part, self.entries.readings(part)

    def read_likeliest(self, text: str) -> list[Pronunciation | None]:
        """Return the likeliest reading of each character of the text, or None."""
        packed = self.entries.packed
        surnames = list(find_surnames(text, self.surnames, self.entries))
        rows, offsets, polyphones = self.parse(text, surnames)
        sounds = np.full(len(rows), -1)
        listed = np.flatnonzero(packed.num_readings[rows])
        first_sounds = packed.first_sounds[packed.first_readings[rows[listed]]]
        sounds[listed] = packed.sounds[first_sounds + offsets[listed]]
        sounds[polyphones.positions] = polyphones.sounds[classify(polyphones, self.model)[1]]
        readings: list[Pronunciation | None] = self._sounds_or_none[sounds[1:-1]].tolist()
        for position in surnames:
            readings[position] = self.surnames[text[position]]
        return readings

    def has_surname(self, text: str) -> bool:
        """Return whether the text holds a surname with a reading of its own."""
        return bool(list(find_surnames(text, self.surnames, self.entries)))

    def parse(self, text: str, breaks: Collection[int] = (), find_terms: bool = True) -> Parse:
        """Return the text's parts, and the evidence for the readings of its polyphones.

        Args:
            text: One text, or several joined by `BREAK`.
            breaks: The indices of characters that are to count as `BREAK` too.
            find_terms: Whether lines for which `is_term` holds are read as terms.
        """
        shapes = text.translate(_SHAPES)
        edges = pairwise([-1, *sorted(breaks), len(text)])
        shapes = BREAK.join(["", *(shapes[left + 1 : right] for left, right in edges), ""])
        codes = to_code_points(shapes)
        in_term = np.zeros(len(codes), np.bool_)
        for line in _SHORT_LINE.finditer(shapes) if find_terms else ():
            in_term[line.start() : line.end()] = is_term(line[1])
        trie = self.entries.trie
        packed = self.entries.packed
        words = segment(codes, trie)
        rows = find_readers(codes, words, trie, packed)
        offsets = np.where(rows == words.rows, np.arange(len(codes)) - words.starts, 0)
        positions = np.flatnonzero(self._is_polyphone[rows])
        polyphones = describe_polyphones(positions, codes, in_term, words, trie, packed)
        return Parse(rows, offsets, polyphones)

    @cached_property
    def _is_polyphone(self) -> Bools:
        """Whether each row of the dictionary is a character whose reading depends on context."""
        is_character = np.append(self.entries.lengths == 1, False)
        is_polyphone: Bools = is_character & (self.entries.packed.num_readings > 1)
        is_polyphone[[self.entries.row_numbers[word] for word in self.fixed]] = False
        return is_polyphone

    @cached_property
    def _sounds_or_none(self) -> NDArray[np.object_]:
        """The dictionary's sounds, and None at the index -1."""
        return np.fromiter([*self.entries.sounds, None], object)


@cache
def load_reader(locale: Locale) -> Reader:
    """Return the locale's shipped reader, which is loaded once."""
    return Reader(load_dictionary(locale), load_polyphone_model(locale), load_surnames(locale))
