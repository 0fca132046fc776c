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
from lmforge.ngram.history_probs import joint_masses
from lmforge.ngram.lookup import ABSENT, find
from lmforge.ngram.model import Model
from lmforge.ngram.sharding.model_shard import Shard

# New text has histories that the training text lacks. So each history cedes this share of its
# mass to its suffix, and the shorter history stays fit for words that the longer ones all list.
UNSEEN_HISTORIES = 0.02

_LEAST_MASS = 1e-20
_KEPT_BITS = 26


class Share(NamedTuple):
    """A shard's terms for some rows of one level of the outline. They add up over shards."""

    rows: Int32s
    joints: Float64s
    context_masses: Float64s
    logprobs: Float32s


Evidence = list[Share]


@dataclass(frozen=True)
class Target:
    """A model's n-grams, with each row's joint and the mass of each level's contexts.

    `masses[k]` belongs to the contexts of level k, so `masses[0]` is the empty history's: [1].
    """

    model: Model
    joints: list[Float64s]
    masses: list[Float64s]


def evidence(shard: Shard, outline: Model) -> Evidence:
    """The shard's terms for those of its rows that are in the outline."""
    masses = [np.ones(1)]
    for length, mass in enumerate(shard.masses, 1):
        masses.append(np.maximum(mass * (1 - UNSEEN_HISTORIES) ** length, _LEAST_MASS))
    shares, places = [], shard.model.levels[0].words
    for index, joints in enumerate(joint_masses(shard.model, _own_masses(shard, masses))):
        level = shard.model.levels[index]
        if index:
            places = find(outline, index + 1, places[level.contexts], level.words)
        rows = np.flatnonzero((places != ABSENT) & ~np.isnan(level.logprobs))
        owned = shard.owned(index + 1)[rows]
        context_masses = masses[index][level.contexts[rows]] * owned
        shares.append(
            Share(places[rows], joints[rows], context_masses, level.logprobs[rows] * owned)
        )
    return shares


def gathered(outline: Model, parts: Iterable[Evidence]) -> Target:
    """Add up the evidence of all shards."""
    joints = [np.zeros(len(level)) for level in outline.levels]
    logprobs = [np.zeros(len(level), np.float32) for level in outline.levels]
    masses = [np.ones(1), *(np.full(len(level), _LEAST_MASS) for level in outline.levels[:-1])]
    for part in parts:
        for index, share in enumerate(part):
            joints[index][share.rows] += share.joints
            logprobs[index][share.rows] += share.logprobs
            owned = share.context_masses > 0
            contexts = outline.levels[index].contexts[share.rows[owned]]
            masses[index][contexts] = share.context_masses[owned]
    levels = (
        replace(level, logprobs=values)
        for level, values in zip(outline.levels, logprobs, strict=True)
    )
    return Target(Model(outline.vocabulary, tuple(levels)), list(map(_rounded, joints)), masses)


def _own_masses(shard: Shard, masses: list[Float64s]) -> list[Float64s]:
    """The empty history and the heavy words are in every shard, but their mass must count once."""
    own = [masses[0] * (shard.index == 0), *masses[1:]]
    if len(own) > 1:
        words = shard.model.ngrams(1)
        own[1] = own[1] * (shard.sharding.of_history(words) == shard.index)
    return own


def _rounded(joints: Float64s) -> Float64s:
    """Without the last bits, which depend on the order of summing and would decide ties."""
    mantissas, exponents = np.frexp(np.maximum(joints, _LEAST_MASS**3))
    rounded: Float64s = np.ldexp(np.rint(mantissas * 2**_KEPT_BITS), exponents - _KEPT_BITS)
    return rounded


def add_expectations(parts: Iterator[Evidence]) -> Evidence:
    """Every shard has a share in the unigrams, so unsummed evidence would grow with the shards."""
    summed = []
    for shares in zip(*parts, strict=True):
        rows, *columns = map(np.concatenate, zip(*shares, strict=True))
        distinct, places = np.unique(rows, return_inverse=True)
        sums = (np.bincount(places, c, len(distinct)).astype(c.dtype) for c in columns)
        summed.append(Share(distinct, *sums))
    return summed
