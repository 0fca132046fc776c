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
from lmforge.grammars.tables import word_sets, written_forms
from lmforge.normalize.classes.capitals import is_word
from lmforge.normalize.script import convert
from lmforge.normalize.spans import ENGLISH, Span

REACH = 12  # characters within which a topic counts
LONGEST_CUE = 4  # Han characters

_HAN = re.compile(f"[{HAN}]")
_WORD_AFTER = re.compile(r"°?[A-Za-z]{1,20}|°")
_WORD_BEFORE = re.compile(r"([A-Za-z]{1,20})\.?$")
_LATIN_WORD = re.compile(r"[A-Za-z]{2,}")
_SPACES = " +"  # some logs write + for a space
_JOINING = {"to", "times", "divided", "plus", "less", "equals"}
_JOINING_WORDS = ("至", "到", "、")


class Neighbour(NamedTuple):
    """The word beside a span: a Latin word in lower case, a cue, or else one character."""

    word: str
    cues: frozenset[str]
    spaced: bool

    @property
    def is_latin(self) -> bool:
        return self.word.isascii() and self.word.isalpha()

    @property
    def is_glued_to_code(self) -> bool:
        return self.is_latin and not self.spaced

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
        self.cues_before, self.cues_after = _cues("before", locale), _cues("after", locale)

    def character(self, at: int) -> str:
        return self.text[at] if 0 <= at < len(self.text) else "\n"

    def after(self, end: int) -> Neighbour:
        spaced = self.character(end) in _SPACES
        start, cues = end + spaced, self.cues_after
        if latin := _WORD_AFTER.match(self.text, start):
            word = latin[0].lower()
            return Neighbour(word, cues.get(word, frozenset()), spaced)
        for length in range(LONGEST_CUE, 0, -1):
            if (word := self.text[start : start + length]) in cues:
                return Neighbour(word, cues[word], spaced)
        return Neighbour(word, frozenset(), spaced)

    def before(self, start: int) -> Neighbour:
        spaced = self.character(start - 1) in _SPACES
        end, cues = start - spaced, self.cues_before
        if self.character(end - 1).isascii():
            latin = _WORD_BEFORE.search(self.text, max(0, end - 16), end)
            word = latin[1].lower() if latin else self.text[max(0, end - 1) : end]
            return Neighbour(word, cues.get(word, frozenset()), spaced)
        for length in range(LONGEST_CUE, 0, -1):
            if (word := self.text[max(0, end - length) : end]) in cues:
                return Neighbour(word, cues[word], spaced)
        return Neighbour(word, frozenset(), spaced)

    def follows_letters(self, start: int) -> bool:
        """Whether this is the tail of a code, as the 21 is in A21 and B-21."""
        previous = self.character(start - 1 - (self.character(start - 1) == "-"))
        return (
            previous.isascii()
            and previous.isalpha()
            and self.last_kind in ("word", "letters", "name")
        )

    def joined_to(self, start: int) -> str | None:
        """The class of the number that a range or a sum joins to this one."""
        if len(self.spans) < 2 or start - self.last_end > 2:
            return None
        left, link = self.spans[-2:]
        is_link = link.text in _JOINING_WORDS or dict(link.fields).get("name") in _JOINING
        return left.kind if is_link and left.kind != "han" else None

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
        words = [w for w in _LATIN_WORD.findall(self.text) if w.lower() not in _not_english()]
        return any(map(_is_telling, words)) or sum(len(w) > 3 for w in words) > 1

    def language(self, start: int, end: int) -> str:
        """English in an English line, or inside an English phrase; otherwise the locale's."""
        if self.is_english:
            return ENGLISH
        if self.last_kind == "symbol" and self.joined_to(start):
            return self.spans[-1].language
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


def _is_telling(word: str) -> bool:
    if len(word) == 2:
        return word in word_sets("capitals")["word"]
    return (len(word) > 4 or not word.isupper()) and is_word(word.lower())


def _is_english_word(neighbour: Neighbour) -> bool:
    word = neighbour.word
    return neighbour.spaced and neighbour.is_latin and len(word) > 1 and word not in _not_english()


@cache
def _not_english() -> frozenset[str]:
    marks = written_forms("units") | written_forms("currencies") | {"www", "com", "vs"}
    return (marks | word_sets("before")["brand"] | word_sets("capitals")["spelled"]) - {"in"}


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
