"""Relative-entropy pruning (Stolcke 1998): n-grams go, and the rest keep their probabilities.

Input: a whole model, with its history probabilities.
Output: some of its rows, with new back-off weights.
"""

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
    """Raise UserError if `size` n-grams cannot hold the vocabulary's unigrams."""
    if size < len(vocabulary):
        raise UserError(
            f"a size of {size:,} is below the vocabulary, which pruning keeps; "
            f"the smallest possible size is {len(vocabulary)}"
        )


def prune_by_entropy(model: NgramModel, history_probs: HistoryProbs, size: int) -> NgramModel:
    """Return the model with the `size` n-grams that are worth most, or all if there are fewer.

    Raises:
        UserError: The vocabulary is larger than `size`.
    """
    check_size(size, model.vocabulary)
    # A history or suffix ranks with the best n-gram that needs it, and wins the tie.
    ranks = compute_entropy_losses(model, history_probs)
    for index in range(model.order - 1, 1, -1):
        np.maximum.at(ranks[index - 1], model.levels[index].histories, ranks[index])
        np.maximum.at(ranks[index - 1], model.levels[index].suffixes, ranks[index])
    return _keep_only(model, top_k_mask(ranks, size))


def prune_by_threshold(
    model: NgramModel, history_probs: HistoryProbs, threshold: float
) -> NgramModel:
    """Drop each n-gram whose loss alone raises perplexity by less than this share, like SRILM."""
    losses = compute_entropy_losses(model, history_probs)
    keep = [level >= np.log1p(threshold) for level in losses]
    return _keep_only(model, close_under_prefix_and_suffix(model, keep))


def compute_entropy_losses(model: NgramModel, history_probs: HistoryProbs) -> list[Float64s]:
    """Return, for each row, the relative entropy in nats that dropping it alone would cost.

    With q = p(w | h'), and back-off weights b before and b' after, that is

        P(h) [p(w | h) ln(p(w | h) / (b' q)) + (1 - the listed p(. | h)) ln(b / b')].

    Unigrams cost infinity, and the rows that a shard holds only as histories NaN.
    """
    probabilities = [to_probabilities(level.logprobs) for level in model.levels]

    def compute_losses(index: int) -> Float64s:
        level = model.levels[index]
        probs = probabilities[index]
        numerator, denominator = (
            np.maximum(term, NOTHING_LEFT)[level.histories]
            for term in compute_backoff_terms(level, probs, probabilities[index - 1])
        )
        lower_probs = probabilities[index - 1][level.suffixes]
        new_backoff = (numerator + probs) / (denominator + lower_probs)
        loss = probs * np.log(probs / (new_backoff * lower_probs))
        loss += numerator * np.log(numerator / (denominator * new_backoff))
        return np.asarray(history_probs[index - 1][level.histories] * np.maximum(loss, 0))

    unigram_losses = np.full(len(model.levels[0]), np.inf)
    return [unigram_losses, *map_in_parallel(compute_losses, range(1, model.order))]


def top_k_mask(ranks: list[Float64s], count: int) -> list[Bools]:
    """Return masks of the `count` highest ranks. Ties go to the lower order, then the lower row."""
    flat = np.concatenate(ranks)
    count = min(count, len(flat))
    lowest = np.partition(flat, -count)[-count]
    keep = flat > lowest
    keep[np.flatnonzero(flat == lowest)[: count - np.count_nonzero(keep)]] = True
    return np.split(keep, np.cumsum([len(level) for level in ranks[:-1]], dtype=np.int64))


def _keep_only(model: NgramModel, keep: list[Bools]) -> NgramModel:
    return recompute_backoffs(drop_empty_orders(select_ngrams(model, keep)))
