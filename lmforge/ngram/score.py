"""Scoring sentences with a back-off model."""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Float32s, Float64s, Int32s, Int64s, kernel
from lmforge.core.threads import map_in_parallel
from lmforge.ngram.lookup import ABSENT, find, split_queries
from lmforge.ngram.model import NgramModel
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class Scores:
    """For each of Sentences.ids, log10 p and the order of the n-gram that gave it. <s> has 0, 0."""

    logprobs: Float64s
    orders: Int32s

    def totals(self, sentences: Sentences) -> Float64s:
        """The log10 probability of each sentence."""
        return np.add.reduceat(self.logprobs, sentences.starts[:-1])


def score(model: NgramModel, sentences: Sentences) -> Scores:
    """Score every token. Words that the model lacks are <unk>, whatever the text's vocabulary."""
    ids = sentences.reindex(model.vocabulary).ids
    scores = Scores(np.empty(len(ids)), np.empty(len(ids), np.int32))

    def score_some(some: slice) -> None:
        starts = sentences.starts[some.start : some.stop + 1]
        tokens, openings = slice(starts[0], starts[-1]), starts[:-1] - starts[0]
        logprobs, orders = scores.logprobs[tokens], scores.orders[tokens]
        logprobs[:], orders[:] = model.levels[0].logprobs[ids[tokens]], 1
        found = find_rows_ending(model, ids[tokens], openings)
        for index in range(1, model.order):
            weights = model.levels[index - 1].backoffs, model.levels[index].logprobs
            _lengthen(found[index - 1], found[index], *weights, logprobs, orders)
        logprobs[openings], orders[openings] = 0, 0

    map_in_parallel(score_some, split_queries(len(sentences), 2048))
    return scores


def find_rows_ending(model: NgramModel, ids: Int32s, starts: Int64s) -> list[Int32s]:
    """For each order, the row of the n-gram that ends at each token, or ABSENT."""
    found = [ids]
    for order in range(2, model.order + 1):
        contexts = np.roll(found[-1], 1)
        contexts[starts] = ABSENT
        found.append(find(model, order, contexts, ids))
    return found


@kernel
def _lengthen(
    shorter: Int32s,
    longer: Int32s,
    backoffs: Float32s,
    listed: Float32s,
    logprobs: Float64s,
    orders: Int32s,
) -> None:
    """Take scores up one order, given the rows of both orders that end at each token."""
    for token in range(1, len(logprobs)):
        if longer[token] != ABSENT:
            logprobs[token] = listed[np.uint32(longer[token])]
            orders[token] += 1
        elif shorter[token - 1] != ABSENT:
            logprobs[token] += backoffs[np.uint32(shorter[token - 1])]
