"""Estimation in steps that an engine can spread out, with the kernels that `estimate` uses.

    each batch    ngram_rows          then sum by key, and group by Sharding.of
    each shard    shard_statistics    then add up
    the driver    fit_parameters      then broadcast
    each shard    estimate_shard

All that is summed is an integer, so the model does not depend on the batches or the shards.
"""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.ngram.counting.counts import (
    Counts,
    Text,
    find,
    full_rows,
    hand_down,
    hand_down_all,
    ngram_ids,
)
from lmforge.ngram.counting.sparse_counts import Rows, pad
from lmforge.ngram.estimation.config import Plan
from lmforge.ngram.estimation.count_stats import Summary, summarise
from lmforge.ngram.estimation.discounts import Discount, Kind
from lmforge.ngram.estimation.estimate import choose_discounts, finish
from lmforge.ngram.model import Masses, Model
from lmforge.ngram.sharding.partitioner import Sharding
from lmforge.ngram.support import NOBODY
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class Statistics:
    """The summary of a shard's own n-grams, and its tallies of those that all shards share.

    `shared` has the unigrams, then the bigrams of heavy words.
    """

    summary: Summary
    shared: tuple[Rows, ...]

    def __add__(self, other: "Statistics") -> "Statistics":
        shared = tuple(a + b for a, b in zip(self.shared, other.shared, strict=True))
        return Statistics(self.summary + other.summary, shared)


@dataclass(frozen=True)
class Parameters:
    """What every shard needs to estimate one source, and how many n-grams it will withhold."""

    plan: Plan
    sharding: Sharding
    discounts: dict[Kind, Discount]
    shared: tuple[Rows, ...]
    withheld: int


def ngram_rows(sentences: Sentences, plan: Plan) -> Rows:
    """The full n-grams of some distinct sentences, with counts and numbers of sentences."""
    return full_rows(plan.count(Text.of_sentences(sentences, plan.unit)))


def shard_statistics(rows: Rows, plan: Plan, sharding: Sharding) -> Statistics:
    counts = plan.count(Text.of_rows(rows))
    hand_down_all(counts[1:])
    shared = []
    if plan.order > 1:
        # A heavy word's bigrams are incomplete here, so the driver hands those down.
        heavy = np.isin(counts[1].grams.contexts, sharding.heavy)
        shared.append(_take(counts[:2], np.flatnonzero(heavy & (counts[1].counts > 0))))
        hand_down(counts[1], counts[0])
    shared.insert(0, _take(counts[:1], np.flatnonzero(counts[0].counts)))
    return Statistics(summarise(counts, plan), tuple(shared))


def fit_parameters(statistics: Statistics, plan: Plan, sharding: Sharding) -> Parameters:
    counts = _count_with(Rows.empty(plan.order, plan.private), statistics.shared, plan)
    _put(counts, statistics.shared)
    hand_down_all(counts[:2])
    summary = statistics.summary + summarise(counts, plan)
    discounts = choose_discounts(summary, plan)
    unigrams = _take(counts[:1], np.flatnonzero(counts[0].counts))
    return Parameters(
        plan, sharding, discounts, (unigrams, *statistics.shared[1:]), summary.withheld
    )


def estimate_shard(rows: Rows, parameters: Parameters) -> tuple[Model, Masses]:
    """The shard's model. Histories that other shards own have no mass and no back-off weight."""
    counts = _count_with(rows, parameters.shared, parameters.plan)
    hand_down_all(counts[1:])
    _put(counts, parameters.shared)
    return finish(counts, parameters.discounts, parameters.plan)


def _count_with(rows: Rows, shared: tuple[Rows, ...], plan: Plan) -> Counts:
    """Count the rows, in a trie that also has a place for each shared bigram."""
    if plan.order > 1:
        ids = np.concatenate((rows.ids, pad(shared[1].ids, plan.order)))
        padding = (0, len(shared[1]))
        support = None if rows.support is None else np.pad(rows.support, padding)
        rows = Rows(ids, np.pad(rows.tallies, (padding, (0, 0))), support)
    return plan.count(Text.of_rows(rows))


def _take(counts: Counts, rows: Int64s) -> Rows:
    """Move the tallies of some rows out of the last of these levels."""
    columns = counts[-1].columns()
    tallies = np.column_stack([column[rows] for column in columns])
    for column in columns:
        column[rows] = 0
    support = None
    if (supports := counts[-1].support) is not None:
        support = supports[rows]
        supports[rows] = NOBODY
    return Rows(ngram_ids([level.grams for level in counts], rows), tallies, support)


def _put(counts: Counts, shared: tuple[Rows, ...]) -> None:
    for level, rows in zip(counts, shared, strict=False):
        places = rows.ids[:, 0].astype(np.int64)
        if rows.ids.shape[1] == 2:
            places = find(level.grams, places, rows.ids[:, 1])
        for column, tallies in zip(level.columns(), rows.tallies.T, strict=True):
            column[places] = tallies
        if level.support is not None and rows.support is not None:
            level.support[places] = rows.support
