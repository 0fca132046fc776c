"""Estimate a model in one piece: count, choose discounts, smooth, and apply cut-offs.

Input: sentences, in any order.
Output: a model, and its history probabilities if it is to be pruned.
"""

import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Bools
from lmforge.core.batch import COUNT_SCALE
from lmforge.ngram.assemble import close_under_prefix_and_suffix, select_ngrams
from lmforge.ngram.counting.corpus_stats import compute_corpus_stats
from lmforge.ngram.counting.counts import NgramCounts, accumulate_lower_orders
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
    return estimate_for_pruning(config.count_sentences(sentences), config)


def estimate_for_pruning(
    counts: NgramCounts, config: EstimationConfig
) -> tuple[NgramModel, HistoryProbs]:
    """Return a model and its history probabilities, given the counts of the full n-grams."""
    return smooth_counts(counts, _complete_and_choose_discounts(counts, config), config)


def estimate_model(counts: NgramCounts, config: EstimationConfig) -> NgramModel:
    """Return only the model. This empties `counts`, to free each order once it is smoothed."""
    discounts = _complete_and_choose_discounts(counts, config)
    predicted = _mark_predicted(counts, config)
    levels = (counts.pop(0) for _ in range(len(counts)))
    model, _ = _apply_cutoffs(smooth(levels, discounts, config), predicted, predicted)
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
    predicted = _mark_predicted(counts, config)
    wanted = []
    history_counts = []
    for order, (lower, upper) in enumerate(pairwise(counts), 1):
        seen = np.bincount(upper.trie.histories, upper.counts, len(lower.trie))
        is_history = seen >= max(config.get_min_count(order), 1)
        if upper.support is not None:
            is_history &= group_support(len(seen), upper.trie.histories, upper.support) == SUPPORTED
        wanted.append(predicted[order - 1] | is_history)
        history_counts.append(seen)
    wanted.append(predicted[-1])
    model, kept = _apply_cutoffs(smooth(counts, discounts, config), predicted, wanted)
    tokens = float(counts[0].counts.sum())
    history_probs = (seen[mask] / tokens for seen, mask in zip(history_counts, kept, strict=False))
    return model, tuple(history_probs)


def _complete_and_choose_discounts(
    counts: NgramCounts, config: EstimationConfig
) -> dict[DiscountClass, Discount]:
    accumulate_lower_orders(counts)
    return choose_discounts(compute_count_stats(counts, config), config)


def _mark_predicted(counts: NgramCounts, config: EstimationConfig) -> list[Bools]:
    """Return masks of the unigrams, and of the n-grams that have a count and are not cut off."""
    longer = (
        level.reaches(max(config.get_min_count(order), 1))
        for order, level in enumerate(counts[1:], 2)
    )
    return [np.ones(len(counts[0].trie), np.bool_), *longer]


def _apply_cutoffs(
    model: NgramModel, predicted: list[Bools], wanted: list[Bools]
) -> tuple[NgramModel, list[Bools]]:
    """Return the model of the `wanted` rows and those that they need, and masks of them.

    A shard has no count for the n-grams that other shards predict. Those that are its histories
    stay, with the log-probability NaN, to carry a back-off weight and a history probability.
    """
    if all(mask.all() for mask in predicted):
        return model, predicted
    for level, mask in zip(model.levels, predicted, strict=True):
        level.logprobs[~mask] = np.nan
    kept = close_under_prefix_and_suffix(model, wanted)
    return select_ngrams(model, kept), kept
