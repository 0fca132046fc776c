"""Sharded counts to the sharded mixture of all sources' models."""

import io
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import TypeVar

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Float64s
from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.cache import CachedDataset, StageCache, make_stage_key
from lmforge.engine.ops import VALUES, make_table, to_pickled_rows, tree_reduce
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.mixing.linear import (
    compute_dev_probabilities,
    compute_mixture_perplexity,
    fit_weights,
    mix_shards,
)
from lmforge.ngram.npz import load_with_history_probs, save_model
from lmforge.ngram.sharding.estimate import (
    ShardParameters,
    ShardStats,
    compute_shard_stats,
    estimate_shard,
    fit_parameters,
)
from lmforge.ngram.sharding.model_shard import Shard, extract_shard
from lmforge.ngram.sharding.partitioner import Partitioner
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.count import ShardedCounts, extract_source_counts, identify_sentences

T = TypeVar("T")

MIXTURE = pa.schema({"shard": pa.int32(), "part": pa.int32(), "npz": pa.binary()})
_PART_BYTES = 256 << 10
MIN_OPTIONAL_WEIGHT = 0.02  # a source with less does not repay its n-grams
UNFITTED_OPTIONAL_SHARE = 0.2  # of the optional sources together, when there is no dev text

# What gives a source's shard: parameters for its counts, or a whole model that the user gave.
Component = ShardParameters | Shard


@dataclass(frozen=True)
class MixtureSpec:
    """What to mix: the counted sources, then those given as models.

    `weights` has any weight that the user fixed, for each source. `optional` has the places of the
    sources that are left out unless they help.
    """

    counted: ShardedCounts
    given: Sequence[Shard] = ()
    given_key: object = ()
    weights: Sequence[float | None] = (None,)
    optional: Sequence[int] = ()


@dataclass(frozen=True)
class Mixture:
    """A mixture of the sources' models, in shards.

    `perplexities` has, for each test set, every source's figure and then the exact mixture's.
    `withheld` has, for each counted source, the number of its n-grams that lack support.
    """

    stage: CachedDataset
    vocabulary: Vocabulary
    partitioner: Partitioner
    weights: list[float]
    perplexities: dict[str, list[float]]
    withheld: list[int]

    def each_shard(self, function: Callable[[Shard], object]) -> Dataset:
        """The function's value for each shard, emitted for `total` or `values`."""
        return self.apply(to_pickled_rows(function), VALUES)

    def total(self, function: Callable[[Shard], T], combine: Callable[[Iterator[T]], T]) -> T:
        return tree_reduce(self.each_shard(function), self.partitioner.shards, combine)

    def apply(self, function: Callable[[Shard], Iterable[pa.Table]], schema: pa.Schema) -> Dataset:
        return self.stage.data.apply_per_shard(partial(_apply, self.partitioner, function), schema)

    def collect(self) -> Iterator[Shard]:
        """In the small parts that they are stored in, as whole shards would fill a task's heap."""
        rows = self.stage.data.collect()
        for index in range(self.partitioner.shards):
            yield _load(self.partitioner, rows.filter(np.asarray(rows["shard"]) == index))


def mix_sources(
    stages: StageCache, label: str, spec: MixtureSpec, tests: dict[str, Sentences]
) -> Mixture:
    counted, dev = spec.counted, spec.counted.method.dev
    shards, partitioner = counted.stage.data, counted.partitioner

    @cache
    def components() -> Broadcast[list[Component]]:
        return stages.engine.broadcast([*_fit(stages, counted), *spec.given])

    def weighed() -> tuple[list[float], dict[str, list[float]]]:
        texts = [*tests.values(), *([dev] if dev else [])]
        scoring = partial(_probabilities, components(), partitioner, stages.engine.broadcast(texts))
        emitted = shards.apply_per_shard(to_pickled_rows(scoring), VALUES)
        found: list[Float64s] = tree_reduce(emitted, partitioner.shards, _add_each)
        weights = _weights(spec, dev, found[-1] if dev else None)
        choices = [*np.eye(len(weights)), np.array(weights)]
        return weights, {
            name: [compute_mixture_perplexity(list(each), choice, test) for choice in choices]
            for (name, test), each in zip(tests.items(), found, strict=False)
        }

    sources = counted.stage.key, counted.method.identity, spec.given_key
    tested = [(name, identify_sentences(test)) for name, test in tests.items()]
    key = make_stage_key(["ngram"], sources, spec.weights, spec.optional, tested)
    weights: list[float] = [1.0]
    perplexities: dict[str, list[float]] = {}
    if len(spec.weights) > 1 or tests:
        weights, perplexities = stages.cached_value("weights", key, weighed, f"Weighing {label}")
    stage = stages.run(
        "mixture",
        f"Estimating {'and mixing ' * (len(weights) > 1)}{label}",
        make_stage_key(["ngram"], sources, weights),
        MIXTURE,
        lambda: shards.apply_per_shard(partial(_mix, components(), partitioner, weights), MIXTURE),
    )

    def count_withheld() -> list[int]:
        return [each.withheld for each in components().value if isinstance(each, ShardParameters)]

    withheld = stages.cached_value("withheld", make_stage_key(["ngram"], sources), count_withheld)
    return Mixture(stage, counted.method.vocabulary, partitioner, weights, perplexities, withheld)


