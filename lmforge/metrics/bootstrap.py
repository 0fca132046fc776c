"""Bootstrap intervals: how far a rate would move on another test set of the same size."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 1000


def bootstrap_interval(parts: Sequence[float], wholes: Sequence[int]) -> list[float] | None:
    """Return the 95% percentile bootstrap interval of sum(parts) / sum(wholes), in percent.

    Whole utterances are drawn, since the errors within one are not independent. With the
    differences between two systems as `parts`, the interval is paired. It is None if the wholes
    add up to zero.
    """
    if not sum(wholes):
        return None
    # Utterances with the same two numbers are interchangeable, so only their counts are drawn.
    pairs, counts = np.unique(np.column_stack((parts, wholes)), axis=0, return_counts=True)
    resamples = np.random.default_rng(0).multinomial(len(parts), counts / len(parts), RESAMPLES)
    part_sums, whole_sums = (resamples @ pairs).T
    has_rate = whole_sums > 0
    rates = 100 * part_sums[has_rate] / whole_sums[has_rate]
    return [round(float(rate), 2) for rate in np.percentile(rates, (2.5, 97.5))]
