"""Utterances with references: what tuning and evaluation read, whether of text or of speech."""

import math
import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from lmforge.acoustic.inference import ClipPosteriors
from lmforge.decode.columns import ColumnMap
from lmforge.decode.emissions import Emissions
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
        make_emissions: Returns its acoustic costs, which are too large to keep for a whole set.
    """

    source: Hashable
    reference: str
    make_emissions: Callable[[], Emissions]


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


def make_speech_set(
    clips: Sequence[ClipPosteriors], column_map: ColumnMap, normalizer: Normalizer
) -> UtteranceSet:
    """Return transcribed clips as a set, with a warning for each that could not be read."""
    utterances = []
    for each in clips:
        if each.error:
            warnings.warn(f"a clip is left out. {each.error}", stacklevel=2)
        else:
            make_emissions = partial(each.make_emissions, column_map)
            utterances.append(Utterance(each.clip, each.clip.text or "", make_emissions))
    return make_transcribed_set(utterances, normalizer)


def sample_texts(texts: Sequence[str], limit: int) -> list[str]:
    """Return a seeded sample that does not depend on the texts' order, without long texts."""
    usable = sorted(text for text in texts if 0 < len(text) <= MAX_SPOKEN_LENGTH)
    chosen = np.random.default_rng(0).permutation(len(usable))[:limit]
    return [usable[index] for index in chosen]


def sample_evenly(recordings: Sequence[T], limit: int) -> Sequence[T]:
    """Return at most `limit` recordings, evenly spaced so as to take some from each speaker."""
    step = max(math.ceil(len(recordings) / limit), 1)
    return recordings[::step]
