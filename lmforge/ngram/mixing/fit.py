"""Fit a mixture's priors and power to dev text, and measure the exact mixture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lmforge.core.arrays import Bools, Float64s, Int32s
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import UserError
from lmforge.core.vocabulary import BOS, UNK
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.mixing.interpolation import (
    DEFAULT_POWER,
    Interpolation,
    compute_word_probabilities,
    smooth_history_probs,
)
from lmforge.ngram.score import find_rows_ending, score
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.sentences import Sentences

_MAX_EM_STEPS = 2000
_EM_TOLERANCE = 1e-7
_PRIOR_COUNT = 0.01  # keeps every weight above zero, so that no source's own words are lost
_POWER_SPREAD = 0.1  # of a normal prior around DEFAULT_POWER, which rules if the dev text is tiny
_DIGITS = 6  # fitted values are rounded, so that the order of summing cannot change a model


@dataclass(frozen=True)
class TokenScores:
    """What each source makes of each token of a text, with the shape (sources, tokens).

    A shard fills in the tokens whose histories it owns, and leaves 0 elsewhere, so shards' scores
    add up. <s> and unknown words have 0 in every shard: they say nothing about the weights.

    Attributes:
        probabilities: p_i(w | h).
        log_history_probs: ln P_i(h), for the longest part of the history that any source lists.
    """

    probabilities: Float64s
    log_history_probs: Float64s

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.probabilities + other.probabilities,
            self.log_history_probs + other.log_history_probs,
        )

    def select(self, sources: Bools) -> Self:
        """Return the scores of the marked sources alone."""
        return type(self)(self.probabilities[sources], self.log_history_probs[sources])


def score_tokens(
    sources: Iterable[Shard], texts: Sequence[Sentences], order: int
) -> list[TokenScores]:
    """Return the scores of each text.

    Args:
        sources: The same shard of each source, over one vocabulary. One is held at a time.
        texts: The texts to score.
        order: The mixture's, which is the highest of the sources'.
    """
    by_source = [[_score_source(source, text, order) for text in texts] for source in sources]
    scores = []
    for parts in zip(*by_source, strict=True):
        lengths = np.max([part.listed_lengths for part in parts], axis=0)
        tokens = np.arange(len(lengths))
        history_probs = np.array([part.history_probs[lengths, tokens] for part in parts])
        probabilities = np.array([part.probabilities for part in parts])
        scores.append(TokenScores(probabilities, np.log(history_probs)))
    return scores


@dataclass(frozen=True)
class _SourceScores:
    """One source's scores. `history_probs[n]` is for the last n words before each token."""

    probabilities: Float64s
    history_probs: Float64s
    listed_lengths: Int32s


def _score_source(source: Shard, text: Sentences, order: int) -> _SourceScores:
    ids = text.reindex(source.model.vocabulary).ids
    owned = _find_owned_tokens(source, ids, order)
    probabilities = np.where(owned, 10 ** score(source.model, text).logprobs, 0)

    words = compute_word_probabilities(source.model)
    rows_ending = find_rows_ending(source.model, ids, text.starts[:-1])
    history_probs = np.ones((order, len(ids)))
    listed_lengths = np.zeros(len(ids), np.int32)
    for length in range(1, order):
        frequencies = np.zeros(len(ids))
        if length <= len(source.history_probs):
            rows = np.roll(rows_ending[length - 1], 1)
            listed = owned & (rows != ABSENT)
            frequencies[listed] = source.history_probs[length - 1][rows[listed]]
        listed_lengths[frequencies > 0] = length
        # Where this reaches back past <s>, no source lists the history, and it is never chosen.
        first_words = words[np.roll(ids, length)]
        suffixes = history_probs[length - 1]
        history_probs[length] = smooth_history_probs(frequencies, first_words, suffixes)
    return _SourceScores(probabilities, history_probs, listed_lengths)


def _find_owned_tokens(shard: Shard, ids: Int32s, order: int) -> Bools:
    """Return which tokens are known words, or </s>, whose history this shard owns."""
    histories = ids.take(np.arange(len(ids))[:, None] + np.arange(1 - order, 0), mode="wrap")
    owners = shard.partitioner.of_history(histories)
    return np.asarray((owners == shard.index) & (ids != BOS) & (ids != UNK))


