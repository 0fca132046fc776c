"""A share of a model with its history masses: what mixing and pruning work on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lmforge.core.arrays import Bools
from lmforge.ngram.assemble import (
    NgramTable,
    assemble,
    close_under_prefix_and_suffix,
    concat_tables,
    drop_empty_orders,
    select_ngrams,
)
from lmforge.ngram.lookup import locate
from lmforge.ngram.model import HistoryProbs, NgramModel
from lmforge.ngram.sharding.partitioner import Partitioner

WHOLE = Partitioner(1, ())


@dataclass(frozen=True)
class Shard:
    """Shard `index` of a model. A whole model is the one shard of itself."""

    model: NgramModel
    history_probs: HistoryProbs
    partitioner: Partitioner = WHOLE
    index: int = 0

    def owned(self, order: int) -> Bools:
        """The rows that this shard answers for. It holds others too, such as the unigrams."""
        known = ~np.isnan(self.model.levels[order - 1].logprobs)
        if order <= 2:
            known &= self.partitioner.of(self.model.ngrams(order)) == self.index
        return known


def extract_shard(whole: Shard, partitioner: Partitioner, index: int) -> Shard:
    """One shard of a whole model, as estimating that shard would have given it."""
    model, held, extended = whole.model, [], []
    for order in range(1, model.order + 1):
        ngrams = model.ngrams(order)
        held.append(partitioner.shared(ngrams) | (partitioner.of(ngrams) == index))
        extended.append(partitioner.of_history(ngrams) == index)
    extended[0][list(partitioner.split_words)] = True
    keep = close_under_prefix_and_suffix(model, held)
    levels = tuple(
        replace(
            level,
            logprobs=np.where(mine, level.logprobs, np.float32(np.nan)),
            backoffs=np.where(history, level.backoffs, np.float32(0)),
        )
        for level, mine, history in zip(model.levels, held, extended, strict=True)
    )
    history_probs = tuple(
        np.where(history, mass, 0)[rows]
        for mass, history, rows in zip(whole.history_probs, extended, keep, strict=False)
    )
    return Shard(
        select_ngrams(NgramModel(model.vocabulary, levels), keep), history_probs, partitioner, index
    )


def join_shards(shards: Iterable[Shard]) -> NgramModel:
    """The whole model, from all of its shards."""
    parts = list(shards)

    def owned_rows(shard: Shard, order: int) -> NgramTable:
        level, rows = shard.model.levels[order - 1], shard.owned(order)
        backoffs = np.zeros(np.count_nonzero(rows), np.float32)
        return NgramTable(shard.model.ngrams(order)[rows], level.logprobs[rows], backoffs)

    orders = range(1, parts[0].model.order + 1)
    tables = (concat_tables(owned_rows(shard, order) for shard in parts) for order in orders)
    model = assemble(parts[0].model.vocabulary, tables)
    for shard in parts:
        for order, level in zip(orders[:-1], shard.model.levels, strict=False):
            extended = level.backoffs != 0
            rows = locate(model, shard.model.ngrams(order)[extended])
            model.levels[order - 1].backoffs[rows] = level.backoffs[extended]
    return drop_empty_orders(model)
