"""Estimate a model in one piece: count, choose discounts, smooth, and apply cut-offs.

Input: sentences, in any order.
Output: a model, and its history probabilities if it is to be pruned.
"""

import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Bools
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.assemble import close_under_prefix_and_suffix, select_ngrams
from lmforge.ngram.counting.corpus_stats import compute_corpus_stats
from lmforge.ngram.counting.counts import CountingInput, NgramCounts, accumulate_lower_orders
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
    """Return a model over the sentences' vocabulary, and its history probabilities.

    Args:
        sentences: The text. `tuned` takes each as a distinct query, so merge equal ones first.
        order: The length of the longest n-grams.
        smoothing: "tuned", "kneser-ney" or "katz".
        dev: Text to fit `tuned` on.
        cutoffs: The least count that each order keeps. The last repeats, and every unigram stays.

    Raises:
        UserError: The method is not valid, or the text is empty or too large.
    """
    corpus_stats = compute_corpus_stats(sentences)
    config = make_config(sentences.vocabulary, corpus_stats, order, smoothing, dev, cutoffs)
    counts, discounts = _count_and_choose_discounts(sentences, config)
    return smooth_counts(counts, discounts, config)


def estimate_model(sentences: Sentences, config: EstimationConfig) -> NgramModel:
    """Return a model without history probabilities, which saves time and memory."""
    counts, discounts = _count_and_choose_discounts(sentences, config)
    model, _ = _apply_cutoffs(smooth(counts, discounts, config), counts, config)
    return model


def choose_discounts(
    count_stats: CountStats, config: EstimationConfig
) -> dict[DiscountClass, Discount]:
    """Return the discount of each class, given the statistics of the whole corpus.

    An order whose counts do not suit a textbook method gets fixed discounts, and a FallbackWarning.
    """
    counts_of_counts = count_stats.counts_of_counts / COUNT_SCALE
    classes = list_discount_classes(config.order)
    if config.smoothing == "tuned":
        defaults = {
            each: make_default_discount(
                counts_of_counts[each.order - 1, int(each.sentence_initial)], each, config
            )
            for each in classes
        }
        return fit_discounts(defaults, count_stats, config.dev) if config.dev else defaults

    # Textbook methods have one discount for each order.
    method = estimate_katz if config.backs_off else estimate_kneser_ney
    by_order = [method(n) for n in counts_of_counts.sum(axis=1)]
    failed = [f"{order}-grams" for order, discount in enumerate(by_order, 1) if not discount]
    if failed:
        warnings.warn(
            f"the counts of {' and '.join(failed)} do not suit {config.smoothing}, as in small or "
            "repeated text, so they got fixed discounts; the smoothing 'tuned' suits any counts",
            FallbackWarning,
            stacklevel=2,
        )
    return {each: by_order[each.order - 1] or make_discount(FALLBACK) for each in classes}


def smooth_counts(
    counts: NgramCounts, discounts: Mapping[DiscountClass, Discount], config: EstimationConfig
) -> tuple[NgramModel, HistoryProbs]:
    """Return the model of complete counts, after cut-offs, and P(h) = count(h as a history) / N."""
    history_counts = [
        np.bincount(upper.trie.histories, upper.counts, len(lower.trie))
        for lower, upper in pairwise(counts)
    ]
    model, kept = _apply_cutoffs(smooth(counts, discounts, config), counts, config, history_counts)
    tokens = float(counts[0].counts.sum())
    history_probs = (seen[mask] / tokens for seen, mask in zip(history_counts, kept, strict=False))
    return model, tuple(history_probs)


def _count_and_choose_discounts(
    sentences: Sentences, config: EstimationConfig
) -> tuple[NgramCounts, dict[DiscountClass, Discount]]:
    counts = config.count(CountingInput.of_sentences(sentences, config.unit))
    accumulate_lower_orders(counts)
    return counts, choose_discounts(compute_count_stats(counts, config), config)


def _apply_cutoffs(
    model: NgramModel,
    counts: NgramCounts,
    config: EstimationConfig,
    history_counts: Sequence[NDArray[np.number]] = (),
) -> tuple[NgramModel, list[Bools]]:
    """Return the model without n-grams that are cut off or have no count, and masks of those kept.

    A shard has no count for the n-grams that other shards predict. Those that are its histories
    stay, with the log-probability NaN, to carry a back-off weight and a history probability.
    """
    min_counts = [0, *(max(config.get_min_count(n), 1) for n in range(2, config.order + 1))]
    kept = [np.ones(len(counts[0].trie), np.bool_)]
    for level, min_count in zip(counts[1:], min_counts[1:], strict=True):
        kept.append(level.reaches(min_count))
    if all(mask.all() for mask in kept):
        return model, kept
    for smoothed, mask in zip(model.levels, kept, strict=True):
        smoothed.logprobs[~mask] = np.nan
    for index, seen in enumerate(history_counts):
        is_history = seen >= min_counts[index]
        upper = counts[index + 1]
        if upper.support is not None:
            is_history &= group_support(len(seen), upper.trie.histories, upper.support) == SUPPORTED
        kept[index] |= is_history
    kept = close_under_prefix_and_suffix(model, kept)
    return select_ngrams(model, kept), kept
