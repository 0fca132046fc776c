"""A model of what else a text sounds like, by which to judge how a recogniser would write it.

A general recogniser knows the language's common words, but not a user's names. The shipped
dictionary's word counts stand in for that knowledge, as a unigram model of words.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

from lmforge.core.locale import Locale
from lmforge.lexicon.context import load_reader
from lmforge.lexicon.dictionary import load_dictionary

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
    """The probabilities that general text has, at a given place, one text or its homophones."""

    own: float
    rivals: float

    @property
    def miss_probability(self) -> float:
        """The probability that the text's sounds would be written as one of its homophones."""
        return self.rivals / (self.own + self.rivals) if self.own else 1.0


class HomophoneModel:
    """The dictionary's unigram model of words, indexed by sound.

    Args:
        locale: Gives the dictionary.
        sound_of: Maps a tonal syllable to its class. Syllables of one class are homophones.
    """

    def __init__(self, locale: Locale, sound_of: Callable[[str], str]) -> None:
        self.sound_of = sound_of
        dictionary = load_dictionary(locale)
        self._words: dict[tuple[str, ...], dict[str, float]] = defaultdict(dict)
        for word, count, *_ in dictionary.rows.values():
            readings = dictionary.readings(word) or {read_syllables(word, locale): 1.0}
            for reading, probability in readings.items():
                words = self._words[tuple(map(sound_of, reading))]
                words[word] = words.get(word, 0) + probability * int(count) / dictionary.total
        self._totals = {sounds: sum(words.values()) for sounds, words in self._words.items()}

    def compute_likelihoods(self, text: str, syllables: Sequence[str]) -> Likelihoods:
        """Return the probabilities of Han text and of its homophones, over all segmentations."""
        sounds = tuple(map(self.sound_of, syllables))
        own = [1.0] + [0.0] * len(text)
        total = own.copy()
        for end in range(1, len(text) + 1):
            for start in range(end):
                span = sounds[start:end]
                if span in self._totals:
                    own[end] += own[start] * self._words[span].get(text[start:end], 0)
                    total[end] += total[start] * self._totals[span]
        return Likelihoods(own[-1], max(total[-1] - own[-1], 0))


@cache
def load_homophone_model(locale: Locale, blurred: bool) -> HomophoneModel:
    """Return the locale's model, in which homophones have the same syllables or blurred ones."""
    return HomophoneModel(locale, cache(partial(blur_syllable, locale=locale)) if blurred else str)
