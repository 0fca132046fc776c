"""Scoring sentences with a back-off model."""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Float64s, Int32s, Int64s
from lmforge.core.vocabulary import UNK, Vocabulary
from lmforge.ngram.lookup import ABSENT, find, slices
from lmforge.ngram.model import Model
from lmforge.ngram.sentences import Sentences
from lmforge.ngram.threads import ordered_map


@dataclass(frozen=True)
class Scores:
    """For each of Sentences.ids, log10 p and the order of the n-gram that gave it. <s> has 0, 0."""

    logprobs: Float64s
    orders: Int32s

    def totals(self, sentences: Sentences) -> Float64s:
        """The log10 probability of each sentence."""
        return np.add.reduceat(self.logprobs, sentences.starts[:-1])


def score(model: Model, sentences: Sentences) -> Scores:
    """Score every token. Words that the model lacks are <unk>, whatever the text's vocabulary."""
    ids = ids_in(model.vocabulary, sentences)

    def score_some(some: slice) -> Scores:
        starts = sentences.starts[some.start : some.stop + 1]
        return _score(model, ids[starts[0] : starts[-1]], starts[:-1] - starts[0])

    parts = list(ordered_map(score_some, slices(len(sentences), 4096)))
    logprobs = np.concatenate([part.logprobs for part in parts])
    return Scores(logprobs, np.concatenate([part.orders for part in parts]))


def ids_in(vocabulary: Vocabulary, sentences: Sentences) -> Int32s:
    """The sentences' tokens as ids of another vocabulary."""
    if sentences.vocabulary == vocabulary:
        return sentences.ids
    known = [vocabulary.ids.get(word, UNK) for word in sentences.vocabulary.words]
    return np.array(known, np.int32)[sentences.ids]


def ngram_rows(model: Model, ids: Int32s, starts: Int64s) -> list[Int32s]:
    """For each order, the row of the n-gram that ends at each token, or ABSENT."""
    found = [ids]
    for order in range(2, model.order + 1):
        found.append(find(model, order, histories(found[-1], starts), ids))
    return found


def histories(rows: Int32s, starts: Int64s) -> Int32s:
    """The rows one token earlier, and ABSENT where a sentence starts."""
    earlier = np.roll(rows, 1)
    earlier[starts] = ABSENT
    return earlier


def _score(model: Model, ids: Int32s, starts: Int64s) -> Scores:
    logprobs = model.levels[0].logprobs[ids].astype(np.float64)
    orders = np.ones(len(ids), np.int32)
    found = ngram_rows(model, ids, starts)
    for index in range(1, model.order):
        contexts = histories(found[index - 1], starts)
        seen, hit = np.flatnonzero(contexts != ABSENT), np.flatnonzero(found[index] != ABSENT)
        logprobs[seen] += model.levels[index - 1].backoffs[contexts[seen]]
        logprobs[hit] = model.levels[index].logprobs[found[index][hit]]
        orders[hit] = index + 1
    logprobs[starts], orders[starts] = 0, 0
    return Scores(logprobs, orders)
