"""Pruning with re-estimation, for a whole model or for one in shards.

Shards nominate candidates (candidates.py) and say what they expect of them (expectations.py). Here
the candidates are cut down in rounds, with the model fitted anew after each (reestimate.py).
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from lmforge.core.arrays import Bools, Float64s
from lmforge.core.errors import UserError
from lmforge.core.threads import in_parallel
from lmforge.ngram.assemble import subset, trimmed
from lmforge.ngram.backoff import normalised, probabilities
from lmforge.ngram.model import Masses, Model
from lmforge.ngram.pruning.candidates import (
    candidates,
    cutoff_for,
    ngrams_of,
    outline,
    score_histogram,
)
from lmforge.ngram.pruning.expectations import Evidence, Target, evidence, gathered
from lmforge.ngram.pruning.reestimate import Fit, fit, fitted_model, pruning_losses
from lmforge.ngram.pruning.stolcke import best, check_size
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.sentences import Sentences

# A round drops this share of the way to a size a little under the target, so rounds get gentler.
_ROUND = 0.3
_AIM = 0.85
# In a deep model few n-grams are free to go at a time, and the good ones among them must stay.
_MOST_OF_PRUNABLE = 0.4
_STEPS_PER_ROUND = 1
_FINAL_STEPS = 6


def prune(model: Model, masses: Masses, size: int, keep: Sentences | None = None) -> Model:
    """Exactly `size` n-grams, among them all those in `keep`. A smaller model stays as it is."""
    if model.size <= size:
        return model
    check_size(size, model.vocabulary)
    whole = Shard(model, masses)
    cutoff = cutoff_for(score_histogram(whole), size)
    ngrams = outline(model.vocabulary, [candidates(whole, cutoff, keep)])
    return finish(ngrams, [evidence(whole, ngrams)], size, keep)


def finish(
    ngrams: Model, parts: Iterable[Evidence], size: int, keep: Sentences | None = None
) -> Model:
    """The pruned model, from the outline of the candidates and every shard's evidence."""
    check_size(size, ngrams.vocabulary)
    target = gathered(ngrams, parts)
    if ngrams.size <= size:
        return normalised(trimmed(target.model))
    required = ngrams_of(ngrams, keep)
    required[0][:] = True
    if size < (least := sum(map(np.count_nonzero, required))):
        raise UserError(
            f"a size of {size:,} cannot hold the vocabulary and the names that must be kept; "
            f"the smallest possible size is {least}"
        )
    values = [probabilities(level.logprobs) for level in target.model.levels]
    while (current := target.model.size) > size:
        fitted = fit(target, values, _STEPS_PER_ROUND)
        ranks = _ranks(target, fitted, required)
        prunable = sum(int(np.count_nonzero(rank < np.inf)) for rank in ranks)
        step = min(_ROUND * (current - _AIM * size), _MOST_OF_PRUNABLE * prunable)
        drop = min(current - size, math.ceil(step))
        kept = best(ranks, current - drop)
        masses = [target.masses[0], *_rows(target.masses[1:], kept)]
        target = Target(subset(target.model, kept), _rows(target.joints, kept), masses)
        values, required = _rows(fitted.probabilities, kept), _rows(required, kept)
    return trimmed(fitted_model(target, fit(target, values, _FINAL_STEPS)))


def _ranks(target: Target, fitted: Fit, required: list[Bools]) -> list[Float64s]:
    """What each row is worth. One that is required, or that a longer one needs, cannot go yet."""
    levels = target.model.levels
    losses = in_parallel(partial(pruning_losses, target, fitted), range(1, len(levels)))
    ranks = [np.full(len(levels[0]), np.inf), *losses]
    for index in range(1, len(levels)):
        ranks[index][required[index]] = np.inf
        ranks[index - 1][levels[index].contexts] = np.inf
        ranks[index - 1][levels[index].suffixes] = np.inf
    return ranks


def _rows(columns: list[Any], kept: list[Bools]) -> list[Any]:
    return [column[rows] for column, rows in zip(columns, kept, strict=False)]
