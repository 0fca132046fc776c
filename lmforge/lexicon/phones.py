"""Phone sets: the ways to cut tonal syllables and English phones into an acoustic model's units."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein, Postfix
from rapidfuzz.process import cdist

from lmforge.core.errors import UserError
from lmforge.core.locale import Locale
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.sharing import ARPABET, VOWELS, is_coda, load_nearest_sounds, naturalize
from lmforge.lexicon.syllables import Syllable, load_syllable_shares, split_syllable
from lmforge.lexicon.tables import read_locale_table

# Each scheme's units, from the parts of a syllable. A star marks a unit that carries the tone.
SCHEMES = {
    "syllable": "written*",
    "initial-final": "onset final*",
    "main-vowel": "onset glide nucleus* coda",
    "tonal-coda": "onset glide nucleus* coda*",
    "separate-tone": "onset final tone",
    "toneless": "onset final",
}
PHONES_ONLY = "arpabet"  # the one set of a locale that has no syllables to cut
SHARINGS = ("partial", "full")
_PREFIXES = {"coda": "_", "tone": "T"}

# The start and end of each tone's pitch, from 1 to 5, which say what tones sound alike.
_CONTOURS = {
    "jyutping": {"1": (5, 5), "2": (3, 5), "3": (3, 3), "4": (2, 1), "5": (2, 3), "6": (2, 2)},
    "pinyin": {"1": (5, 5), "2": (3, 5), "3": (2, 2), "4": (5, 1), "5": (3, 3)},
}


class Unit(NamedTuple):
    """An acoustic unit: a stem, such as a final or an English phone, and its tone if any."""

    stem: str
    tone: str = ""

    @property
    def name(self) -> str:
        """The unit as a lexicon writes it, such as `ong4`."""
        return self.stem + self.tone


@dataclass(frozen=True)
class PhoneSet:
    """An acoustic model's inventory of units, with the mapping to them from base units.

    Base units are tonal syllables and upper-case ARPAbet. The inventory comes from a fixed list of
    syllables, so it is the same for every build and release. A unit outside it, from a user's
    reading or by merging, becomes the nearest one inside.

    Attributes:
        locale: Decides between Jyutping and Pinyin.
        scheme: How a syllable is cut into units: a key of `SCHEMES`, or `PHONES_ONLY`.
        sharing: "partial" keeps English vowels apart; "full" maps all English to native units.
        merged: Whether rare tonal units are merged into their nearest neighbours.
    """

    locale: Locale
    scheme: str = "syllable"
    sharing: str = "partial"
    merged: bool = False

    @property
    def name(self) -> str:
        """The name that `get_phone_set` parses, such as `main-vowel+full+merged`."""
        parts = [self.scheme]
        if self.sharing == "full":
            parts.append("full")
        if self.merged:
            parts.append("merged")
        return "+".join(parts)

    @cached_property
    def units(self) -> tuple[str, ...]:
        """The units' names in a fixed order: native ones, then English ones."""
        return tuple(unit.name for unit in self._inventory)

    @property
    def tone_variants(self) -> tuple[tuple[str, ...], ...]:
        """The units in groups that differ in tone alone, as Kaldi's nonsilence_phones has them."""
        return self._group_units(lambda unit: unit.stem)

    @property
    def tone_classes(self) -> tuple[tuple[str, ...], ...]:
        """The tonal units grouped by tone, as Kaldi's extra_questions has them."""
        return self._group_units(lambda unit: unit.tone)

    def to_units(self, base_units: Iterable[str]) -> tuple[str, ...]:
        """Return a pronunciation in this set's units.

        Args:
            base_units: Tonal syllables and upper-case ARPAbet phones.

        Raises:
            UserError: If a base unit is neither.
        """
        units: list[str] = []
        for is_english, run in groupby(base_units, ARPABET.__contains__):
            if is_english:
                units += self._english_units(tuple(run))
            else:
                for syllable in run:
                    units += _syllable_units(self, syllable)
        return tuple(units)

    def apply(self, lexicon: Lexicon) -> Lexicon:
        """Return the lexicon in this set's units. Pronunciations that become equal are merged."""
        units = {phones: self.to_units(phones) for phones in {e.phones for e in lexicon.entries}}
        changed = {word for word, phones, _ in lexicon.entries if units[phones] != phones}
        converted = Lexicon.of(
            Entry(word, units[phones], p) for word, phones, p in lexicon.entries if word in changed
        )
        same = (entry for entry in lexicon.entries if entry.word not in changed)
        entries = sorted((*same, *converted.entries), key=attrgetter("word"))
        return Lexicon(tuple(entries), lexicon.missing)

    def _split(self, syllable: Syllable) -> Iterator[Unit]:
        """Yield the scheme's units for a syllable, whether or not the inventory has them."""
        for slot in SCHEMES[self.scheme].split():
            part = slot.rstrip("*")
            value = getattr(syllable, part)
            # A lone English consonant has a tone only where it is made a whole syllable.
            if value and (part != "tone" or syllable.final):
                tone = syllable.tone if slot.endswith("*") else ""
                yield Unit(_PREFIXES.get(part, "") + value, tone)

    def _english_units(self, phones: Sequence[str]) -> Iterator[str]:
        """Yield the units for a run of ARPAbet phones."""
        if self.sharing == "full":
            for syllable in naturalize(phones, self.locale):
                yield from (_nearest_unit(self, unit) for unit in self._split(syllable))
            return
        sounds = load_nearest_sounds(self.locale)
        for index, phone in enumerate(phones):
            if phone in self._english_phones:
                yield phone
                continue
            coda = f"_{sounds[phone].closed}"
            if Unit(coda) in self._shares and is_coda(phones, index):
                yield coda
            else:
                yield sounds[phone].onset

    @cached_property
    def _english_phones(self) -> frozenset[str]:
        """The English phones that stay apart. Whole syllables have no consonants to share."""
        if self.sharing == "full":
            return frozenset()
        return ARPABET if self.scheme in ("syllable", PHONES_ONLY) else VOWELS

    @cached_property
    def _shares(self) -> Mapping[Unit, float]:
        """The native units of the inventory, each with its rate per running syllable."""
        shares: dict[Unit, float] = defaultdict(float)
        for syllable, share in load_syllable_shares(self.locale).items():
            for unit in self._split(split_syllable(syllable, self.locale)):
                shares[unit] += share
        if not self.merged:
            return dict(shares)
        kept = _merged_inventories(self.locale)[self.scheme]
        return {unit: share for unit, share in shares.items() if unit.name in kept}

    @cached_property
    def _inventory(self) -> list[Unit]:
        """Every unit, in the order of `units`."""
        return [*sorted(self._shares), *map(Unit, sorted(self._english_phones))]

    def _group_units(self, key: Callable[[Unit], str]) -> tuple[tuple[str, ...], ...]:
        """Return the units' names grouped by a key, less those whose key is empty."""
        groups = groupby(sorted(self._inventory, key=key), key)
        return tuple(tuple(unit.name for unit in group) for shared, group in groups if shared)


