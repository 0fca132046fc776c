"""History masses: what follows from them, and estimates for a model that comes without any."""

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.batch import ONE
from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.backoff import probabilities, sums
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import Masses, Model
from lmforge.ngram.score import rows_ending
from lmforge.ngram.text.sentences import Sentences

_SETTLING_STEPS = 5
_PRIOR_PER_WORD = 3  # tokens that the model counts for, per word that a text has after a history


def joint_masses(model: Model, masses: list[Float64s]) -> list[Float64s]:
    """For each row (h, w), the chance that a history drawn by mass ends in h, and w comes next.

    `masses[k]` belongs to the contexts of level k, so it opens with the empty history's. The result
    is linear in the masses, so shards' results add up.

    Working down from the top order, `reach` is the weight with which a history is consulted: its
    mass, with the part that is a longer history's scaled by that one's back-off weight. The joint
    is reach times probability, corrected for the longer histories that list the word themselves.
    """
    levels = model.levels

    def listed(index: int) -> Float64s:
        return np.nan_to_num(probabilities(levels[index].logprobs), copy=False)

    reach = masses[-1]
    joints = [reach[levels[-1].contexts] * listed(-1)]
    for index in reversed(range(len(levels) - 1)):
        level, above = levels[index], levels[index + 1]
        passed = reach * probabilities(level.backoffs)
        reach = masses[index] + sums(level.suffixes, passed - masses[index + 1], len(masses[index]))
        intercepted = sums(above.suffixes, passed[above.contexts], len(level))
        longer = sums(above.suffixes, joints[-1], len(level))
        joints.append(longer + listed(index) * (reach[level.contexts] - intercepted))
    return joints[::-1]


def chain_masses(model: Model) -> Masses:
    """Stolcke's estimate: P(a b c) = p(a) p(b | a) p(c | a b)."""
    masses = [_as_histories(model, 0, probabilities(model.levels[0].logprobs))]
    for index, level in enumerate(model.levels[1:-1], 1):
        chained = masses[-1][level.contexts] * probabilities(level.logprobs)
        masses.append(_as_histories(model, index, chained))
    return tuple(masses[: model.order - 1])


def stationary_masses(model: Model) -> Masses:
    """How often each history would occur in text that the model wrote.

    The chain product is far from this for Kneser-Ney, whose lower orders are not frequencies. Each
    step lets the model write one more word.
    """
    masses = consistent(model, chain_masses(model))
    for _ in range(_SETTLING_STEPS):
        joints = joint_masses(model, [np.ones(1), *masses])[:-1]
        masses = tuple(_as_histories(model, index, joint) for index, joint in enumerate(joints))
    return masses


def text_masses(model: Model, text: Sentences) -> Masses:
    """How often each history stands in the text, with the stationary masses as a prior.

    A history's mass is shared among its extensions as in Witten-Bell smoothing, so a short text
    decides only the common ones.
    """
    ids = text.over(model.vocabulary).ids
    weights = np.repeat(text.counts / ONE, np.diff(text.starts))
    found, priors = rows_ending(model, ids, text.starts[:-1]), stationary_masses(model)
    masses = [np.ones(1)]
    counts_below, prior_below = np.array([weights[ids != EOS].sum()]), np.ones(1)
    for level, rows, prior in zip(model.levels, found, priors, strict=False):
        seen = (rows != ABSENT) & (ids != EOS)
        counts = sums(rows[seen], weights[seen], len(level))
        strength = _PRIOR_PER_WORD * (1 + sums(level.contexts, np.sign(counts), len(prior_below)))
        expected = prior * (strength / np.maximum(prior_below, 1e-100))[level.contexts]
        masses.append(
            (counts + expected) * (masses[-1] / (counts_below + strength))[level.contexts]
        )
        counts_below, prior_below = counts, prior
    return consistent(model, tuple(masses[1:]))


def consistent(model: Model, masses: Masses) -> Masses:
    """Masses that some text could have: no history is rarer than the longer ones that end in it."""
    raised = list(masses)
    for index in range(len(raised) - 1, 0, -1):
        longer = sums(model.levels[index].suffixes, raised[index], len(raised[index - 1]))
        raised[index - 1] = np.maximum(raised[index - 1], longer)
    return tuple(mass / raised[0].sum() for mass in raised)


def _as_histories(model: Model, index: int, chances: Float64s) -> Float64s:
    """From the chance of each n-gram to its mass as a history: after </s> comes <s>."""
    masses = np.where(model.levels[index].words == EOS, 0, np.maximum(chances, 0))
    if not index:
        masses[BOS] = chances[EOS]
    return masses
