"""Bring a sharded mixture to the driver, pruned on the workers if it is too large."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.core.arrays import Int64s
from lmforge.core.digests import is_intact, write_manifest
from lmforge.engine.base import Broadcast, Engine
from lmforge.engine.blocks import pack_blocks, unpack_blocks
from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import collect_values, make_table
from lmforge.io.atomic import atomic_write
from lmforge.ngram.model import NgramModel
from lmforge.ngram.npz import load_model, save_model
from lmforge.ngram.pruning.expectations import (
    Expectations,
    LevelExpectations,
    compute_expectations,
    sum_by_row,
)
from lmforge.ngram.pruning.iterative import choose_candidates, prune_candidates
from lmforge.ngram.sharding.excerpt import Excerpt
from lmforge.ngram.sharding.model_shard import Shard, join_shards
from lmforge.ngram.text.sentences import Sentences
from lmforge.pipeline.count import identify_sentences
from lmforge.pipeline.estimate import Mixture

# Blocks of LevelExpectations. Each field's type is as in _TERM_TYPES.
_TERMS = pa.schema(
    {"shard": pa.int32(), "order": pa.int32()}
    | dict.fromkeys(LevelExpectations._fields, pa.binary())
)
_TERM_TYPES: list[type[np.generic]] = [np.int32, np.float64, np.float64, np.float32]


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
    # Terms are summed by groups of rows, so that no task gets more than a shard's size.
    groups = engine.shards_for(
        candidates.size + mixture.partitioner.shards * len(mixture.vocabulary)
    )
    terms = mixture.apply(partial(_emit_terms, mixture.send_excerpts(candidates), groups), _TERMS)
    summed = terms.apply_per_shard(partial(_sum_terms, candidates.order), _TERMS).collect()
    return prune_candidates(candidates, [_unpack_terms(summed, candidates.order)], size, keep)


def _emit_terms(
    excerpts: list[Broadcast[Excerpt]], groups: int, shard: Shard
) -> Iterator[pa.Table]:
    """Yield what a shard expects of its candidates, for the groups that sum their rows."""
    excerpt = excerpts[shard.index].value
    for order, terms in enumerate(compute_expectations(shard, excerpt.to_model(shard.model)), 1):
        whole_rows = excerpt.to_whole_rows(order, terms.rows)
        yield _pack_terms(terms._replace(rows=whole_rows), order, groups)


def _sum_terms(max_order: int, blocks: pa.Table) -> Iterator[pa.Table]:
    for order, terms in enumerate(_unpack_terms(blocks, max_order), 1):
        yield _pack_terms(sum_by_row(terms), order, 1)


def _pack_terms(terms: LevelExpectations, order: int, groups: int) -> pa.Table:
    typed = (np.asarray(column, dtype) for column, dtype in zip(terms, _TERM_TYPES, strict=True))
    blocks = pack_blocks(terms.rows % np.int32(groups), *typed)
    return make_table(_TERMS, ((group, order, *columns) for group, columns in blocks))


def _unpack_terms(blocks: pa.Table, max_order: int) -> Expectations:
    expectations = []
    for order in range(1, max_order + 1):
        chosen = blocks.filter(np.asarray(blocks["order"]) == order)
        fields = zip(LevelExpectations._fields, _TERM_TYPES, strict=True)
        columns = (unpack_blocks(chosen[name], dtype, 1).ravel() for name, dtype in fields)
        expectations.append(LevelExpectations(*columns))
    return expectations


def _sum_arrays(arrays: Iterator[Int64s]) -> Int64s:
    return np.asarray(np.sum(list(arrays), axis=0))
