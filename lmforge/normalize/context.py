"""What stands around a span: cue words, and the language being spoken.

Every look goes a bounded distance, which keeps the time linear in a line's length.
"""

import re
from collections.abc import Callable
from functools import cache
from string import ascii_letters
from typing import NamedTuple

from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.grammars.tables import word_sets, written_forms
from lmforge.normalize.classes.capitals import is_word
from lmforge.normalize.classes.patterns import any_of
from lmforge.normalize.script import convert
from lmforge.normalize.spans import ENGLISH, Span

REACH = 12  # characters within which a topic counts
LONGEST_CUE = 4  # Han characters
LONGEST_WORD = 20  # letters

_HAN = re.compile(f"[{HAN}]")
_WORD_AFTER = re.compile(r"°?[A-Za-z]{1,20}|°")
_LATIN_WORD = re.compile(r"[A-Za-z]{2,}")
_NO_CUES: frozenset[str] = frozenset()
_SPACES = (" ", "+")  # some logs write + for a space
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

    def __init__(self, text: str, cues: "Cues") -> None:
        self.text = text
        self.cues = cues
        self.locale = cues.locale
        self.has_han = not text.isascii() and _HAN.search(text) is not None
        self.is_english = not self.has_han and _is_english(text)
        self.spans: list[Span] = []
        self.last_end = 0  # of the last span that is not Han text
        self.last_kind = ""

    def character(self, at: int) -> str:
        """A line break, off either end."""
        return self.text[at : at + 1] or "\n"

    def after(self, end: int) -> Neighbour:
        spaced = self.text[end : end + 1] in _SPACES
        start = end + spaced
        latin = _WORD_AFTER.match(self.text, start)
        ahead = latin[0].lower() if latin else self.text[start : start + LONGEST_CUE]
        if not latin:
            while len(ahead) > 1 and ahead not in self.cues.after:
                ahead = ahead[:-1]
        return Neighbour(ahead, self.cues.after.get(ahead, _NO_CUES), spaced)

    def before(self, start: int) -> Neighbour:
        spaced = self.text[start - 1 : start] in _SPACES
        end = start - spaced
        behind = self.text[max(0, end - LONGEST_WORD) : end]
        undotted = behind.removesuffix(".")
        if word := undotted[len(undotted.rstrip(ascii_letters)) :].lower():
            return Neighbour(word, self.cues.before.get(word, _NO_CUES), spaced)
        behind = behind[-LONGEST_CUE:]
        while len(behind) > 1 and behind not in self.cues.before:
            behind = behind[1:]
        return Neighbour(behind, self.cues.before.get(behind, _NO_CUES), spaced)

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
        return self.cues.topics[topic].search(near.lower()) is not None

    def language(self, start: int, end: int) -> str:
        """English in an English line, or inside an English phrase; otherwise the locale's."""
        if self.is_english:
            return ENGLISH
        if self.last_kind == "symbol" and self.joined_to(start):
            return self.spans[-1].language
        if not _LATIN_WORD.search(self.text, max(0, start - 4), end + 3):
            return self.locale.language
        before, after = self.before(start), self.after(end)
        if "brand" not in before.cues and (
            (
                before.is_latin
                and before.cues & {"english", "month"}
                and not (after.is_han and after.cues and not after.spaced)
            )
            or (after.cues & {"english", "month"} and after.spaced)
            or (_is_english_word(before) and _is_english_word(after))
        ):
            return ENGLISH
        return self.locale.language


# A pattern for the start of a span, and the function that classifies a match or declines it.
# Any group in the pattern has a name.
Recogniser = tuple[re.Pattern[str], Callable[[re.Match[str], Line], Span | None]]


def _is_english(text: str) -> bool:
    """Whether it has an English word: an acronym, brand or unit alone (DSE 2024) is not enough."""
    words = [word for word in _LATIN_WORD.findall(text) if word.lower() not in _not_english()]
    return any(map(_is_telling, words)) or sum(len(word) > 3 for word in words) > 1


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


class Cues:
    """The lists of cue words, in a locale's script as well as in their own."""

    def __init__(self, locale: Locale) -> None:
        self.locale = locale
        self.before = self._labels_by_word("before")
        self.after = self._labels_by_word("after")
        self.topics = {
            topic: re.compile(any_of(self._spellings(words)))
            for topic, words in word_sets("topics").items()
        }

    def _spellings(self, words: frozenset[str]) -> set[str]:
        return {*words, *convert("，".join(sorted(words)), self.locale).split("，")}

    def _labels_by_word(self, side: str) -> dict[str, frozenset[str]]:
        labels: dict[str, frozenset[str]] = {}
        for label, words in word_sets(side).items():
            for word in self._spellings(words):
                labels[word] = labels.get(word, _NO_CUES) | {label}
        return labels
