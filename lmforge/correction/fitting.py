"""Fit the correction model's weights to recognised lines whose references are known.

An edit's gain is the number of errors that it removes. The weights maximise

    sum over lines of log E[exp(sum of the chosen edits' rewards)] - the L2 term,

where the expectation is over the sets of edits that `selection` defines, and an edit's reward grows
with its gain. That is the likelihood of the best sets, of which there may be several.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.optimize import minimize

from lmforge.core.arrays import Float64s, Int64s
from lmforge.correction.candidates import CandidateFinder, ClauseCandidates
from lmforge.correction.clauses import list_words
from lmforge.correction.confusions import Confusions
from lmforge.correction.edits import fold_spellings
from lmforge.correction.model import FEATURE_NAMES, CorrectionModel, gather_evidence
from lmforge.correction.selection import MIN_GAP, compute_posteriors

_REWARD = 2.7  # for each error removed
_PENALTY = 8.0  # for each error added
_IDLE_PENALTY = 1.0  # for a change that leaves the errors as many
_MAX_ITERATIONS = 400


class Pair(NamedTuple):
    """What was said, and the recogniser's n-best list for it, which has at least one text."""

    reference: str
    hypotheses: Sequence[str]


class LabeledLine(NamedTuple):
    """A recognised line's candidates, with the gain of each, clause by clause."""

    reference: list[str]
    clauses: list[ClauseCandidates]
    gains: list[Int64s]

    def correct(self, model: CorrectionModel | None) -> list[str]:
        """Return the line's words as a model corrects them, or with None as they were heard."""
        corrected = []
        for found in self.clauses:
            words = list(found.words)
            for candidate, _ in reversed(model.choose(found) if model else []):
                words = candidate.edit.apply(words)
            corrected += words
        return corrected

    def count_errors(self, model: CorrectionModel | None) -> int:
        """Return the errors that are left once a model, if any, has corrected the line."""
        return _count_errors(self.reference, self.correct(model))


class TrainingSet(NamedTuple):
    """The candidates of many lines, laid end to end as if they were of one long clause."""

    spans: Int64s
    features: Float64s
    rewards: Float64s
    weight: float


def label_line(finder: CandidateFinder, pair: Pair, confusions: Confusions) -> LabeledLine:
    """Find a pair's candidates, and the errors that each would remove if it alone were made."""
    reference = list_words(pair.reference, finder.normalizer)
    _, clauses = finder.find(pair.hypotheses, confusions)
    heard = [word for found in clauses for word in found.words]
    errors = _count_errors(reference, heard)
    gains = []
    offset = 0
    for found in clauses:
        edited = (candidate.edit.shift(offset).apply(heard) for candidate in found.candidates)
        left = [_count_errors(reference, words) for words in edited]
        gains.append(errors - np.array(left, np.int64))
        offset += len(found.words)
    return LabeledLine(reference, clauses, gains)


def _count_errors(reference: Sequence[str], words: Sequence[str]) -> int:
    return Levenshtein.distance(fold_spellings(reference), fold_spellings(words))


def make_training_set(
    lines: Iterable[LabeledLine], confusions: Confusions, weight: float = 1.0
) -> TrainingSet:
    """Return the lines' candidates, with the features that these confusions give them."""
    spans = [np.empty((0, 2), np.int64)]
    features = [np.empty((0, len(FEATURE_NAMES)))]
    gains = [np.empty(0, np.int64)]
    offset = 0
    for line in lines:
        for found, clause_gains in zip(line.clauses, line.gains, strict=True):
            evidence = gather_evidence(found, confusions)
            spans.append(evidence.spans + offset)
            features.append(evidence.features)
            gains.append(clause_gains[evidence.indices])
            offset += evidence.spans.max(initial=-MIN_GAP) + MIN_GAP
    gain = np.concatenate(gains)
    rewards = np.select([gain > 0, gain < 0], [_REWARD * gain, _PENALTY * gain], -_IDLE_PENALTY)
    return TrainingSet(np.concatenate(spans), np.concatenate(features), rewards, weight)


def fit_weights(sets: Sequence[TrainingSet], prior: Float64s, l2_weight: float) -> Float64s:
    """Return the weights that fit the training sets best, by L-BFGS.

    Args:
        sets: The training data.
        prior: The weights to start from, and to stay near. A feature that the data lacks keeps its.
        l2_weight: The cost of moving a weight so far that a typical edit's score changes by 1.
    """
    sets = [each for each in sets if len(each.spans)]
    if not sets:
        return prior
    features = np.concatenate([each.features for each in sets])
    uses = np.count_nonzero(features, axis=0)
    scales = np.sqrt(((features**2).sum(axis=0) + 1) / (uses + 1))

    def compute_loss(steps: Float64s) -> tuple[float, Float64s]:
        weights = prior + steps / scales
        loss = l2_weight * float(steps @ steps)
        gradient = 2 * l2_weight * steps
        for spans, features, rewards, weight in sets:
            scores = features @ weights
            log_total, posteriors = compute_posteriors(spans, scores)
            log_rewarded, targets = compute_posteriors(spans, scores + rewards)
            loss += weight * (log_total - log_rewarded)
            gradient += weight * ((posteriors - targets) @ features) / scales
        return loss, gradient

    options = {"maxiter": _MAX_ITERATIONS, "maxcor": 40, "ftol": 1e-7}
    start = np.zeros(len(prior))
    best = minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options)
    return np.asarray(prior + best.x / scales)
