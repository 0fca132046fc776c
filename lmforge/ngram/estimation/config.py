"""What is settled before counting starts: the method, and what a first look at the text shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import UserError
from lmforge.core.vocabulary import UNK, Vocabulary
from lmforge.ngram.counting.corpus_stats import CorpusStats
from lmforge.ngram.counting.counts import CountingInput, NgramCounts, count, extract_full_rows
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.text.sentences import Sentences

SMOOTHINGS = ("tuned", "kneser-ney", "katz")
MAX_ORDER = 16
MAX_DEV_NGRAMS = 150_000
MAX_TOKENS = 4 * 10**12  # counts included; fixed-point sums then stay below 2**62
_WINDOW = 6  # histogram bins that span less than a doubling, so counts of 1 and 2 never share one


@dataclass(frozen=True)
class EstimationConfig:
    """How to estimate one source's model.

    Attributes:
        vocabulary: The model's words.
        order: The length of its longest n-grams.
        smoothing: One of SMOOTHINGS.
        cutoffs: The least count that each order keeps. The last one repeats.
        unit: For `tuned`, the fixed-point count of a sentence that was seen once.
        repetition: For `tuned`, the share of the text that repeats an earlier sentence.
        dev: For `tuned`, the full n-grams of the dev text, if there is one.
        private: Whether n-grams come with their support, and need it to be listed.
    """

    vocabulary: Vocabulary
    order: int
    smoothing: str
    cutoffs: tuple[int, ...]
    unit: int | None = None
    repetition: float = 0.0
    dev: NgramCounts | None = None
    private: bool = False

    @property
    def backs_off(self) -> bool:
        """Whether the method backs off, as Katz's does. The others interpolate."""
        return self.smoothing == "katz"

    def get_min_count(self, order: int) -> int:
        """Return the least fixed-point count that an order keeps. Every unigram stays."""
        if order == 1 or not self.cutoffs:
            return 0
        return to_min_count(self.cutoffs[:order][-1])

    def count(self, text: CountingInput) -> NgramCounts:
        """Return the text's n-grams, with the counts of the full ones."""
        return count(text, len(self.vocabulary), self.order, self.unit)

    def count_sentences(self, sentences: Sentences) -> NgramCounts:
        """Return the sentences' n-grams, with the counts of the full ones."""
        return self.count(CountingInput.of_sentences(sentences, self.unit))


def to_min_count(cutoff: int) -> int:
    """Return the least fixed-point count that a cut-off keeps. One of 1 keeps fractions too."""
    return cutoff * COUNT_SCALE if cutoff > 1 else 0


def check_method(order: int, smoothing: str, cutoffs: Sequence[int] = ()) -> None:
    """Raise UserError unless a model can be estimated with this order, smoothing and cut-offs."""
    if not 1 <= order <= MAX_ORDER:
        raise UserError(f"the order must be from 1 to {MAX_ORDER}, not {order}")
    if smoothing not in SMOOTHINGS:
        raise UserError(f"there is no smoothing {smoothing!r}; use {', '.join(SMOOTHINGS)}")
    if len(cutoffs) > order:
        raise UserError(f"there are {len(cutoffs)} cut-offs for {order} orders; give one per order")
    if any(high < low for low, high in pairwise(cutoffs)):
        raise UserError(
            "cut-offs must not fall as the order rises, or n-grams would lose their histories"
        )


def check_total(tokens: float) -> None:
    """Raise UserError if so many tokens, weighted by their counts, could overflow the sums."""
    if tokens > MAX_TOKENS:
        raise UserError(
            f"the counts add up to more than {MAX_TOKENS:,} tokens; "
            "check the count column, or scale it down"
        )


def make_config(
    vocabulary: Vocabulary,
    corpus_stats: CorpusStats,
    order: int,
    smoothing: str = "tuned",
    dev: Sentences | None = None,
    cutoffs: Sequence[int] = (),
) -> EstimationConfig:
    """Return the configuration for estimating a model of one corpus.

    Args:
        vocabulary: The model's words.
        corpus_stats: Those of the whole corpus.
        order: The length of the longest n-grams.
        smoothing: One of SMOOTHINGS.
        dev: Text to fit `tuned` on, in any vocabulary.
        cutoffs: The least count that each order keeps. The last one repeats.

    Raises:
        UserError: The method is not valid, or the corpus is empty or too large.
    """
    check_method(order, smoothing, cutoffs)
    if not corpus_stats.tokens:
        raise UserError("there is no text to train on")
    check_total(corpus_stats.tokens)
    if smoothing != "tuned":
        return EstimationConfig(vocabulary, order, smoothing, tuple(cutoffs))
    dev_ngrams = None if dev is None else _sample_dev_ngrams(dev.reindex(vocabulary), order)
    unit = _find_unit(corpus_stats)
    sentences, totals = corpus_stats.bins
    repetition = np.maximum(totals - sentences * float(unit), 0).sum() / totals.sum()
    return EstimationConfig(
        vocabulary, order, smoothing, tuple(cutoffs), unit, float(repetition), dev_ngrams
    )


def _find_unit(corpus_stats: CorpusStats) -> int:
    """Return the commonest count: 1 in a plain log, about 5 in one multiplied by or cut at 5."""
    sentences, totals = (np.convolve(row, np.ones(_WINDOW, np.int64)) for row in corpus_stats.bins)
    commonest = sentences.argmax()
    unit = int(totals[commonest] // sentences[commonest])
    # Counts are divided by the unit, so with a smaller one than this their sums could overflow.
    min_unit = int(COUNT_SCALE * corpus_stats.tokens / MAX_TOKENS) + 1
    return max(unit, min(min_unit, COUNT_SCALE))


def _sample_dev_ngrams(dev: Sentences, order: int) -> NgramCounts | None:
    """Return an even sample of the dev text's full n-grams, less those that predict <unk>."""
    words = len(dev.vocabulary)
    rows = extract_full_rows(count(CountingInput.of_sentences(dev, None), words, order, None))
    known = np.flatnonzero(rows.ids[:, -1] != UNK)
    if not len(known):
        return None
    chosen = known[:: math.ceil(len(known) / MAX_DEV_NGRAMS)]
    sample = SparseCounts(rows.ids[chosen], rows.counts[chosen])
    return count(CountingInput.of_rows(sample), words, order, None)
