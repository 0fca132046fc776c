"""Fit the log-linear model that reads a character by its context."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from lmforge.core.arrays import Float64s
from lmforge.lexicon.context import SHARED, Place, Weights, evidence, features, parts
from lmforge.lexicon.dictionary import Dictionary, Reading
from training.readings_sources import Labelled

PENALTY = 0.3  # on the square of each weight
MOST_EXAMPLES = 400  # of one character, so that a few particles do not set the shared weights
SMALLEST_WEIGHT = 0.03

Traits = Mapping[str, Mapping[Reading, Mapping[str, float]]]


def traits(entries: Dictionary) -> Traits:
    """What the dictionary says of each reading of a character: all we know of most characters."""
    uses: dict[str, Counter[Reading]] = defaultdict(Counter)
    for word in entries.rows:
        if len(word) > 1 and (readings := entries.readings(word)):
            for character, syllable in zip(word, next(iter(readings)), strict=True):
                uses[character][syllable,] += 1
    return {
        character: {
            reading: {
                "first": rank == 0,
                "rank": math.log1p(rank),
                "words": math.log1p(uses[character][reading]),
                "unused": not uses[character][reading],
            }
            for rank, reading in enumerate(entries.readings(character))
        }
        for character in sorted(entries.characters)
        if len(entries.readings(character)) > 1
    }


def examples(labelled: Iterable[Labelled], entries: Dictionary) -> Iterator[tuple[Place, Reading]]:
    found = defaultdict(list)
    for text, syllables, _ in labelled:
        for character, place in parts(text, entries):
            if place and (label := (syllables.get(place.position, ""),)) in entries.readings(
                character
            ):
                found[character].append((place, label))
    for each in found.values():
        yield from each[:: math.ceil(len(each) / MOST_EXAMPLES)]


def fit_context(labelled: Iterable[Labelled], entries: Dictionary) -> Weights:
    known = traits(entries)
    columns: dict[Hashable, int] = {}
    cells: list[tuple[float, int, int]] = []  # value, row, column; a row for each candidate
    starts: list[int] = []
    right: list[bool] = []
    for place, label in examples(labelled, entries):
        character, around = place.text[place.position], features(place, entries)
        overlaps = list(evidence(place, entries))
        starts.append(len(right))
        for reading, said in known[character].items():
            row: list[tuple[Hashable, float]] = [((character, f, reading), 1.0) for f in around]
            row.append(((character, "always", reading), 1.0))
            row += [((around[0], name), value) for name, value in said.items()]
            row += [(kind, p) for kind, other, p in overlaps if other == reading]
            cells += [(v, len(right), columns.setdefault(key, len(columns))) for key, v in row]
            right.append(reading == label)
    values, *indices = map(np.array, zip(*cells, strict=True))
    solution = _softmax_regression(csr_array((values, indices)), starts, right)
    return _by_character(dict(zip(columns, solution.tolist(), strict=True)), known)


def _softmax_regression(matrix: csr_array, starts: list[int], right: list[bool]) -> Float64s:
    """Weights under which the right row of each group is likeliest."""
    sizes, target = np.diff([*starts, len(right)]), np.array(right, float)

    def loss(weights: Float64s) -> tuple[float, Float64s]:
        scores = matrix @ weights
        scores -= np.repeat(np.logaddexp.reduceat(scores, starts), sizes)
        gradient = matrix.T @ (np.exp(scores) - target) + PENALTY * weights
        return PENALTY / 2 * np.square(weights).sum() - (scores * target).sum(), gradient

    start = np.zeros(matrix.shape[1])
    return np.array(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x)


def _by_character(fitted: Mapping[Hashable, float], known: Traits) -> Weights:
    """The weights as a Reader takes them. What is constant for a character becomes its bias."""
    weights: dict[str, dict[str, dict[Reading, float]]] = defaultdict(lambda: defaultdict(dict))
    for key, weight in fitted.items():
        match key:
            case str(kind):
                weights[SHARED][kind][()] = weight
            case (character, feature, reading) if feature != "always":
                if abs(weight) >= SMALLEST_WEIGHT:
                    weights[character][feature][reading] = weight
    kinds = [kind for kind in ("alone", "inside") if (kind, "first") in fitted]
    for character, readings in known.items():
        for reading, said in readings.items():
            for kind in kinds:
                bias = sum(fitted[kind, name] * value for name, value in said.items())
                bias += fitted.get((character, "always", reading), 0)
                weights[character][kind][reading] = weights[character][kind].get(reading, 0) + bias
    return {character: dict(each) for character, each in weights.items()}
