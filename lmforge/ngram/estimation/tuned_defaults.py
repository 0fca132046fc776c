"""The discounts that the smoothing `tuned` starts from, and keeps if there is no dev text.

Input: one discount class's counts of counts, and the share of the text that is repeats.
Output: the slopes of its four curves, K_a, K_r, F_a and F_r (see `discounts`).

The starting point is modified Kneser-Ney, applied to adjusted counts in which each distinct
sentence counts once. So neither repetition nor the scale of a log's counts can empty the counts of
counts. Chen and Goodman's D_1, D_2 and D_3 are taken from those counts plus a few typical ones,
which keeps them defined for any text. The k-th unit of an adjusted count then frees

    d_k = clip(D_k - D_(k-1), 0.05, 0.95)      for k = 1, 2, 3, with D_0 = 0
    d_k = 0.6 d_3 / t                          beyond that, in the segment that starts at knot t

Kneser-Ney stops at D_3, but held-out discounts go on growing slowly, which the second line follows.
Kneser-Ney would have the slopes F_a' = d and K_a' = 1 - d, and ignore repeats. `tuned` has:

                 full n-grams                    other n-grams
    F_a'         0.96 d                          1.08 d
    K_a', first  1 - d + 0.9 repetition          1 - d
    K_a', later  1 - d                           1.15 (1 - d), or 2.5 (1 - d) for unigrams
    K_r'         0.65                            0.2
    F_r'         0.005 / (t + 1)                 the same

Kept and freed need not add up to the count, since `smooth` divides by their sum. The factors are
not derived: they come from dev text of prose and of query logs, in characters and in words, at
orders 2 to 5.
"""

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.estimation.discounts import (
    ADJUSTED_COUNTS,
    DISCOUNT,
    DISCOUNTED_COUNT,
    KNOTS,
    REPEATS,
    SEGMENTS,
    Discount,
    DiscountClass,
    estimate_chen_goodman,
)

_TYPICAL_COUNTS_OF_COUNTS = np.array([12, 4, 2, 1.2])  # added to the real ones
# Every further unit of an adjusted count keeps something and frees something.
_MIN_SLOPE = 0.05
_MAX_SLOPE = 0.95
_TAIL = 0.6

# Full n-grams: a repeat is worth less than a new sentence, which leaves room for new queries.
_FULL_FREED = 0.96
_FULL_REPEAT_KEPT = 0.65
_RECURRENCE = 0.9  # in a log that is mostly repeats, even a query seen once is likely to come again

# Other n-grams: a second word before one, and repeats, are better signs that it is common.
_LOWER_FREED = 1.08
_LOWER_KEPT = 1.15
_UNIGRAM_KEPT = 2.5
_LOWER_REPEAT_KEPT = 0.2

# These two hardly matter as they stand, but the fit can only scale what is not zero.
_REPEAT_FREED = 0.005
_CONCENTRATION = 0.02


def make_default_discount(
    counts_of_counts: Float64s, discount_class: DiscountClass, config: EstimationConfig
) -> Discount:
    """Return the default discount of one class, given the counts of its adjusted counts."""
    amounts = estimate_chen_goodman(counts_of_counts[:4] + _TYPICAL_COUNTS_OF_COUNTS)
    head = np.clip(np.diff(amounts, prepend=0), _MIN_SLOPE, _MAX_SLOPE)
    freed = np.append(head, _TAIL * head[-1] / KNOTS[len(head) :])  # d, for each segment

    slopes = np.empty((2, 2, SEGMENTS))
    slopes[DISCOUNTED_COUNT, ADJUSTED_COUNTS] = 1 - freed
    slopes[DISCOUNT, REPEATS] = _REPEAT_FREED / (KNOTS + 1)
    if discount_class.sentence_initial or discount_class.order == config.order:
        slopes[DISCOUNT, ADJUSTED_COUNTS] = _FULL_FREED * freed
        slopes[DISCOUNTED_COUNT, REPEATS] = _FULL_REPEAT_KEPT
        slopes[DISCOUNTED_COUNT, ADJUSTED_COUNTS, 0] += _RECURRENCE * config.repetition
    else:
        later_kept = _UNIGRAM_KEPT if discount_class.order == 1 else _LOWER_KEPT
        slopes[DISCOUNT, ADJUSTED_COUNTS] = _LOWER_FREED * freed
        slopes[DISCOUNTED_COUNT, REPEATS] = _LOWER_REPEAT_KEPT
        slopes[DISCOUNTED_COUNT, ADJUSTED_COUNTS, 1:] *= later_kept
    return Discount(slopes, _CONCENTRATION)
