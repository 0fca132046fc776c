"""Turn counts and discounts into a model, one order after another from the unigrams up.

Input: complete counts, sorted by (history, word), and a discount for each class.
Output: a model with the same rows.

Let K(h) and F(h) be the sums that the n-grams after h keep and free (see `discounts`), where F
includes the concentration. With h' the suffix of h:

    interpolating   p(w | h) = (kept(h w) + F(h) p(w | h')) / (K(h) + F(h))
    backing off     p(w | h) = kept(h w) / (K(h) + F(h)), and the other words share the rest

An n-gram that is cut off, for its count or for lack of support, frees all that it has.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Float64s, Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.jit import AHEAD, prefetch
from lmforge.core.threads import map_in_parallel
from lmforge.core.vocabulary import BOS
from lmforge.ngram.counting.counts import OrderCounts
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
_LAST_KNOT = int(KNOTS[-1])
# Backing off to less than this would magnify rounding errors, so such a history interpolates.
MIN_UNSEEN = 1e-3
_NEARLY_ONE = 1 - 1e-7
_NO_REPEATS = np.empty(0, np.int64)
# The columns of `_smooth`'s sums for each history. COVERED is the lower order's probability of the
# listed words. Once they are summed, the first two make way for what each row is multiplied by.
_KEPT, _FREED, _COVERED = range(3)
_SCALE, _LOWER_WEIGHT = range(2)


def smooth(
    counts: Iterable[OrderCounts],
    discounts: Mapping[DiscountClass, Discount],
    config: EstimationConfig,
) -> NgramModel:
    """Return the model with a row for every n-gram that was counted, even one that is cut off."""
    # Below the unigrams lies the uniform distribution over all words but <s>.
    probabilities = [np.array([1 / (len(config.vocabulary) - 1)], np.float32)]
    backoffs = []
    tries = []
    for order, level in enumerate(counts, 1):
        tries.append(level.trie)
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
        Level(trie.histories, trie.suffixes, trie.words, logprobs, weights)
        for trie, logprobs, weights in zip(tries, probabilities[1:], backoffs[1:], strict=True)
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
    """Return one order's probabilities, and fill in `backoffs`, those of the order below."""
    trie = level.trie
    probabilities = np.empty(len(trie), np.float32)
    adjusted_counts = level.counts if config.backs_off else level.adjusted_counts
    # Every word of the vocabulary keeps its count, so the threshold starts at the bigrams.
    min_count = config.get_min_count(order)
    listed = level.reaches(min_count) if order > 1 else np.ones(len(trie), np.bool_)
    jobs = []
    for discount_class, start, stop in split_by_class(trie, order):
        curves = _tabulate(discounts[discount_class])
        for rows in _split_into_blocks(trie.histories, start, stop):
            job = partial(
                _smooth,
                listed=listed[rows],
                adjusted_counts=adjusted_counts[rows],
                repeats=_NO_REPEATS if level.repeats is None else level.repeats[rows],
                curves=curves,
                concentration=discounts[discount_class].concentration,
                backs_off=config.backs_off,
                histories=trie.histories[rows],
                suffixes=trie.suffixes[rows],
                lower=lower,
                probabilities=probabilities[rows],
                backoffs=backoffs,
            )
            jobs.append(job)
    map_in_parallel(lambda job: job(), jobs)
    return probabilities


def _tabulate(discount: Discount) -> Float64s:
    """Return the curves' values at each whole number, up to one past the last knot.

    The result is indexed by [ADJUSTED_COUNTS or REPEATS, number, DISCOUNTED_COUNT or DISCOUNT].
    """
    numbers = np.arange(_LAST_KNOT + 2) * COUNT_SCALE
    lengths = np.array(list(split_into_segments(numbers))) / COUNT_SCALE
    return np.ascontiguousarray((discount.slopes @ lengths).transpose(1, 2, 0))


def _split_into_blocks(histories: Int32s, start: int, stop: int) -> Iterator[slice]:
    """Return the rows from `start` to `stop`, in blocks that each hold whole histories."""
    cuts = np.searchsorted(histories, histories[start:stop:_BLOCK]).tolist()
    return (slice(first, last) for first, last in pairwise([*cuts, stop]) if first < last)


@kernel
def _smooth(
    listed: Bools,
    adjusted_counts: Int64s,
    repeats: Int64s,
    curves: Float64s,
    concentration: float,
    backs_off: bool,
    histories: Int32s,
    suffixes: Int32s,
    lower: Float32s,
    probabilities: Float32s,
    backoffs: Float32s,
) -> None:
    """Fill in the probabilities of a block of rows, and their histories' back-off weights.

    `lower` and `backoffs` cover the whole level below. Neither is a logarithm yet. Indices are
    cast as `core.arrays` explains.
    """

    def split(count: int, curve: int) -> tuple[float, float]:
        """Return what a count keeps and frees, by interpolating between whole numbers."""
        x = count * (1 / COUNT_SCALE)
        whole = np.uint64(min(x, _LAST_KNOT))
        above = whole + np.uint64(1)
        fraction = x - np.int64(whole)
        kept = curves[curve, whole, DISCOUNTED_COUNT]
        freed = curves[curve, whole, DISCOUNT]
        return (
            kept + fraction * (curves[curve, above, DISCOUNTED_COUNT] - kept),
            freed + fraction * (curves[curve, above, DISCOUNT] - freed),
        )

    first = histories[0]
    sums = np.zeros((histories[-1] - first + 1, 3))
    kept_by_row = np.empty(len(histories))
    for row in range(len(histories)):
        if row + AHEAD < len(suffixes):
            prefetch(lower, suffixes[row + AHEAD])
        probabilities[row] = lower[np.uint32(suffixes[row])]
    for row in range(len(histories)):
        kept, freed = split(adjusted_counts[row], ADJUSTED_COUNTS)
        if len(repeats):
            more_kept, more_freed = split(repeats[row], REPEATS)
            kept += more_kept
            freed += more_freed
        if not listed[row]:
            freed += kept
            kept = 0.0
        history = np.uint32(histories[row] - first)
        kept_by_row[row] = kept
        sums[history, _KEPT] += kept
        sums[history, _FREED] += freed
        if backs_off and kept > 0:
            sums[history, _COVERED] += probabilities[row]

    for index in range(len(sums)):
        kept = sums[index, _KEPT]
        freed = sums[index, _FREED] + concentration
        unseen = 1 - sums[index, _COVERED]
        if freed < 1e-9:  # Katz frees nothing of large counts; like SRILM, add one to the history
            freed = 1.0
        scale = 1 / (kept + freed)
        skips_lower = backs_off and unseen >= MIN_UNSEEN
        backoffs[first + index] = freed * scale / unseen if skips_lower else freed * scale
        if kept > 0 and backoffs[first + index] == 1:  # ARPA would omit it, and OpenGrm needs it
            backoffs[first + index] = _NEARLY_ONE
        sums[index, _SCALE] = scale
        sums[index, _LOWER_WEIGHT] = 0.0 if skips_lower else freed * scale

    for row in range(len(histories)):
        history = np.uint32(histories[row] - first)
        weight = sums[history, _LOWER_WEIGHT] if kept_by_row[row] > 0 else backoffs[histories[row]]
        probabilities[row] = kept_by_row[row] * sums[history, _SCALE] + weight * probabilities[row]
