"""Back-off weights, and whatever else it takes for each history's probabilities to sum to one.

With both sums over the words w that are listed after h, and h' the suffix of h:

    b(h) = (1 - sum p(w | h)) / (1 - sum p(w | h'))
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Float64s, Int32s, Int64s
from lmforge.core.vocabulary import BOS, EOS, UNK
from lmforge.ngram.assemble import drop_empty_orders, select_ngrams
from lmforge.ngram.model import LOG_ZERO, Level, NgramModel

# A remainder below this is lost in the rounding of an ARPA file's numbers.
NOTHING_LEFT = 1e-7
_MAX_UNKNOWN_LOGPROB = -7.0
# A log10 back-off weight of 0 is not written, and OpenGrm then takes the history never to back off.
_NEARLY_ZERO = -1e-30


def to_probabilities(logprobs: Float32s) -> Float64s:
    """Return 10 to the power of each value, in double precision."""
    values = np.multiply(logprobs, np.log(10), dtype=np.float64)
    return np.exp(values, out=values)


def to_logprobs(values: Float64s) -> Float32s:
    """Return log10 of each value, and LOG_ZERO at the least."""
    return np.log10(np.maximum(values, 10**LOG_ZERO)).astype(np.float32)


def sum_by_group(groups: Int32s | Int64s, values: Float64s, count: int) -> Float64s:
    """Return the sum of the values in each of `count` groups, where values[i] is in groups[i]."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def compute_backoff_terms(
    level: Level, probs: Float64s, lower_probs: Float64s
) -> tuple[Float64s, Float64s]:
    """Return the numerator and the denominator of b(h), for each history of a level.

    Args:
        level: The n-grams that extend the histories.
        probs: That level's probabilities.
        lower_probs: Those of the level below, whose rows are the histories.
    """
    numerator = 1 - sum_by_group(level.histories, probs, len(lower_probs))
    denominator = 1 - sum_by_group(level.histories, lower_probs[level.suffixes], len(lower_probs))
    return numerator, denominator


def recompute_backoffs(model: NgramModel) -> NgramModel:
    """Return a model or shard with the back-off weights that make every history sum to one.

    Listed probabilities stay, unless they alone exceed one or there is no other word to take the
    remainder; then they are scaled.
    """
    lower_probs = to_probabilities(model.levels[0].logprobs)
    lower_probs[BOS] = 0
    lower_probs /= lower_probs.sum()
    levels = [replace(model.levels[0], logprobs=to_logprobs(lower_probs))]
    for level in model.levels[1:]:
        probs = to_probabilities(level.logprobs)
        numerator, denominator = compute_backoff_terms(level, probs, lower_probs)
        lists_all_words = denominator < NOTHING_LEFT
        needs_scaling = lists_all_words | (numerator < 0)
        if needs_scaling.any():
            probs /= np.where(needs_scaling, 1 - numerator, 1)[level.histories]
            level = replace(level, logprobs=to_logprobs(probs))
        ratios = np.maximum(numerator, NOTHING_LEFT**2) / np.maximum(denominator, NOTHING_LEFT)
        backoffs = to_logprobs(np.where(lists_all_words | np.isnan(ratios), 1, ratios))
        backoffs[(backoffs == 0) & (numerator < 1)] = _NEARLY_ZERO
        levels[-1] = replace(levels[-1], backoffs=backoffs)
        levels.append(level)
        lower_probs = probs
    levels[-1] = replace(levels[-1], backoffs=np.zeros(len(lower_probs), np.float32))
    return NgramModel(model.vocabulary, tuple(levels))


def add_unknown_word(model: NgramModel) -> NgramModel:
    """Give <unk>, if it has none, a probability that is too small to disturb the others."""
    unigrams, *longer = model.levels
    if unigrams.logprobs[UNK] > LOG_ZERO:
        return model
    logprobs = unigrams.logprobs.copy()
    logprobs[UNK] = logprobs[logprobs > LOG_ZERO].min(initial=_MAX_UNKNOWN_LOGPROB)
    return NgramModel(model.vocabulary, (replace(unigrams, logprobs=logprobs), *longer))


def drop_cross_sentence_ngrams(model: NgramModel, words: Bools | None = None) -> NgramModel:
    """Return the model without the n-grams that run past <s> or </s>.

    Args:
        model: Any toolkit's model.
        words: A mask over the vocabulary. N-grams with any other word go too, but for unigrams.
    """
    if words is None:
        words = np.ones(len(model.vocabulary), np.bool_)
    keep = [words]
    for below, level in pairwise(model.levels):
        may_be_extended = keep[-1] & (below.words != EOS)
        keep.append(may_be_extended[level.histories] & words[level.words] & (level.words != BOS))
    if all(mask.all() for mask in keep):
        return model
    return drop_empty_orders(select_ngrams(model, keep))
