"""Statistics of a corpus that are taken before its n-grams are counted."""

from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.text.sentences import Sentences

_BINS_PER_DOUBLING = 8


@dataclass(frozen=True)
class CorpusStats:
    """Sums over a corpus's distinct sentences. Those of its batches add up.

    Attributes:
        words: How often each word occurs, taking each sentence once.
        bins: A histogram of the sentences' counts, on a logarithmic scale. Its first row holds the
            number of sentences in each bin, and its second the sum of their fixed-point counts.
        tokens: The number of predicted tokens, weighted by the sentences' counts rounded up.
    """

    words: Int64s
    bins: Int64s
    tokens: int

    def __add__(self, other: "CorpusStats") -> "CorpusStats":
        return CorpusStats(
            self.words + other.words, self.bins + other.bins, self.tokens + other.tokens
        )


def compute_corpus_stats(sentences: Sentences) -> CorpusStats:
    """Return the statistics of a corpus, or of one batch of it."""
    counts = sentences.counts[sentences.counts > 0]
    places = (np.log2(counts) * _BINS_PER_DOUBLING).astype(np.int64)
    bins = np.zeros((2, 64 * _BINS_PER_DOUBLING), np.int64)
    np.add.at(bins[0], places, 1)
    np.add.at(bins[1], places, counts)
    words = np.zeros(len(sentences.vocabulary), np.int64)
    _count_words(sentences.ids, words)
    tokens = ((np.diff(sentences.starts) - 1) * np.ceil(sentences.counts / COUNT_SCALE)).sum()
    return CorpusStats(words, bins, int(tokens))


@kernel
def _count_words(ids: Int32s, words: Int64s) -> None:
    """Count each id into `words`, as np.bincount would, but without copying them to 64 bits."""
    for word in ids:
        words[np.uint32(word)] += 1
