"""Complete the counts of split histories' n-grams, and give them to the shards that hold them.

Input: the stage of counts, by shard.
Output: a stage of COUNTS rows, by shard, in which source s has the number -2 - s.
"""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.cache import ShardedStage, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import split_batches
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.sharding.estimate import (
    ShardCounts,
    complete_shared,
    count_shared_parts,
    group_by_last_word,
)
from lmforge.ngram.sharding.partitioner import Partitioner
from lmforge.pipeline.count import COUNTS, ShardedCounts, pack_counts, unpack_counts


def add_shared_counts(stages: StageCache, counted: ShardedCounts) -> ShardedStage:
    """Return each shard's counts with the shared ones that it needs, for `unpack_shard`."""
    partitioner = counted.partitioner
    if not partitioner.sharing_shards:
        return counted.stage

    def share() -> Dataset:
        configs = stages.engine.broadcast(counted.source_configs)
        sharing = counted.stage.select(partitioner.sharing_shards)
        parts = sharing.apply(partial(_count_parts, configs, partitioner), COUNTS)
        shared = parts.apply_per_shard(partial(_complete, configs, partitioner), COUNTS)
        return shared.apply_per_shard(split_batches, COUNTS)

    key = make_stage_key(__name__, counted.stage.key, counted.config.identity)
    return counted.stage.join(stages.run_sharded("shared", "", key, COUNTS, share))


def unpack_shard(
    rows: pa.Table, source: int, config: EstimationConfig, partitioner: Partitioner
) -> ShardCounts:
    """Return one source's counts, given all the rows of a shard from `add_shared_counts`."""
    return ShardCounts(
        unpack_counts(rows, source, config, partitioner.order),
        unpack_counts(rows, _number_shared(source), config, config.order),
    )


def _number_shared(source: int) -> int:
    return -2 - source


def _count_parts(
    configs: Broadcast[list[EstimationConfig]], partitioner: Partitioner, rows: pa.Table
) -> Iterator[pa.Table]:
    for source, config in enumerate(configs.value):
        counts = unpack_counts(rows, source, config, partitioner.order)
        parts = count_shared_parts(counts, config, partitioner)
        yield pack_counts(group_by_last_word(parts, partitioner), source, parts)


def _complete(
    configs: Broadcast[list[EstimationConfig]], partitioner: Partitioner, rows: pa.Table
) -> Iterator[pa.Table]:
    for source, config in enumerate(configs.value):
        parts = unpack_counts(rows, source, config, config.order)
        if parts:
            shared = complete_shared(parts, config)
            holders, places = partitioner.list_holders(shared.ids[:, :-1])
            yield pack_counts(holders, _number_shared(source), shared.select(places))
