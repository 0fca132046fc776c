"""The log-linear model of polyphones, which tools/tables/readings_context.py fits.

    P(reading | context) ∝ exp(Σ weight[character, reading, feature] + Σ vote × its weight)

The weights are stored by a hash of the character, the reading and the feature.
"""

import io
from functools import cache
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Float64s, Int64s, kernel
from lmforge.core.locale import Locale
from lmforge.lexicon.features import NUM_VOTES, Polyphones
from lmforge.lexicon.tables import TABLES
from lmforge.lexicon.trie import EMPTY, allocate_slots, combine, find_slot


class PolyphoneModel(NamedTuple):
    """The model's weights: a hash table of the features', and those that the votes share."""

    keys: Int64s
    weights: Float32s
    vote_weights: Float64s


UNTRAINED = PolyphoneModel(allocate_slots(0), np.zeros(2, np.float32), np.zeros(NUM_VOTES))


def index_weights(keys: Int64s, weights: Float32s, vote_weights: Float64s) -> PolyphoneModel:
    """Return a model of these weights, each of which has its key from `combine_pairs`."""
    slots = allocate_slots(len(keys))
    model = PolyphoneModel(slots, np.zeros(len(slots), np.float32), vote_weights)
    _insert_weights(model, keys, weights.astype(np.float32))
    return model


@cache
def load_polyphone_model(locale: Locale) -> PolyphoneModel:
    """Return the locale's shipped model, which is loaded once."""
    if not locale.romanization:
        return UNTRAINED
    stored = (TABLES / f"{locale.romanization}_context.npz").read_bytes()
    return index_weights(**np.load(io.BytesIO(stored)))


@kernel
def _insert_weights(model: PolyphoneModel, keys: Int64s, weights: Float32s) -> None:
    for index, key in enumerate(keys):
        slot = find_slot(model.keys, key)
        model.keys[slot] = key
        model.weights[slot] = weights[index]


@kernel
def combine_pairs(firsts: Int64s, seconds: Int64s) -> Int64s:
    """Return `combine` of each pair. That of a candidate's identity and a feature keys a weight."""
    return np.array([combine(firsts[i], seconds[i]) for i in range(len(firsts))])


@kernel
def classify(polyphones: Polyphones, model: PolyphoneModel) -> tuple[Float64s, Int64s]:
    """Return the score of each candidate reading, and the best candidate of each polyphone."""
    scores = np.zeros(len(polyphones.sounds))
    best = polyphones.first_candidates[:-1].copy()
    for index, features in enumerate(polyphones.features):
        for candidate in range(best[index], polyphones.first_candidates[index + 1]):
            for feature in features:
                if feature != EMPTY:
                    key = combine(polyphones.identities[candidate], feature)
                    scores[candidate] += model.weights[find_slot(model.keys, key)]
            for column, weight in enumerate(model.vote_weights):
                scores[candidate] += weight * polyphones.votes[candidate, column]
            if scores[candidate] > scores[best[index]]:
                best[index] = candidate
    return scores, best
