"""Users' lexicon entries: the readings that they give words, and the tokens inside those."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain

from lmforge.core.han import is_han, join_words, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.lexicon.context import Reader, load_reader
from lmforge.lexicon.dictionary import (
    Pronunciation,
    Pronunciations,
    format_readings,
    rank_pronunciations,
)

Added = tuple[str, Pronunciation, float]  # an Entry

OWN_SHARE = 0.8  # of a word's probability, for its entries; its other readings keep the rest
PART_SHARE = 0.1  # the least that a part of an entry's word gives to its reading there
MAX_PART_LENGTH = 8
_WORDS_PER_ENTRY_USE = 1000  # in running text, an entry counts as a word this common


def align(word: str, reading: Pronunciation) -> list[tuple[str, Pronunciation]] | None:
    """Divide a word's reading among its Han characters and English words.

    A Han character takes one unit, unless it is the whole word. One English word may take more.

    Returns:
        Each token with its units, or None if there are too few units or the division is ambiguous.
    """
    tokens = split_mixed_tokens(word)
    stretchable = [i for i, token in enumerate(tokens) if not is_han(token) or len(tokens) == 1]
    extra_units = len(reading) - len(tokens)
    if extra_units < 0 or (extra_units and len(stretchable) != 1):
        return None
    token_readings = [reading[i : i + 1] for i in range(len(reading))]
    if extra_units:
        span = slice(stretchable[0], stretchable[0] + extra_units + 1)
        token_readings[span] = [reading[span]]
    return list(zip(tokens, token_readings, strict=True))


def collect_own_readings(added: Iterable[Added]) -> Mapping[str, Pronunciations]:
    """Return each entry word's readings, normalised. A repeated reading has its highest weight."""
    weights: dict[str, dict[Pronunciation, float]] = defaultdict(dict)
    for word, reading, weight in added:
        weights[word][reading] = max(weight, weights[word].get(reading, 0))
    return {word: rank_pronunciations(readings) for word, readings in weights.items()}


def collect_part_readings(added: Iterable[Added]) -> Mapping[str, Pronunciations]:
    """Return the readings that entries imply for the shorter runs of tokens inside their words."""
    part_entries = []
    for word, reading, _ in added:
        aligned = align(word, reading) or []
        for start in range(len(aligned)):
            for end in range(start + 1, min(start + MAX_PART_LENGTH, len(aligned)) + 1):
                tokens, units = zip(*aligned[start:end], strict=True)
                if end - start < len(aligned):
                    part_entries.append((join_words(list(tokens)), tuple(chain(*units)), 1.0))
    return collect_own_readings(part_entries)


@lru_cache(maxsize=4)
def extend_reader(locale: Locale, added: tuple[Added, ...]) -> Reader:
    """Return the locale's reader, extended with those of the users' entries that are all Han.

    An entry for a single character turns off the context model for that character.
    """
    shipped = load_reader(locale)
    user_readings = {
        w: readings for w, readings in collect_own_readings(added).items() if all(map(is_han, w))
    }
    if not user_readings:
        return shipped
    entries = shipped.entries
    min_count = entries.total // _WORDS_PER_ENTRY_USE
    rows = []
    for word, readings in user_readings.items():
        row = entries.get_row(word)
        count = max(row.occurrences, min_count if len(word) > 1 else 0, 1)
        rows.append(row._replace(occurrences=count, readings=format_readings(readings)))
    surnames = {c: reading for c, reading in shipped.surnames.items() if c not in user_readings}
    return Reader(entries.replace_rows(rows), shipped.model, surnames, fixed=user_readings.keys())
