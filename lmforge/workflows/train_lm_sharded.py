"""Train on tokenised text that is too large for memory, through shards on disk.

These are the steps of `ngram.sharding.estimate`, on a few threads. Each task holds one part of the
text or one shard, and what passes between steps waits in a spool.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add
from typing import BinaryIO, Self, TypeVar

from lmforge.core.arrays import Int32s, Int64s
from lmforge.core.errors import UserError, option
from lmforge.core.progress import track
from lmforge.core.threads import THREADS, map_in_order
from lmforge.core.vocabulary import Vocabulary
from lmforge.io.spool import Spool
from lmforge.ngram.arpa.writer import write_tables
from lmforge.ngram.assemble import NgramTable, concat_tables
from lmforge.ngram.counting.corpus_stats import CorpusStats, compute_corpus_stats
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.model import NgramModel
from lmforge.ngram.sharding.estimate import (
    ShardCounts,
    ShardParameters,
    ShardStats,
    complete_shared,
    compute_shard_stats,
    count_ngram_rows,
    count_shared_parts,
    estimate_shard,
    fit_parameters,
    group_by_last_word,
)
from lmforge.ngram.sharding.model_shard import Shard, sum_owned_parts
from lmforge.ngram.sharding.partitioner import (
    SAMPLES_PER_SHARD,
    Partitioner,
    make_partitioner,
    sample_ngrams,
)
from lmforge.ngram.text.spooled import SpooledText

T = TypeVar("T")

MIN_MEMORY = 700 << 20
_PROCESS_BYTES = 250 << 20  # Python, the libraries and the compiled kernels
_BYTES_PER_WORD = 300  # of the vocabulary, as strings and in dictionaries
_TASK_BYTES_PER_WORD = 200  # in each task's unigrams
_MIN_TASK_BYTES = 100 << 20  # with less, fewer threads and larger shards are faster


@dataclass(frozen=True)
class MemoryPlan:
    """How to stay within a memory limit.

    Attributes:
        order: The model's.
        threads: How many tasks run at once.
        task_tokens: How many tokens of the text each may stand for.
    """

    order: int
    threads: int
    task_tokens: int

    @classmethod
    def of(cls, memory: int, order: int, words: int) -> Self:
        """Return the plan for a model of this order, from a text with this many distinct words.

        Raises:
            UserError: `memory` is under MIN_MEMORY, or too little for the words.
        """
        fixed = _PROCESS_BYTES + words * _BYTES_PER_WORD
        task_fixed = words * _TASK_BYTES_PER_WORD
        needed = max(MIN_MEMORY, fixed + task_fixed + _MIN_TASK_BYTES)
        if memory < needed:
            reason = f" for a text of {words:,} different words" if needed > MIN_MEMORY else ""
            raise UserError(option("memory") + f" must be at least {-(-needed >> 20)}M{reason}")
        threads = min(THREADS, (memory - fixed) // (task_fixed + _MIN_TASK_BYTES))
        # At worst a token is a new n-gram, and so is each stretch of its words.
        bytes_per_token = 60 + 30 * order + 20 * order * (order - 1)
        return cls(order, threads, ((memory - fixed) // threads - task_fixed) // bytes_per_token)

    def count_tasks(self, tokens: int) -> int:
        """Return into how many parts or shards to divide this many tokens."""
        return max(math.ceil(tokens / self.task_tokens), 1)

    def run(self, task: Callable[[int], T], tasks: int) -> Iterator[T]:
        """Yield the result of each task, in order."""
        return track(map_in_order(task, range(tasks), self.threads), tasks)


@dataclass(frozen=True)
class SpooledShards:
    """A text's n-gram counts in shards on disk, and the model that they give.

    Attributes:
        spool: Holds each shard's counts, and later its n-grams.
        plan: The threads to use.
        config: How to estimate the model.
        partitioner: Which shard each n-gram belongs to.
    """

    spool: Spool
    plan: MemoryPlan
    config: EstimationConfig
    partitioner: Partitioner

    @classmethod
    def count(
        cls,
        spool: Spool,
        plan: MemoryPlan,
        text: SpooledText,
        vocabulary: Vocabulary,
        configure: Callable[[CorpusStats], EstimationConfig],
    ) -> Self:
        """Count a text's n-grams, in which words outside the vocabulary are <unk>."""
        parts = plan.count_tasks(text.positions)
        text.split(parts)

        samples: list[Int32s] = []

        def measure(part: int) -> CorpusStats:
            sentences = text.load_part(part).reindex(vocabulary)
            samples.append(
                sample_ngrams(sentences, plan.order, SAMPLES_PER_SHARD / plan.task_tokens)
            )
            return compute_corpus_stats(sentences)

        def count_part(part: int) -> None:
            sentences = text.load_part(part, is_last_use=True).reindex(vocabulary)
            rows = count_ngram_rows(sentences, config)
            for shard, chosen in partitioner.group(partitioner.place(rows.ids)):
                spool.add(("counts", shard), rows.select(chosen))

        stats = reduce(add, plan.run(measure, parts))
        config = configure(stats)
        partitioner = make_partitioner(samples, plan.count_tasks(int(stats.words.sum())))
        list(plan.run(count_part, parts))
        shards = cls(spool, plan, config, partitioner)
        shards._share_counts()
        return shards

    def prune(self, size: int) -> NgramModel | None:
        """Return the model pruned to `size` n-grams, or None if it has no more than that."""
        from lmforge.ngram.pruning.expectations import compute_expectations
        from lmforge.ngram.pruning.iterative import choose_candidates, prune_candidates

        if reduce(add, self._map(Shard.count_owned)).sum() <= size:
            return None
        candidates = choose_candidates(self._map, self.config.vocabulary, size)
        expectations = self._map(lambda shard: compute_expectations(shard, candidates))
        return prune_candidates(candidates, expectations, size)

    def distribute_ngrams(self) -> list[int]:
        """Bring each n-gram's two weights together for `write`, and return each order's size."""
        return list(map(int, reduce(add, self._map(self._send_owned))))

    def write(self, sizes: list[int], file: BinaryIO) -> None:
        """Write the model as ARPA text, sorted within each shard."""

        def join(order: int, index: int) -> list[NgramTable]:
            parts = list(self.spool.take((order, index)))
            return [sum_owned_parts(concat_tables(parts))] if len(parts) > 1 else parts

        def load_tables(order: int) -> Iterator[NgramTable]:
            for tables in self.plan.run(partial(join, order), self.partitioner.shards):
                yield from tables

        write_tables(self.config.vocabulary, sizes, load_tables, file)

    def _share_counts(self) -> None:
        """Spool the complete counts of split histories' n-grams for the shards that hold them."""
        partitioner = self.partitioner

        def send_parts(index: int) -> None:
            if index in partitioner.sharing_shards:
                parts = count_shared_parts(self._load_counts(index).rows, self.config, partitioner)
                for group, rows in partitioner.group(group_by_last_word(parts, partitioner)):
                    self.spool.add(("parts", group), parts.select(rows))

        def complete(group: int) -> None:
            parts = list(self.spool.take(("parts", group)))
            if parts:
                shared = complete_shared(SparseCounts.concatenate(parts), self.config)
                holders, rows = partitioner.list_holders(shared.ids[:, :-1])
                for index, places in partitioner.group(holders):
                    self.spool.add(("shared", index), shared.select(rows[places]))

        for step in (send_parts, complete):
            list(self.plan.run(step, partitioner.shards))

    @cached_property
    def _parameters(self) -> ShardParameters:
        """The discounts and the unigrams' counts, which take a pass over the shards."""

        def measure(index: int) -> ShardStats:
            return compute_shard_stats(
                self._load_counts(index), self.config, self.partitioner, index
            )

        stats = reduce(add, self.plan.run(measure, self.partitioner.shards))
        return fit_parameters(stats, self.config)

    def _map(self, function: Callable[[Shard], T]) -> Iterator[T]:
        """Yield the function's value for each shard of the model, which is estimated afresh."""
        parameters = self._parameters

        def apply(index: int) -> T:
            model, history_probs = estimate_shard(self._load_counts(index), parameters)
            return function(Shard(model, history_probs, self.partitioner, index))

        return self.plan.run(apply, self.partitioner.shards)

    def _load_counts(self, index: int) -> ShardCounts:
        rows = [SparseCounts.empty(self.config.order), *self.spool.read(("counts", index))]
        shared = list(self.spool.read(("shared", index)))
        return ShardCounts(
            SparseCounts.concatenate(rows), SparseCounts.concatenate(shared) if shared else None
        )

    def _send_owned(self, shard: Shard) -> Int64s:
        """Spool a shard's weights for the shards that predict them, and count its own n-grams."""
        for order in range(1, self.config.order + 1):
            owned = shard.extract_owned(order)
            for index, rows in self.partitioner.group(self.partitioner.of(owned.ngrams)):
                self.spool.add((order, index), owned.select(rows))
        return shard.count_owned()
