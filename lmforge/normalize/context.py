"""The context of a span: the cue words beside it, and the language being spoken.

Every look-up goes a bounded distance, which keeps the time linear in a line's length.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache, partial
from string import ascii_letters
from typing import NamedTuple

from lmforge.core.han import HAN, is_han
from lmforge.core.locale import Locale
from lmforge.grammars.tables import Additions, list_written_forms, read_word_sets
from lmforge.normalize.classes.capitals import is_word
from lmforge.normalize.classes.patterns import any_of
from lmforge.normalize.script.convert import convert
from lmforge.normalize.spans import ENGLISH, Span

MAX_TOPIC_DISTANCE = 12  # characters
MAX_CUE_LENGTH = 4  # Han characters
MAX_WORD_LENGTH = 20  # letters

_MAX_CACHED_WORDS = 1 << 15
_LETTERS = frozenset(ascii_letters)
_HAN = re.compile(f"[{HAN}]")
_WORD_AFTER = re.compile(r"°?[A-Za-z]{1,20}|°")
_LATIN_WORD = re.compile(r"[A-Za-z]{2,}")
_NO_CUES: frozenset[str] = frozenset()
_ENGLISH_CUES = frozenset({"english", "month"})
_SPACES = (" ", "+")  # some logs write + for a space
_JOINING_SYMBOLS = {
    (("name", name),) for name in ("to", "times", "divided", "plus", "less", "equals")
}
_JOINING_WORDS = ("至", "到", "、", "年至", "年到")


class AdjacentWord(NamedTuple):
    """The word on one side of a span.

    Attributes:
        word: A Latin word in lower case, the longest cue word, or else one character.
        cues: The word's labels in grammars/lists/before.tsv or after.tsv.
        spaced: Whether a space parts it from the span.
        is_latin: Whether it is made of Latin letters.
        is_han: Whether it starts with a Han character.
        is_glued_to_code: Whether it is Latin and touches the span, as the A of A21 does.
    """

    word: str
    cues: frozenset[str]
    spaced: bool
    is_latin: bool
    is_han: bool
    is_glued_to_code: bool


class CueWords:
    """The cue words of one side of a span.

    Attributes:
        labels: Each word's labels.
        pairs: Every two characters in a row that a word has. Most text has none of them.
        touching: Returns a word that touches the span as an `AdjacentWord`, from a cache.
        spaced: The same, for a word that a space parts from it.
    """

    def __init__(self, labels: dict[str, frozenset[str]]) -> None:
        self.labels = labels
        self.pairs = {word[i : i + 2] for word in labels for i in range(len(word) - 1)}
        self.touching = lru_cache(_MAX_CACHED_WORDS)(partial(self._describe, spaced=False))
        self.spaced = lru_cache(_MAX_CACHED_WORDS)(partial(self._describe, spaced=True))

    def _describe(self, word: str, spaced: bool) -> AdjacentWord:
        is_latin = word.isascii() and word.isalpha()
        cues = self.labels.get(word, _NO_CUES)
        return AdjacentWord(word, cues, spaced, is_latin, is_han(word), is_latin and not spaced)


class Line:
    """A line that is being classified, with the spans found so far.

    Attributes:
        spans: The spans to the left of the current position.
        last_end: Where the last span that is not Han text ends.
        last_kind: That span's class.
    """

    def __init__(self, text: str, cues: "Cues") -> None:
        self.text = text
        self.cues = cues
        self.locale = cues.locale
        self.has_han = not text.isascii() and _HAN.search(text) is not None
        self._is_english: bool | None = None
        self.spans: list[Span] = []
        self.last_end = 0
        self.last_kind = ""

    @property
    def is_english(self) -> bool:
        """Whether its numbers are English: the locale is, or it has an English word and no Han."""
        if self._is_english is None:
            self._is_english = self.locale.language == ENGLISH or (
                not self.has_han and _is_english(self.text, self.cues.neutral_words)
            )
        return self._is_english

    def character(self, index: int) -> str:
        """Return the character at an index, or a line break if that is outside the line."""
        return self.text[index : index + 1] or "\n"

    def after(self, end: int) -> AdjacentWord:
        """Return the word that follows a span which ends at `end`."""
        text = self.text
        words = self.cues.after
        spaced = text[end : end + 1] in _SPACES
        start = end + 1 if spaced else end
        word = text[start : start + 1]
        if word <= "°" and (latin := _WORD_AFTER.match(text, start)):
            word = latin[0].lower()
        elif text[start : start + 2] in words.pairs:
            word = text[start : start + MAX_CUE_LENGTH]
            while len(word) > 1 and word not in words.labels:
                word = word[:-1]
        return words.spaced(word) if spaced else words.touching(word)

    def before(self, start: int) -> AdjacentWord:
        """Return the word that precedes a span which starts at `start`."""
        text = self.text
        words = self.cues.before
        spaced = text[start - 1 : start] in _SPACES
        end = start - 1 if spaced else start
        word = text[end - 1 : end]
        if word in _LETTERS or (word == "." and text[end - 2 : end - 1] in _LETTERS):
            undotted = text[max(0, end - MAX_WORD_LENGTH) : end].removesuffix(".")
            word = undotted[len(undotted.rstrip(ascii_letters)) :].lower()
        elif text[end - 2 : end] in words.pairs:
            word = text[max(0, end - MAX_CUE_LENGTH) : end]
            while len(word) > 1 and word not in words.labels:
                word = word[1:]
        return words.spaced(word) if spaced else words.touching(word)

    def follows_letters(self, start: int) -> bool:
        """Return True if the number at `start` is the tail of a code, as in A21 and B-21."""
        if self.last_kind not in ("word", "letters", "name"):
            return False
        previous = self.character(start - 1)
        if previous == "-":
            previous = self.character(start - 2)
        return previous in _LETTERS

    def joined_to(self, start: int) -> str | None:
        """Return the class of the number that a range or sum joins to this one, or None."""
        if len(self.spans) < 2 or start - self.last_end > 2:
            return None
        left, link = self.spans[-2:]
        is_link = link.text in _JOINING_WORDS or link.fields in _JOINING_SYMBOLS
        return left.semiotic_class if is_link and left.semiotic_class != "han" else None

    def mentions(self, topic: str, start: int, end: int) -> bool:
        """Return True if a word of a topic in lists/topics.tsv is near `start:end`."""
        near = self.text[max(0, start - MAX_TOPIC_DISTANCE) : end + MAX_TOPIC_DISTANCE]
        return self.cues.topics[topic].search(near.lower()) is not None

    def language(self, start: int, end: int) -> str:
        """Return the language in which to say the number at `start:end`.

        It is English in an English line or inside an English phrase, and otherwise the locale's.
        """
        if self.is_english:
            return ENGLISH
        if self.last_kind == "symbol" and self.joined_to(start):
            return self.spans[-1].language
        if not _LATIN_WORD.search(self.text, max(0, start - 4), end + 3):
            return self.locale.language
        before = self.before(start)
        after = self.after(end)
        if "brand" in before.cues:
            return self.locale.language
        has_chinese_unit = after.is_han and after.cues and not after.spaced
        ends_phrase = before.is_latin and before.cues & _ENGLISH_CUES and not has_chinese_unit
        starts_phrase = after.cues & _ENGLISH_CUES and after.spaced
        neutral = self.cues.neutral_words
        is_inside_phrase = _is_english_word(before, neutral) and _is_english_word(after, neutral)
        return ENGLISH if ends_phrase or starts_phrase or is_inside_phrase else self.locale.language


# A span rule: a pattern, and a function that returns the span for a match, or None to decline it.
# Every group in the pattern must be named.
SpanRule = tuple[re.Pattern[str], Callable[[re.Match[str], Line], Span | None]]


def _is_english(text: str, neutral_words: frozenset[str]) -> bool:
    """Return True if the text has an English word, and not just an acronym, brand or unit."""
    words = [word for word in _LATIN_WORD.findall(text) if word.lower() not in neutral_words]
    return any(map(_is_english_evidence, words)) or sum(len(word) > 3 for word in words) > 1


@lru_cache(_MAX_CACHED_WORDS)
def _is_english_evidence(word: str) -> bool:
    """Return True if this word alone shows that a line is English."""
    if len(word) == 2:
        return word in read_word_sets("capitals")["word"]
    return (len(word) > 4 or not word.isupper()) and is_word(word.lower())


def _is_english_word(neighbor: AdjacentWord, neutral_words: frozenset[str]) -> bool:
    """Return True if the neighbour is a separate word that could be part of an English phrase."""
    word = neighbor.word
    return neighbor.spaced and neighbor.is_latin and len(word) > 1 and word not in neutral_words


@cache
def _neutral_words() -> frozenset[str]:
    """Return the Latin words that Chinese speech uses too: units, brands and acronyms."""
    marks = list_written_forms("units") | list_written_forms("currencies") | {"www", "com", "vs"}
    return (marks | read_word_sets("before")["brand"] | read_word_sets("capitals")["spelled"]) - {
        "in"
    }


class Cues:
    """The shipped cue words and the user's own, as they are listed and in a locale's script.

    Attributes:
        before: The words that may precede a number.
        after: The words that may follow a number.
        topics: For each topic, a pattern that finds its words.
        neutral_words: The Latin words that do not show a line to be English.
    """

    def __init__(self, locale: Locale, additions: Additions = ()) -> None:
        self.locale = locale
        self._additions = additions
        self.neutral_words = _neutral_words() | {
            added.form
            for added in additions
            if added.list_name in ("units", "currencies") or added.value in ("brand", "spelled")
        }
        self.before = CueWords(self._labels_by_word("before"))
        self.after = CueWords(self._labels_by_word("after"))
        self.topics = {
            topic: re.compile(any_of(self._in_both_scripts(words)))
            for topic, words in self._read_word_sets("topics").items()
        }

    def _read_word_sets(self, name: str) -> dict[str, frozenset[str]]:
        """Return the words under each label of a list, with the user's own."""
        sets = dict(read_word_sets(name))
        for added in self._additions:
            if added.list_name == name:
                sets[added.value] = sets.get(added.value, frozenset()) | {added.form}
        return sets

    def _in_both_scripts(self, words: frozenset[str]) -> set[str]:
        """Return the words as they are listed and in the locale's script."""
        return {*words, *convert("，".join(sorted(words)), self.locale).split("，")}

    def _labels_by_word(self, side: str) -> dict[str, frozenset[str]]:
        """Return each cue word's labels, from the edited and learned lists of one side."""
        labels: dict[str, frozenset[str]] = {}
        for label, words in (
            *self._read_word_sets(side).items(),
            *read_word_sets(f"{side}_learned").items(),
        ):
            for word in self._in_both_scripts(words):
                labels[word] = labels.get(word, _NO_CUES) | {label}
        return labels
