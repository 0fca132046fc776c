"""Fit the back-off model over a given set of n-grams that is closest to the unpruned model.

Input: a PruningTarget, which has each n-gram's expected count J(h, w) and each history's P(h).
Output: the n-grams' probabilities, and what each n-gram is worth.

Minimising relative entropy is maximising the likelihood of text that the unpruned model writes.
Below, h' is the suffix of h, and g ranges over the listed histories whose suffix is h. In the
pruned model, such text uses the entry (h, w), and the back-off weight of h, this often:

    C(h, w) = J(h, w) - sum of J(g, w) over the g that list w
    B(h)    = P(h) - sum of J(h, w) over the w listed after h

So when an n-gram is pruned, its count passes to its suffix. The log-likelihood is

    L = sum of C(h, w) ln p(w | h) + sum of B(h) ln(N(h) / D(h)),

where N(h) = 1 - sum of p(w | h) and D(h) = 1 - sum of p(w | h'), over the w listed after h. An
order's probabilities appear only in its own N and in the D of the order above, so each order can
be fitted alone. Setting dL/dp(w | h) to zero gives

    C(h, w) / p(w | h) = B(h) / N(h) - sum of B(g) / D(g) over the g that list w.

Multiply by p(w | h) and sum over w. That solves for B(h) / N(h), which is called the *reach*:

    R(h) = sum of C(h, w) + B(h) + sum of (B(g) / D(g) - B(g)) over all g
    E(h, w) = R(h) - sum of B(g) / D(g) over the g that list w
    p(w | h) = C(h, w) / E(h, w)

The *exposure* E(h, w) is the weight with which w is on offer at h: directly, or by backing off from
a longer history that has no entry for w. D depends on p, so the last three lines are iterated. The
top order has no g, and its answer is a relative frequency at once.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.threads import map_in_parallel
from lmforge.ngram.backoff import (
    compute_backoff_terms,
    recompute_backoffs,
    sum_by_group,
    to_logprobs,
)
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.expectations import PruningTarget

# The least shares that a subtraction may leave, so that rounding makes nothing zero or negative.
_TINY = 1e-9
_MIN_COUNT_SHARE = 1e-6


class Reestimation(NamedTuple):
    """For each level: C(h, w) and p(w | h) of its rows, and B(h) of its histories."""

    counts: list[Float64s]
    probabilities: list[Float64s]
    backoff_counts: list[Float64s]


def reestimate(target: PruningTarget, start: list[Float64s], steps: int) -> Reestimation:
    """Return the fit after some steps of the iteration, from each level's probabilities `start`."""
    levels = target.model.levels
    expected_counts = target.expected_counts
    backoff_counts = []
    for level, expected, probs in zip(levels, expected_counts, target.history_probs, strict=True):
        listed = sum_by_group(level.histories, expected, len(probs))
        backoff_counts.append(np.maximum(probs - listed, probs * _TINY))

    def fit_level(index: int) -> tuple[Float64s, Float64s]:
        level = levels[index]
        expected = expected_counts[index]
        leaving = backoff_counts[index]  # B(h)
        if index == len(levels) - 1:
            visits = sum_by_group(level.histories, expected, len(leaving)) + leaving
            return expected, expected / visits[level.histories]

        above = levels[index + 1]
        arriving = backoff_counts[index + 1]  # B(g), where g is a row of this level
        taken_above = sum_by_group(above.suffixes, expected_counts[index + 1], len(level))
        counts = np.maximum(expected - taken_above, expected * _MIN_COUNT_SHARE)
        visits = sum_by_group(level.histories, counts, len(leaving)) + leaving
        probs = start[index]
        for _ in range(steps):
            denominator = 1 - sum_by_group(above.histories, probs[above.suffixes], len(level))
            inflated = arriving / np.maximum(denominator, _TINY)  # B(g) / D(g)
            reach = visits + sum_by_group(level.suffixes, inflated - arriving, len(leaving))
            listed_above = sum_by_group(above.suffixes, inflated[above.histories], len(level))
            exposure = np.maximum(reach[level.histories] - listed_above, counts)
            probs = counts / exposure
            # Until the iteration settles, these and N(h) = B(h) / R(h) do not quite sum to one.
            numerator = leaving / np.maximum(reach, leaving)
            total = sum_by_group(level.histories, probs, len(leaving)) + numerator
            probs /= total[level.histories]
        return counts, probs

    counts, probabilities = zip(*map_in_parallel(fit_level, range(len(levels))), strict=True)
    return Reestimation(list(counts), list(probabilities), backoff_counts)


def make_reestimated_model(target: PruningTarget, fitted: Reestimation) -> NgramModel:
    """Return the target's n-grams as a model, with the fitted probabilities."""
    levels = (
        replace(level, logprobs=to_logprobs(probs))
        for level, probs in zip(target.model.levels, fitted.probabilities, strict=True)
    )
    return recompute_backoffs(NgramModel(target.model.vocabulary, tuple(levels)))


def compute_pruning_losses(target: PruningTarget, fitted: Reestimation, index: int) -> Float64s:
    """Return the log-likelihood that each row of a level is worth, if no longer n-gram needs it.

    Write p for p(w | h) and q for p(w | h'). Without the entry (h, w), the back-off weight of h
    becomes b = (N + p) / (D + q), and L falls by Stolcke's loss,

        C(h, w) ln(p / (b q)) + B(h) ln(N / (b D)).

    But q may also move, to suit the count that it inherits. With C' and E' = C' / q for the count
    and exposure of (h', w), one step of the iteration gives

        q* = (C + C') / (E' + (C + B) / (D + q)).

    The other words after h', and so D, are scaled by s = (1 - q*) / (1 - q). The loss is then the
    first formula with q* and s D, less the change at h', C' ln(q* / q) + (E' - C') ln s. The
    lower of the two losses counts. So a word that seldom follows anything but h is cheap to prune.
    """
    level = target.model.levels[index]
    counts = fitted.counts[index]
    probs = fitted.probabilities[index]
    backoff_counts = fitted.backoff_counts[index][level.histories]
    probs_below = np.minimum(fitted.probabilities[index - 1], 1 - _TINY)
    lower_probs = probs_below[level.suffixes]
    numerator, denominator = (
        np.maximum(term, _TINY)[level.histories]
        for term in compute_backoff_terms(level, probs, probs_below)
    )

    def compute_loss(new_lower_probs: Float64s, new_denominator: Float64s) -> Float64s:
        backoff = (numerator + probs) / (new_denominator + new_lower_probs)
        for_the_word = counts * np.log(probs / (backoff * new_lower_probs))
        return for_the_word + backoff_counts * np.log(numerator / (backoff * new_denominator))

    lower_counts = fitted.counts[index - 1][level.suffixes]
    exposure = lower_counts / lower_probs
    new_exposure = exposure + (counts + backoff_counts) / (denominator + lower_probs)
    pooled = np.minimum((counts + lower_counts) / new_exposure, 1 - _TINY)  # q*
    scale = (1 - pooled) / (1 - lower_probs)
    change_below = lower_counts * np.log(pooled / lower_probs)
    change_below += (exposure - lower_counts) * np.log(scale)
    loss_if_moved = compute_loss(pooled, denominator * scale) - change_below
    return np.asarray(np.minimum(compute_loss(lower_probs, denominator), loss_if_moved))
