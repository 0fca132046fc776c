"""What the unpruned model expects of each candidate n-gram, summed over shards.

Draw a history by its mass, and a word from the unpruned model. The *joint* of (h, w) is the chance
that the history ends in h and the word is w. Joints and masses are all that it takes to fit any
smaller model, so the unpruned one is not needed again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Float64s, Int32s
from lmforge.ngram.history_probs import compute_expected_counts
from lmforge.ngram.lookup import ABSENT, find
from lmforge.ngram.model import NgramModel
from lmforge.ngram.sharding.model_shard import Shard

# New text has histories that the training text lacks. So each history cedes this share of its
# mass to its suffix, and the shorter history stays fit for words that the longer ones all list.
UNSEEN_HISTORIES = 0.02

_MIN_MASS = 1e-20
_KEPT_BITS = 26


class LevelExpectations(NamedTuple):
    """A shard's terms for some rows of one level of the outline. They add up over shards."""

    rows: Int32s
    expected_counts: Float64s
    context_masses: Float64s
    logprobs: Float32s


Expectations = list[LevelExpectations]


@dataclass(frozen=True)
class PruningTarget:
    """A model's n-grams, with each row's joint and the mass of each level's contexts.

    `history_probs[k]` belongs to the contexts of level k, so `history_probs[0]` is the empty
    history's: [1].
    """

    model: NgramModel
    expected_counts: list[Float64s]
    history_probs: list[Float64s]


def compute_expectations(shard: Shard, candidate_trie: NgramModel) -> Expectations:
    """The shard's terms for those of its rows that are in the outline."""
    history_probs = [np.ones(1)]
    for length, mass in enumerate(shard.history_probs, 1):
        history_probs.append(np.maximum(mass * (1 - UNSEEN_HISTORIES) ** length, _MIN_MASS))
    shares, places = [], shard.model.levels[0].words
    for index, expected_counts in enumerate(
        compute_expected_counts(shard.model, _own_masses(shard, history_probs))
    ):
        level = shard.model.levels[index]
        if index:
            places = find(candidate_trie, index + 1, places[level.histories], level.words)
        rows = np.flatnonzero((places != ABSENT) & ~np.isnan(level.logprobs))
        owned = shard.owned(index + 1)[rows]
        context_masses = history_probs[index][level.histories[rows]] * owned
        shares.append(
            LevelExpectations(
                places[rows], expected_counts[rows], context_masses, level.logprobs[rows] * owned
            )
        )
    return shares


def gather_target(candidate_trie: NgramModel, parts: Iterable[Expectations]) -> PruningTarget:
    """Add up the evidence of all shards."""
    expected_counts = [np.zeros(len(level)) for level in candidate_trie.levels]
    logprobs = [np.zeros(len(level), np.float32) for level in candidate_trie.levels]
    history_probs = [
        np.ones(1),
        *(np.full(len(level), _MIN_MASS) for level in candidate_trie.levels[:-1]),
    ]
    for part in parts:
        for index, share in enumerate(part):
            expected_counts[index][share.rows] += share.expected_counts
            logprobs[index][share.rows] += share.logprobs
            owned = share.context_masses > 0
            contexts = candidate_trie.levels[index].histories[share.rows[owned]]
            history_probs[index][contexts] = share.context_masses[owned]
    levels = (
        replace(level, logprobs=values)
        for level, values in zip(candidate_trie.levels, logprobs, strict=True)
    )
    return PruningTarget(
        NgramModel(candidate_trie.vocabulary, tuple(levels)),
        list(map(_rounded, expected_counts)),
        history_probs,
    )


def _own_masses(shard: Shard, history_probs: list[Float64s]) -> list[Float64s]:
    """The empty history and the heavy words are in every shard, but their mass must count once."""
    own = [history_probs[0] * (shard.index == 0), *history_probs[1:]]
    if len(own) > 1:
        words = shard.model.ngrams(1)
        own[1] = own[1] * (shard.partitioner.of_history(words) == shard.index)
    return own


def _rounded(expected_counts: Float64s) -> Float64s:
    """Without the last bits, which depend on the order of summing and would decide ties."""
    mantissas, exponents = np.frexp(np.maximum(expected_counts, _MIN_MASS**3))
    rounded: Float64s = np.ldexp(np.rint(mantissas * 2**_KEPT_BITS), exponents - _KEPT_BITS)
    return rounded


def add_expectations(parts: Iterator[Expectations]) -> Expectations:
    """Every shard has a share in the unigrams, so unsummed evidence would grow with the shards."""
    summed = []
    for shares in zip(*parts, strict=True):
        rows, *columns = map(np.concatenate, zip(*shares, strict=True))
        distinct, places = np.unique(rows, return_inverse=True)
        sums = (np.bincount(places, c, len(distinct)).astype(c.dtype) for c in columns)
        summed.append(LevelExpectations(distinct, *sums))
    return summed
