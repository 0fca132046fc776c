"""Which shard an n-gram belongs to.

N-grams are partitioned by their second-to-last word. So `a b c d`, `b c d` and `c d` share a shard,
which can be smoothed alone, given the unigrams.

A very common word would overfill its shard. The n-grams of such a *split word* are partitioned by
the word before it as well. Its bigrams are then summed over all shards and, like the unigrams,
shared with each.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s, kernel
from lmforge.core.hashing import GOLDEN
from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.counting.corpus_stats import CorpusStats
from lmforge.ngram.counting.sparse_counts import PAD
from lmforge.ngram.model import NgramModel
from lmforge.ngram.sorting import sort_by_key

_MIN_SPLIT_SHARE = 1 / 200  # of all tokens; it bounds the bigrams that every shard must hold


@dataclass(frozen=True)
class Partitioner:
    """The map from n-grams to shards.

    Its methods take word ids with the shape (rows, any order), padded or not.

    Attributes:
        shards: The number of shards.
        split_words: The ids of the words whose n-grams are spread over several shards.
    """

    shards: int
    split_words: tuple[int, ...] = ()

    def of(self, ngrams: Int32s) -> Int32s:
        """Return the shard that owns each n-gram's probability. Shard 0 owns the unigrams."""
        return self.of_history(ngrams[:, :-1])

    def of_history(self, histories: Int32s) -> Int32s:
        """Return the shard that owns each history's back-off weight, and all that extends it."""
        if not histories.shape[1]:
            return np.zeros(len(histories), np.int32)
        is_split = np.zeros(max(self.split_words, default=0) + 2, np.bool_)
        is_split[list(self.split_words)] = True
        last = np.array(histories[:, -1], np.int32)
        before = np.full_like(last, PAD)
        if histories.shape[1] > 1:
            before[:] = histories[:, -2]
        return _choose_shards(before, last, is_split, self.shards)

    def group(self, ngrams: Int32s) -> Iterator[tuple[int, Int32s]]:
        """Yield each shard that owns some of the n-grams, with their rows in order."""
        rows, starts = sort_by_key(self.of(ngrams), self.shards)
        for shard in np.flatnonzero(np.diff(starts)).tolist():
            yield shard, rows[starts[shard] : starts[shard + 1]]

    def shared(self, ngrams: Int32s) -> Bools:
        """Return whether every shard's model holds each n-gram, which must have no padding."""
        if ngrams.shape[1] == 2:
            return np.isin(ngrams[:, 0], self.split_words)
        return np.full(len(ngrams), ngrams.shape[1] == 1)

    def owned(self, model: NgramModel, shard: int, order: int) -> tuple[Int32s, Float32s, Float32s]:
        """Return a shard's part of one order: ids, log-probabilities and back-off weights.

        What another shard owns is 0, so summing all shards' parts by n-gram gives the whole model.
        """
        level = model.levels[order - 1]
        rows = np.flatnonzero(~np.isnan(level.logprobs) | (level.backoffs != 0))
        ids = model.ngrams(order, rows)
        logprobs = level.logprobs[rows]
        backoffs = level.backoffs[rows]
        if order <= 2:  # only these orders have rows that several shards know
            predicts = (self.of(ids) == shard) & ~np.isnan(logprobs)
            backoffs[self.of_history(ids) != shard] = 0
            logprobs[~predicts] = 0
            owns = predicts | (backoffs != 0)
            return ids[owns], logprobs[owns], backoffs[owns]
        return ids, np.where(np.isnan(logprobs), 0, logprobs), backoffs


def make_partitioner(corpus_stats: CorpusStats, shards: int) -> Partitioner:
    """Return a partitioner that splits each word which would fill a quarter of a shard."""
    if shards == 1:
        return Partitioner(shards)
    shares = corpus_stats.words / max(corpus_stats.words.sum(), 1)
    shares[[BOS, EOS]] = 0  # <s> is the last word only of bigrams' histories, and </s> of none
    split_words = np.flatnonzero(shares > max(1 / (4 * shards), _MIN_SPLIT_SHARE))
    return Partitioner(shards, tuple(map(int, split_words)))


@kernel
def _choose_shards(before: Int32s, last: Int32s, is_split: Bools, shards: int) -> Int32s:
    """Return the shard of each history, given its last two words. `is_split` ends with False."""
    golden = np.uint64(GOLDEN)
    half = np.uint64(32)
    chosen = np.empty_like(last)
    for i in range(len(last)):
        context = before[i] if is_split[min(last[i], len(is_split) - 1)] else PAD
        key = (np.uint64(context) * golden >> half) ^ np.uint64(last[i])
        chosen[i] = (key * golden >> half) * np.uint64(shards) >> half  # to range(shards)
    return chosen
