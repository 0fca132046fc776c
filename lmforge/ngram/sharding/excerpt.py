"""The part of a model on the driver that one shard needs, so that no task gets the whole."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Int32s
from lmforge.ngram.model import Level, NgramModel
from lmforge.ngram.sharding.partitioner import Partitioner


class Excerpt(NamedTuple):
    """The n-grams of a model that a shard holds, with their histories and suffixes.

    Attributes:
        levels: Those from the bigrams up. The shard has the unigrams already.
        rows: For each of these levels, where its rows are in the whole model.
    """

    levels: tuple[Level, ...]
    rows: tuple[Int32s, ...]

    def to_model(self, shard: NgramModel) -> NgramModel:
        """Return the excerpt as a model, with the shard's unigrams."""
        return NgramModel(shard.vocabulary, (shard.levels[0], *self.levels))

    def to_whole_rows(self, order: int, rows: Int32s) -> Int32s:
        """Return where some of the excerpt's rows of one order are in the whole model."""
        return self.rows[order - 2][rows] if order > 1 else rows


def make_excerpts(model: NgramModel, partitioner: Partitioner) -> Iterator[Excerpt]:
    """Yield each shard's excerpt of a model, in order."""
    held = []  # for each level from the bigrams up, its rows by shard
    for order in range(2, model.order + 1):
        shards, rows = partitioner.list_holders(model.ngrams(order)[:, :-1])
        held.append({shard: rows[places] for shard, places in partitioner.group(shards)})
    no_rows = np.empty(0, np.int32)
    for shard in range(partitioner.shards):
        yield _make_excerpt(
            model, [by_shard.get(shard, no_rows).astype(np.int32) for by_shard in held]
        )


def _make_excerpt(model: NgramModel, rows: list[Int32s]) -> Excerpt:
    """Return the excerpt with these sorted rows of each level from the bigrams up."""
    levels = []
    for index in reversed(range(len(rows))):
        level = model.levels[index + 1]
        chosen = rows[index]
        links = np.concatenate((level.histories[chosen], level.suffixes[chosen]))
        if index:
            needed = np.concatenate((links, rows[index - 1]))
            rows[index - 1], places = np.unique(needed, return_inverse=True)
            links = places[: len(links)].astype(np.int32)
        histories, suffixes = np.split(links, 2)
        weights = level.logprobs[chosen], level.backoffs[chosen]
        levels.append(Level(histories, suffixes, level.words[chosen], *weights))
    return Excerpt(tuple(reversed(levels)), tuple(rows))
