"""The grapheme-to-phoneme API: the readings of running text."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from itertools import compress, filterfalse, pairwise
from operator import not_
from typing import Any

from lmforge.api._text.function import TextFunction
from lmforge.api._text.lines import (
    Paths,
    TextRecord,
    read_text_batches,
    read_text_records,
    rewrite_records,
)
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import Drops
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.files import Location
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.entries import read_entries
from lmforge.lexicon.lexicon import build_lexicon
from lmforge.lexicon.phones import get_phone_set
from lmforge.lexicon.pronounce import NUMBER, Pronouncer, fold

UNKNOWN = "?"
_MAX_CACHED_ITEMS = 100_000


class TextPronouncer(TextFunction):
    """A function from a string to its readings, such as `銀/ngan4 行/hong4`.

    What has no reading gets `?`. Numbers stay as they are, and punctuation is left out.

    Args:
        locale: "yue-HK", "cmn-CN" or "en-US".
        lexicon: A table of the user's own words and their readings.
        phones: The name of a phone set, such as "initial-final".
        unread: A counter to which whatever has no reading is added.

    Raises:
        UserError: If the locale or the phone set is unknown, or the lexicon cannot be read.
    """

    def __init__(
        self,
        locale: str = DEFAULT_LOCALE,
        *,
        lexicon: Location | None = None,
        phones: str = "syllable",
        unread: Counter[str] | None = None,
    ) -> None:
        self._locale = get_locale(locale)
        self._entries = tuple(read_entries(lexicon, self._locale)) if lexicon else ()
        self._phone_set = get_phone_set(self._locale, phones)
        self._is_base_set = self._phone_set == get_phone_set(self._locale)
        self._unread = unread

    def __getstate__(self) -> dict[str, object]:
        # The pronouncer holds the whole dictionary, which each process can load for itself.
        derived = ("_pronouncer", "_format_cached")
        return {name: value for name, value in vars(self).items() if name not in derived}

    @cached_property
    def _pronouncer(self) -> Pronouncer:
        return Pronouncer(self._locale, self._entries)

    @cached_property
    def _format_cached(self) -> Callable[[str, Pronunciation | None], str]:
        return lru_cache(_MAX_CACHED_ITEMS)(self._format_item)

    def _rewrite(self, texts: list[str]) -> list[str]:
        tokens, readings, bounds = self._pronouncer.read_batch(texts)
        if self._unread is not None:
            unread = compress(tokens, map(not_, readings))
            self._unread.update(filterfalse(NUMBER.fullmatch, unread))
        items = list(map(self._format_cached, tokens, readings))
        return [" ".join(items[start:end]) for start, end in pairwise(bounds)]

    def _format_item(self, token: str, reading: Pronunciation | None) -> str:
        if reading:
            return f"{token}/{'-'.join(self._to_units(reading))}"
        return token if NUMBER.fullmatch(token) else f"{token}/{UNKNOWN}"

    def _to_units(self, reading: Pronunciation) -> Pronunciation:
        # Base units are shown as they are, even a user's syllable that the inventory lacks.
        return tuple(reading) if self._is_base_set else self._phone_set.to_units(reading)

    def _explain(self, records: Iterator[TextRecord]) -> Iterator[dict[str, Any]]:
        """Yield the dictionaries of `explain_readings`."""
        lexicon: dict[str, list[dict[str, Any]]] = {}
        for text, count in records:
            items = self._pronouncer.items(text)
            new_words = {fold(item) for item, _ in items}.difference(lexicon)
            if new_words:
                lexicon |= {word: [] for word in new_words}
                entries = build_lexicon(new_words, self._locale, self._entries).entries
                for word, phones, probability in entries:
                    units = self._to_units(phones)
                    lexicon[word].append({"reading": units, "probability": probability})
            described = [
                {
                    "text": item,
                    "reading": reading and self._to_units(reading),
                    "lexicon": lexicon[fold(item)],
                }
                for item, reading in items
            ]
            counted = {} if count is None else {"count": count / COUNT_SCALE}
            yield {"text": text, "items": described, **counted}


_load_pronouncer = cache(TextPronouncer)


def pronounce_text(
    text: str | None, locale: str = DEFAULT_LOCALE, phones: str = "syllable"
) -> str | None:
    """Return a string's readings, such as `銀/ngan4 行/hong4`, or None if it is blank.

    `TextPronouncer` describes the arguments, and also takes your own lexicon.
    """
    return _load_pronouncer(locale, phones=phones)(text)


def pronounce(
    paths: Paths = None,
    locale: str = DEFAULT_LOCALE,
    lexicon: Location | None = None,
    phones: str = "syllable",
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
    unread: Counter[str] | None = None,
) -> Iterator[str]:
    """Return an iterator over the readings of each record in the files.

    Args:
        paths: The files, or None for standard input.
        locale: "yue-HK", "cmn-CN" or "en-US".
        lexicon: A table of the user's own words and their readings.
        phones: The name of a phone set, such as "initial-final".
        options: How to read the files: their format, encoding and columns.
        drops: A counter to which unusable records are added, by reason.
        unread: A counter to which whatever has no reading is added.

    Returns:
        One line for each record, as `TextPronouncer` writes it, then a tab and any count.

    Raises:
        UserError: If the locale or the phone set is unknown, or a file cannot be read.
    """
    function = TextPronouncer(locale, lexicon=lexicon, phones=phones, unread=unread)
    batches = read_text_batches(paths, options, drops, "pronounce_text")
    return rewrite_records(batches, function, drops)


def explain_readings(
    paths: Paths = None,
    locale: str = DEFAULT_LOCALE,
    lexicon: Location | None = None,
    phones: str = "syllable",
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> Iterator[dict[str, Any]]:
    """Return an iterator over each record's readings, with their alternatives.

    The arguments and errors are those of `pronounce`.

    Returns:
        Dictionaries with `text`, `items`, and `count` if the record has one. An item has its
        `text`, its `reading` in this context, and under `lexicon` all that a build would give it.
    """
    function = TextPronouncer(locale, lexicon=lexicon, phones=phones)
    return function._explain(read_text_records(paths, options, drops, "pronounce_text"))
