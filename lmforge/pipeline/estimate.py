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
from lmforge.engine.base import Data, Shared
from lmforge.engine.cache import Stage, Stages, stage_key
from lmforge.engine.ops import VALUES, emitting, table, total
from lmforge.ngram.estimation.config import Plan
from lmforge.ngram.mixing.linear import (
    dev_probabilities,
    fit_weights,
    mix_shards,
    mixture_perplexity,
)
from lmforge.ngram.npz import load_with_masses, save_model
from lmforge.ngram.sharding.estimate import (
    Parameters,
    Statistics,
    estimate_shard,
    fit_parameters,
    shard_statistics,
)
from lmforge.ngram.sharding.model_shard import Shard, cut
from lmforge.ngram.sharding.partitioner import Sharding
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.count import Counted, identity_of, source_rows

T = TypeVar("T")

MIXTURE = pa.schema({"shard": pa.int32(), "part": pa.int32(), "npz": pa.binary()})
_PART_BYTES = 256 << 10
MIN_OPTIONAL_WEIGHT = 0.02  # a source with less does not repay its n-grams
UNFITTED_OPTIONAL_SHARE = 0.2  # of the optional sources together, when there is no dev text

# What gives a source's shard: parameters for its counts, or a whole model that the user gave.
Component = Parameters | Shard


@dataclass(frozen=True)
class Ingredients:
    """What to mix: the counted sources, then those given as models.

    `weights` has any weight that the user fixed, for each source. `optional` has the places of the
    sources that are left out unless they help.
    """

    counted: Counted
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

    stage: Stage
    vocabulary: Vocabulary
    sharding: Sharding
    weights: list[float]
    perplexities: dict[str, list[float]]
    withheld: list[int]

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
        weights = _weights(ingredients, dev, found[-1] if dev else None)
        choices = [*np.eye(len(weights)), np.array(weights)]
        return weights, {
            name: [mixture_perplexity(list(each), choice, test) for choice in choices]
            for (name, test), each in zip(tests.items(), found, strict=False)
        }

    sources = counted.stage.key, counted.method.identity, ingredients.given_key
    tested = [(name, identity_of(test)) for name, test in tests.items()]
    key = stage_key(["ngram"], sources, ingredients.weights, ingredients.optional, tested)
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

    def count_withheld() -> list[int]:
        return [each.withheld for each in components().value if isinstance(each, Parameters)]

    withheld = stages.small("withheld", stage_key(["ngram"], sources), count_withheld)
    return Mixture(stage, counted.method.vocabulary, sharding, weights, perplexities, withheld)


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
        shard_statistics(source_rows(rows, source, plan), plan, sharding)
        for source, plan in enumerate(plans.value)
    ]


def _estimate(
    components: list[Component], source: int, sharding: Sharding, rows: pa.Table
) -> Shard:
    """Return one source's model in the shard that these rows of counts belong to."""
    index = rows["shard"][0].as_py()
    component = components[source]
    if isinstance(component, Shard):
        return cut(component, sharding, index)
    model, masses = estimate_shard(source_rows(rows, source, component.plan), component)
    return Shard(model, masses, sharding, index)


def _probabilities(
    components: Shared[list[Component]],
    sharding: Sharding,
    texts: Shared[list[Sentences]],
    rows: pa.Table,
) -> list[Float64s]:
    """For each text, what each source gives the tokens that this shard owns: (sources, tokens)."""
    by_source = []
    for source in range(len(components.value)):
        shard = _estimate(components.value, source, sharding, rows)
        by_source.append([dev_probabilities(shard, text) for text in texts.value])
    return [np.array(each) for each in zip(*by_source, strict=True)]


def _weights(
    ingredients: Ingredients, dev: Sentences | None, probabilities: Float64s | None
) -> list[float]:
    """Return the mixture's weights. Sources without one share what the others leave.

    They share it by EM on the dev text, or else equally. An optional source that would get less
    than MIN_OPTIONAL_WEIGHT gets 0.
    """
    weights = np.array([weight or 0.0 for weight in ingredients.weights])
    free = weights == 0
    optional = np.isin(np.arange(len(weights)), ingredients.optional)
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
    components: Shared[list[Component]], sharding: Sharding, weights: list[float], rows: pa.Table
) -> Iterator[pa.Table]:
    used = [source for source, weight in enumerate(weights) if weight]
    shards = [_estimate(components.value, source, sharding, rows) for source in used]
    mixed = mix_shards(shards, [weights[source] for source in used])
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
