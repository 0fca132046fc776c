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
    collect_own_readings,
    collect_part_readings,
    extend_reader,
)
from lmforge.lexicon.context import Reader
from lmforge.lexicon.dictionary import Pronunciations, blend, rank_pronunciations
from lmforge.lexicon.english import pronounce_english
from lmforge.normalize.script.variants import canonicalize_variants

# Each reading of a word repeats its arcs in the search graph, so unlikely ones are not made up.
MAX_READINGS = 4
MIN_SHARE = 0.04
_RUN = re.compile(f"[{HAN}]+|[^{HAN}\\s]+")


def pronounce_words(
    words: Collection[str], locale: Locale, added: Iterable[Added] = ()
) -> dict[str, Pronunciations]:
    """Return each word's readings, with their probabilities.

    Args:
        words: Han, English or mixed words, in spoken form.
        locale: Decides between Jyutping and Pinyin.
        added: Users' entries. They lead, and also reach the shorter words inside them.

    Returns:
        For each word, its readings, likeliest first. It has none if any part of it cannot be read.
    """
    added = tuple(added)
    reader = extend_reader(locale, added)
    user_readings = collect_own_readings(added)
    user_part_readings = collect_part_readings(added)
    shipped_reader = extend_reader(locale, ())
    characters = reader.entries.characters  # most of a vocabulary, and in their usual spelling
    readings = {
        word: reader.entries.readings(word)
        for word in words
        if word in characters and word not in user_readings and word not in user_part_readings
    }
    runs = {
        word: [word] if word in characters else _RUN.findall(canonicalize_variants(word, locale))
        for word in words
        if word not in readings
    }
    foreign = {run for word_runs in runs.values() for run in word_runs if not is_han(run)}
    english = pronounce_english(foreign, locale)
    english_with_user = english | {
        run: user_readings[run] for run in foreign & user_readings.keys()
    }
    for word in runs:
        if word in user_readings:
            usual = _concatenate(_read_runs(runs[word], shipped_reader, english))
            readings[word] = blend(usual, user_readings[word], OWN_SHARE)
        else:
            readings[word] = _concatenate(_read_runs(runs[word], reader, english_with_user))
        implied = user_part_readings.get(word, ())
        rare = {r: 1 for r in implied if readings[word].get(r, 0) < PART_SHARE}
        if rare:
            readings[word] = blend(readings[word], rank_pronunciations(rare), PART_SHARE)
    return readings


def _read_runs(
    runs: list[str], reader: Reader, english: Mapping[str, Pronunciations]
) -> Iterator[Pronunciations]:
    """Yield the readings of each part of a word's Han and English runs, in order."""
    for run in runs:
        if run in english:
            yield english[run]
            continue
        listed = reader.entries.readings(run)
        if listed and (len(run) == 1 or not reader.has_surname(run)):
            yield listed
        else:
            yield from (readings for _, readings in reader.read(run))


def _concatenate(parts: Iterator[Pronunciations]) -> Pronunciations:
    """Return the likeliest readings of the parts in sequence, by beam search."""
    beam = next(parts, {})
    for part in parts:
        extended = rank_pronunciations(
            {a + b: p * q for a, p in beam.items() for b, q in part.items()}
        )
        likeliest = enumerate(islice(extended.items(), MAX_READINGS))
        beam = rank_pronunciations(
            {r: p for rank, (r, p) in likeliest if p >= MIN_SHARE or rank == 0}
        )
    return beam
