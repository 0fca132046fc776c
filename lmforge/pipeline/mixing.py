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
from lmforge.ngram.mix import dev_probabilities, fit_weights, mix_shards, mixture_perplexity
from lmforge.ngram.plan import Plan
from lmforge.ngram.sentences import Sentences
from lmforge.ngram.shard import Shard, cut
from lmforge.ngram.sharding import Sharding
from lmforge.ngram.shards import (
    Parameters,
    Statistics,
    estimate_shard,
    fit_parameters,
    shard_statistics,
)
from lmforge.ngram.storage import load_with_masses, save_model
from lmforge.pipeline.counting import Counted, identity_of, source_rows
from lmforge.pipeline.engine import VALUES, Data, Shared, emitting, table, total
from lmforge.pipeline.stages import Stage, Stages, stage_key

T = TypeVar("T")

MIXTURE = pa.schema({"shard": pa.int32(), "part": pa.int32(), "npz": pa.binary()})
_PART_BYTES = 256 << 10

# What gives a source's shard: parameters for its counts, or a whole model that the user gave.
Component = Parameters | Shard


@dataclass(frozen=True)
class Ingredients:
    """The counted sources, then those given as models, and any weights that the user fixed."""

    counted: Counted
    given: Sequence[Shard] = ()
    given_key: object = ()
    weights: Sequence[float | None] = (None,)


@dataclass(frozen=True)
class Mixture:
    """`perplexities` has, for each test set, every source's figure and then the exact mixture's."""

    stage: Stage
    vocabulary: Vocabulary
    sharding: Sharding
    weights: list[float]
    perplexities: dict[str, list[float]]

    def each_shard(self, function: Callable[[Shard], object]) -> Data:
        """The function's value for each shard, emitted for `total` or `values`."""
        return self.apply(emitting(function), VALUES)

    def total(self, function: Callable[[Shard], T], combine: Callable[[Iterator[T]], T]) -> T:
        return total(self.each_shard(function), self.sharding.shards, combine)

    def apply(self, function: Callable[[Shard], Iterable[pa.Table]], schema: pa.Schema) -> Data:
        return self.stage.data.apply_per_shard(partial(_apply, self.sharding, function), schema)

    def collect(self) -> Iterator[Shard]:
        """In the small parts that they are stored in, as whole shards would fill a task's heap."""
        rows = self.stage.data.collect()
        for index in range(self.sharding.shards):
            yield _load(self.sharding, rows.filter(np.asarray(rows["shard"]) == index))


def mix_sources(
    stages: Stages, label: str, ingredients: Ingredients, tests: dict[str, Sentences]
) -> Mixture:
    counted, dev = ingredients.counted, ingredients.counted.method.dev
    shards, sharding = counted.stage.data, counted.sharding

    @cache
    def components() -> Shared[list[Component]]:
        return stages.engine.broadcast([*_fit(stages, counted), *ingredients.given])

    def weighed() -> tuple[list[float], dict[str, list[float]]]:
        texts = [*tests.values(), *([dev] if dev else [])]
        scoring = partial(_probabilities, components(), sharding, stages.engine.broadcast(texts))
        emitted = shards.apply_per_shard(emitting(scoring), VALUES)
        found: list[Float64s] = total(emitted, sharding.shards, _add_each)
        weights = _weights(ingredients.weights, dev, found[-1] if dev else None)
        choices = [*np.eye(len(weights)), np.array(weights)]
        return weights, {
            name: [mixture_perplexity(list(each), choice, test) for choice in choices]
            for (name, test), each in zip(tests.items(), found, strict=False)
        }

    sources = counted.stage.key, counted.method.identity, ingredients.given_key
    tested = [(name, identity_of(test)) for name, test in tests.items()]
    key = stage_key(["ngram"], sources, ingredients.weights, tested)
    weights: list[float] = [1.0]
    perplexities: dict[str, list[float]] = {}
    if len(ingredients.weights) > 1 or tests:
        weights, perplexities = stages.small("weights", key, weighed, f"Weighing {label}")
    stage = stages.run(
        "mixture",
        f"Estimating {'and mixing ' * (len(weights) > 1)}{label}",
        stage_key(["ngram"], sources, weights),
        MIXTURE,
        lambda: shards.apply_per_shard(partial(_mix, components(), sharding, weights), MIXTURE),
    )
    return Mixture(stage, counted.method.vocabulary, sharding, weights, perplexities)


