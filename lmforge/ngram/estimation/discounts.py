"""Discounts: how much of its count an n-gram keeps, and how much it frees for shorter n-grams.

Every method is written in one form. For an n-gram with the adjusted count a and the repeats r,

    kept  = K_a(a) + K_r(r)        the discounted count
    freed = F_a(a) + F_r(r)        the discount

where the four curves start at 0 and are linear between KNOTS. Kneser-Ney and Katz ignore r, and
have K_a(a) = a - F_a(a). This form has two merits:

- A fractional count has a meaning: 1.3 is 1 with chance 0.7 and else 2, and gets the expectation.
- A curve is a sum of slopes times `split_into_segments` of the count. So a history's totals are
  linear in a few integer sums, which shards can report and the fit on dev text can reuse.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.counting.trie import TrieLevel

KNOTS = np.array([0, 1, 2, 3, 4, 5, 6, 12, 32, 256])  # the last segment has no end
SEGMENTS = len(KNOTS)
KATZ_LIMIT = 5  # counts above it are taken as reliable
FALLBACK = (0.5, 1.0, 1.5)  # KenLM's discounts, for counts of 1, 2 and more
DISCOUNTED_COUNT, DISCOUNT = range(2)  # what a curve gives: K or F
ADJUSTED_COUNTS, REPEATS = range(2)  # what it is a function of: a or r


class DiscountClass(NamedTuple):
    """The n-grams that share a discount: those of one order that open a sentence, or the rest."""

    order: int
    sentence_initial: bool


@dataclass(frozen=True)
class Discount:
    """The four curves of one discount class.

    Attributes:
        slopes: Indexed by [DISCOUNTED_COUNT or DISCOUNT, ADJUSTED_COUNTS or REPEATS, segment].
        concentration: A count that every history frees besides, as in a Pitman-Yor process.
    """

    slopes: Float64s
    concentration: float = 0.0


def list_discount_classes(order: int) -> list[DiscountClass]:
    """Return a model's discount classes, by order. No unigram opens a sentence."""
    classes = [DiscountClass(1, False)]
    for length in range(2, order + 1):
        classes += [DiscountClass(length, False), DiscountClass(length, True)]
    return classes


def split_by_class(trie: TrieLevel, order: int) -> Iterator[tuple[DiscountClass, int, int]]:
    """Yield a level's rows in runs, as (discount class, start, stop)."""
    sentence_initial = trie.sentence_initial if order > 1 else slice(0, 0)
    yield DiscountClass(order, False), 0, sentence_initial.start
    if order > 1:
        yield DiscountClass(order, True), sentence_initial.start, sentence_initial.stop
    yield DiscountClass(order, False), sentence_initial.stop, len(trie)


def split_into_segments(counts: Int64s) -> Iterator[Int64s]:
    """Yield, for each segment of the curves, how much of each fixed-point count lies in it."""
    for start, stop in zip(KNOTS, [*KNOTS[1:], None], strict=True):
        width = None if stop is None else (stop - start) * COUNT_SCALE
        yield np.clip(counts - start * COUNT_SCALE, 0, width)


@kernel
def compute_counts_of_counts(counts: Int64s) -> Int64s:
    """Return the expected number of counts equal to 1, 2, ... KATZ_LIMIT + 1, in fixed point.

    With S(k) the sum of min(count, k), that is n_k = 2 S(k) - S(k - 1) - S(k + 1).
    """
    sums = np.zeros(KATZ_LIMIT + 3, np.int64)
    for k in range(1, len(sums)):
        total = 0
        for i in range(len(counts)):
            total += min(counts[i], k * COUNT_SCALE)
        sums[k] = total
    found = np.empty(KATZ_LIMIT + 1, np.int64)
    for k in range(1, len(sums) - 1):
        found[k - 1] = 2 * sums[k] - sums[k - 1] - sums[k + 1]
    return found


def make_discount(amounts: Sequence[float] | Float64s) -> Discount:
    """Return the discount that frees these amounts of counts of 1, 2, ... The last one repeats."""
    slopes = np.zeros((2, 2, SEGMENTS))
    slopes[DISCOUNT, ADJUSTED_COUNTS, : len(amounts)] = np.diff(amounts, prepend=0)
    slopes[DISCOUNTED_COUNT, ADJUSTED_COUNTS] = 1 - slopes[DISCOUNT, ADJUSTED_COUNTS]
    return Discount(slopes)


def estimate_chen_goodman(n: Float64s) -> Float64s:
    """Return Chen and Goodman's discounts D_1, D_2 and D_3+, from counts of counts n_1, n_2, ...

    D_k = k - (k + 1) Y n_(k+1) / n_k, where Y = n_1 / (n_1 + 2 n_2).
    """
    k = np.arange(1, 4)
    return np.asarray(k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:4] / n[:3])


def estimate_kneser_ney(n: Float64s) -> Discount | None:
    """Return modified Kneser-Ney's discount, or None if the counts of counts do not allow it."""
    if not n[:3].all():
        return None
    amounts = estimate_chen_goodman(n)
    return make_discount(amounts) if (amounts > 0).all() else None


def estimate_katz(n: Float64s) -> Discount | None:
    """Return Katz's discount, or None if the counts of counts do not allow it.

    A count r up to the limit k keeps the share d_r of itself. The limit is the highest at which all
    the shares lie between 0 and 1.

        d_r = ((r + 1) n_(r+1) / (r n_r) - A) / (1 - A), where A = (k + 1) n_(k+1) / n_1
    """
    for limit in range(KATZ_LIMIT, 1, -1):
        if not n[: limit + 1].all():
            continue
        correction = (limit + 1) * n[limit] / n[0]
        if correction >= 1:
            continue
        r = np.arange(1, limit + 1)
        shares = ((r + 1) * n[1 : limit + 1] / (r * n[:limit]) - correction) / (1 - correction)
        if ((shares > 0) & (shares <= 1)).all():
            return make_discount([*(r * (1 - shares)), 0])
    return None