def fit_linear_weights(scores: TokenScores, dev: Sentences) -> Float64s:
    """Return the constant weights that make the dev text likeliest.

    Raises:
        UserError: If the dev text has no token that a source knows.
    """
    scored, counts = _keep_scored_tokens(scores, dev)
    return fit_weights_by_em(scored.probabilities, counts)


def fit_weights_by_em(probabilities: Float64s, counts: Float64s) -> Float64s:
    """Return mixture weights, from probabilities by (source, event) and each event's count."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(_MAX_EM_STEPS):
        posteriors = weights * (probabilities @ (counts / (weights @ probabilities)))
        previous = weights
        weights = (posteriors + _PRIOR_COUNT) / (posteriors + _PRIOR_COUNT).sum()
        if np.abs(weights - previous).max() < _EM_TOLERANCE:
            break
    return weights.astype(np.float64)


def fit_bayesian(
    scores: TokenScores, dev: Sentences, start: Float64s, free: Bools
) -> Interpolation:
    """Return the power and the free priors that make the dev text likeliest, by L-BFGS.

    With w_i a token's weights and r_i = w_i p_i / p its posteriors, the gradient of ln p is
    r_i - w_i by ln prior_i, and the sum of (r_i - w_i) ln P_i(h) by the power.

    Args:
        scores: Those of the dev text.
        dev: The dev text.
        start: Priors above zero that sum to one, best the linear weights.
        free: Which priors to fit. They keep their total, and the others stay as they are.

    Raises:
        UserError: If the dev text has no token that a source knows.
    """
    from scipy.optimize import minimize  # slow to import, and only dev text needs it
    from scipy.special import softmax

    scored, counts = _keep_scored_tokens(scores, dev)
    free_total = start[free].sum()

    def unpack(point: Float64s) -> Interpolation:
        priors = start.copy()
        if free.any():
            priors[free] = free_total * softmax(point[1:])
        return Interpolation(tuple(priors.tolist()), float(point[0]))

    def cost(point: Float64s) -> tuple[float, Float64s]:
        interpolation = unpack(point)
        weights = interpolation.weigh(scored.log_history_probs)
        terms = weights * scored.probabilities
        mixed = terms.sum(axis=0)
        excess = (terms / mixed - weights) * counts
        shares = np.array(interpolation.priors)[free] / free_total if free.any() else np.empty(0)
        by_log_prior = excess.sum(axis=1)[free] + _PRIOR_COUNT
        offset = (interpolation.power - DEFAULT_POWER) / _POWER_SPREAD
        by_power = (excess * scored.log_history_probs).sum() - offset / _POWER_SPREAD
        objective = counts @ np.log(mixed) + _PRIOR_COUNT * np.log(shares).sum() - offset**2 / 2
        gradient = np.append(by_power, by_log_prior - shares * by_log_prior.sum())
        return -objective / counts.sum(), -gradient / counts.sum()

    point = np.append(DEFAULT_POWER, np.log(start[free]))
    bounds = [(0, 1), *((value - 10, value + 10) for value in point[1:])]
    options = {"ftol": 1e-12, "gtol": 1e-7}
    best = minimize(cost, point, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return unpack(best.x.round(_DIGITS))


def compute_mixture_perplexity(
    scores: TokenScores, interpolation: Interpolation, text: Sentences
) -> float:
    """Return the exact mixture's perplexity, without the words that no source knows."""
    scored, counts = _keep_scored_tokens(scores, text)
    mixed = (interpolation.weigh(scored.log_history_probs) * scored.probabilities).sum(axis=0)
    return float(np.exp(-np.average(np.log(mixed), weights=counts)))


def _keep_scored_tokens(scores: TokenScores, text: Sentences) -> tuple[TokenScores, Float64s]:
    """Return the scores of the tokens that count, and how often each occurs."""
    counts = np.repeat(text.counts / COUNT_SCALE, np.diff(text.starts))
    kept = scores.probabilities.any(axis=0) & (counts > 0)
    if not kept.any():
        raise UserError("the dev text is empty, so it cannot fit the mixture weights")
    columns = (scores.probabilities, scores.log_history_probs)
    return TokenScores(*(np.ascontiguousarray(each[:, kept]) for each in columns)), counts[kept]
