"""Discounts: how much of its tallies an n-gram keeps, and how much it frees for shorter ones.

Every method is a set of piecewise-linear curves over the same knots. That gives fractional counts
a meaning (1.3 is 1 with chance 0.7, and else 2), and it makes a history's totals linear in a few
integer sums, which shards can report and the fit on dev text can reuse.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s, Int64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.counting.trie import TrieLevel

KNOTS = np.array([0, 1, 2, 3, 4, 5, 6, 12, 32, 256])  # the last segment has no end
SEGMENTS = len(KNOTS)
KATZ_LIMIT = 5  # counts above it are taken as reliable
FALLBACK = (0.5, 1.0, 1.5)  # KenLM's, for counts of 1, 2 and more
DISCOUNTED_COUNT, DISCOUNT = 0, 1
ADJUSTED_COUNTS, REPEATS = 0, 1


class DiscountClass(NamedTuple):
    """The n-grams that share a discount: those of one order that open a sentence, or the rest."""

    order: int
    sentence_initial: bool


@dataclass(frozen=True)
class Discount:
    """slopes[DISCOUNTED_COUNT or DISCOUNT, ADJUSTED_COUNTS or REPEATS, segment], and a count that
    every history frees.
    """

    slopes: Float64s
    concentration: float = 0.0


def list_discount_classes(order: int) -> list[DiscountClass]:
    """Unigrams are of one kind, since <s> itself is never predicted."""
    return [DiscountClass(n, opens) for n in range(1, order + 1) for opens in (False, True)[:n]]


def split_by_class(grams: TrieLevel, order: int) -> Iterator[tuple[DiscountClass, int, int]]:
    """A level's rows as (kind, start, stop)."""
    sentence_initial = grams.sentence_initial if order > 1 else slice(0, 0)
    yield DiscountClass(order, False), 0, sentence_initial.start
    if order > 1:
        yield DiscountClass(order, True), sentence_initial.start, sentence_initial.stop
    yield DiscountClass(order, False), sentence_initial.stop, len(grams)


def split_into_segments(tallies: Int64s) -> Iterator[Int64s]:
    """For each segment of the curves, how much of each fixed-point tally lies in it."""
    for start, stop in zip(KNOTS, [*KNOTS[1:], None], strict=True):
        yield np.clip(tallies - start * COUNT_SCALE, 0, stop and (stop - start) * COUNT_SCALE)


def compute_counts_of_counts(tallies: Int64s) -> Int64s:
    """The expected number of tallies equal to 1, 2, ... KATZ_LIMIT + 1, in fixed point."""
    clipped = [np.minimum(tallies, k * COUNT_SCALE).sum() for k in range(1, KATZ_LIMIT + 3)]
    return -np.diff([0, *clipped], 2)


def make_discount(amounts: Sequence[float] | Float64s) -> Discount:
    """The discount that frees these amounts of 1, 2, ... types, and the last of any more."""
    slopes = np.zeros((2, 2, SEGMENTS))
    slopes[DISCOUNT, ADJUSTED_COUNTS, : len(amounts)] = np.diff(amounts, prepend=0)
    slopes[DISCOUNTED_COUNT, ADJUSTED_COUNTS] = 1 - slopes[DISCOUNT, ADJUSTED_COUNTS]
    return Discount(slopes)


def estimate_chen_goodman(n: Float64s) -> Float64s:
    """What counts of 1, 2 and more free, from the counts of counts."""
    k = np.arange(1, 4)
    return np.asarray(k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:4] / n[:3])


def estimate_kneser_ney(n: Float64s) -> Discount | None:
    """Modified Kneser-Ney's discount, if the counts of counts allow it."""
    if n[:3].all() and ((amounts := estimate_chen_goodman(n)) > 0).all():
        return make_discount(amounts)
    return None


def estimate_katz(n: Float64s) -> Discount | None:
    """Good-Turing discounts up to the highest limit at which all lie between 0 and 1."""
    for limit in range(KATZ_LIMIT, 1, -1):
        if not n[: limit + 1].all() or (reliable := (limit + 1) * n[limit] / n[0]) >= 1:
            continue
        r = np.arange(1, limit + 1)
        ratios = ((r + 1) * n[1 : limit + 1] / (r * n[:limit]) - reliable) / (1 - reliable)
        if ((ratios > 0) & (ratios <= 1)).all():
            return make_discount([*(r * (1 - ratios)), 0])
    return None
