"""Bring a sharded mixture to the driver, pruned on the workers if it is too large."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.digests import is_intact, write_manifest
from lmforge.engine.base import Engine, Shared
from lmforge.engine.cache import Stages, stage_key
from lmforge.engine.ops import values
from lmforge.io.atomic import replacing_file
from lmforge.ngram.model import Model
from lmforge.ngram.npz import load_model, save_model
from lmforge.ngram.pruning.candidates import candidates, cutoff_for, outline, score_histogram
from lmforge.ngram.pruning.expectations import Evidence, add_expectations, evidence
from lmforge.ngram.pruning.iterative import finish
from lmforge.ngram.pruning.stolcke import check_size
from lmforge.ngram.sharding.model_shard import Shard, join
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.count import identity_of
from lmforge.pipeline.estimate import Mixture


def ngram_counts(stages: Stages, mixture: Mixture) -> list[int]:
    """The unpruned model's size, by order."""
    key = stage_key([], mixture.stage.key)
    return stages.small("sizes", key, lambda: list(map(int, mixture.total(_sizes, _sum))))


def _sizes(shard: Shard) -> Int64s:
    return np.array([shard.owned(order).sum() for order in range(1, shard.model.order + 1)])


def _sum(arrays: Iterator[Int64s]) -> Int64s:
    return np.asarray(np.sum(list(arrays), axis=0))


def collect_model(
    stages: Stages, label: str, mixture: Mixture, size: int | None, keep: Sentences | None = None
) -> Model:
    """The model with at most `size` n-grams, among them those of `keep`."""
    if size is None or sum(ngram_counts(stages, mixture)) <= size:
        with stages.progress(f"Collecting {label}"):
            return join(replace(shard, masses=()) for shard in mixture.collect())
    key = stage_key(["ngram"], mixture.stage.key, size, identity_of(keep))
    path = stages.driver_folder / f"pruned-{key[:20]}" / "model.npz"
    if is_intact(path.parent):
        os.utime(path.parent)  # so that it does not expire
    else:
        with stages.progress(f"Pruning {label} to {size:,} n-grams"), replacing_file(path) as file:
            save_model(_pruned(stages.engine, mixture, size, keep), file)
        write_manifest(path.parent)
    with path.open("rb") as stored:
        return load_model(stored, str(path))


def _pruned(engine: Engine, mixture: Mixture, size: int, keep: Sentences | None) -> Model:
    check_size(size, mixture.vocabulary)
    cutoff = cutoff_for(mixture.total(score_histogram, _sum), size)
    nominated = values(mixture.each_shard(partial(candidates, cutoff=cutoff, keep=keep)))
    ngrams = outline(mixture.vocabulary, nominated)
    found = mixture.total(partial(_evidence, engine.broadcast(ngrams)), add_expectations)
    return finish(ngrams, [found], size, keep)


def _evidence(ngrams: Shared[Model], shard: Shard) -> Evidence:
    return evidence(shard, ngrams.value)
