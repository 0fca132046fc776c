"""Jyutping and Pinyin as people and programs write them."""

import re
import unicodedata
from functools import cache

from lmforge.core.locale import Locale
from lmforge.lexicon.syllables import syllable_shares, toneless_syllables, tones

# Cantonese with tone marks is Yale, whose letters differ too, so it is not taken for Jyutping.
_MARKS = {"jyutping": {}, "pinyin": str.maketrans("\u0304\u0301\u030c\u0306\u0300", "12334")}
_LONGEST = len("zhuang1")

# Other spellings, as a pattern and its replacement in decomposed lower case.
_RESPELLINGS = {
    "jyutping": [
        (r"\d[-*](\d)", r"\1"),  # a changed tone, as dictionaries write it: man4*2
        (r"(?<=[ptk])7", "1"),  # the entering tones
        (r"(?<=[ptk])8", "3"),
        (r"(?<=[ptk])9", "6"),
    ],
    "pinyin": [
        (r"u[\u0308:]", "v"),
        (r"(?<=[jqxy])v", "u"),
        (r"(?<=[nl])ue", "ve"),
        ("ɑ", "a"),
        ("ɡ", "g"),
        ("e\u0302", "eh"),
        ("0", "5"),
        (r"^r5?$", "er5"),
    ],
}
# The tone of a syllable that has none written, among others that have.
_UNMARKED = {"jyutping": "", "pinyin": "5"}


def _plain(typed: str, locale: Locale) -> str:
    """Lower case in the tables' spelling, with any tone mark after its letter."""
    text = unicodedata.normalize("NFKD", typed).lower()
    for pattern, replacement in _RESPELLINGS[locale.romanisation]:
        text = re.sub(pattern, replacement, text)
    return text


def _tone_last(plain: str, locale: Locale) -> str | None:
    """One syllable with its tone, if any, at the end: `zho1ng` is `zhong1`."""
    plain = plain.translate(_MARKS[locale.romanisation])
    tone = "".join(filter(str.isdigit, plain))
    letters = plain.replace(tone, "")
    valid = letters in toneless_syllables(locale) and tone in ("", *tones(locale))
    return letters + tone if valid and not plain[0].isdigit() else None


def split_typed(typed: str, locale: Locale) -> list[str] | None:
    """The syllables of `nei5hou2`, `Běijīng` or `xi'an`, each with its tone if it has one.

    None if the text is not made of syllables.
    """
    syllables: list[str] = []
    for word in re.findall(r"[^\s'’·\d-]+\d*|\d+", _plain(typed, locale)):
        # The best split of each suffix. As in Pinyin's own rule, a consonant between vowels opens
        # the later syllable; after that, fewer syllables are better.
        best: dict[int, tuple[int, int, int, str]] = {len(word): (0, 0, 0, "")}
        for start in reversed(range(len(word))):
            bare = start > 0 and not re.match("[^aeiouv][gwh]?[aeiouvy]", word[start : start + 3])
            options = [
                (best[end][0] + bare, best[end][1] + 1, end, syllable)
                for end in range(start + 1, start + _LONGEST + 1)
                if end in best and (syllable := _tone_last(word[start:end], locale))
            ]
            if options:
                best[start] = min(options)
        if 0 not in best:
            return None
        start = 0
        while start < len(word):
            *_, start, syllable = best[start]
            syllables.append(syllable)
    return syllables


def with_unmarked_tones(syllables: list[str], locale: Locale) -> list[str]:
    """Among syllables with tones, Pinyin leaves the neutral tone unwritten: `hǎo de`."""
    if not any(syllable[-1].isdigit() for syllable in syllables):
        return syllables
    return [s if s[-1].isdigit() else s + _UNMARKED[locale.romanisation] for s in syllables]


@cache
def tonal_syllables(typed: str, locale: Locale) -> tuple[str, ...]:
    """The tonal syllables that one typed syllable may mean: all in use, if it has no tone.

    Empty if it is not a syllable. `PhoneSet.spell` takes any of them.
    """
    syllable = _tone_last(_plain(typed, locale), locale)
    if syllable is None:
        return ()
    if syllable[-1].isdigit():
        return (syllable,)
    every = tuple(syllable + tone for tone in tones(locale))
    return tuple(s for s in every if s in syllable_shares(locale)) or every
