"""Choose among rival edits, and give each its probability.

A set of edits that do not clash has a probability in proportion to exp(the sum of their scores),
so the empty set, which leaves the text alone, has the weight 1. This is a semi-Markov conditional
random field (Sarawagi and Cohen, 2004).
"""

import numpy as np

from lmforge.core.arrays import Float64s, Int64s, kernel

# Edits clash unless so many words lie between them. Nearer ones share n-grams, so their scores do
# not add up: both may be repairs of the same fault.
MIN_GAP = 2


def select_edits(spans: Int64s, scores: Float64s) -> list[int]:
    """Return the indices of the edits to make: those above 0, best first, that do not clash.

    Args:
        spans: Each edit's first word and the one after its last, of shape (edits, 2).
        scores: Each edit's log odds against leaving its words alone.
    """
    is_taken = np.zeros(spans.max(initial=0) + MIN_GAP, np.bool_)
    chosen = []
    for index in np.argsort(-scores, kind="stable").tolist():
        if scores[index] <= 0:
            break
        start, end = spans[index]
        if not is_taken[start : end + MIN_GAP].any():
            is_taken[start : end + MIN_GAP] = True
            chosen.append(index)
    return chosen


@kernel
def compute_posteriors(spans: Int64s, scores: Float64s) -> tuple[float, Float64s]:
    """Return the log of the total weight of all sets of edits, and each edit's probability.

    This is the forward-backward algorithm. The arguments are as for `select_edits`, with one or
    more edits in the order of their first words.
    """
    starts = spans[:, 0]
    ends = spans[:, 1] + MIN_GAP
    length = ends.max()

    forward = np.full(length + 1, -np.inf)
    forward[0] = 0
    edit = 0
    for position in range(length):
        forward[position + 1] = np.logaddexp(forward[position + 1], forward[position])
        while edit < len(starts) and starts[edit] == position:
            through = forward[position] + scores[edit]
            forward[ends[edit]] = np.logaddexp(forward[ends[edit]], through)
            edit += 1

    backward = np.zeros(length + 1)
    edit = len(starts) - 1
    for position in range(length - 1, -1, -1):
        backward[position] = backward[position + 1]
        while edit >= 0 and starts[edit] == position:
            through = scores[edit] + backward[ends[edit]]
            backward[position] = np.logaddexp(backward[position], through)
            edit -= 1

    log_total = forward[length]
    return log_total, np.exp(forward[starts] + scores + backward[ends] - log_total)
