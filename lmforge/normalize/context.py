"""What stands around a span: cue words, and the language being spoken.

Every look goes a bounded distance, which keeps the time linear in a line's length.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache, cached_property
from typing import NamedTuple

from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.grammars.tables import rows, word_sets
from lmforge.normalize.script import convert
from lmforge.normalize.spans import ENGLISH, Span

REACH = 12  # characters within which a topic counts
LONGEST_CUE = 4  # Han characters

_HAN = re.compile(f"[{HAN}]")
_WORD_AFTER = re.compile(r"°?[A-Za-z]{1,20}|°")
_WORD_BEFORE = re.compile(r"([A-Za-z]{1,20})\.?$")
_ENGLISH_WORD = re.compile(r"(?<![A-Za-z0-9.])[A-Za-z]{3,}(?![A-Za-z0-9])")


class Neighbour(NamedTuple):
    """The word beside a span: a Latin word in lower case, a cue, or else one character."""

    word: str
    cues: frozenset[str]
    spaced: bool

    @property
    def is_latin(self) -> bool:
        return self.word.isascii() and self.word.isalpha()

    @property
    def is_han(self) -> bool:
        return _HAN.match(self.word) is not None


class Line:
    """A line that is being classified, with the spans found so far."""

    def __init__(self, text: str, locale: Locale) -> None:
        self.text = text
        self.locale = locale
        self.spans: list[Span] = []
        self.last_end = 0  # of the last span that is not Han text
        self.last_kind = ""

    def character(self, at: int) -> str:
        return self.text[at] if 0 <= at < len(self.text) else "\n"

    def after(self, end: int) -> Neighbour:
        spaced = self.character(end) == " "
        start, cues = end + spaced, _cues("after", self.locale)
        if latin := _WORD_AFTER.match(self.text, start):
            word = latin[0].lower()
            return Neighbour(word, cues.get(word, frozenset()), spaced)
        for length in range(LONGEST_CUE, 0, -1):
            if (word := self.text[start : start + length]) in cues:
                return Neighbour(word, cues[word], spaced)
        return Neighbour(word, frozenset(), spaced)

    def before(self, start: int) -> Neighbour:
        spaced = self.character(start - 1) == " "
        end, cues = start - spaced, _cues("before", self.locale)
        if self.character(end - 1).isascii():
            latin = _WORD_BEFORE.search(self.text, max(0, end - 16), end)
            word = latin[1].lower() if latin else self.text[max(0, end - 1) : end]
            return Neighbour(word, cues.get(word, frozenset()), spaced)
        for length in range(LONGEST_CUE, 0, -1):
            if (word := self.text[max(0, end - length) : end]) in cues:
                return Neighbour(word, cues[word], spaced)
        return Neighbour(word, frozenset(), spaced)

    def mentions(self, topic: str, start: int, end: int) -> bool:
        near = self.text[max(0, start - REACH) : end + REACH]
        return _topic(topic, self.locale).search(near.lower()) is not None

    @cached_property
    def has_han(self) -> bool:
        return _HAN.search(self.text) is not None

    @cached_property
    def is_english(self) -> bool:
        """No Han, and an English word: an acronym, brand or unit alone (DSE 2024) is not enough."""
        if self.has_han:
            return False
        words = _ENGLISH_WORD.findall(self.text)
        return any(
            word.lower() not in _not_english() and (len(word) > 4 or not word.isupper())
            for word in words
        )

    @cached_property
    def mentions_brand(self) -> bool:
        return not word_sets("before")["brand"].isdisjoint(self.text.lower().split())

    def language(self, start: int, end: int) -> str:
        """English in an English line, or inside an English phrase; otherwise the locale's."""
        if self.is_english:
            return ENGLISH
        before, after = self.before(start), self.after(end)
        if "brand" not in before.cues and (
            ("english" in before.cues and not (after.is_han and after.cues and not after.spaced))
            or ("english" in after.cues and after.spaced)
            or (_is_english_word(before) and _is_english_word(after))
        ):
            return ENGLISH
        return self.locale.language


# A pattern for the start of a span, and the function that classifies a match or declines it.
Recogniser = tuple[re.Pattern[str], Callable[[re.Match[str], Line], Span | None]]


def _is_english_word(neighbour: Neighbour) -> bool:
    word = neighbour.word
    return neighbour.spaced and neighbour.is_latin and len(word) > 1 and word not in _not_english()


@cache
def _not_english() -> frozenset[str]:
    marks = (
        word
        for name in ("units", "currencies")
        for r in rows(name)
        for word in r["written"].split()
    )
    named = word_sets("before")["brand"] | word_sets("capitals")["spelled"]
    return named.union(marks, ["www", "com", "vs"]) - {"in"}


def _spellings(words: frozenset[str], locale: Locale) -> set[str]:
    return {*words, *convert("，".join(sorted(words)), locale).split("，")}


@cache
def _cues(side: str, locale: Locale) -> dict[str, frozenset[str]]:
    cues: dict[str, frozenset[str]] = defaultdict(frozenset)
    for label, words in word_sets(side).items():
        for word in _spellings(words, locale):
            cues[word] |= {label}
    return dict(cues)


@cache
def _topic(topic: str, locale: Locale) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, _spellings(word_sets("topics")[topic], locale))))
