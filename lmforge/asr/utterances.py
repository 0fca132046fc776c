"""Utterances with references: what tuning and evaluation read, whether of text or of speech."""

import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from lmforge.acoustic.inference import ClipFrames
from lmforge.asr.recognizer import Recognizer
from lmforge.core.progress import track
from lmforge.core.threads import map_in_order
from lmforge.decode.emissions import Emissions
from lmforge.kaldi.decoder import FirstPass, GmmDecoder
from lmforge.metrics.error_rate import Pairing, keep_pair
from lmforge.metrics.readings import ReadingMatcher
from lmforge.normalize.normalizer import Normalizer

T = TypeVar("T")

MAX_DEV_UTTERANCES = 500  # enough to tune half a dozen scales
MAX_SPOKEN_LENGTH = 300  # characters of a text that is turned into emissions


class Utterance(NamedTuple):
    """An utterance and its reference.

    Attributes:
        source: What it was made from, such as a text or a clip. Test sets that share a source
            decode it once.
        reference: The right text.
        prepare: Returns the decoder's input. Emissions are too large to keep for a whole set.
    """

    source: Hashable
    reference: str
    prepare: Callable[[], Emissions | FirstPass]


class UtteranceSet(NamedTuple):
    """A dev set or a test set.

    Attributes:
        utterances: Its utterances.
        pairing: Puts a reference and a hypothesis into the spoken forms that are compared. By
            default they already are in spoken form.
    """

    utterances: Sequence[Utterance]
    pairing: Pairing = keep_pair

    @property
    def references(self) -> list[str]:
        """The reference of each utterance."""
        return [utterance.reference for utterance in self.utterances]


def make_transcribed_set(utterances: Sequence[Utterance], normalizer: Normalizer) -> UtteranceSet:
    """Return a set whose references are raw transcripts, where any reading of a number is right."""
    return UtteranceSet(utterances, ReadingMatcher(normalizer).match)


def make_speech_set(clips: Sequence[ClipFrames], recognizer: Recognizer) -> UtteranceSet:
    """Return transcribed clips as a set, with a warning for each that could not be read."""
    for error in filter(None, (each.error for each in clips)):
        warnings.warn(f"a clip is left out. {error}", stacklevel=2)

    def make_utterance(each: ClipFrames) -> Utterance:
        prepare = partial(recognizer.prepare, each.frames)
        if isinstance(recognizer.decoder, GmmDecoder):  # its search is slow, and its result small
            first_pass = prepare()
            return Utterance(each.clip, each.clip.text or "", lambda: first_pass)
        return Utterance(each.clip, each.clip.text or "", prepare)

    readable = [each for each in clips if not each.error]
    utterances = list(track(map_in_order(make_utterance, readable), len(readable)))
    return make_transcribed_set(utterances, recognizer.normalizer)


def sample_texts(texts: Sequence[str], limit: int) -> list[str]:
    """Return a seeded sample that does not depend on the texts' order, without long texts."""
    usable = sorted(text for text in texts if 0 < len(text) <= MAX_SPOKEN_LENGTH)
    chosen = np.random.default_rng(0).permutation(len(usable))[:limit]
    return [usable[index] for index in chosen]


def sample_evenly(recordings: Sequence[T], limit: int) -> Sequence[T]:
    """Return at most `limit` recordings, evenly spaced so as to take some from each speaker."""
    step = max(math.ceil(len(recordings) / limit), 1)
    return recordings[::step]
