"""English phones as the nearest sounds of Cantonese or Mandarin."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from lmforge.core.locale import Locale
from lmforge.lexicon.syllables import Syllable, toneless_syllables
from lmforge.lexicon.tables import table

VOWELS = frozenset("AA AE AH AO AW AY EH ER EY IH IY OW OY UH UW".split())
CONSONANTS = frozenset("B CH D DH F G HH JH K L M N NG P R S SH T TH V W Y Z ZH".split())
ARPABET = VOWELS | CONSONANTS


class Nearest(NamedTuple):
    """A row of data/*_english.tsv."""

    onset: str
    closed: str
    alone: str


@cache
def nearest_sounds(locale: Locale) -> Mapping[str, Nearest]:
    rows = table(f"{locale.romanisation}_english.tsv")
    return {phone: Nearest(*(cell.strip("-") for cell in cells)) for phone, *cells in rows}


@cache
def _finals(locale: Locale) -> tuple[dict[str, Syllable], dict[tuple[str, str], Syllable]]:
    """A syllable with each final, by the final's name, and by nucleus and coda if no glide."""
    syllables = list(reversed(list(toneless_syllables(locale).values())))
    by_name = {s.final: s for s in syllables}
    return by_name, {(s.nucleus, s.coda): s for s in syllables if not s.glide}


def closes(phones: Sequence[str], index: int) -> bool:
    """Whether a consonant stands here, after a vowel and not before one."""
    before, here, after = ["", *phones, "", ""][index : index + 3]
    return before in VOWELS and here in CONSONANTS and after not in VOWELS


def naturalise(phones: Sequence[str], locale: Locale) -> Iterator[Syllable]:
    """English as native syllables on a level tone. A consonant that fits none has no final."""
    sounds, (by_name, by_parts) = nearest_sounds(locale), _finals(locale)
    tone, onset, index = sounds["tone"].alone, "", 0
    while index < len(phones):
        phone, sound = phones[index], sounds[phones[index]]
        index += 1
        if phone in VOWELS:
            coda = sounds[phones[index]].closed if closes(phones, index) else ""
            closed = by_parts.get((sound.closed, coda)) if coda else None
            index += closed is not None
            rime = closed or by_name[sound.alone]
            yield rime._replace(written=onset + rime.final, onset=onset, tone=tone)
            onset = ""
        elif index < len(phones) and phones[index] in VOWELS:
            onset = sound.onset
        elif not (phone == "R" and closes(phones, index - 1)):  # "car" is said with no r
            yield Syllable(sound.alone, sound.onset, tone=tone)
