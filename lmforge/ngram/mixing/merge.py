"""Merge the sources of a mixture into one static back-off model.

The merged model lists every n-gram that some source lists, with the mixture's exact probability.
Its back-off weights make each history sum to one, so only backed-off probabilities are approximate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmforge.core.arrays import Bytes, Float64s, Int32s
from lmforge.core.threads import map_in_parallel
from lmforge.ngram.backoff import recompute_backoffs, to_logprobs, to_probabilities
from lmforge.ngram.mixing.interpolation import (
    Interpolation,
    compute_word_probabilities,
    smooth_history_probs,
)
from lmforge.ngram.model import Level, NgramModel
from lmforge.ngram.sharding.model_shard import Shard

SHARE_SCALE = 255  # a share is stored in one byte

# For each level, each source's share of each row's probability: shape (rows, sources).
SourceShares = tuple[Bytes, ...]


@dataclass(frozen=True)
class _AlignedSource:
    """A source, and for each of its levels, the merged model's row for each of its rows."""

    shard: Shard
    rows: list[Int32s]


def merge_sources(
    sources: Sequence[Shard], interpolation: Interpolation
) -> tuple[Shard, SourceShares]:
    """Return the mixture as one model, and each source's share of each of its n-grams.

    Args:
        sources: The same shard of each source, or whole models, over one vocabulary. Their orders
            may differ. Linear interpolation can do without their history probabilities.
        interpolation: The sources' priors, and the power.

    Returns:
        The merged shard, in which a history's probability is the sources' sum under the priors.
        Then the shares, in units of 1 / SHARE_SCALE.
    """
    levels, aligned = _merge_tries(sources)
    history_probs = [list(_spread_history_probs(source, levels)) for source in aligned]
    probabilities = [_compute_probabilities(source, levels) for source in aligned]
    weights = _compute_weights(aligned, history_probs, levels, interpolation)

    mixed = []
    shares = []
    for level, weight in zip(levels, weights, strict=True):
        terms = np.take(weight, level.histories, axis=1, mode="clip")  # linear has one column
        for row, values in zip(terms, map_in_parallel(next, probabilities), strict=True):
            row *= values
        total = terms.sum(axis=0)
        mixed.append(replace(level, logprobs=np.minimum(to_logprobs(total), 0)))
        shares.append(_quantize_shares(terms, total))

    model = recompute_backoffs(NgramModel(sources[0].model.vocabulary, tuple(mixed)))
    priors = np.array(interpolation.priors)
    summed = tuple(priors @ np.array(each) for each in zip(*history_probs, strict=True))
    return replace(sources[0], model=model, history_probs=summed), tuple(shares)


def _merge_tries(sources: Sequence[Shard]) -> tuple[list[Level], list[_AlignedSource]]:
    """Return the union of the sources' n-grams, unweighted, and each source's rows in it."""
    levels = [sources[0].model.levels[0]]
    aligned = [_AlignedSource(source, [levels[0].words]) for source in sources]
    for index in range(1, max(source.model.order for source in sources)):
        deep = [source for source in aligned if source.shard.model.order > index]
        parts = [(source.shard.model.levels[index], source.rows[-1]) for source in deep]
        level, rows = _merge_level(parts)
        levels.append(level)
        for source, own_rows in zip(deep, rows, strict=True):
            source.rows.append(own_rows)
    return levels, aligned


def _merge_level(parts: list[tuple[Level, Int32s]]) -> tuple[Level, list[Int32s]]:
    """Merge levels, each given with the merged rows of the level below it."""
    keys = np.concatenate(
        [below[level.histories].astype(np.int64) << 32 | level.words for level, below in parts]
    )
    order = np.argsort(keys, kind="stable")  # merges the sorted runs
    keys = keys[order]
    is_first = np.diff(keys, prepend=-1) != 0
    rows = np.empty(len(keys), np.int32)
    rows[order] = np.cumsum(is_first, dtype=np.int32) - 1
    keys = keys[is_first]
    suffixes = np.empty(len(keys), np.int32)
    suffixes[rows] = np.concatenate([below[level.suffixes] for level, below in parts])
    blank = np.zeros(len(keys), np.float32)
    merged = Level((keys >> 32).astype(np.int32), suffixes, keys.astype(np.int32), blank, blank)
    return merged, np.split(rows, np.cumsum([len(level) for level, _ in parts])[:-1])


def _spread_history_probs(source: _AlignedSource, levels: list[Level]) -> Iterator[Float64s]:
    """Yield the source's relative frequency of each merged row, for all levels but the top."""
    for index, level in enumerate(levels[:-1]):
        frequencies = np.zeros(len(level))
        if index < len(source.shard.history_probs):
            frequencies[source.rows[index]] = source.shard.history_probs[index]
        yield frequencies


def _compute_probabilities(source: _AlignedSource, levels: list[Level]) -> Iterator[Float64s]:
    """Yield the source's probability of each merged row, a level at a time."""
    model = source.shard.model
    probabilities = to_probabilities(model.levels[0].logprobs)
    yield probabilities
    for index, level in enumerate(levels[1:], 1):
        probabilities = probabilities[level.suffixes]
        if index < model.order:
            backoffs = np.ones(len(levels[index - 1]))
            backoffs[source.rows[index - 1]] = to_probabilities(model.levels[index - 1].backoffs)
            probabilities *= backoffs[level.histories]
            probabilities[source.rows[index]] = to_probabilities(model.levels[index].logprobs)
        yield probabilities


def _compute_weights(
    sources: list[_AlignedSource],
    frequencies: list[list[Float64s]],
    levels: list[Level],
    interpolation: Interpolation,
) -> Iterator[Float64s]:
    """Yield the sources' weights at each level's histories, with the shape (sources, histories).

    Where all histories have the same weights, there is one column.
    """
    priors = np.array(interpolation.priors)[:, None]
    if not interpolation.power:
        yield from (priors for _ in levels)
        return
    yield priors
    words = np.array([compute_word_probabilities(source.shard.model) for source in sources])
    first_words = levels[0].words
    history_probs = np.ones((len(sources), 1))
    for index, level in enumerate(levels[:-1]):
        if index:
            first_words = first_words[level.histories]
        history_probs = smooth_history_probs(
            np.array([each[index] for each in frequencies]),
            np.take(words, first_words, axis=1),
            np.take(history_probs, level.suffixes, axis=1),
        )
        yield interpolation.weigh(np.log(history_probs))


def _quantize_shares(terms: Float64s, total: Float64s) -> Bytes:
    """Return terms / total in bytes. A row that a shard holds only as a history gets zeros."""
    terms *= SHARE_SCALE / np.maximum(total, np.finfo(np.float32).tiny)
    np.fmax(terms, 0, out=terms)  # NaN becomes 0
    terms += 0.5
    return terms.astype(np.uint8).T
