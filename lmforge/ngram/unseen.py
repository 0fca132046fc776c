"""Tell apart the words that the training text lacks, by their frequencies elsewhere."""

from collections.abc import Container, Mapping
from dataclasses import replace

import numpy as np

from lmforge.ngram.backoff import recompute_backoffs, to_logprobs, to_probabilities
from lmforge.ngram.model import NgramModel

_TOLERANCE = 0.01  # in log10: a word this near the lowest probability counts as unseen


def share_unseen_probability(
    model: NgramModel, counts: Mapping[str, float], seen: Container[str]
) -> NgramModel:
    """Return the model with its unseen words' probability shared out in proportion to `counts`.

    Smoothing gives all unseen words the same, lowest probability. Seen words take their share of
    it too. Otherwise, once the common words had been seen, it would all go to the rare ones.

    Args:
        model: A whole model.
        counts: The words' counts elsewhere. A word without one stays as it is.
        seen: The words of the training text.
    """
    unigrams, *longer = model.levels
    weights = np.array([counts.get(word, 0.0) for word in model.vocabulary.words])
    unseen = (weights > 0) & np.array([word not in seen for word in model.vocabulary.words])
    if longer:
        unseen[longer[0].words] = False
    unseen &= unigrams.logprobs < unigrams.logprobs[unseen].min(initial=0) + _TOLERANCE
    if not unseen.any():
        return model
    probabilities = to_probabilities(unigrams.logprobs)
    freed = probabilities[unseen].sum()
    probabilities[unseen] = 0
    probabilities += freed * weights / weights.sum()
    unigrams = replace(unigrams, logprobs=to_logprobs(probabilities))
    return recompute_backoffs(NgramModel(model.vocabulary, (unigrams, *longer)))
