"""The readings of text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from lmforge.api._text.lines import iterate_records, rewrite_records
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import Drops
from lmforge.core.locale import DEFAULT_LOCALE, Locale, get_locale
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.entries import read_entries
from lmforge.lexicon.lexicon import build_lexicon
from lmforge.lexicon.phones import get_phone_set
from lmforge.lexicon.pronounce import NUMBER, Pronouncer, fold

UNKNOWN = "?"


def pronounce(
    paths: Iterable[str | Path] | None = None,
    locale: str = DEFAULT_LOCALE,
    lexicon: str | Path | None = None,
    phones: str = "syllable",
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
    unread: Counter[str] | None = None,
) -> Iterator[str]:
    """A line such as `銀/ngan4 行/hong4` for each record of the files, or of standard input.

    `lexicon` is a file of entries, and `phones` names a phone set. What has no reading gets `?`,
    and is counted in `unread`. Numbers stay as they are.
    """
    where = get_locale(locale)
    pronouncer = Pronouncer(where, read_entries(lexicon, where) if lexicon else ())
    spell = _speller(where, phones)

    def show(item: str, reading: Pronunciation | None) -> str:
        if reading:
            return f"{item}/{'-'.join(spell(reading))}"
        if NUMBER.fullmatch(item):
            return item
        if unread is not None:
            unread[item] += 1
        return f"{item}/{UNKNOWN}"

    return rewrite_records(
        paths, options, lambda text: " ".join(show(*i) for i in pronouncer.items(text)), drops
    )


def explain_readings(
    paths: Iterable[str | Path] | None = None,
    locale: str = DEFAULT_LOCALE,
    lexicon: str | Path | None = None,
    phones: str = "syllable",
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> Iterator[dict[str, Any]]:
    """For each record, each item's reading here, and all that it has in a build's lexicon."""
    where = get_locale(locale)
    added = read_entries(lexicon, where) if lexicon else ()
    pronouncer, spell = Pronouncer(where, added), _speller(where, phones)
    known: dict[str, list[dict[str, Any]]] = {}
    for text, count in iterate_records(paths, options, drops):
        items = pronouncer.items(text)
        if new := {fold(item) for item, _ in items}.difference(known):
            known |= {word: [] for word in new}
            for word, units, p in build_lexicon(new, where, added).entries:
                known[word].append({"reading": spell(units), "probability": p})
        described = [
            {"text": item, "reading": reading and spell(reading), "lexicon": known[fold(item)]}
            for item, reading in items
        ]
        yield {"text": text, "items": described} | (
            {} if count is None else {"count": count / COUNT_SCALE}
        )


def _speller(locale: Locale, name: str) -> Callable[[Pronunciation], Pronunciation]:
    """Base units are shown as they are, even a user's syllable that the inventory lacks."""
    chosen = get_phone_set(locale, name)
    return tuple if chosen == get_phone_set(locale) else chosen.to_units
