"""Phone sets: the ways to cut tonal syllables and English phones into an acoustic model's units."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix

from lmforge.core.errors import UserError
from lmforge.core.locale import Locale
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.sharing import ARPABET, VOWELS, closes, naturalise, nearest_sounds
from lmforge.lexicon.syllables import Syllable, split_syllable, syllable_shares

# Each scheme's units, from the parts of a syllable. A star marks a unit that carries the tone.
SCHEMES = {
    "syllable": "written*",
    "initial-final": "onset final*",
    "main-vowel": "onset glide nucleus* coda",
    "tonal-coda": "onset glide nucleus* coda*",
    "separate-tone": "onset final tone",
    "toneless": "onset final",
}
SHARINGS = ("partial", "full")
RARE = 5e-4  # of running syllables: a tonal unit that is rarer than this can be merged
_PREFIXES = {"coda": "_", "tone": "T"}

# The start and end of each tone's pitch, from 1 to 5, which say what tones sound alike.
_CONTOURS = {
    "jyutping": {"1": (5, 5), "2": (3, 5), "3": (3, 3), "4": (2, 1), "5": (2, 3), "6": (2, 2)},
    "pinyin": {"1": (5, 5), "2": (3, 5), "3": (2, 2), "4": (5, 1), "5": (3, 3)},
}


class Unit(NamedTuple):
    stem: str
    tone: str = ""

    @property
    def name(self) -> str:
        return self.stem + self.tone


@dataclass(frozen=True)
class PhoneSet:
    """A scheme's units for a locale. Base units are tonal syllables and upper-case ARPAbet.

    The inventory holds what the dictionary's syllables need, so it is the same for every build.
    A unit outside it, from a user's reading or by merging, becomes the nearest one inside.
    """

    locale: Locale
    scheme: str = "syllable"
    sharing: str = "partial"
    merged: bool = False

    @property
    def name(self) -> str:
        """Such as `main-vowel+full+merged`. `phone_set` takes it back."""
        return self.scheme + "+full" * (self.sharing == "full") + "+merged" * self.merged

    @cached_property
    def units(self) -> tuple[str, ...]:
        return tuple(unit.name for unit in self._inventory)

    @property
    def tone_variants(self) -> tuple[tuple[str, ...], ...]:
        """Every unit once, beside those that differ in tone alone: Kaldi's nonsilence_phones."""
        return self._grouped(lambda unit: unit.stem)

    @property
    def tone_classes(self) -> tuple[tuple[str, ...], ...]:
        """For each tone, the units that carry it: Kaldi's extra_questions."""
        return self._grouped(lambda unit: unit.tone)

    def spell(self, base_units: Iterable[str]) -> tuple[str, ...]:
        """A reading in this set's units."""
        units: list[str] = []
        for english, run in groupby(base_units, ARPABET.__contains__):
            if english:
                units += self._spell_english(tuple(run))
            else:
                for syllable in run:
                    units += _spell_syllable(self, syllable)
        return tuple(units)

    def apply(self, lexicon: Lexicon) -> Lexicon:
        """The lexicon in this set's units. Readings that become the same add their weights."""
        entries = (Entry(word, self.spell(phones), p) for word, phones, p in lexicon.entries)
        return Lexicon.of(entries, lexicon.missing)

    def _cut(self, syllable: Syllable) -> Iterator[Unit]:
        for slot in SCHEMES[self.scheme].split():
            part = slot.rstrip("*")
            # A lone English consonant has a tone only where it is made a whole syllable.
            if (value := getattr(syllable, part)) and (part != "tone" or syllable.final):
                yield Unit(_PREFIXES.get(part, "") + value, syllable.tone * (slot != part))

    def _spell_english(self, phones: Sequence[str]) -> Iterator[str]:
        if self.sharing == "full":
            for syllable in naturalise(phones, self.locale):
                yield from (_nearest(self, unit) for unit in self._cut(syllable))
            return
        sounds = nearest_sounds(self.locale)
        for index, phone in enumerate(phones):
            if phone in self._english:
                yield phone
            elif Unit(coda := f"_{sounds[phone].closed}") in self._shares and closes(phones, index):
                yield coda
            else:
                yield sounds[phone].onset

    @cached_property
    def _english(self) -> frozenset[str]:
        """The English phones that stay apart. Whole syllables have no consonants to share."""
        if self.sharing == "full":
            return frozenset()
        return ARPABET if self.scheme == "syllable" else VOWELS

    @cached_property
    def _shares(self) -> Mapping[Unit, float]:
        shares: dict[Unit, float] = defaultdict(float)
        for syllable, share in syllable_shares(self.locale).items():
            for unit in self._cut(split_syllable(syllable, self.locale)):
                shares[unit] += share
        if not self.merged:
            return dict(shares)
        commonest = {unit.stem: unit for unit in sorted(shares, key=shares.__getitem__)}
        return {u: s for u, s in shares.items() if s >= RARE or commonest[u.stem] == u}

    @cached_property
    def _inventory(self) -> list[Unit]:
        return [*sorted(self._shares), *map(Unit, sorted(self._english))]

    def _grouped(self, key: Callable[[Unit], str]) -> tuple[tuple[str, ...], ...]:
        groups = groupby(sorted(self._inventory, key=key), key)
        return tuple(tuple(unit.name for unit in group) for shared, group in groups if shared)


@cache
def _spell_syllable(phones: PhoneSet, syllable: str) -> tuple[str, ...]:
    units = phones._cut(split_syllable(syllable, phones.locale))
    return tuple(_nearest(phones, unit) for unit in units)


@cache
def _nearest(phones: PhoneSet, unit: Unit) -> str:
    """The unit itself; else its stem on the closest tone; else the closest stem that rhymes."""
    if unit in phones._shares:
        return unit.name
    contours = _CONTOURS[phones.locale.romanisation] | {"": (0, 0)}

    def distance(other: Unit) -> tuple[float, ...]:
        pitch = sum(
            abs(a - b) for a, b in zip(contours[unit.tone], contours[other.tone], strict=True)
        )
        edits = Levenshtein.distance(unit.stem, other.stem)
        same_onset = unit.stem[0] == other.stem[0]
        rhyme = Postfix.similarity(unit.stem, other.stem)
        return edits, not same_onset, -rhyme, pitch, -phones._shares[other]

    alike = [other for other in phones._shares if bool(other.tone) == bool(unit.tone)]
    return min([other for other in alike if other.stem == unit.stem] or alike, key=distance).name


def phone_set(
    locale: Locale, name: str = "syllable", sharing: str = "partial", merged: bool = False
) -> PhoneSet:
    """A scheme by name. The name may carry the options too, as in `main-vowel+full+merged`."""
    scheme, *options = name.lower().split("+")
    if scheme not in SCHEMES or not {*options} <= {*SHARINGS, "merged"}:
        known = f"{', '.join(SCHEMES)}, with +full or +merged if wanted"
        raise UserError(f"there is no phone set {name!r}; use one of {known}")
    if sharing not in SHARINGS:
        raise UserError(f"there is no sharing {sharing!r}; use {' or '.join(SHARINGS)}")
    sharing = next((option for option in options if option in SHARINGS), sharing)
    return PhoneSet(locale, scheme, sharing, merged or "merged" in options)
