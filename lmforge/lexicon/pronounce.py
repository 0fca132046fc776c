"""Grapheme-to-phoneme conversion of running text: the likeliest reading of each token."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, compress, pairwise
from typing import NamedTuple

import numpy as np
import regex

from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.lexicon.added import Added, align, collect_own_readings, extend_reader
from lmforge.lexicon.context import Translation
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.english import pronounce_english
from lmforge.lexicon.features import BREAK
from lmforge.normalize.script.convert import convert_each
from lmforge.tokenize.word_model import to_code_points

Item = tuple[str, Pronunciation | None]

NUMBER = regex.compile(r"[^\P{N}\p{Han}]+(?:[.,:]\d+)*")
_WORD_OR_NUMBER = regex.compile(
    rf"(?V1){NUMBER.pattern}"
    r"|(?P<word>[\p{L}--\p{Han}][[\p{L}\p{M}]--\p{Han}]*(?:['’][[\p{L}\p{M}]--\p{Han}]+)*)"
)
_RADICAL = re.compile("[\u2e80-\u2fdf]")  # text copied from a PDF has these for characters
_REPEATED = regex.compile(r"(\p{Han})々")
_HIDDEN = Translation(lambda character: regex.sub(r"[^\p{Han}\p{P}\s]", " ", character))
_IS_HAN = Translation(lambda character: "\1" if regex.match(r"\p{Han}", character) else "\0")
_MAX_CACHED_WORDS = 100_000


class ReadBatch(NamedTuple):
    """The tokens of several texts in one list, with their readings in another.

    Text i has those from `bounds[i]` to `bounds[i + 1]`.
    """

    tokens: list[str]
    readings: list[Pronunciation | None]
    bounds: list[int]


def pronounce(text: str, locale: Locale, added: Iterable[Added] = ()) -> list[Item]:
    """Return each Han character, word and number of a text, with its likeliest reading.

    Args:
        text: Text in either script. Punctuation only serves as context.
        locale: Decides between Jyutping and Pinyin.
        added: Users' entries, which override the shipped readings.

    Returns:
        Each token as written, with its tonal syllable or ARPAbet phones, or None if it has no
        reading. Numbers have none: the normaliser says them.
    """
    return Pronouncer(locale, added).items(text)


class Pronouncer:
    """A reusable form of `pronounce`, which prepares users' entries once for many lines."""

    def __init__(self, locale: Locale, added: Iterable[Added] = ()) -> None:
        added = tuple(added)
        self._locale = locale
        self._reader = extend_reader(locale, added)
        self._english: dict[str, Pronunciation | None] = {}
        # Entries with English in them, by their first token, the longest first.
        self._phrases: dict[str, list[list[tuple[str, Pronunciation]]]] = {}
        own = collect_own_readings(added)
        for word in sorted(own, key=len, reverse=True):
            if all(map(is_han, word)):
                continue
            aligned = align(word, next(iter(own[word])))
            if aligned:
                self._phrases.setdefault(split_mixed_tokens(word)[0], []).append(aligned)

    def items(self, text: str) -> list[Item]:
        """Return each token of the text with its likeliest reading, as `pronounce` does."""
        return self.map([text])[0]

    def map(self, texts: Sequence[str]) -> list[list[Item]]:
        """Return the items of each text. A batch is several times as fast as texts one by one."""
        tokens, readings, bounds = self.read_batch(texts)
        items = list(zip(tokens, readings, strict=True))
        return [items[start:end] for start, end in pairwise(bounds)]

    def read_batch(self, texts: Sequence[str]) -> ReadBatch:
        """Return the tokens of all the texts, and their likeliest readings."""
        text = BREAK.join([text.replace(BREAK, " ") for text in texts])
        canonical = _to_dictionary_spelling(text, self._locale)

        # These have an element for each character, and a token is at its first one.
        tokens = list(text)
        readings = self._reader.read_likeliest(canonical)
        is_token = bytearray(text.translate(_IS_HAN), "ascii")
        others = list(_WORD_OR_NUMBER.finditer(text))
        english = self._read_english({match[0] for match in others if match["word"]})
        for match in others:
            tokens[match.start()] = match[0]
            readings[match.start()] = english.get(match[0])
            is_token[match.start()] = True

        positions = np.flatnonzero(is_token)
        text_starts = list(accumulate((len(text) + len(BREAK) for text in texts), initial=0))
        bounds = positions.searchsorted(text_starts).tolist()
        batch = ReadBatch(
            list(compress(tokens, is_token)), list(compress(readings, is_token)), bounds
        )
        if self._phrases:
            spelled = [canonical[i] if is_han(canonical[i]) else fold(tokens[i]) for i in positions]
            for start, end in pairwise(bounds):
                for index, reading in self._match_phrases(spelled[start:end]).items():
                    batch.readings[start + index] = reading
        return batch

    def _read_english(self, words: set[str]) -> Mapping[str, Pronunciation | None]:
        """Return the likeliest reading, or None, of at least these Latin words."""
        # A full cache is replaced and never cleared, since another thread may be reading it.
        known = self._english if len(self._english) < _MAX_CACHED_WORDS else {}
        for word, readings in pronounce_english(words.difference(known), self._locale).items():
            known[word] = next(iter(readings), None)
        self._english = known
        return known

    def _match_phrases(self, tokens: list[str]) -> Mapping[int, Pronunciation]:
        """Return the readings that users' mixed-language entries give, by the token's index."""
        found: dict[int, Pronunciation] = {}
        for start, token in enumerate(tokens):
            for aligned in self._phrases.get(token, ()):
                wanted, readings = zip(*aligned, strict=True)
                if start not in found and tuple(tokens[start : start + len(wanted)]) == wanted:
                    found |= enumerate(readings, start)
        return found


def fold(word: str) -> str:
    """Return an English word as spoken form writes it: NFKC, lower case, plain apostrophes."""
    return unicodedata.normalize("NFKC", word).lower().replace("’", "'")


def _to_dictionary_spelling(text: str, locale: Locale) -> str:
    """Return the lines in the dictionary's script and spelling, character for character."""
    text = _RADICAL.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    if "々" in text:
        text = _REPEATED.sub(r"\1\1", text)
    # Letters are hidden from the converter, which would make one character of two in "o既".
    hidden = text.translate(_HIDDEN).split(BREAK)
    converted = to_code_points(BREAK.join(convert_each(hidden, locale)))
    restored = np.where(converted == ord(" "), to_code_points(text), converted)
    return restored.tobytes().decode("utf-32-le", "surrogatepass")
