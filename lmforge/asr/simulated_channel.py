"""A seeded confusion channel: simulated CTC posteriors for text that has no audio.

It knows nothing of acoustics. Units are confused as far as their names are alike, so its error
rates compare language models with each other, and predict no real recogniser's.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from lmforge.core.arrays import Float32s

# How far a rival's logit lies below that of the unit that was said, before noise.
OTHER_TONE = 4.0
OTHER_LETTER = 5.5
OTHER_LANGUAGE = 8.0
BLANK_FOR_UNIT = 6.0
UNIT_FOR_BLANK = 6.0  # on top of its distance from the unit before the blank

NOISE = 2.0  # the standard deviation of a logit, held for as long as the unit lasts
JITTER = 0.2  # and from frame to frame


class SimulatedChannel:
    """`tokens` names the posteriors' columns, with blank first."""

    def __init__(self, tokens: Sequence[str], seed: int = 0) -> None:
        self._seed = seed
        self._letters = [token.rstrip("0123456789") for token in tokens]
        self._tones = np.array([t[len(s) :] for t, s in zip(tokens, self._letters, strict=True)])
        self._english = np.array([token.isupper() for token in tokens])
        self._rows: dict[int, Float32s] = {}

    def posteriors(self, units: Sequence[int]) -> Float32s:
        """Log-probabilities, (frames, tokens). The seed and the units alone decide the noise."""
        random = np.random.default_rng([self._seed, zlib.crc32(repr(list(units)).encode())])
        distances = np.full((2 * len(units) + 1, len(self._letters)), 4 * UNIT_FOR_BLANK, "f4")
        for position, unit in enumerate(units):
            distances[2 * position + 1] = self._distances(unit)
            distances[2 * position + 2] = self._distances(unit) + UNIT_FOR_BLANK
        distances[0::2, 0] = 0
        logits = NOISE * random.standard_normal(distances.shape, np.float32) - distances
        logits = np.repeat(logits, random.integers(1, 3, len(logits)), axis=0)
        logits += JITTER * (random.random(logits.shape, np.float32) - np.float32(0.5))
        logits -= np.log(np.exp(logits).sum(axis=1, keepdims=True))
        return logits

    def _distances(self, unit: int) -> Float32s:
        if unit not in self._rows:
            letters = cdist([self._letters[unit]], self._letters, scorer=Levenshtein.distance)[0]
            row = OTHER_LETTER * letters + OTHER_TONE * (self._tones != self._tones[unit])
            row += OTHER_LANGUAGE * (self._english != self._english[unit])
            row[0] = BLANK_FOR_UNIT
            self._rows[unit] = row.astype(np.float32)
        return self._rows[unit]
