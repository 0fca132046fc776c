"""Interpolate models of different units: P(sentence) = sum of weight * P_model(sentence).

Each model is a distribution over sentences, so this is one too, and its perplexity is a true one.
"""

from collections.abc import Sequence

import numpy as np

from lmforge.core.arrays import Float64s, Int64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.mixing.fit import fit_weights_by_em


def fit_sentence_weights(totals: Sequence[Float64s], counts: Int64s | None = None) -> Float64s:
    """Return the weights that make dev sentences likeliest, from each model's log10 totals.

    Sentences that some model has NaN for, as `ScoredText.totals` has for OOVs, are left out.
    """
    matrix = np.array(totals)
    usable = ~np.isnan(matrix).any(axis=0)
    weights = np.ones(matrix.shape[1]) if counts is None else counts / COUNT_SCALE
    matrix = matrix[:, usable]
    return fit_weights_by_em(10 ** (matrix - matrix.max(axis=0)), weights[usable])


def combine(totals: Sequence[Float64s], weights: Sequence[float] | Float64s) -> Float64s:
    """Return the combination's log10 probability of each sentence."""
    matrix = np.array(totals)
    best = matrix.max(axis=0)
    combined: Float64s = best + np.log10(np.asarray(weights) @ 10 ** (matrix - best))
    return combined
