"""Sharded counts to the sharded mixture of all sources' models.

There are three passes over the shards of counts: to choose each source's discounts, to score the
dev and test text, from which the weights are fitted, and to estimate and merge the models.
"""

import io
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import TypeVar

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Bytes, Float64s, Int32s
from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.cache import ShardedStage, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import VALUES, collect_values, make_table, to_pickled_rows, tree_reduce
from lmforge.ngram.estimation.config import EstimationConfig
from lmforge.ngram.lookup import ABSENT, find
from lmforge.ngram.mixing.fit import (
    TokenScores,
    compute_mixture_perplexity,
    fit_bayesian,
    fit_linear_weights,
    score_tokens,
)
from lmforge.ngram.mixing.interpolation import DEFAULT_POWER, Interpolation
from lmforge.ngram.mixing.merge import SHARE_SCALE, SourceShares, merge_sources
from lmforge.ngram.model import NgramModel
from lmforge.ngram.npz import load_with_history_probs, save_model
from lmforge.ngram.sharding.estimate import (
    ShardParameters,
    ShardStats,
    compute_shard_stats,
    estimate_shard,
    fit_parameters,
)
from lmforge.ngram.sharding.excerpt import Excerpt, make_excerpts
from lmforge.ngram.sharding.model_shard import Shard, extract_shard
from lmforge.ngram.sharding.partitioner import Partitioner
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.count import ShardedCounts, identify_sentences
from lmforge.pipeline.shared_counts import add_shared_counts, unpack_shard

T = TypeVar("T")

# Each shard is stored as .npz files, in parts: its "model", and a mixture's "shares".
MIXTURE = pa.schema(
    {"shard": pa.int32(), "file": pa.string(), "part": pa.int32(), "npz": pa.binary()}
)
_PART_BYTES = 256 << 10
MIN_OPTIONAL_WEIGHT = 0.02  # a source with less does not repay its n-grams
UNFITTED_OPTIONAL_SHARE = 0.2  # of the optional sources together, when there is no dev text

# What gives a source's shard: parameters for its counts, or a whole model that the user gave.
Component = ShardParameters | Shard


@dataclass(frozen=True)
class MixtureSpec:
    """What to mix: the counted sources, and then those that are given as models.

    Attributes:
        counted: The counts of the first sources.
        given: The models of the others, on the same vocabulary.
        given_key: Stands for `given` in the stages' keys.
        weights: For each source, the weight that the user fixed, or None.
        optional: The places of the sources that are left out unless they help.
        bayesian: Whether to interpolate by Bayes' rule, or else linearly.
    """

    counted: ShardedCounts
    given: Sequence[Shard] = ()
    given_key: object = ()
    weights: Sequence[float | None] = (None,)
    optional: Sequence[int] = ()
    bayesian: bool = True

    @property
    def order(self) -> int:
        """Return the mixture's order, which is the highest of its sources'."""
        counted = (config.order for config in self.counted.source_configs)
        return max([*counted, *(source.model.order for source in self.given)])


@dataclass(frozen=True)
class Mixture:
    """A mixture of the sources' models, in shards.

    Attributes:
        stage: The shards, as MIXTURE.
        vocabulary: That of every source.
        partitioner: Tells which shard has an n-gram.
        weights: Each source's prior weight. An optional source that is left out has 0.
        power: That of Bayesian interpolation; 0 if it is linear.
        perplexities: For each test set, each source's perplexity and then the exact mixture's.
        withheld: For each counted source, the number of its n-grams that lack support.
    """

    stage: ShardedStage
    vocabulary: Vocabulary
    partitioner: Partitioner
    weights: list[float]
    power: float
    perplexities: dict[str, list[float]]
    withheld: list[int]

    def each_shard(self, function: Callable[[Shard], object]) -> Dataset:
        """Return the function's value for each shard, for `tree_reduce` or `collect_values`."""
        return self.apply(to_pickled_rows(function), VALUES)

    def total(self, function: Callable[[Shard], T], combine: Callable[[Iterator[T]], T]) -> T:
        """Return the function's values for all shards, combined."""
        return tree_reduce(self.each_shard(function), self.partitioner.shards, combine)

    def apply(self, function: Callable[[Shard], Iterable[pa.Table]], schema: pa.Schema) -> Dataset:
        """Return the rows that the function gives for each shard."""
        return self.stage.apply(partial(_apply, self.partitioner, function), schema)

    def collect(self) -> Iterator[Shard]:
        """Return the shards on the driver, one at a time."""
        return map(partial(_load_shard, self.partitioner), self.stage.read())

    def send_excerpts(self, model: NgramModel) -> list[Broadcast[Excerpt]]:
        """Return each shard's excerpt of a model, which only that shard's task will load."""
        return list(map(self.stage.engine.broadcast, make_excerpts(model, self.partitioner)))


