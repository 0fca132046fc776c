"""Which shard an n-gram belongs to.

An n-gram's *key* is its history read backwards, and then its last word: `a b c d` has `c b a d`.
Each shard is a range of keys, cut so that all have about the same number of the text's tokens. So
`a b c d`, `b c d` and `c d` share a shard, which can be smoothed alone, given the unigrams.

Where a cut falls among the keys that start with a history, that history is *split*. The n-grams
that extend it are summed over its shards, and *shared* with each of them. A shard has two ends, so
it shares at most two histories of each length, however the words are distributed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Bools, Int32s, Int64s, kernel
from lmforge.core.vocabulary import BOS
from lmforge.ngram.counting.sparse_counts import PAD, sort_keys
from lmforge.ngram.sorting import sort_by_key
from lmforge.ngram.text.sentences import Sentences

SAMPLES_PER_SHARD = 2000  # which measure a shard's tokens to about 2%
_MAX_CUT_SHIFT = 0.05  # of a shard: how far a cut may move, in order to split fewer histories
_BEFORE_ALL_WORDS = -1
_AFTER_ALL_WORDS = 2**31 - 1


@dataclass(frozen=True)
class Partitioner:
    """The map from n-grams to shards. By default there is one shard.

    Attributes:
        order: The length of the n-grams that are counted.
        cuts: The start of the first key of each shard but the first, in order.
    """

    order: int = 1
    cuts: tuple[tuple[int, ...], ...] = ()

    @property
    def shards(self) -> int:
        """The number of shards."""
        return len(self.cuts) + 1

    @cached_property
    def sharing_shards(self) -> frozenset[int]:
        """The shards on either side of a cut that splits a history."""
        splitting = [index for index, cut in enumerate(self.cuts) if len(cut) > 1]
        return frozenset(index + side for index in splitting for side in (0, 1))

    def place(self, ngrams: Int32s) -> Int32s:
        """Return the shard that counts each full n-gram. They must be padded to `order`."""
        return _count_cuts_up_to(_to_keys(ngrams), self._padded_cuts)

    def of(self, ngrams: Int32s) -> Int32s:
        """Return the shard that owns each n-gram's probability. Shard 0 owns the unigrams."""
        return self.of_history(ngrams[:, :-1])

    def of_history(self, histories: Int32s) -> Int32s:
        """Return the first shard that holds each history, which owns all that extends it."""
        return self._search(histories, _BEFORE_ALL_WORDS)

    def holds(self, shard: int, histories: Int32s) -> Bools:
        """Return whether a shard has each history's back-off weight, and all that extends it."""
        first, last = self._find_range(histories)
        return (first <= shard) & (shard <= last)

    def is_split(self, histories: Int32s) -> Bools:
        """Return whether several shards hold each history."""
        first, last = self._find_range(histories)
        return first < last

    def list_holders(self, histories: Int32s) -> tuple[Int32s, Int64s]:
        """Return a shard and a row of `histories` for each time that a shard holds one."""
        first, last = self._find_range(histories)
        holders = last - first + 1
        rows = np.repeat(np.arange(len(histories)), holders)
        offsets = np.arange(len(rows)) - (np.cumsum(holders) - holders)[rows]
        return (first[rows] + offsets).astype(np.int32), rows

    def group(self, shards: Int32s) -> Iterator[tuple[int, Int32s]]:
        """Yield each shard that is among these, with its places in order."""
        places, starts = sort_by_key(shards, self.shards)
        for shard in np.flatnonzero(np.diff(starts)).tolist():
            yield shard, places[starts[shard] : starts[shard + 1]]

    def _find_range(self, histories: Int32s) -> tuple[Int32s, Int32s]:
        return self.of_history(histories), self._search(histories, _AFTER_ALL_WORDS)

    def _search(self, histories: Int32s, filler: int) -> Int32s:
        """Return the shard of the key that is each history, padded or not, and then the filler."""
        if not self.cuts:
            return np.zeros(len(histories), np.int32)
        keys = np.full((len(histories), self._padded_cuts.shape[1]), filler, np.int32)
        _start_keys(np.array(histories[:, ::-1][:, : self.order - 1], order="C"), keys)
        return _count_cuts_up_to(keys, self._padded_cuts)

    @cached_property
    def _padded_cuts(self) -> Int32s:
        width = max(map(len, self.cuts), default=1)
        padded = np.full((len(self.cuts), width), _BEFORE_ALL_WORDS, np.int32)
        for row, cut in zip(padded, self.cuts, strict=True):
            row[: len(cut)] = cut
        return padded


