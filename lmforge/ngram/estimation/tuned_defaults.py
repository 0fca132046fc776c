"""The discounts that `tuned` starts from, and keeps if there is no dev text.

Types are discounted as in Kneser-Ney, but they count distinct sentences, so no repetition or scale
can empty the counts of counts. Repeats then add to what an n-gram keeps. The constants come from
the dev text of prose and of query logs, in characters and in words, at orders 2 to 5.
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

_TYPICAL = np.array([12, 4, 2, 1.2])  # counts of counts that are added, and so rule in tiny text
_SLOPE_LIMITS = 0.05, 0.95  # every further type keeps something and frees something
_TAIL = 0.6  # the k-th type past the third frees this / k of what the third does
# Shorter n-grams: types past the first, and repeats, are better signs of a common word.
_LOWER_FREED, _LOWER_KEPT, _UNIGRAM_KEPT, _LOWER_REPEAT = 1.08, 1.15, 2.5, 0.2
# Full n-grams: a repeat is worth less than a new sentence, which leaves room for new queries.
_FULL_FREED, _FULL_REPEAT, _RECURRENCE = 0.96, 0.65, 0.9
# These two hardly matter as they stand, but give the fit something to scale.
_REPEAT_FREED, _CONCENTRATION = 0.005, 0.02


def make_default_discount(n: Float64s, kind: DiscountClass, config: EstimationConfig) -> Discount:
    """`n` holds the counts of counts of this kind's types."""
    first = np.clip(np.diff(estimate_chen_goodman(n[:4] + _TYPICAL), prepend=0), *_SLOPE_LIMITS)
    freed = np.append(first, _TAIL * first[-1] / KNOTS[len(first) :])
    slopes = np.empty((2, 2, SEGMENTS))
    slopes[DISCOUNTED_COUNT, ADJUSTED_COUNTS] = 1 - freed
    slopes[DISCOUNT, REPEATS] = _REPEAT_FREED / (KNOTS + 1)
    if kind.sentence_initial or kind.order == config.order:
        slopes[DISCOUNT, ADJUSTED_COUNTS] = _FULL_FREED * freed
        slopes[DISCOUNTED_COUNT, REPEATS] = _FULL_REPEAT
        # In a log that is mostly repeats, even a query seen once is likely to come again.
        slopes[DISCOUNTED_COUNT, ADJUSTED_COUNTS, 0] += _RECURRENCE * config.repetition
    else:
        slopes[DISCOUNT, ADJUSTED_COUNTS] = _LOWER_FREED * freed
        slopes[DISCOUNTED_COUNT, REPEATS] = _LOWER_REPEAT
        slopes[DISCOUNTED_COUNT, ADJUSTED_COUNTS, 1:] *= (
            _UNIGRAM_KEPT if kind.order == 1 else _LOWER_KEPT
        )
    return Discount(slopes, _CONCENTRATION)
