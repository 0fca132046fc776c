"""From counts and discounts to a model, one order after another.

With K and F the sums that a history's n-grams keep and free, and h' its suffix:

    interpolating   p(w | h) = (kept(hw) + F p(w | h')) / (K + F)
    backing off     p(w | h) = kept(hw) / (K + F), and the words not seen after h share the rest

An n-gram that is cut off, for its count or for lack of support, frees all that it has.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Float64s, Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.jit import AHEAD, prefetch
from lmforge.core.threads import map_in_parallel
from lmforge.core.vocabulary import BOS
from lmforge.ngram.counting.counts import Counts, OrderCounts
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.estimation.discounts import (
    ADJUSTED_COUNTS,
    DISCOUNT,
    DISCOUNTED_COUNT,
    KNOTS,
    REPEATS,
    Discount,
    DiscountClass,
    split_by_class,
    split_into_segments,
)
from lmforge.ngram.model import LOG_ZERO, Level, NgramModel

_BLOCK = 1 << 16  # rows smoothed at a time, so that their histories' sums stay in the cache
_LAST = int(KNOTS[-1])
# Backing off to less than this would magnify rounding errors, so such a history interpolates.
MIN_UNSEEN = 1e-3
_NEARLY_ONE = 1 - 1e-7
_NO_REPEATS = np.empty(0, np.int64)


def smooth(
    counts: Counts, discounts: Mapping[DiscountClass, Discount], config: EstimationConfig
) -> NgramModel:
    """The model with a row for every n-gram counted, even one that is cut off."""
    # Below the unigrams lies the uniform distribution over all words but <s>.
    probabilities = [np.array([1 / (len(config.vocabulary) - 1)], np.float32)]
    backoffs = []
    for order, level in enumerate(counts, 1):
        backoffs.append(np.ones_like(probabilities[-1]))
        probabilities.append(
            _smooth_level(level, order, discounts, config, probabilities[-1], backoffs[-1])
        )
    pieces = [
        values[start : start + _BLOCK]
        for values in probabilities + backoffs
        for start in range(0, len(values), _BLOCK)
    ]
    map_in_parallel(lambda piece: np.log10(piece, out=piece), pieces)
    probabilities[1][BOS] = LOG_ZERO
    backoffs.append(np.zeros(len(probabilities[-1]), np.float32))
    levels = (
        Level(level.grams.histories, level.grams.suffixes, level.grams.words, logprobs, weights)
        for level, logprobs, weights in zip(counts, probabilities[1:], backoffs[1:], strict=True)
    )
    return NgramModel(config.vocabulary, tuple(levels))


def _smooth_level(
    level: OrderCounts,
    order: int,
    discounts: Mapping[DiscountClass, Discount],
    config: EstimationConfig,
    lower: Float32s,
    backoffs: Float32s,
) -> Float32s:
    grams = level.grams
    probabilities = np.empty(len(grams), np.float32)
    adjusted_counts = level.counts if config.backs_off else level.adjusted_counts
    # Every word of the vocabulary keeps its count, so the threshold starts at the bigrams.
    listed = level.reaches(config.cutoff(order)) if order > 1 else np.ones(len(grams), np.bool_)
    jobs = []
    for kind, start, stop in split_by_class(grams, order):
        curves = _tabulate(discounts[kind])
        for rows in _blocks(grams.histories, start, stop):
            repeats = _NO_REPEATS if level.repeats is None else level.repeats[rows]
            tallies = listed[rows], adjusted_counts[rows], repeats
            method = curves, discounts[kind].concentration, config.backs_off
            links = grams.histories[rows], grams.suffixes[rows], lower
            jobs.append(partial(_smooth, *tallies, *method, *links, probabilities[rows], backoffs))
    map_in_parallel(lambda job: job(), jobs)
    return probabilities


def _tabulate(discount: Discount) -> Float64s:
    """The curves at each whole number, as [ADJUSTED_COUNTS or REPEATS, number, DISCOUNTED_COUNT or
    DISCOUNT].
    """
    lengths = np.array(list(split_into_segments(np.arange(_LAST + 2) * COUNT_SCALE))) / COUNT_SCALE
    return np.ascontiguousarray((discount.slopes @ lengths).transpose(1, 2, 0))


def _blocks(contexts: Int32s, start: int, stop: int) -> Iterator[slice]:
    """The rows from `start` to `stop`, in blocks that part no history."""
    cuts = np.searchsorted(contexts, contexts[start:stop:_BLOCK]).tolist()
    return (slice(first, last) for first, last in pairwise([*cuts, stop]) if first < last)


@kernel
def _smooth(
    listed: Bools,
    adjusted_counts: Int64s,
    repeats: Int64s,
    curves: Float64s,
    concentration: float,
    backs_off: bool,
    contexts: Int32s,
    suffixes: Int32s,
    lower: Float32s,
    probabilities: Float32s,
    backoffs: Float32s,
) -> None:
    """Fill in the probabilities of a block of rows, and their histories' back-off weights.

    `lower` and `backoffs` cover the whole level below. Neither is a logarithm yet.
    """

    def split(tally: int, curve: int) -> tuple[float, float]:
        x = tally * (1 / COUNT_SCALE)
        whole = np.uint64(min(x, _LAST))
        above, part = whole + np.uint64(1), x - np.int64(whole)
        kept, freed = curves[curve, whole, DISCOUNTED_COUNT], curves[curve, whole, DISCOUNT]
        return (
            kept + part * (curves[curve, above, DISCOUNTED_COUNT] - kept),
            freed + part * (curves[curve, above, DISCOUNT] - freed),
        )

    first = contexts[0]
    sums = np.zeros((contexts[-1] - first + 1, 3))  # kept, freed, and lower probability covered
    shares = np.empty(len(contexts))
    for row in range(len(contexts)):
        if row + AHEAD < len(suffixes):
            prefetch(lower, suffixes[row + AHEAD])
        probabilities[row] = lower[np.uint32(suffixes[row])]
    for row in range(len(contexts)):
        kept, freed = split(adjusted_counts[row], ADJUSTED_COUNTS)
        if len(repeats):
            more = split(repeats[row], REPEATS)
            kept, freed = kept + more[0], freed + more[1]
        if not listed[row]:
            kept, freed = 0.0, kept + freed
        history = np.uint32(contexts[row] - first)
        shares[row] = kept
        sums[history, 0] += kept
        sums[history, 1] += freed
        if backs_off and kept > 0:
            sums[history, 2] += probabilities[row]

    for index in range(len(sums)):
        kept, freed, unseen = sums[index, 0], sums[index, 1] + concentration, 1 - sums[index, 2]
        if freed < 1e-9:  # Katz frees nothing of large counts; like SRILM, add one to the history
            freed = 1.0
        scale = 1 / (kept + freed)
        exclusive = backs_off and unseen >= MIN_UNSEEN
        backoffs[first + index] = freed * scale / unseen if exclusive else freed * scale
        if kept > 0 and backoffs[first + index] == 1:  # ARPA would omit it, and OpenGrm needs it
            backoffs[first + index] = _NEARLY_ONE
        sums[index, 0], sums[index, 1] = scale, 0.0 if exclusive else freed * scale

    for row in range(len(contexts)):
        history = np.uint32(contexts[row] - first)
        weight = sums[history, 1] if shares[row] > 0 else backoffs[contexts[row]]
        probabilities[row] = shares[row] * sums[history, 0] + weight * probabilities[row]
