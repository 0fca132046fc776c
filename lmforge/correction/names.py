"""Edits that make a listed name out of words that sound like it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.correction.channel import Channel, Heard
from lmforge.correction.edits import Edit
from lmforge.lexicon.phrases import Phrase

PHONES_PER_SYLLABLE = 2.5


class NameMatch(NamedTuple):
    """A span of a clause's words that sounds like a listed name, or is one.

    Attributes:
        edit: Replaces the whole span by the whole name.
        written: The name as its list wrote it.
        syllables: The name's length, which for English is estimated from its phones.
        log_boost: The log of its boost, less the mean of that over the list.
    """

    edit: Edit
    written: str
    syllables: float
    log_boost: float


class NameSpotter:
    """Finds a build's listed names in recognised words, by sound."""

    def __init__(self, names: Sequence[Phrase], channel: Channel) -> None:
        self._channel = channel
        self._names = names
        self._words = [tuple(split_mixed_tokens(name.spoken)) for name in names]
        self._sounds = channel.say(self._words)
        characters = np.array([sum(map(is_han, words)) for words in self._words])
        phones = np.diff(self._sounds.offsets) - characters
        self._syllables = characters + phones / PHONES_PER_SYLLABLE
        log_boosts = np.log([name.boost for name in names])
        self._log_boosts = log_boosts - log_boosts.sum() / max(len(names), 1)
        # One syllable must be exact, two may differ in one part, and three in a whole syllable.
        limits = np.minimum(4.6 * (self._syllables - 1), 6 + 1.5 * self._syllables)
        self._limits = limits.astype(np.float32)

    def find(self, heard: Heard) -> list[NameMatch]:
        """Return every span that sounds like a name, with the longest names first."""
        matches = [
            NameMatch(
                Edit(start, end, self._words[index]),
                self._names[index].written,
                float(self._syllables[index]),
                float(self._log_boosts[index]),
            )
            for index, start, end in self._channel.spot(heard, self._sounds, self._limits)
        ]
        return sorted(matches, key=lambda match: -match.syllables)
