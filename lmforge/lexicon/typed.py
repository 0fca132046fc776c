"""Parse Jyutping and Pinyin in the many ways that people and programs write them."""

import re
import unicodedata
from functools import cache
from typing import NamedTuple

from lmforge.core.locale import Locale
from lmforge.lexicon.syllables import list_tones, load_syllable_shares, load_toneless_syllables

# Cantonese with tone marks is Yale, whose letters differ too, so it is not taken for Jyutping.
_MARKS = {"pinyin": str.maketrans("\u0304\u0301\u030c\u0306\u0300", "12334")}
_MAX_SYLLABLE_LENGTH = len("zhuang1")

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


def _canonicalize(typed: str, locale: Locale) -> str:
    """Return romanised text in lower case and the tables' spelling, with tone marks decomposed."""
    text = unicodedata.normalize("NFKD", typed).lower()
    for pattern, replacement in _RESPELLINGS.get(locale.romanization, ()):
        text = re.sub(pattern, replacement, text)
    return text


def _parse_syllable(plain: str, locale: Locale) -> str | None:
    """Return a syllable with any tone at its end (`zho1ng` is `zhong1`), or None if illegal."""
    plain = plain.translate(_MARKS.get(locale.romanization, {}))
    tone = "".join(filter(str.isdigit, plain))
    letters = plain.replace(tone, "")
    valid = letters in load_toneless_syllables(locale) and tone in ("", *list_tones(locale))
    return letters + tone if valid and not plain[0].isdigit() else None


def split_typed(typed: str, locale: Locale) -> list[str] | None:
    """Split romanised text, such as `nei5hou2`, `Běijīng` or `xi'an`, into syllables.

    Returns:
        The syllables, each with its tone digit if it has a tone, or None if the text is not made
        of syllables.
    """
    syllables: list[str] = []
    for word in re.findall(r"[^\s'’·\d-]+\d*|\d+", _canonicalize(typed, locale)):
        splits = _split_suffixes(word, locale)
        if 0 not in splits:
            return None
        start = 0
        while start < len(word):
            syllables.append(splits[start].syllable)
            start = splits[start].end
    return syllables


class _Split(NamedTuple):
    """A division of a word's suffix into syllables. The least is the best.

    As in Pinyin's own rule, a consonant between vowels opens the later syllable. After that, fewer
    syllables are better.
    """

    missing_onsets: int
    syllable_count: int
    end: int  # of the first syllable
    syllable: str


def _split_suffixes(word: str, locale: Locale) -> dict[int, _Split]:
    """Return the best split of each suffix that has one, by the suffix's start."""
    best = {len(word): _Split(0, 0, 0, "")}
    for start in reversed(range(len(word))):
        has_onset = re.match("[^aeiouv][gwh]?[aeiouvy]", word[start : start + 3])
        penalty = 0 if start == 0 or has_onset else 1
        options = []
        for end in range(start + 1, start + _MAX_SYLLABLE_LENGTH + 1):
            syllable = _parse_syllable(word[start:end], locale) if end in best else None
            if syllable:
                rest = best[end]
                options.append(
                    _Split(rest.missing_onsets + penalty, rest.syllable_count + 1, end, syllable)
                )
        if options:
            best[start] = min(options)
    return best


def fill_unmarked_tones(syllables: list[str], locale: Locale) -> list[str]:
    """Return the syllables with the neutral tone added where Pinyin leaves it unwritten: `hǎo de`.

    Nothing is added in Jyutping, or if no syllable has a tone.
    """
    if not any(syllable[-1].isdigit() for syllable in syllables):
        return syllables
    return [s if s[-1].isdigit() else s + _UNMARKED[locale.romanization] for s in syllables]


@cache
def expand_tones(typed: str, locale: Locale) -> tuple[str, ...]:
    """Return the tonal syllables that one typed syllable may mean.

    Returns:
        The syllable itself if it has a tone, all of its tones in use if it has none, and nothing if
        it is not a syllable. A phone set can give units for any of them.
    """
    syllable = _parse_syllable(_canonicalize(typed, locale), locale)
    if syllable is None:
        return ()
    if syllable[-1].isdigit():
        return (syllable,)
    every = tuple(syllable + tone for tone in list_tones(locale))
    return tuple(s for s in every if s in load_syllable_shares(locale)) or every
