"""A model of what else a text sounds like, by which to judge how a recogniser would write it.

A general recogniser knows the language's common words, but not a user's names. The shipped
dictionary's word counts stand in for that knowledge, as a unigram model of words.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from lmforge.core.locale import Locale
from lmforge.lexicon.context import load_reader
from lmforge.lexicon.dictionary import Pronunciations, load_dictionary

_MAX_WORD_LENGTH = 6  # longer words add too little to be worth the search

# The distinctions that many speakers do not make, as rewrites of a toneless syllable.
_MERGERS = {
    "jyutping": {
        "^n(?=[aeiouy])": "l",
        "^ng(?=[aeiou])": "",
        "^ng$": "m",
        "(?<=[gk])w(?=o)": "",
        "(?<=[aeo])ng$": "n",
        "(?<=[aeo])k$": "t",
    },
    "pinyin": {"^n(?=[aeiouv])": "l", "(?<=[zcs])h": "", "(?<=[ei])ng$": "n"},
}


def blur_syllable(syllable: str, locale: Locale) -> str:
    """Return a syllable without its tone, and with the locale's usual mergers applied."""
    blurred = syllable.rstrip("123456")
    for pattern, replacement in _MERGERS[locale.romanization].items():
        blurred = re.sub(pattern, replacement, blurred)
    return blurred


def read_syllables(text: str, locale: Locale) -> tuple[str, ...]:
    """Return the likeliest syllable for each Han character, or the character if it has none."""
    syllables: list[str] = []
    for part, readings in load_reader(locale).read(text):
        syllables += next(iter(readings), part)
    return tuple(syllables)


class Likelihoods(NamedTuple):
    """How a text fares against its homophones in general text.

    Attributes:
        own: The probability of the text, at a given place.
        rivals: That of all its homophones.
        has_rival_word: Whether one of those is a single word of the dictionary.
    """

    own: float
    rivals: float
    has_rival_word: bool


class HomophoneModel:
    """The dictionary's unigram model of words, indexed by sound.

    Args:
        locale: Gives the dictionary.
        sounds_of: Gives a word's sequences of sounds, one for each character, with probabilities.
    """

    def __init__(self, locale: Locale, sounds_of: Callable[[str], Pronunciations]) -> None:
        dictionary = load_dictionary(locale)
        self._words: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
        for word, count, *_ in dictionary.rows.values():
            for sounds, probability in sounds_of(word).items():
                self._words[sounds][word] = probability * int(count) / dictionary.total
        self._totals = {sounds: sum(words.values()) for sounds, words in self._words.items()}

    def compute_likelihoods(self, text: str, choices: Sequence[Collection[str]]) -> Likelihoods:
        """Return the probabilities of Han text and of its homophones, over all segmentations.

        Args:
            text: The text.
            choices: For each character, the sounds that a homophone may have in its place.
        """
        own = [1.0] + [0.0] * len(text)
        total = own.copy()
        has_rival_word = False
        for end in range(1, len(text) + 1):
            for start in range(max(end - _MAX_WORD_LENGTH, 0), end):
                for sounds in self._totals.keys() & product(*choices[start:end]):
                    words = self._words[sounds]
                    own[end] += own[start] * words.get(text[start:end], 0)
                    total[end] += total[start] * self._totals[sounds]
                    if end - start == len(text) and words.keys() != {text}:
                        has_rival_word = True
        return Likelihoods(own[-1], max(total[-1] - own[-1], 0), has_rival_word)


def estimate_miss_probability(text: str, locale: Locale) -> float:
    """Return the probability that the blurred sounds of Han text are written as other text."""
    choices = [[blur_syllable(syllable, locale)] for syllable in read_syllables(text, locale)]
    own, rivals, _ = _load_blurred_model(locale).compute_likelihoods(text, choices)
    return rivals / (own + rivals) if own else 1.0


@cache
def _load_blurred_model(locale: Locale) -> HomophoneModel:
    dictionary = load_dictionary(locale)
    blur = cache(partial(blur_syllable, locale=locale))

    def blur_readings(word: str) -> Pronunciations:
        readings = dictionary.readings(word) or {read_syllables(word, locale): 1.0}
        blurred: dict[tuple[str, ...], float] = defaultdict(float)
        for syllables, probability in readings.items():
            blurred[tuple(map(blur, syllables))] += probability
        return blurred

    return HomophoneModel(locale, blur_readings)