@cache
def _merged_inventories(locale: Locale) -> Mapping[str, frozenset[str]]:
    """Return the names of the native units that each scheme keeps when rare ones are merged."""
    rows = read_locale_table(locale, "merged.tsv")
    return {scheme: frozenset(units.split()) for scheme, units in rows}


@cache
def _syllable_units(phones: PhoneSet, syllable: str) -> tuple[str, ...]:
    """Return a tonal syllable's units in a phone set."""
    units = phones._split(split_syllable(syllable, phones.locale))
    return tuple(_nearest_unit(phones, unit) for unit in units)


@cache
def _nearest_unit(phones: PhoneSet, unit: Unit) -> str:
    """Return the name of the inventory's unit that is nearest to this one.

    That is the unit itself, else its stem on the closest tone, else the closest stem that rhymes.
    """
    if unit in phones._shares:
        return unit.name
    contours = _CONTOURS[phones.locale.romanization] | {"": (0, 0)}

    def distance(other: Unit) -> tuple[float, ...]:
        pitch = sum(
            abs(a - b) for a, b in zip(contours[unit.tone], contours[other.tone], strict=True)
        )
        same_onset = unit.stem[0] == other.stem[0]
        rhyme = Postfix.similarity(unit.stem, other.stem)
        return not same_onset, -rhyme, pitch, -phones._shares[other]

    alike, stems = _list_units(phones, tonal=bool(unit.tone))
    [edits] = cdist([unit.stem], stems, scorer=Levenshtein.distance)
    closest = (alike[index] for index in np.flatnonzero(edits == edits.min()))
    return min(closest, key=distance).name


@cache
def _list_units(phones: PhoneSet, tonal: bool) -> tuple[list[Unit], list[str]]:
    """Return the native units that have a tone, or those that have none, and their stems."""
    units = [unit for unit in phones._shares if bool(unit.tone) == tonal]
    return units, [unit.stem for unit in units]


def get_phone_set(
    locale: Locale, name: str = "syllable", sharing: str = "partial", merged: bool = False
) -> PhoneSet:
    """Return the phone set of this name.

    Schemes differ only in how they cut syllables, so in a locale with none they are all ARPAbet.

    Args:
        locale: Decides between Jyutping and Pinyin.
        name: A scheme. It may carry the two options too, as in `main-vowel+full+merged`.
        sharing: "partial" or "full", unless the name says.
        merged: Whether rare tonal units are merged. The name can also turn this on.

    Raises:
        UserError: If the scheme, an option or the sharing is unknown.
    """
    scheme, *options = name.lower().split("+")
    if not locale.romanization:
        if scheme not in (*SCHEMES, PHONES_ONLY) or options or sharing != "partial" or merged:
            raise UserError(
                f"the only phone set of {locale.name} is {PHONES_ONLY}, with no options"
            )
        return PhoneSet(locale, PHONES_ONLY)
    if scheme not in SCHEMES or not {*options} <= {*SHARINGS, "merged"}:
        known = f"{', '.join(SCHEMES)}, with +full or +merged if wanted"
        raise UserError(f"there is no phone set {name!r}; use one of {known}")
    if sharing not in SHARINGS:
        raise UserError(f"there is no sharing {sharing!r}; use {' or '.join(SHARINGS)}")
    sharing = next((option for option in options if option in SHARINGS), sharing)
    return PhoneSet(locale, scheme, sharing, merged or "merged" in options)
