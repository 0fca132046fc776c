"""Bring a sharded mixture to the driver, pruned on the workers if it is too large."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.digests import is_intact, write_manifest
from lmforge.engine.base import Broadcast, Engine
from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import collect_values
from lmforge.io.atomic import atomic_write
from lmforge.ngram.model import NgramModel
from lmforge.ngram.npz import load_model, save_model
from lmforge.ngram.pruning.expectations import Expectations, add_expectations, compute_expectations
from lmforge.ngram.pruning.iterative import choose_candidates, prune_candidates
from lmforge.ngram.sharding.model_shard import Shard, join_shards
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.count import identify_sentences
from lmforge.pipeline.estimate import Mixture


def count_ngrams_by_order(stages: StageCache, mixture: Mixture) -> list[int]:
    """Return the unpruned mixture's number of n-grams of each order."""

    def count() -> list[int]:
        return list(map(int, mixture.total(Shard.count_owned, _sum_arrays)))

    return stages.cached_value("sizes", make_stage_key(__name__, mixture.stage.key), count)


def collect_model(
    stages: StageCache,
    label: str,
    mixture: Mixture,
    size: int | None,
    keep: Sentences | None = None,
) -> NgramModel:
    """Return the mixture as one model on the driver, pruned if it is too large.

    Args:
        stages: The engine and its cache.
        label: What the model is, for progress.
        mixture: The unpruned model, in shards.
        size: The most n-grams, or None to keep them all.
        keep: Sentences whose n-grams must survive pruning.

    Raises:
        UserError: If `size` is too small for the vocabulary and `keep`.
    """
    if size is None or sum(count_ngrams_by_order(stages, mixture)) <= size:
        with stages.progress(f"Collecting {label}"):
            return join_shards(replace(shard, history_probs=()) for shard in mixture.collect())
    key = make_stage_key(__name__, mixture.stage.key, size, identify_sentences(keep))
    path = stages.locate_on_driver("pruned", key) / "model.npz"
    if not is_intact(path.parent):
        with stages.progress(f"Pruning {label} to {size:,} n-grams"), atomic_write(path) as file:
            save_model(_prune_mixture(stages.engine, mixture, size, keep), file)
        write_manifest(path.parent)
    with path.open("rb") as stored:
        return load_model(stored, str(path))


def _prune_mixture(
    engine: Engine, mixture: Mixture, size: int, keep: Sentences | None
) -> NgramModel:
    """Let the shards nominate candidates and sum their expected counts, then prune those."""
    candidates = choose_candidates(
        lambda step: collect_values(mixture.each_shard(step)), mixture.vocabulary, size, keep
    )
    expecting = partial(_compute_expectations, engine.broadcast(candidates))
    expectations = mixture.total(expecting, add_expectations)
    return prune_candidates(candidates, [expectations], size, keep)


def _compute_expectations(candidates: Broadcast[NgramModel], shard: Shard) -> Expectations:
    return compute_expectations(shard, candidates.value)


def _sum_arrays(arrays: Iterator[Int64s]) -> Int64s:
    return np.asarray(np.sum(list(arrays), axis=0))
