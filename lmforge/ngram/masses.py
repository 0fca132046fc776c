"""History masses for a model that comes without its counts."""

import numpy as np

from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.backoff import probabilities, sums
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import Masses, Model
from lmforge.ngram.score import histories, ids_in, ngram_rows
from lmforge.ngram.sentences import Sentences


def chain_masses(model: Model) -> Masses:
    """P(a b c) = p(a) p(b | a) p(c | a b), where a sentence starts as often as one ends."""
    unigrams = probabilities(model.levels[0].logprobs)
    unigrams[BOS] = unigrams[EOS]
    masses = [unigrams]
    for level in model.levels[1:-1]:
        masses.append(masses[-1][level.contexts] * probabilities(level.logprobs))
    ended = (level.words == EOS for level in model.levels[:-1])
    return tuple(np.where(ends, 0, mass) for ends, mass in zip(ended, masses, strict=False))


def text_masses(model: Model, text: Sentences) -> Masses:
    """How often each history stands in the text, smoothed with the chain product.

    At each order the chain product gets Witten and Bell's weight, types / (types + tokens), so a
    short text decides only the short histories.
    """
    ids, starts = ids_in(model.vocabulary, text), text.starts[:-1]
    counts = np.repeat(text.counts, np.diff(text.starts)).astype(np.float64)
    tokens = len(ids) - len(starts)
    total = counts.sum() - text.counts.sum()
    masses = []
    for rows, prior in zip(ngram_rows(model, ids, starts), chain_masses(model), strict=False):
        before = histories(rows, starts)
        seen = before != ABSENT
        observed = sums(before[seen], counts[seen], len(prior)) / max(total, 1)
        types = np.count_nonzero(observed) + 1
        trust = tokens / (tokens + types)
        masses.append(trust * observed + (1 - trust) * prior)
    return tuple(masses)


def consistent(model: Model, masses: Masses) -> Masses:
    """Masses that some text could have: no history is rarer than the longer ones that end in it."""
    raised = list(masses)
    for index in range(len(raised) - 1, 0, -1):
        longer = sums(model.levels[index].suffixes, raised[index], len(raised[index - 1]))
        raised[index - 1] = np.maximum(raised[index - 1], longer)
    return tuple(mass / raised[0].sum() for mass in raised)
