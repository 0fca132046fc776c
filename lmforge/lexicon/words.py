"""The weighted readings of words out of context, as a lexicon lists them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

from lmforge.core.han import HAN, is_han
from lmforge.core.locale import Locale
from lmforge.lexicon.added import (
    OWN_SHARE,
    PART_SHARE,
    Added,
    own_readings,
    part_readings,
    reader_with,
)
from lmforge.lexicon.context import Reader
from lmforge.lexicon.dictionary import Readings, blend, ranked
from lmforge.lexicon.english import english_readings
from lmforge.normalize.script.variants import settle

# Each reading of a word repeats its arcs in the search graph, so unlikely ones are not made up.
MOST_READINGS = 4
LEAST_SHARE = 0.04
_RUN = re.compile(f"[{HAN}]+|[^{HAN}\\s]+")


def word_readings(
    words: Collection[str], locale: Locale, added: Iterable[Added] = ()
) -> dict[str, Readings]:
    """Return each word's readings, with their probabilities.

    Args:
        words: Han, English or mixed words, in spoken form.
        locale: Decides between Jyutping and Pinyin.
        added: Users' entries. They lead, and also reach the shorter words inside them.

    Returns:
        For each word, its readings, likeliest first. It has none if any part of it cannot be read.
    """
    added = tuple(added)
    reader = reader_with(locale, added)
    user_readings = own_readings(added)
    user_part_readings = part_readings(added)
    shipped_reader = reader_with(locale, ())
    runs = {word: _RUN.findall(settle(word, locale)) for word in words}
    foreign = {run for word_runs in runs.values() for run in word_runs if not is_han(run)}
    english = english_readings(foreign, locale)
    english_with_user = english | {
        run: user_readings[run] for run in foreign & user_readings.keys()
    }
    readings = {}
    for word in words:
        if word in user_readings:
            usual = _concatenate(_read_runs(runs[word], shipped_reader, english))
            readings[word] = blend(usual, user_readings[word], OWN_SHARE)
        else:
            readings[word] = _concatenate(_read_runs(runs[word], reader, english_with_user))
        implied = user_part_readings.get(word, ())
        rare = {r: 1 for r in implied if readings[word].get(r, 0) < PART_SHARE}
        if rare:
            readings[word] = blend(readings[word], ranked(rare), PART_SHARE)
    return readings


def _read_runs(
    runs: list[str], reader: Reader, english: Mapping[str, Readings]
) -> Iterator[Readings]:
    """Yield the readings of each part of a word's Han and English runs, in order."""
    for run in runs:
        if run in english:
            yield english[run]
        elif reader.entries.readings(run):
            yield reader.entries.readings(run)
        else:
            yield from (readings for _, readings in reader.read(run))


def _concatenate(parts: Iterator[Readings]) -> Readings:
    """Return the likeliest readings of the parts in sequence, by beam search."""
    beam = next(parts, {})
    for part in parts:
        extended = ranked({a + b: p * q for a, p in beam.items() for b, q in part.items()})
        likeliest = enumerate(islice(extended.items(), MOST_READINGS))
        beam = ranked({r: p for rank, (r, p) in likeliest if p >= LEAST_SHARE or rank == 0})
    return beam
