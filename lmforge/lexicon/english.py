"""English readings: from CMUdict, as spelled letters, as local loanwords, or guessed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from lmforge.core.cmudict import load_cmudict
from lmforge.core.locale import Locale
from lmforge.lexicon.dictionary import Pronunciation, Pronunciations, blend, rank_pronunciations
from lmforge.lexicon.tables import read_locale_table

LATER_VARIANT = 0.5  # the weight of CMUdict's other readings, against its first
LOCAL_LETTERS = 0.25  # the share of initials that are said in native syllables
COMPOUND = 0.45  # the share of "open" + "rice" against the guess for "openrice"
MIN_PART_LENGTH = 4  # letters, in each half of such a compound
# How often a word is said letter by letter, by its length, if CMUdict has it and if not.
SPELLED_IF_LISTED = {2: 0.05, 3: 0.05}
SPELLED_IF_NEW = {2: 0.8, 3: 0.7, 4: 0.2}
SPELLED_IF_AWKWARD = {2: 1.0, 3: 1.0, 4: 0.45, 5: 0.3}
MIN_CLUSTER_USES = 12  # in CMUdict, for consonants to be sayable at a word's edge

_WORD = re.compile(r"[a-z']*[a-z][a-z']*")
_LEADING_CONSONANTS = re.compile("^[^aeiouy'\n]*", re.MULTILINE)


class Parts(NamedTuple):
    """A word split into a pronounceable middle and the initials around it, as in hktv-mall."""

    before: str
    said: str
    after: str


@cache
def load_loanwords(locale: Locale) -> Mapping[str, Pronunciations]:
    """Return English words' local readings, each with its share of all that word's uses."""
    words: dict[str, dict[Pronunciation, float]] = {}
    for word, reading, share in read_locale_table(locale, "loanwords.tsv"):
        words.setdefault(word, {})[tuple(reading.split())] = float(share)
    return words


def pronounce_english(words: Iterable[str], locale: Locale) -> dict[str, Pronunciations]:
    """Return each word's readings, from CMUdict, local usage or the letter-to-sound model.

    Args:
        words: In any case, with or without accents. Many at a time are faster than one by one.
        locale: Gives the local readings of letters and loanwords.

    Returns:
        For each word, its readings, likeliest first. It has none unless it is in Latin letters.
    """
    plain = {word: _strip_accents(word) for word in words}
    if not plain:
        return {}
    unlisted = {
        w: _split_initials(w)
        for w in plain.values()
        if w not in load_cmudict() and _WORD.fullmatch(w)
    }
    guesses = _guess(sorted({parts.said for parts in unlisted.values() if parts.said}))
    by_word = {}
    for word, letters in plain.items():
        if letters in unlisted:
            readings = _new_readings(letters, unlisted[letters], guesses[unlisted[letters].said])
        else:
            readings = _listed_readings(letters)
        by_word[word] = _add_local_readings(letters, readings, locale)
    return by_word


def _strip_accents(word: str) -> str:
    """Return the word in lower case, without accents."""
    decomposed = unicodedata.normalize("NFKD", word.casefold().replace("’", "'"))
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def _first_reading(word: str) -> Pronunciation:
    """Return a listed word's first pronunciation in CMUdict."""
    return tuple(load_cmudict()[word][0].split())


def _letter_names(letters: str) -> Pronunciation:
    """Return the phones of a word that is said letter by letter."""
    return tuple(phone for letter in letters if letter != "'" for phone in _letter_name(letter))


@cache
def _letter_name(letter: str) -> Pronunciation:
    return _first_reading(f"{letter}.")


def _listed_readings(word: str) -> Pronunciations:
    """Return CMUdict's readings of a word, and its letters' names if it is short."""
    variants = enumerate(load_cmudict().get(word, ()))
    readings = rank_pronunciations(
        {tuple(phones.split()): LATER_VARIANT if n else 1 for n, phones in variants}
    )
    if readings and word.isalpha() and len(word) in SPELLED_IF_LISTED:
        return blend(readings, {_letter_names(word): 1}, SPELLED_IF_LISTED[len(word)])
    return readings


def _new_readings(word: str, parts: Parts, guess: Pronunciation) -> Pronunciations:
    """Return an unlisted word's readings: guessed, and perhaps as a compound or as initials."""
    share_by_length = SPELLED_IF_NEW if parts.said == word else SPELLED_IF_AWKWARD
    initials_share = share_by_length.get(len(word), 0)
    if not guess or initials_share == 1:
        return {_letter_names(word): 1.0}
    readings: Pronunciations = {
        _letter_names(parts.before) + guess + _letter_names(parts.after): 1.0
    }
    cuts = range(MIN_PART_LENGTH, min(len(word) - MIN_PART_LENGTH + 1, 20))
    for cut in sorted(cuts, key=lambda cut: abs(len(word) - 2 * cut)):
        if word[:cut] in load_cmudict() and word[cut:] in load_cmudict():
            return blend(
                readings, {_first_reading(word[:cut]) + _first_reading(word[cut:]): 1}, COMPOUND
            )
    return blend(readings, {_letter_names(word): 1}, initials_share) if initials_share else readings


def _guess(words: list[str]) -> dict[str, Pronunciation]:
    """Return one reading of each word, from CMUdict or else from the letter-to-sound model."""
    guesses = {"": (), **{word: _first_reading(word) for word in words if word in load_cmudict()}}
    unlisted = [word for word in words if word not in guesses]
    if unlisted:
        from lmforge.lexicon.letter_to_sound import load_letter_to_sound  # Numba is slow to import

        guesses |= zip(unlisted, load_letter_to_sound().guess(unlisted), strict=True)
    return guesses


@cache
def _consonant_clusters() -> tuple[set[str], set[str]]:
    """Return the consonant runs that open English words and, reversed, those that close them."""

    def leading_clusters(lines: str) -> set[str]:
        counts = Counter(_LEADING_CONSONANTS.findall(lines))
        return {cluster for cluster, count in counts.items() if count >= MIN_CLUSTER_USES}

    text = "\n".join(load_cmudict())
    return leading_clusters(text), leading_clusters(text[::-1])


def _count_initials(letters: str, clusters: set[str]) -> int:
    """Return how many leading consonants must go before the rest can open a word."""
    run = _LEADING_CONSONANTS.findall(letters)[0]
    return next(n for n in range(len(run) + 1) if len(run) - n < 6 and run[n:] in clusters)


def _split_initials(word: str) -> Parts:
    """Split off the consonants at a word's edges that English cannot pronounce there."""
    if not re.search("[aeiouy]", word):
        return Parts(word, "", "")
    onsets, reversed_codas = _consonant_clusters()
    start = _count_initials(word, onsets)
    trailing = _count_initials(word[::-1], reversed_codas)
    end = len(word) - trailing
    if trailing == 1 and word[end - 1] not in "aeiouy":  # initials come in twos or more: viu-tv
        end -= 1
    return Parts(word[:start], word[start:end], word[end:])


def _add_local_readings(word: str, readings: Pronunciations, locale: Locale) -> Pronunciations:
    """Return the readings mixed with those in native syllables, for a loanword or initials."""
    local = load_loanwords(locale)
    if not local:
        return readings
    if word in local:
        return blend(readings, rank_pronunciations(local[word]), sum(local[word].values()))
    if word.isascii() and word.isalpha() and next(iter(readings)) == _letter_names(word):
        native = tuple(syllable for letter in word for syllable in next(iter(local[letter])))
        return blend(readings, {native: 1}, LOCAL_LETTERS)
    return readings
