"""Mix whole models that come with no counts, such as other toolkits' ARPA files."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lmforge.ngram.history_probs import estimate_by_chain_rule
from lmforge.ngram.mixing.fit import (
    compute_mixture_perplexity,
    fit_bayesian,
    fit_linear_weights,
    score_tokens,
)
from lmforge.ngram.mixing.interpolation import DEFAULT_POWER, Interpolation
from lmforge.ngram.mixing.merge import merge_sources
from lmforge.ngram.mixing.remap import unify_vocabularies
from lmforge.ngram.model import NgramModel
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.sentences import Sentences


class MixedModel(NamedTuple):
    """A merged model, its parameters, and the exact mixture's perplexity on any dev text."""

    model: NgramModel
    interpolation: Interpolation
    exact_perplexity: float | None


def mix_models(
    models: Sequence[NgramModel],
    weights: Sequence[float] | None,
    dev: Sentences | None = None,
    bayesian: bool = True,
) -> MixedModel:
    """Return the mixture of models of any orders and vocabularies.

    Args:
        models: The sources. Their histories' probabilities are estimated by the chain rule.
        weights: The priors, at any scale. With None they are fitted on `dev`, or else equal.
        dev: Text on which to fit the power, and the priors if they are not given.
        bayesian: Whether to interpolate by Bayes' rule, or else linearly.

    Raises:
        UserError: If the dev text has no word that a model knows.
    """
    sources = [
        Shard(model, estimate_by_chain_rule(model) if bayesian else ())
        for model in unify_vocabularies(models)
    ]
    priors = np.array(weights or [1] * len(models), float)
    priors /= priors.sum()
    interpolation = Interpolation(tuple(priors.tolist()), DEFAULT_POWER if bayesian else 0.0)
    perplexity = None
    if dev:
        [scores] = score_tokens(sources, [dev], max(source.model.order for source in sources))
        if weights is None:
            priors = fit_linear_weights(scores, dev)
            interpolation = Interpolation(tuple(priors.tolist()))
        if bayesian:
            interpolation = fit_bayesian(scores, dev, priors, np.full(len(models), weights is None))
        perplexity = compute_mixture_perplexity(scores, interpolation, dev)
    merged, _ = merge_sources(sources, interpolation)
    return MixedModel(merged.model, interpolation, perplexity)
