"""The back-off model over a given set of n-grams that is closest to the unpruned model.

An n-gram's *count* is its joint, less the joints of the longer n-grams that end in it. So when one
is pruned, its mass moves to its back-off state. Its *exposure* is the weight with which its word is
on offer at its history: directly, or from longer histories that do not list the word. Relative
entropy is least where probability = count / exposure. Exposures depend on the back-off weights,
and they on the probabilities, so this is iterated.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.threads import map_in_parallel
from lmforge.ngram.backoff import recompute_backoffs, sum_by_group, to_logprobs
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.expectations import PruningTarget

_TINY = 1e-9  # the least share that a subtraction may leave


class Reestimation(NamedTuple):
    """For each level: its rows' counts and probabilities, and the mass that leaves each context."""

    counts: list[Float64s]
    probabilities: list[Float64s]
    backoff_mass: list[Float64s]


def reestimate(target: PruningTarget, start: list[Float64s], steps: int) -> Reestimation:
    """Improve the probabilities in `start`. The levels do not depend on each other."""
    levels, expected_counts = target.model.levels, target.expected_counts
    backoff_mass = [
        np.maximum(mass - sum_by_group(level.histories, expected_count, len(mass)), mass * _TINY)
        for level, expected_count, mass in zip(
            levels, expected_counts, target.history_probs, strict=True
        )
    ]

    def fit_level(index: int) -> tuple[Float64s, Float64s]:
        level, expected_count, escape = levels[index], expected_counts[index], backoff_mass[index]
        if index == len(levels) - 1:
            traffic = sum_by_group(level.histories, expected_count, len(escape)) + escape
            return expected_count, expected_count / traffic[level.histories]
        above, arriving, values = levels[index + 1], backoff_mass[index + 1], start[index]
        longer = sum_by_group(above.suffixes, expected_counts[index + 1], len(level))
        counts = np.maximum(expected_count - longer, expected_count * 1e-6)
        traffic = sum_by_group(level.histories, counts, len(escape)) + escape
        for _ in range(steps):
            backoff_denominator = 1 - sum_by_group(
                above.histories, values[above.suffixes], len(level)
            )
            offered = arriving / np.maximum(backoff_denominator, _TINY)
            reach = traffic + sum_by_group(level.suffixes, offered - arriving, len(escape))
            intercepted = sum_by_group(above.suffixes, offered[above.histories], len(level))
            values = counts / np.maximum(reach[level.histories] - intercepted, counts)
            total = sum_by_group(level.histories, values, len(escape)) + escape / np.maximum(
                reach, escape
            )
            values /= total[level.histories]
        return counts, values

    counts, values = zip(*map_in_parallel(fit_level, range(len(levels))), strict=True)
    return Reestimation(list(counts), list(values), backoff_mass)


def make_reestimated_model(target: PruningTarget, fitted: Reestimation) -> NgramModel:
    levels = (
        replace(level, logprobs=to_logprobs(values))
        for level, values in zip(target.model.levels, fitted.probabilities, strict=True)
    )
    return recompute_backoffs(NgramModel(target.model.vocabulary, tuple(levels)))


def compute_pruning_losses(target: PruningTarget, fitted: Reestimation, index: int) -> Float64s:
    """The log-likelihood that each n-gram (h, w) of a level is worth, if no longer one needs it.

    This is Stolcke's loss, but p(w | h') may also move to suit the mass that it inherits. A word
    that seldom follows anything but h then costs little to prune.
    """
    level = target.model.levels[index]
    counts, own = fitted.counts[index], fitted.probabilities[index]
    lower, backoff_mass = (
        fitted.probabilities[index - 1],
        fitted.backoff_mass[index][level.histories],
    )
    fallback = np.minimum(lower[level.suffixes], 1 - _TINY)
    backoff_numerator, backoff_denominator = (
        np.maximum(1 - sum_by_group(level.histories, listed, len(lower)), _TINY)[level.histories]
        for listed in (own, fallback)
    )

    def loss_at_history(new_fallback: Float64s, new_room: Float64s) -> Float64s:
        backoff = (backoff_numerator + own) / (new_room + new_fallback)
        for_the_word = counts * np.log(own / (backoff * new_fallback))
        return for_the_word + backoff_mass * np.log(backoff_numerator / (backoff * new_room))

    lower_counts = fitted.counts[index - 1][level.suffixes]
    exposure = lower_counts / fallback
    pooled = (counts + lower_counts) / (
        exposure + (counts + backoff_mass) / (backoff_denominator + fallback)
    )
    pooled = np.minimum(pooled, 1 - _TINY)
    others = (1 - pooled) / (1 - fallback)  # scales the other words after h'
    gain_below = lower_counts * np.log(pooled / fallback)
    gain_below += (exposure - lower_counts) * np.log(others)
    moved = loss_at_history(pooled, backoff_denominator * others) - gain_below
    return np.asarray(np.minimum(loss_at_history(fallback, backoff_denominator), moved))
