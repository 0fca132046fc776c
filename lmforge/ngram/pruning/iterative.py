"""Prune a model to a size, and re-estimate what stays.

Input: a model with its history probabilities, whole or in shards.
Output: a whole model of exactly that size.

Shards nominate n-grams (`candidates`) and say what they expect of them (`expectations`). Here the
candidates are cut down in rounds, and the model is fitted again after each (`reestimate`).
"""

import math
from collections.abc import Callable, Iterable
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from lmforge.core.arrays import Bools, Float64s
from lmforge.core.errors import UserError
from lmforge.core.threads import map_in_parallel
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.assemble import drop_empty_orders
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
_SHARE_PER_ROUND = 0.3
_AIM = 0.85
# In a deep model few n-grams are free to go at a time, and the good ones among them must stay.
_MAX_SHARE_OF_PRUNABLE = 0.4
_STEPS_PER_ROUND = 1
_FINAL_STEPS = 6


def prune(
    model: NgramModel, history_probs: HistoryProbs, size: int, keep: Sentences | None = None
) -> NgramModel:
    """Return the model of `size` n-grams that is closest to this one. A smaller one stays as it is.

    Args:
        model: The unpruned model.
        history_probs: How common each of its histories is.
        size: The number of n-grams to keep, of all orders together.
        keep: Sentences whose n-grams must stay.

    Raises:
        UserError: The vocabulary and `keep` need more than `size` n-grams.
    """
    if model.size <= size:
        return model
    whole = Shard(model, history_probs)
    candidate_trie = choose_candidates(lambda step: [step(whole)], model.vocabulary, size, keep)
    expectations = compute_expectations(whole, candidate_trie)
    return prune_candidates(candidate_trie, [expectations], size, keep)


def choose_candidates(
    map_shards: Callable[[Callable[[Shard], Any]], Iterable[Any]],
    vocabulary: Vocabulary,
    size: int,
    keep: Sentences | None = None,
) -> NgramModel:
    """Return the candidate trie for pruning a model, wherever its shards are.

    Args:
        map_shards: Gives a function's value for each shard of the model.
        vocabulary: The model's words.
        size: As in `prune`.
        keep: As in `prune`.
    """
    check_size(size, vocabulary)
    histogram = reduce(add, map_shards(compute_score_histogram))
    select = partial(select_candidates, cutoff=choose_cutoff(histogram, size), keep=keep)
    return build_candidate_trie(vocabulary, map_shards(select))


def prune_candidates(
    candidate_trie: NgramModel,
    parts: Iterable[Expectations],
    size: int,
    keep: Sentences | None = None,
) -> NgramModel:
    """Return the pruned model, given the candidate trie and every shard's expectations of it.

    The other arguments, and the error, are as in `prune`.
    """
    check_size(size, candidate_trie.vocabulary)
    target = gather_target(candidate_trie, parts)
    if candidate_trie.size <= size:
        return recompute_backoffs(drop_empty_orders(target.model))
    required = mark_ngrams(candidate_trie, keep)
    required[0][:] = True
    min_size = sum(map(np.count_nonzero, required))
    if size < min_size:
        raise UserError(
            f"a size of {size:,} cannot hold the vocabulary and the names that must be kept; "
            f"the smallest possible size is {min_size}"
        )

    probabilities = [to_probabilities(level.logprobs) for level in target.model.levels]
    while target.model.size > size:
        fitted = reestimate(target, probabilities, _STEPS_PER_ROUND)
        losses = _compute_losses(target, fitted, required)
        kept = top_k_mask(losses, _choose_next_size(target.model.size, size, losses))
        target = target.select(kept)
        probabilities = [
            probs[mask] for probs, mask in zip(fitted.probabilities, kept, strict=True)
        ]
        required = [marks[mask] for marks, mask in zip(required, kept, strict=True)]
    fitted = reestimate(target, probabilities, _FINAL_STEPS)
    return drop_empty_orders(make_reestimated_model(target, fitted))


def _choose_next_size(current: int, size: int, losses: list[Float64s]) -> int:
    """Return how many n-grams this round leaves."""
    prunable = sum(int(np.count_nonzero(level < np.inf)) for level in losses)
    step = min(_SHARE_PER_ROUND * (current - _AIM * size), _MAX_SHARE_OF_PRUNABLE * prunable)
    return max(size, current - math.ceil(step))


def _compute_losses(
    target: PruningTarget, fitted: Reestimation, required: list[Bools]
) -> list[Float64s]:
    """Return what each row is worth: infinity if it is required, or if a longer one needs it."""
    levels = target.model.levels
    longer = map_in_parallel(partial(compute_pruning_losses, target, fitted), range(1, len(levels)))
    losses = [np.full(len(levels[0]), np.inf), *longer]
    for index in range(1, len(levels)):
        losses[index][required[index]] = np.inf
        losses[index - 1][levels[index].histories] = np.inf
        losses[index - 1][levels[index].suffixes] = np.inf
    return losses