def _add_each(lists: Iterator[list[T]]) -> list[T]:
    return reduce(lambda first, second: list(map(operator.add, first, second)), lists)


def _fit(stages: StageCache, counted: ShardedCounts) -> list[ShardParameters]:
    surveying = partial(_statistics, stages.engine.broadcast(counted.configs), counted.partitioner)
    emitted = counted.stage.data.apply_per_shard(to_pickled_rows(surveying), VALUES)
    statistics: list[ShardStats] = tree_reduce(emitted, counted.partitioner.shards, _add_each)
    fit = partial(fit_parameters, partitioner=counted.partitioner)
    return list(map(fit, statistics, counted.configs))


def _statistics(
    configs: Broadcast[list[EstimationConfig]], partitioner: Partitioner, rows: pa.Table
) -> list[ShardStats]:
    return [
        compute_shard_stats(extract_source_counts(rows, source, config), config, partitioner)
        for source, config in enumerate(configs.value)
    ]


def _estimate(
    components: list[Component], source: int, partitioner: Partitioner, rows: pa.Table
) -> Shard:
    """Return one source's model in the shard that these rows of counts belong to."""
    index = rows["shard"][0].as_py()
    component = components[source]
    if isinstance(component, Shard):
        return extract_shard(component, partitioner, index)
    model, history_probs = estimate_shard(
        extract_source_counts(rows, source, component.config), component
    )
    return Shard(model, history_probs, partitioner, index)


def _probabilities(
    components: Broadcast[list[Component]],
    partitioner: Partitioner,
    texts: Broadcast[list[Sentences]],
    rows: pa.Table,
) -> list[Float64s]:
    """For each text, what each source gives the tokens that this shard owns: (sources, tokens)."""
    by_source = []
    for source in range(len(components.value)):
        shard = _estimate(components.value, source, partitioner, rows)
        by_source.append([compute_dev_probabilities(shard, text) for text in texts.value])
    return [np.array(each) for each in zip(*by_source, strict=True)]


def _weights(
    spec: MixtureSpec, dev: Sentences | None, probabilities: Float64s | None
) -> list[float]:
    """Return the mixture's weights. Sources without one share what the others leave.

    They share it by EM on the dev text, or else equally. An optional source that would get less
    than MIN_OPTIONAL_WEIGHT gets 0.
    """
    weights = np.array([weight or 0.0 for weight in spec.weights])
    free = weights == 0
    optional = np.isin(np.arange(len(weights)), spec.optional)
    shares = np.zeros(len(weights))
    if dev and probabilities is not None and free.any():
        shares[free] = fit_weights(list(probabilities[free]), dev)
        shares[optional & (shares < MIN_OPTIONAL_WEIGHT)] = 0
    else:
        shares[optional] = UNFITTED_OPTIONAL_SHARE / max(optional.sum(), 1)
        required = free & ~optional
        shares[required] = (1 - shares.sum()) / max(required.sum(), 1)
    if free.any():
        weights += shares / shares.sum() * (1 - weights.sum())
    return [float(weight) for weight in weights / weights.sum()]


def _mix(
    components: Broadcast[list[Component]],
    partitioner: Partitioner,
    weights: list[float],
    rows: pa.Table,
) -> Iterator[pa.Table]:
    used = [source for source, weight in enumerate(weights) if weight]
    shards = [_estimate(components.value, source, partitioner, rows) for source in used]
    mixed = mix_shards(shards, [weights[source] for source in used])
    save_model(mixed.model, file := io.BytesIO(), mixed.history_probs)
    file.seek(0)
    parts = enumerate(iter(lambda: file.read(_PART_BYTES), b""))
    yield make_table(MIXTURE, ((mixed.index, number, part) for number, part in parts))


def _apply(
    partitioner: Partitioner, function: Callable[[Shard], Iterable[pa.Table]], rows: pa.Table
) -> Iterable[pa.Table]:
    return function(_load(partitioner, rows))


def _load(partitioner: Partitioner, rows: pa.Table) -> Shard:
    parts = (rows["npz"][row].as_buffer() for row in np.argsort(rows["part"]).tolist())
    model, history_probs = load_with_history_probs(
        io.BytesIO(b"".join(parts)), "a shard of the mixture"
    )
    return Shard(model, history_probs, partitioner, rows["shard"][0].as_py())
