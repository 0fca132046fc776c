"""Forced CTC alignment, which gives the frames of each token and so the times of each word."""

from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Int64s, kernel
from lmforge.decode.emissions import BLANK


class Timed(NamedTuple):
    """A word with its start and end: in frames from the decoder, and in seconds in a transcript."""

    word: str
    start: float
    end: float


def token_frames(costs: Float32s, tokens: tuple[int, ...]) -> tuple[Int64s, Int64s]:
    """Find the best CTC alignment of a token sequence.

    Args:
        costs: Acoustic costs, of shape (frames, tokens).
        tokens: The sequence, without blanks.

    Returns:
        The first frame of each token, and the frame after its last.
    """
    labels = np.full(2 * len(tokens) + 1, BLANK)
    labels[1::2] = tokens
    alignment = _viterbi_align(costs, labels)
    token_states = np.arange(1, len(labels), 2)
    starts = np.searchsorted(alignment, token_states)
    ends = np.searchsorted(alignment, token_states, "right")
    return starts, ends


@kernel
def _viterbi_align(costs: Float32s, labels: Int64s) -> Int64s:
    """Return each frame's index in `labels`, which has a blank before and after each token."""
    back_steps = np.zeros((len(costs), len(labels)), np.int8)
    best_costs = np.full(len(labels), np.inf)
    best_costs[0] = 0
    for frame in range(len(costs)):
        # Backwards, so that earlier states still have the last frame's costs.
        for state in range(len(labels) - 1, -1, -1):
            can_skip_blank = state > 1 and labels[state] != labels[state - 2]
            max_step = 2 if can_skip_blank else min(state, 1)
            for step in range(1, max_step + 1):
                if best_costs[state - step] < best_costs[state]:
                    best_costs[state] = best_costs[state - step]
                    back_steps[frame, state] = step
            best_costs[state] += costs[frame, labels[state]]

    state = len(labels) - 1
    if state and best_costs[state - 1] < best_costs[state]:  # the last blank is optional
        state -= 1
    alignment = np.empty(len(costs), np.int64)
    for frame in range(len(costs) - 1, -1, -1):
        alignment[frame] = state
        state -= back_steps[frame, state]
    return alignment
