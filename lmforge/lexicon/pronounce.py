"""Running text, with the likeliest reading of each Han character and each other word."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import regex

from lmforge.core.han import is_han, mixed_tokens
from lmforge.core.locale import Locale
from lmforge.lexicon.added import Added, align, own_readings, reader_with
from lmforge.lexicon.dictionary import Reading
from lmforge.lexicon.english import english_readings
from lmforge.normalize.script import convert

Item = tuple[str, Reading | None]

NUMBER = regex.compile(r"[^\P{N}\p{Han}]+(?:[.,:]\d+)*")
_ITEM = regex.compile(
    rf"(?V1)(?P<han>\p{{Han}})|{NUMBER.pattern}"
    r"|(?P<word>[\p{L}--\p{Han}][[\p{L}\p{M}]--\p{Han}]*(?:['’][[\p{L}\p{M}]--\p{Han}]+)*)"
)
_RADICAL = regex.compile("[\u2e80-\u2fdf]")  # text copied from a PDF has these for characters
_REPEATED = regex.compile(r"(\p{Han})々")
_STAND_IN = regex.compile(r"[^\p{Han}\p{P}\s]")


def pronounce(text: str, locale: Locale, added: Iterable[Added] = ()) -> list[Item]:
    """Each Han character, word and number as it is written, with its base units, if it has any.

    Numbers have none: the normaliser says them. Punctuation only serves as context.
    """
    return Pronouncer(locale, added).items(text)


class Pronouncer:
    """`pronounce` for many lines, with users' entries prepared once."""

    def __init__(self, locale: Locale, added: Iterable[Added] = ()) -> None:
        added = tuple(added)
        self._locale, self._reader = locale, reader_with(locale, added)
        # Entries with English in them, by their first token, the longest first.
        self._phrases: dict[str, list[list[tuple[str, Reading]]]] = {}
        own = own_readings(added)
        for word in sorted(own, key=len, reverse=True):
            if not all(map(is_han, word)) and (aligned := align(word, next(iter(own[word])))):
                self._phrases.setdefault(mixed_tokens(word)[0], []).append(aligned)

    def items(self, text: str) -> list[Item]:
        usual = _in_usual_spelling(text, self._locale)
        han = list(self._by_position(usual))
        matches = list(_ITEM.finditer(text))
        readings = [
            _english(match[0], self._locale) if match["word"] else han[match.start()]
            for match in matches
        ]
        if self._phrases:
            tokens = [usual[m.start()] if m["han"] else fold(m[0]) for m in matches]
            for index, reading in self._own_phrases(tokens).items():
                readings[index] = reading
        return [(match[0], reading) for match, reading in zip(matches, readings, strict=True)]

    def _by_position(self, text: str) -> Iterator[Reading | None]:
        for part, readings in self._reader.read(text):
            best = next(iter(readings), None)
            yield from ((unit,) for unit in best) if best and len(part) > 1 else [best]

    def _own_phrases(self, tokens: list[str]) -> Mapping[int, Reading]:
        found: dict[int, Reading] = {}
        for start, token in enumerate(tokens):
            for aligned in self._phrases.get(token, ()):
                wanted, readings = zip(*aligned, strict=True)
                if start not in found and tuple(tokens[start : start + len(wanted)]) == wanted:
                    found |= enumerate(readings, start)
        return found


def fold(word: str) -> str:
    """An English word as spoken form has it."""
    return unicodedata.normalize("NFKC", word).lower().replace("’", "'")


def _in_usual_spelling(text: str, locale: Locale) -> str:
    """The text as the dictionary would spell it, with every character still in its place."""
    text = _RADICAL.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _REPEATED.sub(r"\1\1", text)
    # Letters are hidden from the converter, which would make one character of two in "o既".
    converted = convert(_STAND_IN.sub(" ", text), locale)
    return "".join(new if is_han(new) else old for old, new in zip(text, converted, strict=True))


@lru_cache(maxsize=100_000)
def _english(word: str, locale: Locale) -> Reading | None:
    return next(iter(english_readings([word], locale)[word]), None)