def sample_ngrams(sentences: Sentences, order: int, share: float) -> Int32s:
    """Return the padded n-grams that end at a random share of the sentences' tokens."""
    ids = sentences.ids
    rng = np.random.default_rng(len(ids))
    ends = rng.choice(len(ids), rng.binomial(len(ids), min(share, 1)), replace=False)
    ends = ends[ids[ends] != BOS]
    starts = sentences.starts[np.searchsorted(sentences.starts, ends, side="right") - 1]
    positions = ends[:, None] + np.arange(1 - order, 1)
    return np.where(positions >= starts[:, None], ids.take(positions, mode="clip"), np.int32(PAD))


def make_partitioner(samples: Iterable[Int32s], shards: int) -> Partitioner:
    """Return a partitioner that shares the samples from `sample_ngrams` evenly among shards.

    There are fewer shards if a single n-gram fills several. Its rows are few: one for each batch.
    """
    keys = _to_keys(np.concatenate(list(samples)))
    order = keys.shape[1]
    if order == 1:
        return Partitioner(order)
    keys = keys[sort_keys(keys)[0]]
    differs = keys[1:] != keys[:-1]
    # The length of the shortest cut between each key and the next. None parts equal keys.
    lengths = np.where(differs.any(axis=1), differs.argmax(axis=1) + 1, order + 1)
    shift = int(_MAX_CUT_SHIFT * len(lengths) / shards)
    cuts = set()
    for even, following in pairwise(
        len(lengths) * shard // shards for shard in range(1, shards + 1)
    ):
        # If all the keys nearby are equal, the cut goes where their run ends.
        for stop in (even + shift + 1, following):
            near = np.arange(even - shift, min(stop, len(lengths)))
            near = near[lengths[near] <= order]
            if len(near):
                best = near[np.lexsort((abs(near - even), lengths[near]))[0]]
                cuts.add(tuple(keys[best + 1, : lengths[best]].tolist()))
                break
    return Partitioner(order, tuple(sorted(cuts)))


def _to_keys(ngrams: Int32s) -> Int32s:
    order = ngrams.shape[1]
    return np.ascontiguousarray(ngrams.take([*reversed(range(order - 1)), order - 1], axis=1))


@kernel
def _start_keys(backwards: Int32s, keys: Int32s) -> None:
    """Start each key with its history's words, from the last as far as <s> or the padding."""
    for row in range(len(keys)):
        for column in range(min(backwards.shape[1], keys.shape[1])):
            word = backwards[row, column]
            if word == PAD:
                break
            keys[row, column] = word
            if word == BOS:
                break


@kernel
def _count_cuts_up_to(keys: Int32s, cuts: Int32s) -> Int32s:
    """Return how many of the sorted cuts are at most each key, by binary search."""
    counts = np.empty(len(keys), np.int32)
    for row in range(len(keys)):
        low = 0
        high = len(cuts)
        while low < high:
            middle = (low + high) // 2
            column = 0
            while column < cuts.shape[1] - 1 and cuts[middle, column] == keys[row, column]:
                column += 1
            if cuts[middle, column] <= keys[row, column]:
                low = middle + 1
            else:
                high = middle
        counts[row] = low
    return counts
