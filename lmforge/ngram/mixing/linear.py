"""Linear mixtures of back-off models, merged into one back-off model.

The merged model lists every n-gram that some source lists, with the mixture's exact probability.
Only its backed-off probabilities are approximate.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lmforge.core.arrays import Float64s, Int32s
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import UserError
from lmforge.core.threads import map_in_parallel
from lmforge.core.vocabulary import BOS, UNK, Vocabulary
from lmforge.ngram.backoff import (
    add_unknown_word,
    drop_cross_sentence_ngrams,
    recompute_backoffs,
    to_logprobs,
    to_probabilities,
)
from lmforge.ngram.mixing.remap import remap_vocabulary
from lmforge.ngram.model import Level, NgramModel
from lmforge.ngram.score import score
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.sentences import Sentences

_EM_STEPS = 2000
_EM_SETTLED = 1e-7
_PRIOR_COUNT = 0.01  # keeps every weight above zero, so that no source's own words are lost


def unify_vocabularies(models: Sequence[NgramModel]) -> list[NgramModel]:
    """Over the union of their words. As in SRILM, a model gives zero to a word that it lacks."""
    vocabulary = Vocabulary.of(word for model in models for word in model.vocabulary.words)
    return [
        remap_vocabulary(add_unknown_word(drop_cross_sentence_ngrams(model)), vocabulary)
        for model in models
    ]


def mix(models: Sequence[NgramModel], weights: Sequence[float] | Float64s) -> NgramModel:
    """Merge whole models of any orders and vocabularies. The weights sum to one."""
    return _merge(unify_vocabularies(models), weights)[0]


def mix_shards(shards: Sequence[Shard], weights: Sequence[float] | Float64s) -> Shard:
    """Merge the same shard of each source. A history's mass is the weighted sum of its masses."""
    if len(shards) == 1:
        return shards[0]
    model, places = _merge([shard.model for shard in shards], weights)
    history_probs = tuple(np.zeros(len(level)) for level in model.levels[:-1])
    for shard, weight, rows_by_level in zip(shards, weights, places, strict=True):
        for total, mass, rows in zip(
            history_probs, shard.history_probs, rows_by_level, strict=False
        ):
            total[rows] += weight * mass
    return replace(shards[0], model=model, history_probs=history_probs)


def compute_dev_probabilities(shard: Shard, dev: Sentences) -> Float64s:
    """The probability of each token whose history this shard owns. Shards' results add up.

    All other tokens get 0, as do <s> and unknown words, which say nothing about the weights.
    """
    ids = dev.reindex(shard.model.vocabulary).ids
    last, before = np.roll(ids, 1), np.roll(ids, 2)
    owners = np.where(
        (last == BOS) | (shard.model.order <= 2),
        shard.partitioner.of_history(last[:, None]),
        shard.partitioner.of_history(np.column_stack((before, last))),
    )
    mine = (owners == shard.index) & (ids != BOS) & (ids != UNK)
    return np.where(mine, 10 ** score(shard.model, dev).logprobs, 0)


def fit_weights(sources: Sequence[Float64s], dev: Sentences) -> Float64s:
    """The weights that make the dev text likeliest, by EM, from each source's
    compute_dev_probabilities.
    """
    return fit_weights_by_em(*_scored_tokens(sources, dev))


def fit_weights_by_em(matrix: Float64s, counts: Float64s) -> Float64s:
    """Mixture weights from probabilities with shape (sources, events), and each event's count."""
    weights = np.full(len(matrix), 1 / len(matrix))
    for _ in range(_EM_STEPS):
        shares = weights * (matrix @ (counts / (weights @ matrix))) + _PRIOR_COUNT
        previous, weights = weights, shares / shares.sum()
        if np.abs(weights - previous).max() < _EM_SETTLED:
            break
    return weights.astype(np.float64)


def compute_mixture_perplexity(
    sources: Sequence[Float64s], weights: Sequence[float] | Float64s, dev: Sentences
) -> float:
    """The exact mixture's perplexity, without unknown words."""
    matrix, counts = _scored_tokens(sources, dev)
    return float(10 ** -np.average(np.log10(np.asarray(weights) @ matrix), weights=counts))


def _scored_tokens(sources: Sequence[Float64s], dev: Sentences) -> tuple[Float64s, Float64s]:
    matrix = np.array(sources)
    counts = np.repeat(dev.counts / COUNT_SCALE, np.diff(dev.starts))
    scored = matrix.any(axis=0) & (counts > 0)
    if not scored.any():
        raise UserError("the dev text is empty, so it cannot fit the mixture weights")
    return np.ascontiguousarray(matrix[:, scored]), counts[scored]


def _merge(
    models: Sequence[NgramModel], weights: Sequence[float] | Float64s
) -> tuple[NgramModel, list[list[Int32s]]]:
    """The merged model, and for each source and level, where its rows are in it."""
    levels = [models[0].levels[0]]
    places = [[levels[0].words] for _ in models]
    for index in range(1, max(model.order for model in models)):
        deep = [number for number, model in enumerate(models) if model.order > index]
        level, rows = _union([(models[n].levels[index], places[n][-1]) for n in deep])
        levels.append(level)
        for number, source_rows in zip(deep, rows, strict=True):
            places[number].append(source_rows)

    totals = [np.zeros(len(level)) for level in levels]
    for model, weight, rows in zip(models, weights, places, strict=True):
        for total, values in zip(totals, _source_probabilities(model, levels, rows), strict=True):
            total += weight * values
    mixed = (
        replace(level, logprobs=np.minimum(logprobs, 0))
        for level, logprobs in zip(levels, map_in_parallel(to_logprobs, totals), strict=True)
    )
    return recompute_backoffs(NgramModel(models[0].vocabulary, tuple(mixed))), places


def _union(sources: list[tuple[Level, Int32s]]) -> tuple[Level, list[Int32s]]:
    """Merge levels, each given with the places of the level below it. Weights are left blank."""
    keys = np.concatenate(
        [below[level.histories].astype(np.int64) << 32 | level.words for level, below in sources]
    )
    order = np.argsort(keys, kind="stable")  # merges the sorted runs
    keys = keys[order]
    first = np.diff(keys, prepend=-1) != 0
    places = np.empty(len(keys), np.int32)
    places[order] = np.cumsum(first, dtype=np.int32) - 1
    keys = keys[first]
    suffixes = np.empty(len(keys), np.int32)
    suffixes[places] = np.concatenate([below[level.suffixes] for level, below in sources])
    blank = np.zeros(len(keys), np.float32)
    merged = Level((keys >> 32).astype(np.int32), suffixes, keys.astype(np.int32), blank, blank)
    return merged, np.split(places, np.cumsum([len(level) for level, _ in sources])[:-1])


def _source_probabilities(
    model: NgramModel, merged: list[Level], places: list[Int32s]
) -> list[Float64s]:
    """One source's probability of every row of the merged model."""
    values = [to_probabilities(model.levels[0].logprobs)]
    for index, level in enumerate(merged[1:], 1):
        own = values[-1][level.suffixes]
        if index < model.order:
            backoffs = np.ones(len(merged[index - 1]))
            backoffs[places[index - 1]] = to_probabilities(model.levels[index - 1].backoffs)
            own *= backoffs[level.histories]
            own[places[index]] = to_probabilities(model.levels[index].logprobs)
        values.append(own)
    return values
