"""Running text with a reading for each Han character and each other word."""

from lmforge.core.han import mixed_tokens
from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import Reading
from lmforge.lexicon.words import word_readings


def pronounce(text: str, locale: Locale) -> list[tuple[str, Reading | None]]:
    items = mixed_tokens(text)
    found = word_readings(items, locale)
    return [(item, next(iter(found[item]), None)) for item in items]