def mix_sources(
    stages: StageCache, label: str, spec: MixtureSpec, tests: dict[str, Sentences]
) -> Mixture:
    """Estimate each source's model, fit the weights, and merge the models.

    Args:
        stages: The engine and its cache.
        label: What to call the models in progress messages.
        spec: The sources.
        tests: Named texts, on which each source and the exact mixture are measured.
    """
    counted = spec.counted
    partitioner = counted.partitioner
    is_mixed = len(spec.weights) > 1

    @cache
    def counts() -> ShardedStage:
        return add_shared_counts(stages, counted)

    @cache
    def components() -> Broadcast[list[Component]]:
        return stages.engine.broadcast([*_fit_discounts(counted, counts()), *spec.given])

    def weigh() -> tuple[Sequence[float], float, dict[str, list[float]]]:
        dev = counted.config.dev
        texts = [*tests.values(), dev] if dev else list(tests.values())
        scores = _score_texts(counts(), spec, components(), texts) if texts else []
        fitted = _fit_interpolation(spec, dev, scores[-1] if dev else None)
        alone = [Interpolation(tuple(row)) for row in np.eye(len(spec.weights))]
        perplexities = {
            name: [compute_mixture_perplexity(scored, each, test) for each in (*alone, fitted)]
            for (name, test), scored in zip(tests.items(), scores, strict=False)
        }
        return fitted.priors, fitted.power, perplexities

    def merge() -> Dataset:
        merging = partial(_mix_shard, components(), partitioner, interpolation)
        return counts().apply(merging, MIXTURE)

    def count_withheld() -> list[int]:
        return [each.withheld for each in components().value if isinstance(each, ShardParameters)]

    sources = counted.stage.key, counted.config.identity, spec.given_key
    interpolation = Interpolation((1.0,))
    perplexities: dict[str, list[float]] = {}
    if is_mixed or tests:
        tested = [(name, identify_sentences(test)) for name, test in tests.items()]
        key = make_stage_key(__name__, sources, spec.weights, spec.optional, spec.bayesian, tested)
        priors, power, perplexities = stages.cached_value(
            "weights", key, weigh, f"Weighing {label}"
        )
        interpolation = Interpolation(tuple(priors), power)

    description = f"Estimating and mixing {label}" if is_mixed else f"Estimating {label}"
    key = make_stage_key(__name__, sources, interpolation)
    return Mixture(
        stages.run_sharded("mixture", description, key, MIXTURE, merge),
        counted.config.vocabulary,
        partitioner,
        list(interpolation.priors),
        interpolation.power,
        perplexities,
        stages.cached_value("withheld", make_stage_key(__name__, sources), count_withheld),
    )


