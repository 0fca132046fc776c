"""Tell apart the words that the training text lacks, by their frequencies elsewhere."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lmforge.ngram.backoff import to_logprobs, to_probabilities
from lmforge.ngram.model import NgramModel

_TOLERANCE = 0.01  # in log10: a word this near the lowest probability counts as unseen


def share_among_unseen(model: NgramModel, counts: Mapping[str, float]) -> NgramModel:
    """Return the model with its unseen words' probability shared out in proportion to `counts`.

    Smoothing gives all unseen words the same, lowest probability. They are in no longer n-gram and
    keep their total, so no back-off weight changes. A word without a count stays as it is.
    """
    unigrams, *longer = model.levels
    weights = np.array([counts.get(word, 0.0) for word in model.vocabulary.words])
    if longer:
        weights[longer[0].words] = 0
    lowest = unigrams.logprobs[weights > 0].min(initial=0)
    unseen = (weights > 0) & (unigrams.logprobs < lowest + _TOLERANCE)
    if not unseen.any():
        return model
    shares = weights[unseen] / weights[unseen].sum()
    logprobs = unigrams.logprobs.copy()
    logprobs[unseen] = to_logprobs(to_probabilities(logprobs[unseen]).sum() * shares)
    return NgramModel(model.vocabulary, (replace(unigrams, logprobs=logprobs), *longer))
