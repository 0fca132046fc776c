"""Relative-entropy pruning (Stolcke 1998): n-grams go, and the rest keep their probabilities."""

import numpy as np

from lmforge.core.arrays import Bools, Float64s
from lmforge.core.errors import UserError
from lmforge.core.threads import map_in_parallel
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.assemble import close_under_prefix_and_suffix, drop_empty_orders, select_ngrams
from lmforge.ngram.backoff import (
    NOTHING_LEFT,
    compute_backoff_terms,
    recompute_backoffs,
    to_probabilities,
)
from lmforge.ngram.model import HistoryProbs, NgramModel


def check_size(size: int, vocabulary: Vocabulary) -> None:
    if size < len(vocabulary):
        raise UserError(
            f"a size of {size:,} is below the vocabulary, which pruning keeps; "
            f"the smallest possible size is {len(vocabulary)}"
        )


def prune_by_entropy(model: NgramModel, history_probs: HistoryProbs, size: int) -> NgramModel:
    """Keep exactly `size` n-grams, or all if there are fewer."""
    check_size(size, model.vocabulary)
    # A context or suffix ranks with the best n-gram that needs it, and wins the tie.
    ranks = compute_entropy_losses(model, history_probs)
    for index in range(model.order - 1, 1, -1):
        np.maximum.at(ranks[index - 1], model.levels[index].histories, ranks[index])
        np.maximum.at(ranks[index - 1], model.levels[index].suffixes, ranks[index])
    return recompute_backoffs(drop_empty_orders(select_ngrams(model, top_k_mask(ranks, size))))


def prune_by_threshold(
    model: NgramModel, history_probs: HistoryProbs, threshold: float
) -> NgramModel:
    """Drop each n-gram whose loss alone raises perplexity by less than this share, like SRILM."""
    keep = [
        losses >= np.log1p(threshold) for losses in compute_entropy_losses(model, history_probs)
    ]
    return recompute_backoffs(
        drop_empty_orders(select_ngrams(model, close_under_prefix_and_suffix(model, keep)))
    )


def compute_entropy_losses(model: NgramModel, history_probs: HistoryProbs) -> list[Float64s]:
    """For each row, the relative entropy in nats that dropping it alone would cost.

    With q = p(w | h'), and back-off weights b before and b' after, that is

        P(h) [p(w | h) ln(p(w | h) / (b' q)) + (1 - the listed p(. | h)) ln(b / b')].

    Unigrams cost infinity, and the rows that a shard holds only as contexts NaN.
    """
    values = [to_probabilities(level.logprobs) for level in model.levels]

    def losses(index: int) -> Float64s:
        level, own, lower = model.levels[index], values[index], values[index - 1]
        backoff_numerator, backoff_denominator = (
            np.maximum(remainder, NOTHING_LEFT)[level.histories]
            for remainder in compute_backoff_terms(level, own, lower)
        )
        fallback = lower[level.suffixes]
        backoff = (backoff_numerator + own) / (backoff_denominator + fallback)
        loss = own * np.log(own / (backoff * fallback)) + backoff_numerator * np.log(
            backoff_numerator / (backoff_denominator * backoff)
        )
        return np.asarray(history_probs[index - 1][level.histories] * np.maximum(loss, 0))

    return [np.full(len(values[0]), np.inf), *map_in_parallel(losses, range(1, model.order))]


def top_k_mask(ranks: list[Float64s], count: int) -> list[Bools]:
    """Mark the `count` highest. Ties go to the lower order, then to the earlier n-gram."""
    flat = np.concatenate(ranks)
    count = min(count, len(flat))
    lowest = np.partition(flat, -count)[-count]
    keep = flat > lowest
    keep[np.flatnonzero(flat == lowest)[: count - np.count_nonzero(keep)]] = True
    return np.split(keep, np.cumsum([len(level) for level in ranks[:-1]], dtype=np.int64))
