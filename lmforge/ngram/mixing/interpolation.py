"""Bayesian and linear interpolation: each source's weight at a history.

    p(w | h) = sum over sources i of  weight_i(h) p_i(w | h)
    weight_i(h)  is proportional to  prior_i P_i(h) ** power

P_i(h) is source i's probability of the history. With a power of 1, the weights are the sources'
posteriors (Allauzen and Riley, 2011), so a phrase from a small source pays that source's prior
about once. With a power of 0, the weights are constant, which is linear interpolation, and the
phrase pays on every token. The best power lies between, since a small source is too sure of what it
has seen.

A source lists only some histories, with their relative frequencies f_i. So P_i is smoothed towards
the history's suffix, with the source's unigram probability u_i for the word that is dropped:

    P_i(a h) = (1 - s) f_i(a h) + s u_i(a) P_i(h),    P_i(the empty history) = 1

Every history in this recursion ends in the same word, so one shard holds them all. The chain rule
would need the n-grams of other shards.
"""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.backoff import to_probabilities
from lmforge.ngram.model import NgramModel

DEFAULT_POWER = 0.6
SUFFIX_SHARE = 0.1  # s above; on Hong Kong queries, 0.5 is within 1% of it

_MIN_WORD_PROBABILITY = 1e-10  # a word that a source lacks must not silence it for good
_MIN_HISTORY_PROBABILITY = 1e-300


@dataclass(frozen=True)
class Interpolation:
    """The parameters of a mixture.

    Attributes:
        priors: Each source's weight at the empty history. They sum to one.
        power: From 0, for linear interpolation, to 1.
    """

    priors: tuple[float, ...]
    power: float = 0.0

    def weigh(self, log_history_probs: Float64s) -> Float64s:
        """Return the weights, from ln P_i(h). Both have the shape (sources, histories)."""
        weights = self.power * (log_history_probs - log_history_probs.max(axis=0))
        np.exp(weights, out=weights)
        weights *= np.array(self.priors)[:, None]
        weights /= weights.sum(axis=0)
        return np.asarray(weights)


def compute_word_probabilities(model: NgramModel) -> Float64s:
    """Return u_i: each word's probability as the first of a history, where <s> is as </s>."""
    probabilities = to_probabilities(model.levels[0].logprobs)
    probabilities[BOS] = probabilities[EOS]
    return np.maximum(probabilities, _MIN_WORD_PROBABILITY)


def smooth_history_probs(
    frequencies: Float64s, first_words: Float64s, suffixes: Float64s
) -> Float64s:
    """Return P_i(a h) for some histories, from their f_i(a h), u_i(a) and P_i(h)."""
    smoothed = (1 - SUFFIX_SHARE) * frequencies + SUFFIX_SHARE * first_words * suffixes
    return np.maximum(smoothed, _MIN_HISTORY_PROBABILITY)
