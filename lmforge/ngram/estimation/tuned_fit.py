"""Fitting discounts to dev text, by maximum a posteriori with the defaults as the prior's centre.

The dev text's likelihood is an exact function of the Summary, so the counts are not read again.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Float64s, Int32s, Int64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.counting.counts import Counts
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.estimation.count_stats import CountStats
from lmforge.ngram.estimation.discounts import (
    SEGMENTS,
    Discount,
    DiscountClass,
    split_into_segments,
)

_SLOPES = 4 * SEGMENTS
# Standard deviations of the prior, in natural logs.
_CURVE_SPREAD = 1.0  # a whole curve, or the strength, in all kinds at once
_KIND_SPREAD = 0.5  # the same in one kind
_STEP_SPREAD = 0.3  # from one segment of a curve to the next
_MAX_DEVIATION = 12.0  # from the default, so that no probability reaches zero
_ITERATIONS = 100


@dataclass(frozen=True)
class _Group:
    """The dev n-grams of one kind. `own` and `sums` hold segments, for n-grams and histories."""

    rows: Int64s
    suffixes: Int32s
    histories: Int64s
    own: Float64s
    sums: Float64s


def fit_discounts(
    defaults: Mapping[DiscountClass, Discount], count_stats: CountStats, dev: Counts
) -> dict[DiscountClass, Discount]:
    from scipy.optimize import minimize  # slow to import, and only dev text needs it

    groups = {kind: _group(kind, count_stats, dev) for kind in defaults}
    center = np.array([[*d.slopes.ravel(), d.concentration] for d in defaults.values()])
    # Repeats in the dev text shift its weight, but are no further evidence against the prior.
    counts = np.concatenate([level.counts for level in dev])
    mean = float(counts[counts > 0].mean())
    weights = [level.counts / mean for level in dev]
    shared, own = _prior_shapes()

    def parameters(point: Float64s) -> Float64s:
        shifts = point[: len(shared)] @ shared + point[len(shared) :].reshape(center.shape) @ own
        return np.asarray(center * np.exp(np.clip(shifts, -_MAX_DEVIATION, _MAX_DEVIATION)))

    def cost(point: Float64s) -> tuple[float, Float64s]:
        values = parameters(point)
        likelihood, gradient = _likelihood(groups, values, weights)
        gradient *= values
        pull = np.concatenate((shared @ gradient.sum(axis=0), (gradient @ own.T).ravel()))
        return float(point @ point / 2 - likelihood), point - pull

    start = np.zeros(len(shared) + center.size)
    options = {"maxiter": _ITERATIONS, "maxcor": 30, "ftol": 1e-7}
    best = parameters(minimize(cost, start, jac=True, method="L-BFGS-B", options=options).x)
    return {
        kind: Discount(values[:_SLOPES].reshape(2, 2, SEGMENTS), float(values[_SLOPES]))
        for kind, values in zip(defaults, best, strict=True)
    }


def _prior_shapes() -> tuple[Float64s, Float64s]:
    """How unit normal variables shift the log parameters: of all kinds, and of one.

    A variable moves a curve from one segment onwards, so sparse segments follow their neighbours.
    """
    curve = np.triu(np.ones((SEGMENTS, SEGMENTS))) * _STEP_SPREAD
    curve[0] = _KIND_SPREAD
    own = np.zeros((_SLOPES + 1, _SLOPES + 1))
    own[:_SLOPES, :_SLOPES] = np.kron(np.eye(4), curve)
    own[_SLOPES, _SLOPES] = _KIND_SPREAD
    return own[::SEGMENTS] * (_CURVE_SPREAD / _KIND_SPREAD), own


def _group(kind: DiscountClass, count_stats: CountStats, dev: Counts) -> _Group:
    index = kind.order - 1
    grams = dev[index].grams
    sentence_initial = np.zeros(len(grams), bool)
    sentence_initial[grams.sentence_initial] = index > 0
    rows = np.flatnonzero(sentence_initial == kind.sentence_initial)
    contexts, histories = np.unique(grams.histories[rows], return_inverse=True)
    tallies = _dense(count_stats.ngrams[index], len(grams))[rows]
    own = np.column_stack(
        [segment for column in tallies.T for segment in split_into_segments(column)]
    )
    sums = _dense(count_stats.histories[index], len(dev[index - 1].grams) if index else 1)[contexts]
    return _Group(rows, grams.suffixes[rows], histories, own / COUNT_SCALE, sums / COUNT_SCALE)


def _dense(rows: SparseCounts, length: int) -> Int64s:
    tallies = np.zeros((length, rows.counts.shape[1]), np.int64)
    tallies[rows.ids[:, 0]] = rows.counts
    return tallies


def _likelihood(
    groups: Mapping[DiscountClass, _Group], values: Float64s, weights: list[Float64s]
) -> tuple[float, Float64s]:
    """The dev text's log-likelihood, and its gradient by each kind's slopes and strength."""
    half = _SLOPES // 2
    uniform = np.array([1 / (len(weights[0]) - 1)])
    probabilities = [uniform, *(np.empty(len(level)) for level in weights)]
    steps = []
    for (kind, group), row in zip(groups.items(), values, strict=True):
        freed = group.sums @ row[half:_SLOPES] + row[_SLOPES]
        total = (group.sums @ row[:half] + freed)[group.histories]
        freed, lower = freed[group.histories], probabilities[kind.order - 1][group.suffixes]
        found = (group.own @ row[:half] + freed * lower) / total
        probabilities[kind.order][group.rows] = found
        steps.append((kind.order, group, freed, total, lower, found))

    levels = list(zip(weights, probabilities[1:], strict=True))
    pulls = [np.zeros(1), *(weight / found for weight, found in levels)]
    gradient = np.empty_like(values)
    for row, (order, group, freed, total, lower, found) in zip(
        gradient[::-1], reversed(steps), strict=True
    ):
        pull = pulls[order][group.rows] / total
        by_total = np.bincount(group.histories, pull * found)
        by_freed = np.bincount(group.histories, pull * lower) - by_total
        row[:half] = pull @ group.own - by_total @ group.sums
        row[half:_SLOPES], row[_SLOPES] = by_freed @ group.sums, by_freed.sum()
        pulls[order - 1] += np.bincount(group.suffixes, pull * freed, len(pulls[order - 1]))
    return float(sum(weight @ np.log(found) for weight, found in levels)), gradient
