"""What an engine does with the steps of sharded estimation, in one process."""

import pickle
from functools import reduce
from operator import add

import numpy as np

from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.sharding import estimate as steps
from lmforge.ngram.sharding.model_shard import Shard


def sent(value):
    return pickle.loads(pickle.dumps(value))


def split(rows, places, count):
    return [rows.select(np.flatnonzero(places == n)) for n in range(count)]


def count_in_shards(rows, config, partitioner):
    """The full n-grams `rows` have the partitioner's order, which may exceed the config's."""
    count = partitioner.shards
    cut_down = SparseCounts(rows.ids[:, -config.order :], rows.counts, rows.support)
    placed = split(cut_down, partitioner.place(rows.ids), count)
    parts = SparseCounts.concatenate(
        [steps.count_shared_parts(r, config, partitioner) for r in placed]
    )
    if not parts:
        return list(map(steps.ShardCounts, placed))
    groups = filter(len, split(parts, steps.group_by_last_word(parts, partitioner), count))
    shared = SparseCounts.concatenate([steps.complete_shared(group, config) for group in groups])
    holders, held = partitioner.list_holders(shared.ids[:, :-1])
    return list(map(steps.ShardCounts, placed, split(shared.select(held), holders, count)))


def estimate_in_shards(rows, config, partitioner):
    counts = list(enumerate(count_in_shards(rows, config, partitioner)))
    stats = (steps.compute_shard_stats(each, config, partitioner, n) for n, each in counts)
    parameters = sent(steps.fit_parameters(reduce(add, map(sent, stats)), config))
    return [Shard(*steps.estimate_shard(each, parameters), partitioner, n) for n, each in counts]
