"""Fit the log-linear model that reads a character by its context."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from lmforge.core.arrays import Float64s
from lmforge.lexicon.context import (
    SHARED,
    TERM,
    Place,
    Weights,
    collect_evidence,
    extract_features,
    split_parts,
)
from lmforge.lexicon.dictionary import Dictionary, Pronunciation
from tools.tables.readings_sources import LabeledText

L2_PENALTY = 0.3
MAX_EXAMPLES = 400  # of one character, so that a few particles do not set the shared weights
MIN_WEIGHT = 0.03
# A skewed corpus has a bias of its own for each reading, which is not shipped. The larger its
# value, the cheaper it is under the penalty, and the more of the skew it takes up.
CORPUS_BIAS_SCALE = 1.0

DictionaryFeatures = Mapping[str, Mapping[Pronunciation, Mapping[str, float]]]  # by character


def dictionary_features(dictionary: Dictionary) -> DictionaryFeatures:
    """Return features of each polyphone's readings that come from the dictionary alone.

    Their weights are shared, so they also serve the many characters that have no labels.
    """
    uses: dict[str, Counter[Pronunciation]] = defaultdict(Counter)
    for word in dictionary.rows:
        readings = dictionary.readings(word)
        if len(word) > 1 and readings:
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
            for rank, reading in enumerate(dictionary.readings(character))
        }
        for character in sorted(dictionary.characters)
        if len(dictionary.readings(character)) > 1
    }


def sample_examples(
    labeled: Iterable[LabeledText], dictionary: Dictionary
) -> Iterator[tuple[Place, Pronunciation, LabeledText]]:
    """Yield the labelled polyphones that no word reads, up to `MAX_EXAMPLES` of each character."""
    by_character = defaultdict(list)
    for source in labeled:
        for character, place in split_parts(source.text, dictionary):
            if place is None:
                continue
            label = (source.syllables.get(place.position, ""),)
            if label in dictionary.readings(character):
                by_character[character, source.skewed_corpus, source.is_term].append(
                    (place, label, source)
                )
    for examples in by_character.values():
        stride = math.ceil(len(examples) / MAX_EXAMPLES)
        yield from examples[::stride]


def fit_context(labeled: Iterable[LabeledText], dictionary: Dictionary) -> Weights:
    """Return the context model's weights, fitted to the labelled text by maximum likelihood."""
    listed = dictionary_features(dictionary)
    columns: dict[Hashable, int] = {}
    cells: list[tuple[float, int, int]] = []  # value, row, column; a row for each candidate
    starts: list[int] = []
    is_correct: list[bool] = []
    example_weights: list[float] = []
    for place, label, source in sample_examples(labeled, dictionary):
        character = place.text[place.position]
        context = extract_features(place, dictionary, source.is_term)
        overlaps = list(collect_evidence(place, dictionary))
        starts.append(len(is_correct))
        example_weights.append(source.weight)
        for reading, values_by_name in listed[character].items():
            row: list[tuple[Hashable, float]] = [((character, f, reading), 1.0) for f in context]
            if not source.is_term:
                row.append(((character, "always", reading), 1.0))
            if source.skewed_corpus:
                row.append(
                    ((character, "corpus", source.skewed_corpus, reading), CORPUS_BIAS_SCALE)
                )
            row += [((context[0], name), value) for name, value in values_by_name.items()]
            row += [(kind, p) for kind, other, p in overlaps if other == reading]
            for key, value in row:
                column = columns.setdefault(key, len(columns))
                cells.append((value, len(is_correct), column))
            is_correct.append(reading == label)
    values, *indices = map(np.array, zip(*cells, strict=True))
    solution = _softmax_regression(
        csr_array((values, indices)), starts, is_correct, example_weights
    )
    return _group_by_character(dict(zip(columns, solution.tolist(), strict=True)), listed)


def _softmax_regression(
    matrix: csr_array, starts: list[int], is_correct: list[bool], group_weights: list[float]
) -> Float64s:
    """Return the L2-regularised weights under which each group's correct row is likeliest.

    A group is the rows of `matrix` from one of `starts` to the next.
    """
    sizes = np.diff([*starts, len(is_correct)])
    row_weights = np.repeat(group_weights, sizes)
    target = np.array(is_correct, float) * row_weights

    def loss(weights: Float64s) -> tuple[float, Float64s]:
        scores = matrix @ weights
        scores -= np.repeat(np.logaddexp.reduceat(scores, starts), sizes)
        gradient = matrix.T @ (row_weights * np.exp(scores) - target) + L2_PENALTY * weights
        return L2_PENALTY / 2 * np.square(weights).sum() - (scores * target).sum(), gradient

    start = np.zeros(matrix.shape[1])
    return np.array(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x)


def _group_by_character(fitted: Mapping[Hashable, float], listed: DictionaryFeatures) -> Weights:
    """Return the weights as a `Reader` takes them, with dictionary features folded into biases."""
    weights: dict[str, dict[str, dict[Pronunciation, float]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for key, weight in fitted.items():
        match key:
            case str(kind):
                weights[SHARED][kind][()] = weight
            case (character, feature, reading) if feature != "always":
                if abs(weight) >= MIN_WEIGHT:
                    weights[character][feature][reading] = weight
    kinds = [kind for kind in ("alone", "inside", TERM) if (kind, "first") in fitted]
    for character, readings in listed.items():
        for reading, values_by_name in readings.items():
            for kind in kinds:
                bias = sum(fitted[kind, name] * value for name, value in values_by_name.items())
                if kind != TERM:
                    bias += fitted.get((character, "always", reading), 0)
                weights[character][kind][reading] = weights[character][kind].get(reading, 0) + bias
    return {character: dict(by_feature) for character, by_feature in weights.items()}
