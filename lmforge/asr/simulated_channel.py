"""A seeded confusion channel: simulated CTC posteriors for text that has no audio.

It knows nothing of acoustics. Units are confused as far as their names are alike, so its error
rates compare language models with each other, and predict no real recogniser's.
"""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from lmforge.core.arrays import Float32s
from lmforge.decode.emissions import BLANK

# How far a rival's logit lies below that of the unit that was said, before noise.
OTHER_TONE = 4.0
OTHER_LETTER = 5.5
OTHER_LANGUAGE = 8.0
BLANK_FOR_UNIT = 6.0
UNIT_FOR_BLANK = 6.0  # on top of its distance from the unit before the blank

NOISE = 2.0  # the standard deviation of a logit, held for as long as the unit lasts
JITTER = 0.2  # and from frame to frame
_NUM_WINDOWS = 500_000


class SimulatedChannel:
    """A source of noisy posteriors for sequences of tokens.

    Args:
        tokens: The names of the posteriors' columns, with the blank first.
        seed: With the sequence itself, this decides the noise.
    """

    def __init__(self, tokens: Sequence[str], seed: int = 0) -> None:
        self.labels = {token: label for label, token in enumerate(tokens)}
        self._seed = seed
        letters = [token.rstrip("0123456789") for token in tokens]
        stems, self._stem_ids = np.unique(letters, return_inverse=True)
        self._stems = stems.tolist()
        tones = list(map(str.removeprefix, tokens, letters))
        _, self._tones = np.unique(tones, return_inverse=True)
        self._is_english = np.array([token.isupper() for token in tokens])
        self._distances: dict[int, Float32s] = {}
        # A frame's noise is a window on these, as drawing it anew costs more than the search.
        random = np.random.default_rng(seed)
        size = _NUM_WINDOWS + len(tokens)
        noise = NOISE * random.standard_normal(size, np.float32)
        self._noise = sliding_window_view(noise, len(tokens))
        jitter = JITTER * (random.random(size, np.float32) - 0.5)
        self._jitter = sliding_window_view(jitter, len(tokens))

    def simulate(self, labels: Sequence[int]) -> Float32s:
        """Return log-probabilities of shape (frames, tokens) for a sequence without blanks.

        Each token, and the blank before and after it, lasts one or two frames.
        """
        random = np.random.default_rng([self._seed, zlib.crc32(repr(list(labels)).encode())])
        distances = np.full((2 * len(labels) + 1, len(self._tones)), 4 * UNIT_FOR_BLANK, "f4")
        for position, label in enumerate(labels):
            distances[2 * position + 1] = self._compute_distances(label)
            distances[2 * position + 2] = self._compute_distances(label) + UNIT_FOR_BLANK
        distances[0::2, BLANK] = 0
        logits = self._noise[random.integers(len(self._noise), size=len(distances))]
        logits -= distances
        logits = np.repeat(logits, random.integers(1, 3, len(logits)), axis=0)
        scratch = self._jitter[random.integers(len(self._jitter), size=len(logits))]
        logits += scratch
        logits -= np.log(np.exp(logits, out=scratch).sum(axis=1, keepdims=True))
        return logits

    def _compute_distances(self, label: int) -> Float32s:
        """Return how far each token's logit lies below that of the token that was said."""
        if label not in self._distances:
            stem = self._stems[self._stem_ids[label]]
            [edits] = cdist([stem], self._stems, scorer=Levenshtein.distance)
            row = OTHER_LETTER * edits[self._stem_ids]
            row[self._tones != self._tones[label]] += OTHER_TONE
            row[self._is_english != self._is_english[label]] += OTHER_LANGUAGE
            row[BLANK] = BLANK_FOR_UNIT
            self._distances[label] = row.astype(np.float32)
        return self._distances[label]
