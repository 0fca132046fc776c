"""Fit the log-linear model that reads a character by its context."""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack

from lmforge.core.arrays import Bools, Float64s, Int64s
from lmforge.lexicon.context import Reader, is_term
from lmforge.lexicon.dictionary import Dictionary
from lmforge.lexicon.features import BREAK, KIND, KINDS, NUM_VOTES, TERM
from lmforge.lexicon.polyphones import PolyphoneModel, combine_pairs, index_weights
from lmforge.lexicon.trie import EMPTY
from tools.tables.readings_sources import LabeledText

L2_PENALTY = 0.5
MAX_EXAMPLES = 400  # of one character, so that a few particles do not set the shared weights
MIN_WEIGHT = 0.05
WORD_FOLDS = 5

# Features that only training has: one for all running text, which is folded into the biases, and
# one for each skewed corpus, which takes up its skew and is not shipped.
_RUNNING_TEXT = 2


class Candidates(NamedTuple):
    """The readings of the labelled polyphones, with each polyphone's next to one another.

    Attributes:
        is_first: Whether the reading is its polyphone's first.
        is_correct: Whether it is the label.
        weights: The weight of the label.
        identities: As in `Polyphones`.
        features: The polyphone's features, and then the two that only training has.
        votes: As in `Polyphones`.
        listed: What `describe_listed_readings` says of the reading.
    """

    is_first: Bools
    is_correct: Bools
    weights: Float64s
    identities: Int64s
    features: Int64s
    votes: Float64s
    listed: Float64s


def describe_listed_readings(dictionary: Dictionary) -> tuple[Int64s, Float64s]:
    """Return the sorted identities of all polyphones' readings, and what the dictionary says.

    These features' weights are shared, so they also serve the many characters that have no labels.
    """
    reader = Reader(dictionary)
    words = BREAK.join(
        row.word for row in dictionary.rows.values() if row.word[1:] and row.readings
    )
    uses = Counter(zip(words, reader.read_likeliest(words), strict=True))
    characters = [c for c in sorted(dictionary.characters) if len(dictionary.readings(c)) > 1]
    values = []
    for character in characters:
        for rank, reading in enumerate(dictionary.readings(character)):
            num_words = uses[character, reading]
            values.append((rank == 0, math.log1p(rank), math.log1p(num_words), num_words == 0))
    identities = reader.parse(BREAK.join(characters)).polyphones.identities
    order = np.argsort(identities)
    return identities[order], np.array(values)[order]


def list_candidates(
    labeled: Sequence[LabeledText], dictionary: Dictionary, terms: bool
) -> Candidates:
    """Return the readings of the labelled polyphones that no word reads, in terms or elsewhere."""
    sources = [source for source in labeled if source.is_term == terms]
    text = BREAK.join(source.text for source in sources)
    polyphones = Reader(dictionary).parse(text, find_terms=terms).polyphones
    indices = {position: index for index, position in enumerate(polyphones.positions.tolist())}
    starts = accumulate((len(source.text) + len(BREAK) for source in sources), initial=len(BREAK))
    examples = defaultdict(list)
    for source, start in zip(sources, starts, strict=False):
        for offset, syllable in source.syllables.items():
            character = source.text[offset]
            if start + offset in indices and (syllable,) in dictionary.readings(character):
                example = (indices[start + offset], (syllable,), source)
                examples[character, source.skewed_corpus].append(example)

    rows = []
    for group in examples.values():
        for index, label, source in group[:: math.ceil(len(group) / MAX_EXAMPLES)]:
            first, end = polyphones.first_candidates[index : index + 2].tolist()
            corpus = zlib.crc32(source.skewed_corpus.encode())
            for candidate in range(first, end):
                is_correct = dictionary.sounds[polyphones.sounds[candidate]] == label
                rows.append(
                    (candidate == first, is_correct, source.weight, candidate, index, corpus)
                )
    is_first, is_correct, weights, chosen, owners, corpora = map(np.array, zip(*rows, strict=True))
    running_text = np.full(len(rows), EMPTY if terms else _RUNNING_TEXT)
    features = np.column_stack([polyphones.features[owners], running_text, corpora])
    identities = polyphones.identities[chosen]
    known, listed = describe_listed_readings(dictionary)
    evidence = (polyphones.votes[chosen], listed[known.searchsorted(identities)])
    return Candidates(is_first, is_correct, weights, identities, features, *evidence)


