"""Score sentences with a back-off model.

All tokens are scored as unigrams first. Each higher order then replaces the score of a token whose
longer n-gram is listed, and adds the history's back-off weight to that of any other.
"""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Float32s, Float64s, Int32s, Int64s, kernel
from lmforge.core.jit import AHEAD, prefetch
from lmforge.core.threads import map_in_parallel
from lmforge.ngram.lookup import ABSENT, find, split_queries
from lmforge.ngram.model import NgramModel
from lmforge.ngram.text.sentences import Sentences

_SENTENCES_PER_BLOCK = 2048


@dataclass(frozen=True)
class Scores:
    """The score of each token of `Sentences.ids`. Both fields are 0 for <s>.

    Attributes:
        logprobs: log10 of the token's probability.
        orders: The order of the listed n-gram that gave it.
    """

    logprobs: Float64s
    orders: Int32s

    def totals(self, sentences: Sentences) -> Float64s:
        """Return the log10 probability of each sentence."""
        return np.add.reduceat(self.logprobs, sentences.starts[:-1])


def score(model: NgramModel, sentences: Sentences) -> Scores:
    """Score every token. Words that the model lacks are <unk>, whatever the text's vocabulary."""
    ids = sentences.reindex(model.vocabulary).ids
    scores = Scores(np.empty(len(ids)), np.empty(len(ids), np.int32))

    def score_block(block: slice) -> None:
        bounds = sentences.starts[block.start : block.stop + 1]
        tokens = slice(bounds[0], bounds[-1])
        starts = bounds[:-1] - bounds[0]
        logprobs = scores.logprobs[tokens]
        orders = scores.orders[tokens]
        logprobs[:] = model.levels[0].logprobs.take(ids[tokens])
        orders[:] = 1
        rows = find_rows_ending(model, ids[tokens], starts)
        for index in range(1, model.order):
            backoffs = model.levels[index - 1].backoffs
            listed = model.levels[index].logprobs
            _raise_order(rows[index - 1], rows[index], backoffs, listed, logprobs, orders)
        logprobs[starts] = 0
        orders[starts] = 0

    map_in_parallel(score_block, split_queries(len(sentences), _SENTENCES_PER_BLOCK))
    return scores


def find_rows_ending(model: NgramModel, ids: Int32s, starts: Int64s) -> list[Int32s]:
    """Return, for each order, the row of the n-gram that ends at each token, or ABSENT.

    Args:
        model: The model to search.
        ids: Sentences end to end, in the model's word ids.
        starts: The position of each sentence's <s>.
    """
    rows = [ids]
    for order in range(2, model.order + 1):
        histories = np.empty_like(ids)
        # An n-gram is not listed if its suffix is not. ABSENT has every bit set.
        np.bitwise_or(rows[-1][:-1], rows[-1][1:] >> 31, out=histories[1:])
        histories[starts] = ABSENT
        rows.append(find(model, order, histories, ids))
    return rows


@kernel
def _raise_order(
    shorter: Int32s,
    longer: Int32s,
    backoffs: Float32s,
    listed: Float32s,
    logprobs: Float64s,
    orders: Int32s,
) -> None:
    """Take scores up one order, given the rows of both orders that end at each token."""
    for token in range(1, len(logprobs)):
        if token + AHEAD < len(logprobs):
            prefetch(listed, longer[token + AHEAD])
            prefetch(backoffs, shorter[token + AHEAD])
        if longer[token] != ABSENT:
            logprobs[token] = listed[np.uint32(longer[token])]
            orders[token] += 1
        elif shorter[token - 1] != ABSENT:
            logprobs[token] += backoffs[np.uint32(shorter[token - 1])]
