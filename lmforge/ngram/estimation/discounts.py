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
from lmforge.core.batch import ONE
from lmforge.ngram.counting.trie import Grams

KNOTS = np.array([0, 1, 2, 3, 4, 5, 6, 12, 32, 256])  # the last segment has no end
SEGMENTS = len(KNOTS)
KATZ_LIMIT = 5  # counts above it are taken as reliable
FALLBACK = (0.5, 1.0, 1.5)  # KenLM's, for counts of 1, 2 and more
KEPT, FREED = 0, 1
TYPES, REPEATS = 0, 1


class Kind(NamedTuple):
    """The n-grams that share a discount: those of one order that open a sentence, or the rest."""

    order: int
    opening: bool


@dataclass(frozen=True)
class Discount:
    """slopes[KEPT or FREED, TYPES or REPEATS, segment], and a count that every history frees."""

    slopes: Float64s
    strength: float = 0.0


def kinds(order: int) -> list[Kind]:
    """Unigrams are of one kind, since <s> itself is never predicted."""
    return [Kind(n, opens) for n in range(1, order + 1) for opens in (False, True)[:n]]


def ranges(grams: Grams, order: int) -> Iterator[tuple[Kind, int, int]]:
    """A level's rows as (kind, start, stop)."""
    opening = grams.opening if order > 1 else slice(0, 0)
    yield Kind(order, False), 0, opening.start
    if order > 1:
        yield Kind(order, True), opening.start, opening.stop
    yield Kind(order, False), opening.stop, len(grams)


def segments(tallies: Int64s) -> Iterator[Int64s]:
    """For each segment of the curves, how much of each fixed-point tally lies in it."""
    for start, stop in zip(KNOTS, [*KNOTS[1:], None], strict=True):
        yield np.clip(tallies - start * ONE, 0, stop and (stop - start) * ONE)


def counts_of_counts(tallies: Int64s) -> Int64s:
    """The expected number of tallies equal to 1, 2, ... KATZ_LIMIT + 1, in fixed point."""
    clipped = [np.minimum(tallies, k * ONE).sum() for k in range(1, KATZ_LIMIT + 3)]
    return -np.diff([0, *clipped], 2)


def freeing(amounts: Sequence[float] | Float64s) -> Discount:
    """The discount that frees these amounts of 1, 2, ... types, and the last of any more."""
    slopes = np.zeros((2, 2, SEGMENTS))
    slopes[FREED, TYPES, : len(amounts)] = np.diff(amounts, prepend=0)
    slopes[KEPT, TYPES] = 1 - slopes[FREED, TYPES]
    return Discount(slopes)


def chen_goodman(n: Float64s) -> Float64s:
    """What counts of 1, 2 and more free, from the counts of counts."""
    k = np.arange(1, 4)
    return np.asarray(k - (k + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:4] / n[:3])


def kneser_ney(n: Float64s) -> Discount | None:
    """Modified Kneser-Ney's discount, if the counts of counts allow it."""
    if n[:3].all() and ((amounts := chen_goodman(n)) > 0).all():
        return freeing(amounts)
    return None


def katz(n: Float64s) -> Discount | None:
    """Good-Turing discounts up to the highest limit at which all lie between 0 and 1."""
    for limit in range(KATZ_LIMIT, 1, -1):
        if not n[: limit + 1].all() or (reliable := (limit + 1) * n[limit] / n[0]) >= 1:
            continue
        r = np.arange(1, limit + 1)
        ratios = ((r + 1) * n[1 : limit + 1] / (r * n[:limit]) - reliable) / (1 - reliable)
        if ((ratios > 0) & (ratios <= 1)).all():
            return freeing([*(r * (1 - ratios)), 0])
    return None