def _add_each(lists: Iterator[list[T]]) -> list[T]:
    return reduce(lambda first, second: list(map(operator.add, first, second)), lists)


def _fit(stages: Stages, counted: Counted) -> list[Parameters]:
    surveying = partial(_statistics, stages.engine.broadcast(counted.plans), counted.sharding)
    emitted = counted.stage.data.apply_per_shard(emitting(surveying), VALUES)
    statistics: list[Statistics] = total(emitted, counted.sharding.shards, _add_each)
    fit = partial(fit_parameters, sharding=counted.sharding)
    return list(map(fit, statistics, counted.plans))


def _statistics(plans: Shared[list[Plan]], sharding: Sharding, rows: pa.Table) -> list[Statistics]:
    return [
        shard_statistics(source_rows(rows, source, plan.order), plan, sharding)
        for source, plan in enumerate(plans.value)
    ]


def _estimated(components: list[Component], sharding: Sharding, rows: pa.Table) -> Iterator[Shard]:
    index = rows["shard"][0].as_py()
    for source, component in enumerate(components):
        if isinstance(component, Shard):
            yield cut(component, sharding, index)
        else:
            own = source_rows(rows, source, component.plan.order)
            yield Shard(*estimate_shard(own, component), sharding, index)


def _probabilities(
    components: Shared[list[Component]],
    sharding: Sharding,
    texts: Shared[list[Sentences]],
    rows: pa.Table,
) -> list[Float64s]:
    """For each text, what each source gives the tokens that this shard owns: (sources, tokens)."""
    by_source = [
        [dev_probabilities(shard, text) for text in texts.value]
        for shard in _estimated(components.value, sharding, rows)
    ]
    return [np.array(each) for each in zip(*by_source, strict=True)]


def _weights(
    fixed: Sequence[float | None], dev: Sentences | None, probabilities: Float64s | None
) -> list[float]:
    """Sources without a weight share what the others leave: by EM on dev text, or else equally."""
    weights = np.array([weight or 0.0 for weight in fixed])
    if (free := weights == 0).any():
        shares = np.full(free.sum(), 1 / free.sum())
        if dev and probabilities is not None:
            shares = fit_weights(list(probabilities[free]), dev)
        weights[free] = shares * (1 - weights.sum())
    return [float(weight) for weight in weights / weights.sum()]


def _mix(
    components: Shared[list[Component]], sharding: Sharding, weights: list[float], rows: pa.Table
) -> Iterator[pa.Table]:
    mixed = mix_shards(list(_estimated(components.value, sharding, rows)), weights)
    save_model(mixed.model, file := io.BytesIO(), mixed.masses)
    file.seek(0)
    parts = enumerate(iter(lambda: file.read(_PART_BYTES), b""))
    yield table(MIXTURE, ((mixed.index, number, part) for number, part in parts))


def _apply(
    sharding: Sharding, function: Callable[[Shard], Iterable[pa.Table]], rows: pa.Table
) -> Iterable[pa.Table]:
    return function(_load(sharding, rows))


def _load(sharding: Sharding, rows: pa.Table) -> Shard:
    parts = (rows["npz"][row].as_buffer() for row in np.argsort(rows["part"]).tolist())
    model, masses = load_with_masses(io.BytesIO(b"".join(parts)), "a shard of the mixture")
    return Shard(model, masses, sharding, rows["shard"][0].as_py())