def collect_source_shares(mixture: Mixture, model: NgramModel) -> SourceShares:
    """Return each source's share of the mixture's probability of each of a model's n-grams.

    Args:
        mixture: The mixture.
        model: The mixture after pruning. An n-gram that the mixture lacks gets zeros.

    Returns:
        For each of the model's levels, bytes with the shape (rows, sources), in units of
        1 / SHARE_SCALE. Sources are in the order of `mixture.weights`.
    """
    used = np.flatnonzero(mixture.weights)
    shares = tuple(np.zeros((len(level), len(mixture.weights)), np.uint8) for level in model.levels)
    if len(used) == 1:
        for level_shares in shares:
            level_shares[:, used] = SHARE_SCALE
        return shares
    finding = partial(_find_shares, mixture.partitioner, mixture.send_excerpts(model))
    for found in collect_values(mixture.stage.apply(to_pickled_rows(finding), VALUES)):
        for level_shares, (rows, values) in zip(shares, found, strict=False):
            level_shares[rows[:, None], used] = values
    return shares


def _find_shares(
    partitioner: Partitioner, excerpts: list[Broadcast[Excerpt]], rows: pa.Table
) -> list[tuple[Int32s, Bytes]]:
    """Return, for each level, the model's rows that this shard owns, and their shares."""
    shard = _load_shard(partitioner, rows)
    excerpt = excerpts[shard.index].value
    model = excerpt.to_model(shard.model)
    found = []
    places = shard.model.levels[0].words
    with np.load(_join_parts(rows, "shares")) as stored:
        for index, level in enumerate(shard.model.levels[: model.order]):
            if index:
                places = find(model, index + 1, places[level.histories], level.words)
            wanted = (places != ABSENT) & shard.owned(index + 1)
            whole_rows = excerpt.to_whole_rows(index + 1, places[wanted])
            found.append((whole_rows, stored[f"arr_{index}"][wanted]))
    return found


def _add_elementwise(lists: Iterator[list[T]]) -> list[T]:
    return reduce(lambda first, second: list(map(operator.add, first, second)), lists)


def _fit_discounts(counted: ShardedCounts, counts: ShardedStage) -> list[ShardParameters]:
    partitioner = counted.partitioner
    measuring = partial(
        _compute_stats, counts.engine.broadcast(counted.source_configs), partitioner
    )
    emitted = counts.apply(to_pickled_rows(measuring), VALUES)
    totals: list[ShardStats] = tree_reduce(emitted, partitioner.shards, _add_elementwise)
    return [
        fit_parameters(stats, config)
        for stats, config in zip(totals, counted.source_configs, strict=True)
    ]


def _compute_stats(
    configs: Broadcast[list[EstimationConfig]], partitioner: Partitioner, rows: pa.Table
) -> list[ShardStats]:
    index = rows["shard"][0].as_py()
    return [
        compute_shard_stats(
            unpack_shard(rows, source, config, partitioner), config, partitioner, index
        )
        for source, config in enumerate(configs.value)
    ]


def _estimate_source(
    components: list[Component], source: int, partitioner: Partitioner, rows: pa.Table
) -> Shard:
    """Return one source's model in the shard that these rows of counts belong to."""
    index = rows["shard"][0].as_py()
    component = components[source]
    if isinstance(component, Shard):
        return extract_shard(component, partitioner, index)
    counts = unpack_shard(rows, source, component.config, partitioner)
    model, history_probs = estimate_shard(counts, component)
    return Shard(model, history_probs, partitioner, index)


def _score_texts(
    counts: ShardedStage,
    spec: MixtureSpec,
    components: Broadcast[list[Component]],
    texts: list[Sentences],
) -> list[TokenScores]:
    partitioner = spec.counted.partitioner
    shared = counts.engine.broadcast(texts)
    scoring = partial(_score_shard, components, partitioner, shared, spec.order)
    emitted = counts.apply(to_pickled_rows(scoring), VALUES)
    return tree_reduce(emitted, partitioner.shards, _add_elementwise)


def _score_shard(
    components: Broadcast[list[Component]],
    partitioner: Partitioner,
    texts: Broadcast[list[Sentences]],
    order: int,
    rows: pa.Table,
) -> list[TokenScores]:
    sources = (
        _estimate_source(components.value, source, partitioner, rows)
        for source in range(len(components.value))
    )
    return score_tokens(sources, texts.value, order)


