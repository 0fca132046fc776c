"""Fit the discounts of the smoothing `tuned` to dev text, by maximum a posteriori.

Input: the default discounts, CountStats, and the dev text's n-grams.
Output: a discount for each class.

**The likelihood.** A class has the slopes k (kept) and f (freed), and the concentration c. Let
s(h w) be an n-gram's adjusted count and repeats, split into the curves' segments, and S(h) the sum
of s(h w) over all w. Then `smooth` computes, leaving cut-offs aside,

    F(h) = S(h) . f + c
    T(h) = S(h) . k + F(h)
    p(w | h) = (s(h w) . k + F(h) p(w | h')) / T(h)

and the dev text's log-likelihood is L = sum of weight(h w) ln p(w | h) over its full n-grams.
CountStats has s and S for just the dev n-grams and their suffixes. So L is exact, and the training
counts are not read again.

**Its gradient** comes by back-propagation, from the top order down. Let g(h w) be dL/dp(w | h)
divided by T(h). It starts as weight / (p T), and each n-gram adds g F(h) to its suffix's dL/dp.

    dL/dk = sum of g (s(h w) - p(w | h) S(h))
    dL/df = sum of g (p(w | h') - p(w | h)) S(h)
    dL/dc = sum of g (p(w | h') - p(w | h))

**The prior.** Each parameter is its default times exp(shift), so it stays positive. The shifts are
a linear map A of standard normal variables z, which `_make_prior` describes. L-BFGS minimises

    |z|^2 / 2 - L,    whose gradient is    z - A (parameters * dL/dparameters).

It starts at z = 0, the defaults, and a short dev text cannot move it far from there.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s, Int32s, Int64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.counting.counts import NgramCounts
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.estimation.count_stats import CountStats
from lmforge.ngram.estimation.discounts import (
    SEGMENTS,
    Discount,
    DiscountClass,
    split_into_segments,
)

# A class's parameters are one vector: Discount.slopes, flattened, and then the concentration.
_CURVES = 4
_SLOPES = _CURVES * SEGMENTS
_KEPT = slice(0, _SLOPES // 2)
_FREED = slice(_SLOPES // 2, _SLOPES)
_CONCENTRATION = _SLOPES

# Standard deviations of the prior's shifts, in natural logs.
_SHARED_SPREAD = 1.0  # of a whole curve, or the concentration, in all classes at once
_CLASS_SPREAD = 0.5  # of the same in one class
_STEP_SPREAD = 0.3  # from one segment of a curve to the next
_MAX_SHIFT = 12.0  # so that no probability reaches zero
_MAX_ITERATIONS = 100


@dataclass(frozen=True)
class _DevNgrams:
    """The dev n-grams of one discount class.

    Attributes:
        rows: Their rows in the dev text's trie.
        suffixes: Their suffixes' rows, one order down.
        histories: Their histories, as rows of `history_segments`.
        segments: s(h w), with a row for each n-gram.
        history_segments: S(h), with a row for each distinct history.
    """

    rows: Int64s
    suffixes: Int32s
    histories: Int64s
    segments: Float64s
    history_segments: Float64s


class _ForwardTerms(NamedTuple):
    """What the gradient needs again of each n-gram: F(h), T(h), p(w | h') and p(w | h)."""

    freed: Float64s
    total: Float64s
    lower_probs: Float64s
    probs: Float64s


def fit_discounts(
    defaults: Mapping[DiscountClass, Discount], count_stats: CountStats, dev: NgramCounts
) -> dict[DiscountClass, Discount]:
    """Return the most probable discounts, given the dev text and a prior around the defaults.

    Args:
        defaults: A discount for every class, from the unigrams up.
        count_stats: Those of the whole training text.
        dev: The dev n-grams that the statistics were taken for.
    """
    from scipy.optimize import minimize  # slow to import, and only dev text needs it

    ngrams = {each: _collect_dev_ngrams(each, count_stats, dev) for each in defaults}
    center = np.array([[*d.slopes.ravel(), d.concentration] for d in defaults.values()])
    # Repeats in the dev text shift its weight, but are no further evidence against the prior.
    dev_counts = np.concatenate([level.counts for level in dev])
    mean_count = float(dev_counts[dev_counts > 0].mean())
    weights = [level.counts / mean_count for level in dev]
    shared_map, class_map = _make_prior()
    shared_size = len(shared_map)

    def to_parameters(z: Float64s) -> Float64s:
        shifts = z[:shared_size] @ shared_map + z[shared_size:].reshape(center.shape) @ class_map
        return np.asarray(center * np.exp(np.clip(shifts, -_MAX_SHIFT, _MAX_SHIFT)))

    def compute_cost(z: Float64s) -> tuple[float, Float64s]:
        parameters = to_parameters(z)
        likelihood, gradient = _compute_likelihood(ngrams, parameters, weights)
        by_shift = gradient * parameters
        by_z = np.concatenate((shared_map @ by_shift.sum(axis=0), (by_shift @ class_map.T).ravel()))
        return float(z @ z / 2 - likelihood), z - by_z

    start = np.zeros(shared_size + center.size)
    options = {"maxiter": _MAX_ITERATIONS, "maxcor": 30, "ftol": 1e-7}
    best = minimize(compute_cost, start, jac=True, method="L-BFGS-B", options=options).x
    return {
        each: Discount(fitted[:_SLOPES].reshape(2, 2, SEGMENTS), float(fitted[_CONCENTRATION]))
        for each, fitted in zip(defaults, to_parameters(best), strict=True)
    }


def _make_prior() -> tuple[Float64s, Float64s]:
    """Return the maps from standard normal variables to shifts: of all classes, and of one.

    Each has a row for a variable and a column for a parameter. A shared variable moves one whole
    curve, or the concentration. A class's variable moves a curve from one segment onwards, so the
    shifts along a curve are a random walk, and segments with little data follow their neighbours.
    """
    curve = np.triu(np.ones((SEGMENTS, SEGMENTS))) * _STEP_SPREAD
    curve[0] = _CLASS_SPREAD
    class_map = np.zeros((_SLOPES + 1, _SLOPES + 1))
    class_map[:_SLOPES, :_SLOPES] = np.kron(np.eye(_CURVES), curve)
    class_map[_CONCENTRATION, _CONCENTRATION] = _CLASS_SPREAD
    shared_map = class_map[::SEGMENTS] * (_SHARED_SPREAD / _CLASS_SPREAD)
    return shared_map, class_map


def _collect_dev_ngrams(
    discount_class: DiscountClass, count_stats: CountStats, dev: NgramCounts
) -> _DevNgrams:
    index = discount_class.order - 1
    trie = dev[index].trie
    sentence_initial = np.zeros(len(trie), bool)
    sentence_initial[trie.sentence_initial] = index > 0
    rows = np.flatnonzero(sentence_initial == discount_class.sentence_initial)
    history_rows, histories = np.unique(trie.histories[rows], return_inverse=True)
    columns = _make_dense(count_stats.ngrams[index], len(trie))[rows].T
    segments = np.column_stack([each for column in columns for each in split_into_segments(column)])
    rows_below = len(dev[index - 1].trie) if index else 1
    history_segments = _make_dense(count_stats.histories[index], rows_below)[history_rows]
    return _DevNgrams(
        rows, trie.suffixes[rows], histories, segments / COUNT_SCALE, history_segments / COUNT_SCALE
    )


def _make_dense(sparse: SparseCounts, length: int) -> Int64s:
    dense = np.zeros((length, sparse.counts.shape[1]), np.int64)
    dense[sparse.ids[:, 0]] = sparse.counts
    return dense


def _compute_likelihood(
    ngrams: Mapping[DiscountClass, _DevNgrams], parameters: Float64s, weights: list[Float64s]
) -> tuple[float, Float64s]:
    """Return the dev text's log-likelihood L, and its gradient in the shape of `parameters`.

    Args:
        ngrams: The dev n-grams of each class, from the unigrams up.
        parameters: A row for each of those classes.
        weights: For each order, the weight of each row of the dev text's trie.
    """
    uniform = np.array([1 / (len(weights[0]) - 1)])  # over all words but <s>
    probs_by_order = [uniform, *(np.empty(len(level)) for level in weights)]
    forward = {}
    for (discount_class, dev), row in zip(ngrams.items(), parameters, strict=True):
        freed = dev.history_segments @ row[_FREED] + row[_CONCENTRATION]
        total = (dev.history_segments @ row[_KEPT] + freed)[dev.histories]
        freed = freed[dev.histories]
        lower_probs = probs_by_order[discount_class.order - 1][dev.suffixes]
        probs = (dev.segments @ row[_KEPT] + freed * lower_probs) / total
        probs_by_order[discount_class.order][dev.rows] = probs
        forward[discount_class] = _ForwardTerms(freed, total, lower_probs, probs)
    levels = list(zip(weights, probs_by_order[1:], strict=True))
    likelihood = float(sum(weight @ np.log(probs) for weight, probs in levels))

    by_prob = [np.zeros(1), *(weight / probs for weight, probs in levels)]  # dL/dp, by order
    gradient = np.empty_like(parameters)
    for discount_class, row in zip(reversed(forward), gradient[::-1], strict=True):
        dev = ngrams[discount_class]
        terms = forward[discount_class]
        g = by_prob[discount_class.order][dev.rows] / terms.total
        by_total = np.bincount(dev.histories, g * terms.probs)  # -dL/dT(h)
        by_freed = np.bincount(dev.histories, g * terms.lower_probs) - by_total
        row[_KEPT] = g @ dev.segments - by_total @ dev.history_segments
        row[_FREED] = by_freed @ dev.history_segments
        row[_CONCENTRATION] = by_freed.sum()
        below = by_prob[discount_class.order - 1]
        below += np.bincount(dev.suffixes, g * terms.freed, len(below))
    return likelihood, gradient
