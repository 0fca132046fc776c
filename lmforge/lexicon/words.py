"""The weighted readings of words that stand alone, as a lexicon has them."""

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
from lmforge.normalize.spelling import settle

# Each reading of a word repeats its arcs in the search graph, so unlikely ones are not made up.
MOST_READINGS, LEAST_SHARE = 4, 0.04
_RUN = re.compile(f"[{HAN}]+|[^{HAN}\\s]+")


def word_readings(
    words: Collection[str], locale: Locale, added: Iterable[Added] = ()
) -> dict[str, Readings]:
    """Each word's readings. It has none if any part of it cannot be read."""
    added = tuple(added)
    reader, own, inside = reader_with(locale, added), own_readings(added), part_readings(added)
    shipped = reader_with(locale, ())
    runs = {word: _RUN.findall(settle(word, locale)) for word in words}
    foreign = {run for each in runs.values() for run in each if not is_han(run)}
    english = english_readings(foreign, locale)
    english_with_own = english | {run: own[run] for run in foreign & own.keys()}
    found = {}
    for word in words:
        if word in own:
            usual = _joined(_parts(runs[word], shipped, english))
            found[word] = blend(usual, own[word], OWN_SHARE)
        else:
            found[word] = _joined(_parts(runs[word], reader, english_with_own))
        if rare := {r: 1 for r in inside.get(word, ()) if found[word].get(r, 0) < PART_SHARE}:
            found[word] = blend(found[word], ranked(rare), PART_SHARE)
    return found


def _parts(runs: list[str], reader: Reader, english: Mapping[str, Readings]) -> Iterator[Readings]:
    for run in runs:
        if run in english:
            yield english[run]
        elif listed := reader.entries.readings(run):
            yield listed
        else:
            yield from (readings for _, readings in reader.read(run))


def _joined(parts: Iterator[Readings]) -> Readings:
    """The likeliest ways to read the parts one after another."""
    joined = next(parts, {})
    for part in parts:
        every = ranked({a + b: p * q for a, p in joined.items() for b, q in part.items()})
        likeliest = enumerate(islice(every.items(), MOST_READINGS))
        joined = ranked({r: p for rank, (r, p) in likeliest if p >= LEAST_SHARE or not rank})
    return joined
