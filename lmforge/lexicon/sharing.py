"""English phones as the nearest sounds of Cantonese or Mandarin."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from lmforge.core.locale import Locale
from lmforge.lexicon.syllables import Syllable, load_toneless_syllables
from lmforge.lexicon.tables import read_locale_table

VOWELS = frozenset("AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW".split())
CONSONANTS = frozenset("B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split())
ARPABET = VOWELS | CONSONANTS


class Nearest(NamedTuple):
    """The native sounds nearest to an English phone: a row of data/*_english.tsv.

    Attributes:
        onset: A consonant as an onset.
        closed: A consonant as a coda, or the nucleus that a vowel gives before a coda.
        alone: The syllable that a consonant makes alone, or the final that a vowel does.
    """

    onset: str
    closed: str
    alone: str


@cache
def load_nearest_sounds(locale: Locale) -> Mapping[str, Nearest]:
    """Return the nearest native sounds to each ARPAbet phone, and under "tone" the level tone."""
    rows = read_locale_table(locale, "english.tsv")
    return {phone: Nearest(*(cell.strip("-") for cell in cells)) for phone, *cells in rows}


@cache
def _finals(locale: Locale) -> tuple[dict[str, Syllable], dict[tuple[str, str], Syllable]]:
    """Return two indexes of one sample syllable for each final.

    The first is by the final's name. The second, of finals with no glide, is by nucleus and coda.
    """
    syllables = list(reversed(list(load_toneless_syllables(locale).values())))
    by_name = {s.final: s for s in syllables}
    return by_name, {(s.nucleus, s.coda): s for s in syllables if not s.glide}


def is_coda(phones: Sequence[str], index: int) -> bool:
    """Return whether `phones[index]` is a coda: a consonant after a vowel and not before one."""
    before, here, after = ["", *phones, "", ""][index : index + 3]
    return before in VOWELS and here in CONSONANTS and after not in VOWELS


def naturalize(phones: Sequence[str], locale: Locale) -> Iterator[Syllable]:
    """Yield ARPAbet phones as native syllables on a level tone.

    A consonant that fits into no syllable becomes one with an onset and no final.
    """
    sounds = load_nearest_sounds(locale)
    by_name, by_parts = _finals(locale)
    tone = sounds["tone"].alone
    onset = ""
    index = 0
    while index < len(phones):
        phone = phones[index]
        sound = sounds[phones[index]]
        index += 1
        if phone in VOWELS:
            coda = sounds[phones[index]].closed if is_coda(phones, index) else ""
            closed = by_parts.get((sound.closed, coda)) if coda else None
            if closed is not None:
                index += 1
            rime = closed or by_name[sound.alone]
            yield rime._replace(written=onset + rime.final, onset=onset, tone=tone)
            onset = ""
        elif index < len(phones) and phones[index] in VOWELS:
            onset = sound.onset
        elif not (phone == "R" and is_coda(phones, index - 1)):  # "car" is said with no r
            yield Syllable(sound.alone, sound.onset, tone=tone)
