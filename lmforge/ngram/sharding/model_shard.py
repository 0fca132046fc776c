"""One shard of a model, with its history probabilities: what mixing and pruning work on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lmforge.core.arrays import Bools, Int64s
from lmforge.ngram.assemble import (
    NgramTable,
    assemble,
    close_under_prefix_and_suffix,
    concat_tables,
    drop_empty_orders,
    select_ngrams,
)
from lmforge.ngram.counting.sparse_counts import sort_keys
from lmforge.ngram.lookup import locate
from lmforge.ngram.model import HistoryProbs, NgramModel
from lmforge.ngram.sharding.partitioner import Partitioner

WHOLE = Partitioner()


@dataclass(frozen=True)
class Shard:
    """Shard `index` of a model. A whole model is the one shard of itself."""

    model: NgramModel
    history_probs: HistoryProbs
    partitioner: Partitioner = WHOLE
    index: int = 0

    def owned(self, order: int) -> Bools:
        """Return a mask of one order's rows whose probability belongs to this shard.

        It holds other rows too: the unigrams, shared n-grams, and its n-grams' histories.
        """
        level = self.model.levels[order - 1]
        known = ~np.isnan(level.logprobs)
        if order == 1 or self.index in self.partitioner.sharing_shards:
            known &= self.owns_histories(order - 1)[level.histories]
        return known

    def owns_histories(self, length: int) -> Bools:
        """Return a mask of the histories of this length that belong to this shard."""
        if not length:
            return np.array([self.index == 0])
        if self.partitioner.shards == 1:
            return np.ones(len(self.model.levels[length - 1]), np.bool_)
        return np.asarray(self.partitioner.of_history(self.model.ngrams(length)) == self.index)

    def extract_owned(self, order: int) -> NgramTable:
        """Return the weights of one order that belong to this shard, with 0 for the others.

        Summing all shards' tables by n-gram gives the whole model.
        """
        level = self.model.levels[order - 1]
        predicted = self.owned(order)
        is_history = level.backoffs != 0
        if is_history.any():
            is_history &= self.owns_histories(order)
        rows = np.flatnonzero(predicted | is_history)
        logprobs = np.where(predicted[rows], level.logprobs[rows], 0)
        backoffs = np.where(is_history[rows], level.backoffs[rows], 0)
        return NgramTable(self.model.ngrams(order, rows), logprobs, backoffs)

    def count_owned(self) -> Int64s:
        """Return how many n-grams of each order have their probability in this shard."""
        orders = range(1, self.model.order + 1)
        return np.array([np.count_nonzero(self.owned(order)) for order in orders])


def sum_owned_parts(parts: NgramTable) -> NgramTable:
    """Return each n-gram once and in order, given what `Shard.extract_owned` gave in all shards."""
    by_ngram, is_first = sort_keys(parts.ngrams)
    groups = np.cumsum(is_first) - 1
    logprobs, backoffs = (
        np.bincount(groups, weights.take(by_ngram)).astype(np.float32) for weights in parts[1:]
    )
    return NgramTable(parts.ngrams.take(by_ngram.compress(is_first), axis=0), logprobs, backoffs)


def extract_shard(whole: Shard, partitioner: Partitioner, index: int) -> Shard:
    """Return one shard of a whole model, as estimating that shard would have given it."""
    model = whole.model
    has_prob = []  # for each level, the rows whose probability the shard holds
    is_history = []  # and those whose back-off weight and history probability it holds
    for order in range(1, model.order + 1):
        ngrams = model.ngrams(order)
        has_prob.append(partitioner.holds(index, ngrams[:, :-1]))
        is_history.append(partitioner.holds(index, ngrams))
    keep = close_under_prefix_and_suffix(model, has_prob)
    levels = tuple(
        replace(
            level,
            logprobs=np.where(predicted, level.logprobs, np.float32(np.nan)),
            backoffs=np.where(history, level.backoffs, np.float32(0)),
        )
        for level, predicted, history in zip(model.levels, has_prob, is_history, strict=True)
    )
    history_probs = tuple(
        np.where(history, probs, 0)[mask]
        for probs, history, mask in zip(whole.history_probs, is_history, keep, strict=False)
    )
    selected = select_ngrams(NgramModel(model.vocabulary, levels), keep)
    return Shard(selected, history_probs, partitioner, index)


def join_shards(shards: Iterable[Shard]) -> NgramModel:
    """Return the whole model, given all of its shards in any order."""
    parts = list(shards)

    def extract_predicted(shard: Shard, order: int) -> NgramTable:
        owned = shard.owned(order)
        logprobs = shard.model.levels[order - 1].logprobs[owned]
        return NgramTable(shard.model.ngrams(order)[owned], logprobs, np.zeros_like(logprobs))

    orders = range(1, parts[0].model.order + 1)
    tables = (concat_tables(extract_predicted(shard, order) for shard in parts) for order in orders)
    model = assemble(parts[0].model.vocabulary, tables)
    # An n-gram's back-off weight is in the shard that extends it, not in the one that predicts it.
    for shard in parts:
        for order, level in zip(orders[:-1], shard.model.levels, strict=False):
            is_history = level.backoffs != 0
            rows = locate(model, shard.model.ngrams(order)[is_history])
            model.levels[order - 1].backoffs[rows] = level.backoffs[is_history]
    return drop_empty_orders(model)
