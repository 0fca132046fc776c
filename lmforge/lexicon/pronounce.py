"""Grapheme-to-phoneme conversion of running text: the likeliest reading of each token."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache

import regex

from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.lexicon.added import Added, align, collect_own_readings, extend_reader
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.english import pronounce_english
from lmforge.normalize.script.convert import convert

Item = tuple[str, Pronunciation | None]

NUMBER = regex.compile(r"[^\P{N}\p{Han}]+(?:[.,:]\d+)*")
_ITEM = regex.compile(
    rf"(?V1)(?P<han>\p{{Han}})|{NUMBER.pattern}"
    r"|(?P<word>[\p{L}--\p{Han}][[\p{L}\p{M}]--\p{Han}]*(?:['’][[\p{L}\p{M}]--\p{Han}]+)*)"
)
_RADICAL = regex.compile("[\u2e80-\u2fdf]")  # text copied from a PDF has these for characters
_REPEATED = regex.compile(r"(\p{Han})々")
_NOT_HAN_OR_PUNCTUATION = regex.compile(r"[^\p{Han}\p{P}\s]")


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
        canonical = _to_dictionary_spelling(text, self._locale)
        han_readings = list(self._read_characters(canonical))
        matches = list(_ITEM.finditer(text))
        readings = [
            _read_english(match[0], self._locale) if match["word"] else han_readings[match.start()]
            for match in matches
        ]
        if self._phrases:
            tokens = [canonical[m.start()] if m["han"] else fold(m[0]) for m in matches]
            for index, reading in self._match_phrases(tokens).items():
                readings[index] = reading
        return [(match[0], reading) for match, reading in zip(matches, readings, strict=True)]

    def _read_characters(self, text: str) -> Iterator[Pronunciation | None]:
        """Yield the likeliest reading of each character of the text, or None."""
        for part, readings in self._reader.read(text):
            best = next(iter(readings), None)
            if best and len(part) > 1:
                yield from ((syllable,) for syllable in best)
            else:
                yield best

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
    """Return the text in the dictionary's script and spelling, character for character."""
    text = _RADICAL.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
    text = _REPEATED.sub(r"\1\1", text)
    # Letters are hidden from the converter, which would make one character of two in "o既".
    converted = convert(_NOT_HAN_OR_PUNCTUATION.sub(" ", text), locale)
    return "".join(new if is_han(new) else old for old, new in zip(text, converted, strict=True))


@lru_cache(maxsize=100_000)
def _read_english(word: str, locale: Locale) -> Pronunciation | None:
    """Return a Latin word's likeliest reading, or None."""
    return next(iter(pronounce_english([word], locale)[word]), None)
