"""The discounts that `tuned` starts from, and keeps if there is no dev text."""

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.ngram.discounts import FREED, KEPT, KNOTS, REPEATS, SEGMENTS, TYPES, Discount, Kind


def default_discount(n: Float64s, kind: Kind, order: int) -> Discount:
    d = (n[0] + 2) / (n[0] + 2 * n[1] + 3)
    d = min(max(d, 0.3), 0.95)
    slopes = np.empty((2, 2, SEGMENTS))
    slopes[FREED, TYPES] = d * (KNOTS + 1.0) ** -1.3
    slopes[KEPT, TYPES] = 1 - slopes[FREED, TYPES]
    full = kind.opening or kind.order == order
    slopes[KEPT, REPEATS] = 0.4 if full else 0.2
    slopes[FREED, REPEATS] = 0.1 * (KNOTS + 1.0) ** -0.5
    return Discount(slopes, 0.2)