def _fit_interpolation(
    spec: MixtureSpec, dev: Sentences | None, scores: TokenScores | None
) -> Interpolation:
    """Return the mixture's priors and power: fitted on the dev text, or else the defaults."""
    priors = _choose_linear_weights(spec, dev, scores)
    used = priors > 0
    if not spec.bayesian or used.sum() == 1:
        return Interpolation(tuple(priors.tolist()))
    if dev is None or scores is None:
        return Interpolation(tuple(priors.tolist()), DEFAULT_POWER)
    free = np.array([weight is None for weight in spec.weights])
    fitted = fit_bayesian(scores.select(used), dev, priors[used], free[used])
    priors[used] = fitted.priors
    return Interpolation(tuple(priors.tolist()), fitted.power)


def _choose_linear_weights(
    spec: MixtureSpec, dev: Sentences | None, scores: TokenScores | None
) -> Float64s:
    """Return constant weights, in which the sources without one share what the others leave.

    They share it by EM on the dev text, or else equally. An optional source that would get less
    than MIN_OPTIONAL_WEIGHT gets 0.
    """
    weights = np.array([weight or 0.0 for weight in spec.weights])
    free = weights == 0
    optional = np.isin(np.arange(len(weights)), spec.optional)
    shares = np.zeros(len(weights))
    if dev and scores and free.any():
        shares[free] = fit_linear_weights(scores.select(free), dev)
        shares[optional & (shares < MIN_OPTIONAL_WEIGHT)] = 0
    else:
        shares[optional] = UNFITTED_OPTIONAL_SHARE / max(optional.sum(), 1)
        required = free & ~optional
        shares[required] = (1 - shares.sum()) / max(required.sum(), 1)
    if free.any():
        weights += shares / shares.sum() * (1 - weights.sum())
    return np.asarray(weights / weights.sum())


def _mix_shard(
    components: Broadcast[list[Component]],
    partitioner: Partitioner,
    interpolation: Interpolation,
    rows: pa.Table,
) -> Iterator[pa.Table]:
    """Yield one shard of the mixture, as MIXTURE rows."""
    used = [source for source, prior in enumerate(interpolation.priors) if prior]
    sources = [_estimate_source(components.value, source, partitioner, rows) for source in used]
    mixed = sources[0]
    if len(sources) > 1:
        priors = tuple(interpolation.priors[source] for source in used)
        mixed, shares = merge_sources(sources, Interpolation(priors, interpolation.power))
        file = io.BytesIO()
        np.savez(file, *shares)
        yield _split_parts(mixed.index, "shares", file)
    del sources
    file = io.BytesIO()
    save_model(mixed.model, file, mixed.history_probs)
    yield _split_parts(mixed.index, "model", file)


def _split_parts(shard: int, name: str, file: io.BytesIO) -> pa.Table:
    file.seek(0)
    parts = enumerate(iter(lambda: file.read(_PART_BYTES), b""))
    return make_table(MIXTURE, ((shard, name, number, part) for number, part in parts))


def _join_parts(rows: pa.Table, name: str) -> io.BytesIO:
    in_order = np.argsort(rows["part"]).tolist()
    names = rows["file"].to_pylist()
    return io.BytesIO(b"".join(rows["npz"][n].as_buffer() for n in in_order if names[n] == name))


def _apply(
    partitioner: Partitioner, function: Callable[[Shard], Iterable[pa.Table]], rows: pa.Table
) -> Iterable[pa.Table]:
    return function(_load_shard(partitioner, rows))


def _load_shard(partitioner: Partitioner, rows: pa.Table) -> Shard:
    file = _join_parts(rows, "model")
    model, history_probs = load_with_history_probs(file, "a shard of the mixture")
    return Shard(model, history_probs, partitioner, rows["shard"][0].as_py())
