"""Which shard an n-gram belongs to.

N-grams go by the last word of their history, so a shard holds every suffix of its n-grams down to
the bigrams. The n-grams of a heavy word go by the word before it as well. Its bigrams are then
summed over all shards and, like the unigrams, shared with each.
"""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s
from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.counting.corpus_stats import CorpusStats
from lmforge.ngram.counting.sparse_counts import PAD
from lmforge.ngram.model import NgramModel

_LIGHT = 1 / 200  # no rarer word is heavy, which bounds the bigrams that all shards must hold
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Partitioner:
    """The methods take word ids with the shape (rows, any order), padded or not."""

    shards: int
    split_words: tuple[int, ...] = ()

    def of(self, ngrams: Int32s) -> Int32s:
        """The shard that owns each n-gram's probability. Shard 0 owns the unigrams."""
        return self.of_history(ngrams[:, :-1])

    def of_history(self, histories: Int32s) -> Int32s:
        """The shard that owns each history's back-off weight, and all that extends it."""
        if not histories.shape[1]:
            return np.zeros(len(histories), np.int32)
        last = histories[:, -1]
        before = histories[:, -2] if histories.shape[1] > 1 else PAD
        before = np.where(np.isin(last, self.split_words), before, PAD)
        mixed = (before.astype(np.uint64) * _GOLDEN >> 32 ^ last.astype(np.uint64)) * _GOLDEN
        return np.asarray((mixed >> 32) * self.shards >> 32, np.int32)

    def shared(self, ngrams: Int32s) -> Bools:
        """Whether every shard's model holds the n-gram, which here has no padding."""
        if ngrams.shape[1] == 2:
            return np.isin(ngrams[:, 0], self.split_words)
        return np.full(len(ngrams), ngrams.shape[1] == 1)

    def owned(self, model: NgramModel, shard: int, order: int) -> tuple[Int32s, Float32s, Float32s]:
        """A shard's part of one order: ids, log-probabilities and back-off weights.

        What another shard owns is 0, so summing all shards' parts by n-gram gives the whole model.
        """
        ids, level = model.ngrams(order), model.levels[order - 1]
        predicts = (self.of(ids) == shard) & ~np.isnan(level.logprobs)
        extends = (self.of_history(ids) == shard) & (level.backoffs != 0)
        rows = predicts | extends
        logprobs = np.where(predicts, level.logprobs, 0)
        return ids[rows], logprobs[rows], np.where(extends, level.backoffs, 0)[rows]


def make_partitioner(corpus_stats: CorpusStats, shards: int) -> Partitioner:
    """A word is heavy if it would fill a quarter of a shard by itself."""
    shares = corpus_stats.words / max(corpus_stats.words.sum(), 1)
    shares[[BOS, EOS]] = 0  # <s> is the last word only of bigrams' histories, and </s> of none
    split_words = np.flatnonzero(shares > max(1 / (4 * shards), _LIGHT)) if shards > 1 else ()
    return Partitioner(shards, tuple(map(int, split_words)))
