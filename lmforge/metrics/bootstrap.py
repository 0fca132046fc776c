"""How far a rate would move on another test set of the same size."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 1000


def bootstrap_interval(parts: Sequence[float], wholes: Sequence[int]) -> list[float] | None:
    """The 95% percentile bootstrap interval of sum(parts) / sum(wholes), in percent.

    Whole utterances are drawn, since the errors within one are not independent. With the
    differences between two systems as `parts`, the interval is paired.
    """
    if not sum(wholes):
        return None
    # Utterances with the same two numbers are interchangeable, so only their tally is drawn.
    pairs, counts = np.unique(np.column_stack((parts, wholes)), axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(parts), counts / len(parts), RESAMPLES) @ pairs
    drawn = drawn[drawn[:, 1] > 0]
    rates = 100 * drawn[:, 0] / drawn[:, 1]
    return [round(float(rate), 2) for rate in np.percentile(rates, (2.5, 97.5))]
