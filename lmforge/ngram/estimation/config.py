"""What is settled before counting starts: the method, and what a first look at the text shows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import UserError
from lmforge.core.vocabulary import UNK, Vocabulary
from lmforge.ngram.counting.corpus_stats import CorpusStats
from lmforge.ngram.counting.counts import CountingInput, Counts, count, extract_full_rows
from lmforge.ngram.counting.sparse_counts import SparseCounts
from lmforge.ngram.text.sentences import Sentences

SMOOTHINGS = ("tuned", "kneser-ney", "katz")
MAX_ORDER = 16
MAX_DEV_NGRAMS = 150_000
MAX_TOKENS = 4 * 10**12  # counts included; fixed-point sums then stay below 2**62
_WINDOW = 6  # bins that span less than a doubling, so counts of 1 and 2 never share a window


@dataclass(frozen=True)
class EstimationConfig:
    """How to estimate one source's model.

    Three fields are for `tuned` alone: `unit` is the count of a sentence seen once, `repetition`
    the share of the text that repeats an earlier sentence, and `dev` the dev text's full n-grams.
    The n-grams of a `private` source come with their support, and need it to be listed.
    """

    vocabulary: Vocabulary
    order: int
    smoothing: str
    cutoffs: tuple[int, ...]
    unit: int | None = None
    repetition: float = 0.0
    dev: Counts | None = None
    private: bool = False

    @property
    def backs_off(self) -> bool:
        return self.smoothing == "katz"

    def cutoff(self, order: int) -> int:
        """The least fixed-point count that is kept. A cut-off of 1 keeps fractions too."""
        least = self.cutoffs[:order][-1] if self.cutoffs and order > 1 else 1
        return least * COUNT_SCALE if least > 1 else 0

    def count(self, text: CountingInput) -> Counts:
        return count(text, len(self.vocabulary), self.order, self.unit)


def check_method(order: int, smoothing: str, cutoffs: Sequence[int] = ()) -> None:
    if not 1 <= order <= MAX_ORDER:
        raise UserError(f"the order must be from 1 to {MAX_ORDER}, not {order}")
    if smoothing not in SMOOTHINGS:
        raise UserError(f"there is no smoothing {smoothing!r}; use {', '.join(SMOOTHINGS)}")
    if len(cutoffs) > order:
        raise UserError(f"there are {len(cutoffs)} cut-offs for {order} orders; give one per order")
    if any(high < low for low, high in pairwise(cutoffs)):
        raise UserError("cut-offs must not fall as the order rises, or n-grams would lose contexts")


def check_total(tokens: float) -> None:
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
    check_method(order, smoothing, cutoffs)
    if not corpus_stats.tokens:
        raise UserError("there is no text to train on")
    check_total(corpus_stats.tokens)
    if smoothing != "tuned":
        return EstimationConfig(vocabulary, order, smoothing, tuple(cutoffs))
    held_out = None if dev is None else _dev_ngrams(dev.reindex(vocabulary), order)
    unit = _unit(corpus_stats)
    distinct, totals = corpus_stats.bins
    repetition = np.maximum(totals - distinct * float(unit), 0).sum() / totals.sum()
    return EstimationConfig(
        vocabulary, order, smoothing, tuple(cutoffs), unit, float(repetition), held_out
    )


def _unit(corpus_stats: CorpusStats) -> int:
    """The commonest count: 1 in a plain log, about 5 in one that was multiplied by or cut at 5."""
    sentences, totals = (np.convolve(row, np.ones(_WINDOW, np.int64)) for row in corpus_stats.bins)
    commonest = sentences.argmax()
    safe = (
        int(COUNT_SCALE * corpus_stats.tokens / MAX_TOKENS) + 1
    )  # below it, scaled counts could overflow
    return max(int(totals[commonest] // sentences[commonest]), min(safe, COUNT_SCALE))


def _dev_ngrams(dev: Sentences, order: int) -> Counts | None:
    """An even sample of the dev text's n-grams, less those that predict an unknown word."""
    words = len(dev.vocabulary)
    rows = extract_full_rows(count(CountingInput.of_sentences(dev, None), words, order, None))
    known = np.flatnonzero(rows.ids[:, -1] != UNK)
    if not len(known):
        return None
    chosen = known[:: -(-len(known) // MAX_DEV_NGRAMS)]
    return count(
        CountingInput.of_rows(SparseCounts(rows.ids[chosen], rows.counts[chosen])),
        words,
        order,
        None,
    )