def list_word_candidates(dictionary: Dictionary, weight: float) -> Iterator[Candidates]:
    """Yield the dictionary's own terms as examples, each read by a dictionary that lacks it."""
    rows = dictionary.rows.values()
    terms = [row.word for row in rows if row.word[1:] and row.readings and is_term(row.word)]
    for fold in range(WORD_FOLDS):
        held_out = {word: next(iter(dictionary.readings(word))) for word in terms[fold::WORD_FOLDS]}
        labeled = [
            LabeledText(word, dict(enumerate(reading)), None, weight, is_term=True)
            for word, reading in held_out.items()
        ]
        rest = Dictionary.of(row for row in rows if row.word not in held_out)
        yield list_candidates(labeled, rest, terms=True)


def fit_context(
    labeled: Sequence[LabeledText], dictionary: Dictionary, word_weight: float
) -> PolyphoneModel:
    """Return the context model, fitted by maximum likelihood.

    Args:
        labeled: The labelled text.
        dictionary: Segments it, and gives the candidate readings.
        word_weight: The weight of the dictionary's own words as further examples; 0 for none.
    """
    groups = sorted({source.is_term for source in labeled})
    parts = [list_candidates(labeled, dictionary, terms) for terms in groups]
    if word_weight:
        parts += list_word_candidates(dictionary, word_weight)
    candidates = Candidates(*map(np.concatenate, zip(*parts, strict=True)))
    identities, listed = describe_listed_readings(dictionary)
    kinds = combine_pairs(np.full(len(KINDS), KIND), np.array(KINDS))

    rows, columns = np.nonzero(candidates.features != EMPTY)
    cell_keys = combine_pairs(candidates.identities[rows], candidates.features[rows, columns])
    keys, first_cells, key_numbers = np.unique(cell_keys, return_index=True, return_inverse=True)
    is_kind = candidates.features[:, KIND, None] == kinds
    shared = np.hstack(
        [candidates.votes, *(candidates.listed * column[:, None] for column in is_kind.T)]
    )
    matrix = hstack([csr_array((np.ones(len(rows)), (rows, key_numbers))), csr_array(shared)])
    solution = _softmax_regression(matrix.tocsr(), candidates)
    weights, vote_weights, listed_weights = np.split(solution, [len(keys), len(keys) + NUM_VOTES])

    def look_up(feature: int) -> tuple[Int64s, Float64s]:
        """Return a feature's key and its fitted weight, for each listed reading."""
        wanted = combine_pairs(identities, np.full(len(identities), feature))
        places = keys.searchsorted(wanted) % len(keys)
        return wanted, np.where(keys[places] == wanted, weights[places], 0)

    column_of_key = columns[first_cells]
    is_context = (column_of_key != KIND) & (column_of_key < candidates.features.shape[1] - 2)
    is_kept = is_context & (abs(weights) >= MIN_WEIGHT)
    shipped = [(keys[is_kept], weights[is_kept])]
    for kind, by_name in enumerate(listed_weights.reshape(len(KINDS), -1)):
        bias_keys, biases = look_up(kinds[kind])
        biases += listed @ by_name
        if kind != TERM:
            biases += look_up(_RUNNING_TEXT)[1]
        shipped.append((bias_keys, biases))
    return index_weights(*map(np.concatenate, zip(*shipped, strict=True)), vote_weights)


def _softmax_regression(matrix: csr_array, candidates: Candidates) -> Float64s:
    """Return the L2-regularised weights under which the correct candidates are likeliest.

    The matrix has a row for each candidate.
    """
    starts = np.flatnonzero(candidates.is_first)
    sizes = np.diff(starts, append=len(candidates.is_first))
    target = candidates.is_correct * candidates.weights

    def loss(weights: Float64s) -> tuple[float, Float64s]:
        scores = matrix @ weights
        scores -= np.repeat(np.logaddexp.reduceat(scores, starts), sizes)
        gradient = matrix.T @ (candidates.weights * np.exp(scores) - target) + L2_PENALTY * weights
        return L2_PENALTY / 2 * np.square(weights).sum() - (scores * target).sum(), gradient

    start = np.zeros(matrix.shape[1])
    return np.array(
        minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150, "maxcor": 5}).x
    )


def save_model(model: PolyphoneModel, path: Path) -> None:
    """Write a model as `load_polyphone_model` reads it."""
    slots = np.flatnonzero(model.keys != EMPTY)
    slots = slots[np.argsort(model.keys[slots])]
    weights = model.weights[slots].astype(np.float16)
    np.savez_compressed(
        path, keys=model.keys[slots], weights=weights, vote_weights=model.vote_weights
    )
