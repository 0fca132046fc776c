"""When each word of a path was said."""

from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Int64s, kernel
from lmforge.decode.frames import BLANK


class Timed(NamedTuple):
    """In frames or in seconds."""

    word: str
    start: float
    end: float


def token_frames(costs: Float32s, tokens: tuple[int, ...]) -> tuple[Int64s, Int64s]:
    """Each token's first frame, and the frame after its last, in the best CTC alignment."""
    labels = np.full(2 * len(tokens) + 1, BLANK)
    labels[1::2] = tokens
    states, wanted = _align(costs, labels), np.arange(1, len(labels), 2)
    return np.searchsorted(states, wanted), np.searchsorted(states, wanted, "right")


@kernel
def _align(costs: Float32s, labels: Int64s) -> Int64s:
    """Viterbi over (frames, tokens). `labels` has a blank around each token; gives each frame's."""
    steps = np.zeros((len(costs), len(labels)), np.int8)
    best = np.full(len(labels), np.inf)
    best[0] = 0
    for frame in range(len(costs)):
        for state in range(len(labels) - 1, -1, -1):
            furthest = 2 if state > 1 and labels[state] != labels[state - 2] else min(state, 1)
            for step in range(1, furthest + 1):
                if best[state - step] < best[state]:
                    best[state], steps[frame, state] = best[state - step], step
            best[state] += costs[frame, labels[state]]
    states, state = np.empty(len(costs), np.int64), len(labels) - 1
    if state and best[state - 1] < best[state]:
        state -= 1
    for frame in range(len(costs) - 1, -1, -1):
        states[frame] = state
        state -= steps[frame, state]
    return states
