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
from lmforge.core.threads import map_in_parallel
from lmforge.ngram.assemble import drop_empty_orders, select_ngrams
from lmforge.ngram.backoff import recompute_backoffs, to_probabilities
from lmforge.ngram.model import HistoryProbs, NgramModel
from lmforge.ngram.pruning.candidates import (
    build_candidate_trie,
    choose_cutoff,
    compute_score_histogram,
    mark_ngrams,
    select_candidates,
)
from lmforge.ngram.pruning.expectations import (
    Expectations,
    PruningTarget,
    compute_expectations,
    gather_target,
)
from lmforge.ngram.pruning.reestimate import (
    Reestimation,
    compute_pruning_losses,
    make_reestimated_model,
    reestimate,
)
from lmforge.ngram.pruning.stolcke import check_size, top_k_mask
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.sentences import Sentences

# A round drops this share of the way to a size a little under the target, so rounds get gentler.
_ROUND = 0.3
_AIM = 0.85
# In a deep model few n-grams are free to go at a time, and the good ones among them must stay.
_MAX_SHARE_OF_PRUNABLE = 0.4
_STEPS_PER_ROUND = 1
_FINAL_STEPS = 6


def prune(
    model: NgramModel, history_probs: HistoryProbs, size: int, keep: Sentences | None = None
) -> NgramModel:
    """Exactly `size` n-grams, among them all those in `keep`. A smaller model stays as it is."""
    if model.size <= size:
        return model
    check_size(size, model.vocabulary)
    whole = Shard(model, history_probs)
    cutoff = choose_cutoff(compute_score_histogram(whole), size)
    ngrams = build_candidate_trie(model.vocabulary, [select_candidates(whole, cutoff, keep)])
    return prune_candidates(ngrams, [compute_expectations(whole, ngrams)], size, keep)


def prune_candidates(
    ngrams: NgramModel, parts: Iterable[Expectations], size: int, keep: Sentences | None = None
) -> NgramModel:
    """The pruned model, from the outline of the candidates and every shard's evidence."""
    check_size(size, ngrams.vocabulary)
    target = gather_target(ngrams, parts)
    if ngrams.size <= size:
        return recompute_backoffs(drop_empty_orders(target.model))
    required = mark_ngrams(ngrams, keep)
    required[0][:] = True
    if size < (least := sum(map(np.count_nonzero, required))):
        raise UserError(
            f"a size of {size:,} cannot hold the vocabulary and the names that must be kept; "
            f"the smallest possible size is {least}"
        )
    values = [to_probabilities(level.logprobs) for level in target.model.levels]
    while (current := target.model.size) > size:
        fitted = reestimate(target, values, _STEPS_PER_ROUND)
        ranks = _ranks(target, fitted, required)
        prunable = sum(int(np.count_nonzero(rank < np.inf)) for rank in ranks)
        step = min(_ROUND * (current - _AIM * size), _MAX_SHARE_OF_PRUNABLE * prunable)
        drop = min(current - size, math.ceil(step))
        kept = top_k_mask(ranks, current - drop)
        history_probs = [target.history_probs[0], *_rows(target.history_probs[1:], kept)]
        target = PruningTarget(
            select_ngrams(target.model, kept), _rows(target.expected_counts, kept), history_probs
        )
        values, required = _rows(fitted.probabilities, kept), _rows(required, kept)
    return drop_empty_orders(
        make_reestimated_model(target, reestimate(target, values, _FINAL_STEPS))
    )


def _ranks(target: PruningTarget, fitted: Reestimation, required: list[Bools]) -> list[Float64s]:
    """What each row is worth. One that is required, or that a longer one needs, cannot go yet."""
    levels = target.model.levels
    losses = map_in_parallel(partial(compute_pruning_losses, target, fitted), range(1, len(levels)))
    ranks = [np.full(len(levels[0]), np.inf), *losses]
    for index in range(1, len(levels)):
        ranks[index][required[index]] = np.inf
        ranks[index - 1][levels[index].histories] = np.inf
        ranks[index - 1][levels[index].suffixes] = np.inf
    return ranks


def _rows(columns: list[Any], kept: list[Bools]) -> list[Any]:
    return [column[rows] for column, rows in zip(columns, kept, strict=False)]
