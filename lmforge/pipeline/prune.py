"""Bring a sharded mixture to the driver, pruned on the workers if it is too large."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.digests import is_intact, write_manifest
from lmforge.engine.base import Broadcast, Engine
from lmforge.engine.cache import StageCache, make_stage_key
from lmforge.engine.ops import collect_values
from lmforge.io.atomic import atomic_write
from lmforge.ngram.model import NgramModel
from lmforge.ngram.npz import load_model, save_model
from lmforge.ngram.pruning.candidates import (
    build_candidate_trie,
    choose_cutoff,
    compute_score_histogram,
    select_candidates,
)
from lmforge.ngram.pruning.expectations import Expectations, add_expectations, compute_expectations
from lmforge.ngram.pruning.iterative import prune_candidates
from lmforge.ngram.pruning.stolcke import check_size
from lmforge.ngram.sharding.model_shard import Shard, join_shards
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.count import identify_sentences
from lmforge.pipeline.estimate import Mixture


def count_ngrams_by_order(stages: StageCache, mixture: Mixture) -> list[int]:
    """The unpruned model's size, by order."""
    key = make_stage_key([], mixture.stage.key)
    return stages.cached_value("sizes", key, lambda: list(map(int, mixture.total(_sizes, _sum))))


def _sizes(shard: Shard) -> Int64s:
    return np.array([shard.owned(order).sum() for order in range(1, shard.model.order + 1)])


def _sum(arrays: Iterator[Int64s]) -> Int64s:
    return np.asarray(np.sum(list(arrays), axis=0))


def collect_model(
    stages: StageCache,
    label: str,
    mixture: Mixture,
    size: int | None,
    keep: Sentences | None = None,
) -> NgramModel:
    """The model with at most `size` n-grams, among them those of `keep`."""
    if size is None or sum(count_ngrams_by_order(stages, mixture)) <= size:
        with stages.progress(f"Collecting {label}"):
            return join_shards(replace(shard, history_probs=()) for shard in mixture.collect())
    key = make_stage_key(["ngram"], mixture.stage.key, size, identify_sentences(keep))
    path = stages.driver_folder / f"pruned-{key[:20]}" / "model.npz"
    if is_intact(path.parent):
        os.utime(path.parent)  # so that it does not expire
    else:
        with stages.progress(f"Pruning {label} to {size:,} n-grams"), atomic_write(path) as file:
            save_model(_pruned(stages.engine, mixture, size, keep), file)
        write_manifest(path.parent)
    with path.open("rb") as stored:
        return load_model(stored, str(path))


def _pruned(engine: Engine, mixture: Mixture, size: int, keep: Sentences | None) -> NgramModel:
    check_size(size, mixture.vocabulary)
    cutoff = choose_cutoff(mixture.total(compute_score_histogram, _sum), size)
    nominated = collect_values(
        mixture.each_shard(partial(select_candidates, cutoff=cutoff, keep=keep))
    )
    ngrams = build_candidate_trie(mixture.vocabulary, nominated)
    found = mixture.total(
        partial(_compute_expectations, engine.broadcast(ngrams)), add_expectations
    )
    return prune_candidates(ngrams, [found], size, keep)


def _compute_expectations(ngrams: Broadcast[NgramModel], shard: Shard) -> Expectations:
    return compute_expectations(shard, ngrams.value)
