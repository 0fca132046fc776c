"""Decode known texts from their perfect syllables, for the checks of names and required queries."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from lmforge.asr.recognizer import Recognizer
from lmforge.asr.text_input import format_syllables
from lmforge.core.errors import UserError
from lmforge.core.han import split_mixed_tokens
from lmforge.decode.decoder import RESCORE_NBEST
from lmforge.lexicon.dictionary import Pronunciation
from lmforge.lexicon.pronounce import Pronouncer

CLEAR_LEAD = 4.0  # nats of language model probability, beyond which the second pass is not run

Tokens = tuple[str, ...]  # Han characters and English words
Sounds = tuple[Pronunciation | None, ...]  # a reading for each token, if it has one


class Reading(NamedTuple):
    """A text's tokens, and how each is said."""

    tokens: Tokens
    sounds: Sounds

    @property
    def typed(self) -> str:
        """The line that a user would type: syllables, and English words as they are."""
        return format_syllables(zip(self.tokens, self.sounds, strict=True))

    @property
    def phones(self) -> Pronunciation:
        """The syllables and English phones of the whole text."""
        return tuple(phone for sound in self.sounds for phone in sound or ())


class Ranked(NamedTuple):
    """A hypothesis, with its cost in nats of language model probability."""

    tokens: Tokens
    cost: float


def read_texts(texts: Sequence[str], pronouncer: Pronouncer) -> list[Reading]:
    """Return the reading of each text, which is in spoken form."""
    return [
        Reading(tuple(token for token, _ in items), tuple(sound for _, sound in items))
        for items in pronouncer.map(texts)
    ]


def rank_typed(
    recognizer: Recognizer, typed: str, is_right: Callable[[Tokens], bool] | None = None
) -> list[Ranked]:
    """Return the hypotheses for a line of syllables, best first. A line too long has none.

    Args:
        recognizer: A recogniser of typed syllables.
        typed: The line.
        is_right: If this is true of all that the first pass finds within CLEAR_LEAD of its best,
            the best comes alone, which saves most of the time.
    """
    try:
        emissions = recognizer.parse_syllables(typed)
    except UserError:
        return []
    scales = recognizer.scales
    if is_right:
        texts = recognizer.decoder.search(emissions, scales, within=CLEAR_LEAD * scales.lm_scale)
        close = [tuple(split_mixed_tokens(text)) for text in texts]
        if close and all(map(is_right, close)):
            return [Ranked(close[0], 0.0)]
    return [
        Ranked(tuple(split_mixed_tokens(hypothesis.text)), hypothesis.cost / scales.lm_scale)
        for hypothesis in recognizer.decode(emissions, RESCORE_NBEST)
    ]


def recognize_typed(recognizer: Recognizer, reading: Reading) -> Tokens:
    """Return what a recogniser makes of a text's syllables, with both passes."""
    ranked = rank_typed(recognizer, reading.typed)
    return ranked[0].tokens if ranked else ()
