"""Words that the training text lacks, told apart by frequencies from elsewhere."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lmforge.ngram.backoff import to_logprobs, to_probabilities
from lmforge.ngram.model import NgramModel

_ALIKE = 0.01  # in log10


def share_among_unseen(model: NgramModel, counts: Mapping[str, float]) -> NgramModel:
    """Share out by `counts` what the model gives evenly to those of these words that it never saw.

    They are in no longer n-gram and keep their total, so no back-off weight changes.
    """
    unigrams, *longer = model.levels
    weights = np.array([counts.get(word, 0.0) for word in model.vocabulary.words])
    for bigrams in longer[:1]:
        weights[bigrams.words] = 0
    least = unigrams.logprobs[weights > 0].min(initial=0)
    if not (unseen := (weights > 0) & (unigrams.logprobs < least + _ALIKE)).any():
        return model
    logprobs, shares = unigrams.logprobs.copy(), weights[unseen] / weights[unseen].sum()
    logprobs[unseen] = to_logprobs(to_probabilities(logprobs[unseen]).sum() * shares)
    return NgramModel(model.vocabulary, (replace(unigrams, logprobs=logprobs), *longer))
