"""Back-off weights, and whatever else it takes for each history to sum to one."""

from dataclasses import replace

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Float64s, Int32s
from lmforge.core.vocabulary import BOS, EOS, UNK
from lmforge.ngram.assemble import drop_empty_orders, select_ngrams
from lmforge.ngram.model import LOG_ZERO, Level, NgramModel

# A remainder below this is lost in the rounding of an ARPA file's numbers.
NOTHING_LEFT = 1e-7
_UNSEEN_WORD = -7.0
# A back-off of 0 is not written, and OpenGrm then takes the history never to back off.
_NEARLY_ZERO = -1e-30


def to_probabilities(logprobs: Float32s) -> Float64s:
    values = np.multiply(logprobs, np.log(10), dtype=np.float64)
    return np.exp(values, out=values)


def to_logprobs(values: Float64s) -> Float32s:
    return np.log10(np.maximum(values, 10**LOG_ZERO)).astype(np.float32)


def sum_by_group(groups: Int32s, values: Float64s, count: int) -> Float64s:
    """The sum of the values in each of `count` groups."""
    return np.bincount(groups, values, count).astype(np.float64, copy=False)


def compute_backoff_terms(
    level: Level, own: Float64s, lower: Float64s
) -> tuple[Float64s, Float64s]:
    """What each history's listed words leave to the others: in it, and in its back-off history.

    `own` holds the level's probabilities, and `lower` those of the level below.
    """
    backoff_numerator = 1 - sum_by_group(level.histories, own, len(lower))
    return backoff_numerator, 1 - sum_by_group(level.histories, lower[level.suffixes], len(lower))


def recompute_backoffs(model: NgramModel) -> NgramModel:
    """With back-off weights that make every history sum to one. It works on shards too.

    Listed probabilities stay, unless they alone exceed one or there is no other word to take the
    remainder; then they are scaled.
    """
    lower = to_probabilities(model.levels[0].logprobs)
    lower[BOS] = 0
    lower /= lower.sum()
    levels = [replace(model.levels[0], logprobs=to_logprobs(lower))]
    for level in model.levels[1:]:
        own = to_probabilities(level.logprobs)
        backoff_numerator, backoff_denominator = compute_backoff_terms(level, own, lower)
        full = backoff_denominator < NOTHING_LEFT
        if (scaled := full | (backoff_numerator < 0)).any():
            own /= np.where(scaled, 1 - backoff_numerator, 1)[level.histories]
            level = replace(level, logprobs=to_logprobs(own))
        ratios = np.maximum(backoff_numerator, NOTHING_LEFT**2) / np.maximum(
            backoff_denominator, NOTHING_LEFT
        )
        backoffs = to_logprobs(np.where(full | np.isnan(ratios), 1, ratios))
        backoffs[(backoffs == 0) & (backoff_numerator < 1)] = _NEARLY_ZERO
        levels[-1] = replace(levels[-1], backoffs=backoffs)
        levels.append(level)
        lower = own
    levels[-1] = replace(levels[-1], backoffs=np.zeros(len(lower), np.float32))
    return NgramModel(model.vocabulary, tuple(levels))


def add_unknown_word(model: NgramModel) -> NgramModel:
    """If the vocabulary was closed, give <unk> a probability too small to disturb the others."""
    unigrams, *longer = model.levels
    if unigrams.logprobs[UNK] > LOG_ZERO:
        return model
    logprobs = unigrams.logprobs.copy()
    logprobs[UNK] = logprobs[logprobs > LOG_ZERO].min(initial=_UNSEEN_WORD)
    return NgramModel(model.vocabulary, (replace(unigrams, logprobs=logprobs), *longer))


def drop_cross_sentence_ngrams(model: NgramModel, words: Bools | None = None) -> NgramModel:
    """Without n-grams that run past <s> or </s>, nor longer ones with a word outside `words`."""
    keep = [np.ones(len(model.vocabulary), np.bool_) if words is None else words]
    for below, level in zip(model.levels, model.levels[1:], strict=False):
        open_ended = keep[-1] & (below.words != EOS)
        keep.append(open_ended[level.histories] & keep[0][level.words] & (level.words != BOS))
    return (
        model
        if all(marks.all() for marks in keep)
        else drop_empty_orders(select_ngrams(model, keep))
    )
