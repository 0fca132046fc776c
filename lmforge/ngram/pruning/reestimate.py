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
from lmforge.core.threads import in_parallel
from lmforge.ngram.backoff import logarithms, normalised, sums
from lmforge.ngram.model import Model
from lmforge.ngram.pruning.expectations import Target

_TINY = 1e-9  # the least share that a subtraction may leave


class Fit(NamedTuple):
    """For each level: its rows' counts and probabilities, and the mass that leaves each context."""

    counts: list[Float64s]
    probabilities: list[Float64s]
    escapes: list[Float64s]


def fit(target: Target, start: list[Float64s], steps: int) -> Fit:
    """Improve the probabilities in `start`. The levels do not depend on each other."""
    levels, joints = target.model.levels, target.joints
    escapes = [
        np.maximum(mass - sums(level.contexts, joint, len(mass)), mass * _TINY)
        for level, joint, mass in zip(levels, joints, target.masses, strict=True)
    ]

    def fit_level(index: int) -> tuple[Float64s, Float64s]:
        level, joint, escape = levels[index], joints[index], escapes[index]
        if index == len(levels) - 1:
            traffic = sums(level.contexts, joint, len(escape)) + escape
            return joint, joint / traffic[level.contexts]
        above, arriving, values = levels[index + 1], escapes[index + 1], start[index]
        longer = sums(above.suffixes, joints[index + 1], len(level))
        counts = np.maximum(joint - longer, joint * 1e-6)
        traffic = sums(level.contexts, counts, len(escape)) + escape
        for _ in range(steps):
            room = 1 - sums(above.contexts, values[above.suffixes], len(level))
            offered = arriving / np.maximum(room, _TINY)
            reach = traffic + sums(level.suffixes, offered - arriving, len(escape))
            intercepted = sums(above.suffixes, offered[above.contexts], len(level))
            values = counts / np.maximum(reach[level.contexts] - intercepted, counts)
            total = sums(level.contexts, values, len(escape)) + escape / np.maximum(reach, escape)
            values /= total[level.contexts]
        return counts, values

    counts, values = zip(*in_parallel(fit_level, range(len(levels))), strict=True)
    return Fit(list(counts), list(values), escapes)


def fitted_model(target: Target, fitted: Fit) -> Model:
    levels = (
        replace(level, logprobs=logarithms(values))
        for level, values in zip(target.model.levels, fitted.probabilities, strict=True)
    )
    return normalised(Model(target.model.vocabulary, tuple(levels)))


def pruning_losses(target: Target, fitted: Fit, index: int) -> Float64s:
    """The log-likelihood that each n-gram (h, w) of a level is worth, if no longer one needs it.

    This is Stolcke's loss, but p(w | h') may also move to suit the mass that it inherits. A word
    that seldom follows anything but h then costs little to prune.
    """
    level = target.model.levels[index]
    counts, own = fitted.counts[index], fitted.probabilities[index]
    lower, escapes = fitted.probabilities[index - 1], fitted.escapes[index][level.contexts]
    fallback = np.minimum(lower[level.suffixes], 1 - _TINY)
    left, room = (
        np.maximum(1 - sums(level.contexts, listed, len(lower)), _TINY)[level.contexts]
        for listed in (own, fallback)
    )

    def loss_at_history(new_fallback: Float64s, new_room: Float64s) -> Float64s:
        backoff = (left + own) / (new_room + new_fallback)
        for_the_word = counts * np.log(own / (backoff * new_fallback))
        return for_the_word + escapes * np.log(left / (backoff * new_room))

    lower_counts = fitted.counts[index - 1][level.suffixes]
    exposure = lower_counts / fallback
    pooled = (counts + lower_counts) / (exposure + (counts + escapes) / (room + fallback))
    pooled = np.minimum(pooled, 1 - _TINY)
    others = (1 - pooled) / (1 - fallback)  # scales the other words after h'
    gain_below = lower_counts * np.log(pooled / fallback)
    gain_below += (exposure - lower_counts) * np.log(others)
    moved = loss_at_history(pooled, room * others) - gain_below
    return np.asarray(np.minimum(loss_at_history(fallback, room), moved))
