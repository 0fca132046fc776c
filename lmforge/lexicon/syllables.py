"""The parts of a Jyutping or Pinyin syllable, and which syllables are in use."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from lmforge.core.errors import InputError
from lmforge.core.locale import Locale
from lmforge.lexicon.tables import read_locale_table


class Syllable(NamedTuple):
    """A syllable split into its parts, each of which is empty if the syllable lacks it.

    The final is the glide, the nucleus and the coda together.
    """

    written: str  # without the tone
    onset: str
    final: str = ""
    glide: str = ""
    nucleus: str = ""
    coda: str = ""
    tone: str = ""


@cache
def load_toneless_syllables(locale: Locale) -> Mapping[str, Syllable]:
    """Return every syllable that the language allows, in use or not, by its spelling."""
    syllables = {}
    for written, *cells, onsets in read_locale_table(locale, "finals.tsv"):
        parts = [cell.strip("-") for cell in cells]
        for onset in (name.strip("0") for name in onsets.split()):
            syllables[onset + written] = Syllable(onset + written, onset, *parts)
    return syllables


@cache
def load_syllable_shares(locale: Locale) -> Mapping[str, float]:
    """Return each tonal syllable of the locale's inventory, with its share of running text."""
    rows = read_locale_table(locale, "syllables.tsv")
    return {syllable: float(share) for syllable, share in rows}


@cache
def list_tones(locale: Locale) -> tuple[str, ...]:
    """Return the locale's tone digits, in order."""
    return tuple(sorted({syllable[-1] for syllable in load_syllable_shares(locale)}))


def is_syllable(unit: str, locale: Locale) -> bool:
    """Return whether a non-empty unit is a legal syllable with its tone, such as `hou2`."""
    return unit[:-1] in load_toneless_syllables(locale) and unit[-1] in list_tones(locale)


def split_syllable(unit: str, locale: Locale) -> Syllable:
    """Return the parts of a tonal syllable.

    Raises:
        InputError: If the unit is not a legal syllable with its tone.
    """
    if not is_syllable(unit, locale):
        raise InputError(f"{unit!r} is not a {locale.romanization.title()} syllable with its tone")
    return load_toneless_syllables(locale)[unit[:-1]]._replace(tone=unit[-1])
