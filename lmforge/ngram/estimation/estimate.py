"""Estimating a model: count, choose discounts from the summary, smooth, and apply cut-offs."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Bools
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.assemble import close_under_prefix_and_suffix, select_ngrams
from lmforge.ngram.counting.corpus_stats import compute_corpus_stats
from lmforge.ngram.counting.counts import CountingInput, Counts, accumulate_lower_orders
from lmforge.ngram.estimation.config import EstimationConfig, make_config
from lmforge.ngram.estimation.count_stats import CountStats, compute_count_stats
from lmforge.ngram.estimation.discounts import (
    FALLBACK,
    Discount,
    DiscountClass,
    estimate_katz,
    estimate_kneser_ney,
    list_discount_classes,
    make_discount,
)
from lmforge.ngram.estimation.smooth import smooth
from lmforge.ngram.estimation.tuned_defaults import make_default_discount
from lmforge.ngram.estimation.tuned_fit import fit_discounts
from lmforge.ngram.model import HistoryProbs, NgramModel
from lmforge.ngram.support import SUPPORTED, group_support
from lmforge.ngram.text.sentences import Sentences


class FallbackWarning(UserWarning):
    """The counts of counts do not allow a textbook method's discounts."""


def estimate(
    sentences: Sentences,
    order: int,
    smoothing: str = "tuned",
    dev: Sentences | None = None,
    cutoffs: Sequence[int] = (),
) -> tuple[NgramModel, HistoryProbs]:
    """A model over the sentences' vocabulary, and its history masses.

    `tuned` takes each sentence as a distinct query, so merge equal ones first. `cutoffs` gives the
    least count that each order keeps; the last one repeats, and every unigram stays.
    """
    config = make_config(
        sentences.vocabulary, compute_corpus_stats(sentences), order, smoothing, dev, cutoffs
    )
    return smooth_counts(*_prepare(sentences, config), config)


def estimate_model(sentences: Sentences, config: EstimationConfig) -> NgramModel:
    """The model alone, which takes less time and memory if it is not to be pruned."""
    counts, discounts = _prepare(sentences, config)
    return _select(smooth(counts, discounts, config), counts, config)[0]


def _prepare(
    sentences: Sentences, config: EstimationConfig
) -> tuple[Counts, dict[DiscountClass, Discount]]:
    counts = config.count(CountingInput.of_sentences(sentences, config.unit))
    accumulate_lower_orders(counts)
    return counts, choose_discounts(compute_count_stats(counts, config), config)


def choose_discounts(
    count_stats: CountStats, config: EstimationConfig
) -> dict[DiscountClass, Discount]:
    n = count_stats.counts_of_counts / COUNT_SCALE
    if config.smoothing == "tuned":
        defaults = {
            kind: make_default_discount(n[kind.order - 1, int(kind.sentence_initial)], kind, config)
            for kind in list_discount_classes(config.order)
        }
        return fit_discounts(defaults, count_stats, config.dev) if config.dev else defaults

    method = estimate_katz if config.backs_off else estimate_kneser_ney
    found = [method(both_kinds) for both_kinds in n.sum(axis=1)]
    if failed := [f"{order}-grams" for order, discount in enumerate(found, 1) if not discount]:
        warnings.warn(
            f"the counts of {' and '.join(failed)} do not suit {config.smoothing}, as in small or "
            "repeated text, so they got fixed discounts; the smoothing 'tuned' suits any counts",
            FallbackWarning,
            stacklevel=2,
        )
    return {
        kind: found[kind.order - 1] or make_discount(FALLBACK)
        for kind in list_discount_classes(config.order)
    }


def smooth_counts(
    counts: Counts, discounts: Mapping[DiscountClass, Discount], config: EstimationConfig
) -> tuple[NgramModel, HistoryProbs]:
    as_history = [
        np.bincount(upper.grams.histories, upper.counts, len(lower.grams))
        for lower, upper in pairwise(counts)
    ]
    model, kept = _select(smooth(counts, discounts, config), counts, config, as_history)
    total = float(counts[0].counts.sum())
    return model, tuple(seen[rows] / total for seen, rows in zip(as_history, kept, strict=False))


def _select(
    model: NgramModel,
    counts: Counts,
    config: EstimationConfig,
    as_history: Sequence[NDArray[np.number]] = (),
) -> tuple[NgramModel, list[Bools]]:
    """Drop the n-grams that are cut off or have no count, and tell which rows are left.

    A shard has no count for n-grams that others predict. Those that are its histories stay, to
    carry a back-off weight and a mass, with the log-probability NaN.
    """
    least = [0, *(max(config.cutoff(order), 1) for order in range(2, config.order + 1))]
    kept = [np.ones(len(counts[0].grams), np.bool_)]
    kept += (level.reaches(count) for level, count in zip(counts[1:], least[1:], strict=True))
    if all(rows.all() for rows in kept):
        return model, kept
    for level, rows in zip(model.levels, kept, strict=True):
        level.logprobs[~rows] = np.nan
    for rows, seen, count, upper in zip(kept, as_history, least, counts[1:], strict=False):
        is_history = seen >= count
        if upper.support is not None:
            is_history &= (
                group_support(len(rows), upper.grams.histories, upper.support) == SUPPORTED
            )
        rows |= is_history
    kept = close_under_prefix_and_suffix(model, kept)
    return select_ngrams(model, kept), kept
