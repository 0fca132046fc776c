"""English readings: from CMUdict, as spelled letters, as local loanwords, or guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import Reading, Readings, blend, ranked
from lmforge.lexicon.tables import table

LATER_VARIANT = 0.5  # the weight of CMUdict's other readings, against its first
LOCAL_LETTERS = 0.25  # the share of initials that are said in native syllables
COMPOUND, SHORTEST_PART = 0.45, 4  # the share of "open" + "rice" against the guess for "openrice"
# How often a word is said letter by letter, by its length, if CMUdict has it and if not.
SPELLED_IF_LISTED = {2: 0.05, 3: 0.05}
SPELLED_IF_NEW = {2: 0.8, 3: 0.7, 4: 0.2}
SPELLED_IF_AWKWARD = {2: 1.0, 3: 1.0, 4: 0.45, 5: 0.3}
FEWEST_CLUSTER_USES = 12  # in CMUdict, for consonants to be sayable at a word's edge

_WORD = re.compile(r"[a-z']*[a-z][a-z']*")
_OPENING = re.compile("^[^aeiouy'\n]*", re.MULTILINE)


class Parts(NamedTuple):
    """A word such as hktv-mall: letters that must be spelled, around what can be said."""

    before: str
    said: str
    after: str


@cache
def cmudict() -> Mapping[str, list[str]]:
    """Each word's phones, without stress. Importing pocketsphinx would load its recogniser."""
    path = distribution("pocketsphinx").locate_file("pocketsphinx/model/en-us/cmudict-en-us.dict")
    words: dict[str, list[str]] = {}
    for line in Path(str(path)).read_text(encoding="utf-8").splitlines():
        word, _, phones = line.partition(" ")
        words.setdefault(word.partition("(")[0], []).append(phones)
    return words


@cache
def loanwords(locale: Locale) -> Mapping[str, Readings]:
    """Local readings, with their shares of all that word's uses."""
    words: dict[str, dict[Reading, float]] = {}
    for word, reading, share in table(f"{locale.romanisation}_loanwords.tsv"):
        words.setdefault(word, {})[tuple(reading.split())] = float(share)
    return words


def english_readings(words: Iterable[str], locale: Locale) -> dict[str, Readings]:
    """Each word's readings; none unless it is in Latin letters. Give many words at a time."""
    plain = {word: _plain(word) for word in words}
    if not plain:
        return {}
    new = {w: _parts(w) for w in plain.values() if w not in cmudict() and _WORD.fullmatch(w)}
    guesses = _guess(sorted({parts.said for parts in new.values() if parts.said}))
    found = {}
    for word, letters in plain.items():
        if letters in new:
            readings = _new_readings(letters, new[letters], guesses[new[letters].said])
        else:
            readings = _listed_readings(letters)
        found[word] = _localised(letters, readings, locale)
    return found


def _plain(word: str) -> str:
    """Lower case without accents."""
    decomposed = unicodedata.normalize("NFKD", word.casefold().replace("’", "'"))
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def _first(word: str) -> Reading:
    return tuple(cmudict()[word][0].split())


def _spelled(letters: str) -> Reading:
    return tuple(phone for letter in letters if letter != "'" for phone in _first(f"{letter}."))


def _listed_readings(word: str) -> Readings:
    variants = enumerate(cmudict().get(word, ()))
    readings = ranked({tuple(phones.split()): LATER_VARIANT if n else 1 for n, phones in variants})
    if readings and word.isalpha() and len(word) in SPELLED_IF_LISTED:
        return blend(readings, {_spelled(word): 1}, SPELLED_IF_LISTED[len(word)])
    return readings


def _new_readings(word: str, parts: Parts, guess: Reading) -> Readings:
    spelled = (SPELLED_IF_NEW if parts.said == word else SPELLED_IF_AWKWARD).get(len(word), 0)
    if not guess or spelled == 1:
        return {_spelled(word): 1.0}
    readings: Readings = {_spelled(parts.before) + guess + _spelled(parts.after): 1.0}
    cuts = range(SHORTEST_PART, min(len(word) - SHORTEST_PART + 1, 20))
    for cut in sorted(cuts, key=lambda cut: abs(len(word) - 2 * cut)):
        if word[:cut] in cmudict() and word[cut:] in cmudict():
            return blend(readings, {_first(word[:cut]) + _first(word[cut:]): 1}, COMPOUND)
    return blend(readings, {_spelled(word): 1}, spelled) if spelled else readings


def _guess(words: list[str]) -> dict[str, Reading]:
    guesses = {"": (), **{word: _first(word) for word in words if word in cmudict()}}
    if unlisted := [word for word in words if word not in guesses]:
        from lmforge.lexicon.letter_to_sound import letter_to_sound  # Numba is slow to import

        guesses |= zip(unlisted, letter_to_sound().guess(unlisted), strict=True)
    return guesses


@cache
def _clusters() -> tuple[set[str], set[str]]:
    """The runs of consonants that open English words, and, backwards, those that close them."""
    text = "\n".join(cmudict())
    opening, closing = (
        {run for run, n in Counter(_OPENING.findall(way)).items() if n >= FEWEST_CLUSTER_USES}
        for way in (text, text[::-1])
    )
    return opening, closing


def _parts(word: str) -> Parts:
    if not re.search("[aeiouy]", word):
        return Parts(word, "", "")
    first, last = (
        next(n for n in range(len(run) + 1) if len(run) - n < 6 and run[n:] in sayable)
        for run, sayable in zip(_OPENING.findall(f"{word}\n{word[::-1]}"), _clusters(), strict=True)
    )
    end = len(word) - last
    if last == 1 and word[end - 1] not in "aeiouy":  # initials come in twos or more: viu-tv
        end -= 1
    return Parts(word[:first], word[first:end], word[end:])


def _localised(word: str, readings: Readings, locale: Locale) -> Readings:
    local = loanwords(locale)
    if word in local:
        return blend(readings, ranked(local[word]), sum(local[word].values()))
    if word.isascii() and word.isalpha() and next(iter(readings)) == _spelled(word):
        native = tuple(syllable for letter in word for syllable in next(iter(local[letter])))
        return blend(readings, {native: 1}, LOCAL_LETTERS)
    return readings
