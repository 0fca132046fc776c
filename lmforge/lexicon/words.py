"""The readings of words that stand alone."""

from collections.abc import Iterable

from lmforge.core.han import is_han, mixed_tokens
from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import Reading, Readings, dictionary
from lmforge.lexicon.english import english_readings


def word_readings(
    words: Iterable[str], locale: Locale, added: Iterable[tuple[str, Reading, float]] = ()
) -> dict[str, Readings]:
    found: dict[str, Readings] = {}
    for word in words:
        parts = [
            dictionary(locale).readings(t) if is_han(t) else english_readings([t], locale)[t]
            for t in mixed_tokens(word)
        ]
        best = tuple(unit for part in parts for unit in next(iter(part), ()))
        whole = parts[0] if len(parts) == 1 else {best: 1.0} if parts and all(parts) else {}
        found[word] = dictionary(locale).readings(word) or whole
    return found | {word: {phones: 1.0} for word, phones, _ in added}
