"""History probabilities P(h), by which pruning weighs its errors, and the counts that they imply.

Training takes P(h) from the counts. A model that comes without counts needs an estimate:

- `estimate_by_chain_rule`: Stolcke's, from the model's own probabilities.
- `estimate_stationary`: from the text that the model would itself write.
- `estimate_from_text`: from a sample of real text.
"""

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.backoff import sum_by_group, to_probabilities
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import HistoryProbs, NgramModel
from lmforge.ngram.score import find_rows_ending
from lmforge.ngram.text.sentences import Sentences

_POWER_ITERATIONS = 5
_PRIOR_PER_WORD = 3  # tokens that the prior counts for, per word that a text has after a history


def compute_expected_counts(model: NgramModel, history_probs: list[Float64s]) -> list[Float64s]:
    """Return each row's expected count J(h, w): the chance that a history ends in h and w follows.

    The history is drawn by P, and the word by the model. Let g range over the listed histories that
    have the suffix h. The `reach` R(h) is the weight with which h is consulted, either as the
    longest history that matches or by backing off. From the top order down:

        R(h)    = P(h) + sum over g of [R(g) b(g) - P(g)]
        J(h, w) = p(w | h) R(h) + sum over the g that list w of [J(g, w) - p(w | h) R(g) b(g)]

    The result is linear in P, so the results of shards add up.

    Args:
        model: A model or a shard.
        history_probs: P for the histories of each level, so the first is the empty history's.
    """
    levels = model.levels

    def get_probs(index: int) -> Float64s:
        return np.nan_to_num(to_probabilities(levels[index].logprobs), copy=False)

    reach = history_probs[-1]
    expected_counts = [reach[levels[-1].histories] * get_probs(-1)]
    for index in reversed(range(len(levels) - 1)):
        level = levels[index]
        above = levels[index + 1]
        backed_off = reach * to_probabilities(level.backoffs)  # R(g) b(g)
        reach = history_probs[index] + sum_by_group(
            level.suffixes, backed_off - history_probs[index + 1], len(history_probs[index])
        )
        listed_above = sum_by_group(above.suffixes, backed_off[above.histories], len(level))
        from_above = sum_by_group(above.suffixes, expected_counts[-1], len(level))
        exposure = reach[level.histories] - listed_above
        expected_counts.append(from_above + get_probs(index) * exposure)
    return expected_counts[::-1]


def estimate_by_chain_rule(model: NgramModel) -> HistoryProbs:
    """Return Stolcke's estimate: P(a b c) = p(a) p(b | a) p(c | a b)."""
    history_probs = [_to_history_probs(model, 0, to_probabilities(model.levels[0].logprobs))]
    for index, level in enumerate(model.levels[1:-1], 1):
        chained = history_probs[-1][level.histories] * to_probabilities(level.logprobs)
        history_probs.append(_to_history_probs(model, index, chained))
    return tuple(history_probs[: model.order - 1])


def estimate_stationary(model: NgramModel) -> HistoryProbs:
    """Return how often each history would occur in text that the model wrote.

    The chain rule is far from this for Kneser-Ney, whose lower orders are not frequencies. So it is
    only the start of a power iteration, each step of which lets the model write one more word.
    """
    history_probs = make_consistent(model, estimate_by_chain_rule(model))
    for _ in range(_POWER_ITERATIONS):
        expected_counts = compute_expected_counts(model, [np.ones(1), *history_probs])[:-1]
        history_probs = tuple(
            _to_history_probs(model, index, counts) for index, counts in enumerate(expected_counts)
        )
    return history_probs


def estimate_from_text(model: NgramModel, text: Sentences) -> HistoryProbs:
    """Return how often each history occurs in a text, with the stationary estimate S as a prior.

    P(h) is shared among the extensions of h as in Witten-Bell smoothing, so a short text decides
    only the common ones. With counts c, and a concentration a that grows with the number of words
    that the text has after h:

        P(h w) = P(h) (c(h w) + a S(h w) / S(h)) / (c(h) + a)
    """
    ids = text.reindex(model.vocabulary).ids
    weights = np.repeat(text.counts / COUNT_SCALE, np.diff(text.starts))
    rows_by_order = find_rows_ending(model, ids, text.starts[:-1])
    priors = estimate_stationary(model)
    history_probs = [np.ones(1)]
    counts_below = np.array([weights[ids != EOS].sum()])
    prior_below = np.ones(1)
    for level, rows, prior in zip(model.levels, rows_by_order, priors, strict=False):
        seen = (rows != ABSENT) & (ids != EOS)
        counts = sum_by_group(rows[seen], weights[seen], len(level))
        followers = sum_by_group(level.histories, np.sign(counts), len(prior_below))
        concentration = _PRIOR_PER_WORD * (1 + followers)
        prior_counts = prior * (concentration / np.maximum(prior_below, 1e-100))[level.histories]
        prob_per_count = history_probs[-1] / (counts_below + concentration)
        history_probs.append((counts + prior_counts) * prob_per_count[level.histories])
        counts_below = counts
        prior_below = prior
    return make_consistent(model, tuple(history_probs[1:]))


def make_consistent(model: NgramModel, history_probs: HistoryProbs) -> HistoryProbs:
    """Return P as a text could have it: no history is rarer than the longer ones that end in it."""
    raised = list(history_probs)
    for index in range(len(raised) - 1, 0, -1):
        longer = sum_by_group(model.levels[index].suffixes, raised[index], len(raised[index - 1]))
        raised[index - 1] = np.maximum(raised[index - 1], longer)
    return tuple(probs / raised[0].sum() for probs in raised)


def _to_history_probs(model: NgramModel, index: int, ngram_probs: Float64s) -> Float64s:
    """Return P(h) for a level's rows, given how often each occurs. After </s> comes <s>."""
    history_probs = np.where(model.levels[index].words == EOS, 0, np.maximum(ngram_probs, 0))
    if not index:
        history_probs[BOS] = ngram_probs[EOS]
    return history_probs
