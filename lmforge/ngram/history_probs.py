"""History masses: what follows from them, and estimates for a model that comes without any."""

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.backoff import sum_by_group, to_probabilities
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import HistoryProbs, NgramModel
from lmforge.ngram.score import find_rows_ending
from lmforge.ngram.text.sentences import Sentences

_SETTLING_STEPS = 5
_PRIOR_PER_WORD = 3  # tokens that the model counts for, per word that a text has after a history


def compute_expected_counts(model: NgramModel, history_probs: list[Float64s]) -> list[Float64s]:
    """For each row (h, w), the chance that a history drawn by mass ends in h, and w comes next.

    `history_probs[k]` belongs to the contexts of level k, so it opens with the empty history's. The
    result is linear in the masses, so shards' results add up.

    Working down from the top order, `reach` is the weight with which a history is consulted: its
    mass, with the part that is a longer history's scaled by that one's back-off weight. The joint
    is reach times probability, corrected for the longer histories that list the word themselves.
    """
    levels = model.levels

    def listed(index: int) -> Float64s:
        return np.nan_to_num(to_probabilities(levels[index].logprobs), copy=False)

    reach = history_probs[-1]
    expected_counts = [reach[levels[-1].histories] * listed(-1)]
    for index in reversed(range(len(levels) - 1)):
        level, above = levels[index], levels[index + 1]
        passed = reach * to_probabilities(level.backoffs)
        reach = history_probs[index] + sum_by_group(
            level.suffixes, passed - history_probs[index + 1], len(history_probs[index])
        )
        intercepted = sum_by_group(above.suffixes, passed[above.histories], len(level))
        longer = sum_by_group(above.suffixes, expected_counts[-1], len(level))
        expected_counts.append(longer + listed(index) * (reach[level.histories] - intercepted))
    return expected_counts[::-1]


def estimate_by_chain_rule(model: NgramModel) -> HistoryProbs:
    """Stolcke's estimate: P(a b c) = p(a) p(b | a) p(c | a b)."""
    history_probs = [_as_histories(model, 0, to_probabilities(model.levels[0].logprobs))]
    for index, level in enumerate(model.levels[1:-1], 1):
        chained = history_probs[-1][level.histories] * to_probabilities(level.logprobs)
        history_probs.append(_as_histories(model, index, chained))
    return tuple(history_probs[: model.order - 1])


def estimate_stationary(model: NgramModel) -> HistoryProbs:
    """How often each history would occur in text that the model wrote.

    The chain product is far from this for Kneser-Ney, whose lower orders are not frequencies. Each
    step lets the model write one more word.
    """
    history_probs = make_consistent(model, estimate_by_chain_rule(model))
    for _ in range(_SETTLING_STEPS):
        expected_counts = compute_expected_counts(model, [np.ones(1), *history_probs])[:-1]
        history_probs = tuple(
            _as_histories(model, index, expected_count)
            for index, expected_count in enumerate(expected_counts)
        )
    return history_probs


def estimate_from_text(model: NgramModel, text: Sentences) -> HistoryProbs:
    """How often each history stands in the text, with the stationary masses as a prior.

    A history's mass is shared among its extensions as in Witten-Bell smoothing, so a short text
    decides only the common ones.
    """
    ids = text.reindex(model.vocabulary).ids
    weights = np.repeat(text.counts / COUNT_SCALE, np.diff(text.starts))
    found, priors = find_rows_ending(model, ids, text.starts[:-1]), estimate_stationary(model)
    history_probs = [np.ones(1)]
    counts_below, prior_below = np.array([weights[ids != EOS].sum()]), np.ones(1)
    for level, rows, prior in zip(model.levels, found, priors, strict=False):
        seen = (rows != ABSENT) & (ids != EOS)
        counts = sum_by_group(rows[seen], weights[seen], len(level))
        concentration = _PRIOR_PER_WORD * (
            1 + sum_by_group(level.histories, np.sign(counts), len(prior_below))
        )
        expected = prior * (concentration / np.maximum(prior_below, 1e-100))[level.histories]
        history_probs.append(
            (counts + expected)
            * (history_probs[-1] / (counts_below + concentration))[level.histories]
        )
        counts_below, prior_below = counts, prior
    return make_consistent(model, tuple(history_probs[1:]))


def make_consistent(model: NgramModel, history_probs: HistoryProbs) -> HistoryProbs:
    """Masses that some text could have: no history is rarer than the longer ones that end in it."""
    raised = list(history_probs)
    for index in range(len(raised) - 1, 0, -1):
        longer = sum_by_group(model.levels[index].suffixes, raised[index], len(raised[index - 1]))
        raised[index - 1] = np.maximum(raised[index - 1], longer)
    return tuple(mass / raised[0].sum() for mass in raised)


def _as_histories(model: NgramModel, index: int, chances: Float64s) -> Float64s:
    """From the chance of each n-gram to its mass as a history: after </s> comes <s>."""
    history_probs = np.where(model.levels[index].words == EOS, 0, np.maximum(chances, 0))
    if not index:
        history_probs[BOS] = chances[EOS]
    return history_probs
