"""Statistics of a corpus that are taken before its n-grams are counted."""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.text.sentences import Sentences

_STEPS = 8  # histogram bins per doubling of a count


@dataclass(frozen=True)
class CorpusStats:
    """Of distinct sentences: how often each word occurs, and a histogram of their counts.

    `bins` holds the number of sentences, then the sum of their counts, by the count's logarithm.
    `tokens` is the whole number of tokens, counts included.
    """

    words: Int64s
    bins: Int64s
    tokens: int

    def __add__(self, other: "CorpusStats") -> "CorpusStats":
        return CorpusStats(
            self.words + other.words, self.bins + other.bins, self.tokens + other.tokens
        )


def compute_corpus_stats(sentences: Sentences) -> CorpusStats:
    counts = sentences.counts[sentences.counts > 0]
    places = (np.log2(counts) * _STEPS).astype(np.int64)
    bins = np.zeros((2, 64 * _STEPS), np.int64)
    np.add.at(bins[0], places, 1)
    np.add.at(bins[1], places, counts)
    words = np.zeros(len(sentences.vocabulary), np.int64)
    _count_words(sentences.ids, words)
    tokens = ((np.diff(sentences.starts) - 1) * np.ceil(sentences.counts / COUNT_SCALE)).sum()
    return CorpusStats(words, bins, int(tokens))


@kernel
def _count_words(ids: Int32s, words: Int64s) -> None:
    """np.bincount, without its copy of the ids to 64 bits."""
    for word in ids:
        words[np.uint32(word)] += 1
