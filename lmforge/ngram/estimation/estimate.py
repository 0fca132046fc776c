"""Estimating a model: count, choose discounts from the summary, smooth, and apply cut-offs."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Bools
from lmforge.core.batch import ONE
from lmforge.ngram.assemble import closure, subset
from lmforge.ngram.counting.corpus_stats import survey
from lmforge.ngram.counting.counts import Counts, Text, hand_down_all
from lmforge.ngram.estimation.config import Plan, make_plan
from lmforge.ngram.estimation.count_stats import Summary, summarise
from lmforge.ngram.estimation.discounts import (
    FALLBACK,
    Discount,
    Kind,
    freeing,
    katz,
    kinds,
    kneser_ney,
)
from lmforge.ngram.estimation.smooth import smooth
from lmforge.ngram.estimation.tuned_defaults import default_discount
from lmforge.ngram.estimation.tuned_fit import fit_discounts
from lmforge.ngram.model import Masses, Model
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
) -> tuple[Model, Masses]:
    """A model over the sentences' vocabulary, and its history masses.

    `tuned` takes each sentence as a distinct query, so merge equal ones first. `cutoffs` gives the
    least count that each order keeps; the last one repeats, and every unigram stays.
    """
    plan = make_plan(sentences.vocabulary, survey(sentences), order, smoothing, dev, cutoffs)
    return finish(*_prepare(sentences, plan), plan)


def estimate_model(sentences: Sentences, plan: Plan) -> Model:
    """The model alone, which takes less time and memory if it is not to be pruned."""
    counts, discounts = _prepare(sentences, plan)
    return _select(smooth(counts, discounts, plan), counts, plan)[0]


def _prepare(sentences: Sentences, plan: Plan) -> tuple[Counts, dict[Kind, Discount]]:
    counts = plan.count(Text.of_sentences(sentences, plan.unit))
    hand_down_all(counts)
    return counts, choose_discounts(summarise(counts, plan), plan)


def choose_discounts(summary: Summary, plan: Plan) -> dict[Kind, Discount]:
    n = summary.counts_of_counts / ONE
    if plan.smoothing == "tuned":
        defaults = {
            kind: default_discount(n[kind.order - 1, int(kind.opening)], kind, plan)
            for kind in kinds(plan.order)
        }
        return fit_discounts(defaults, summary, plan.dev) if plan.dev else defaults

    method = katz if plan.backs_off else kneser_ney
    found = [method(both_kinds) for both_kinds in n.sum(axis=1)]
    if failed := [f"{order}-grams" for order, discount in enumerate(found, 1) if not discount]:
        warnings.warn(
            f"the counts of {' and '.join(failed)} do not suit {plan.smoothing}, as in small or "
            "repeated text, so they got fixed discounts; the smoothing 'tuned' suits any counts",
            FallbackWarning,
            stacklevel=2,
        )
    return {kind: found[kind.order - 1] or freeing(FALLBACK) for kind in kinds(plan.order)}


def finish(counts: Counts, discounts: Mapping[Kind, Discount], plan: Plan) -> tuple[Model, Masses]:
    as_history = [
        np.bincount(upper.grams.contexts, upper.counts, len(lower.grams))
        for lower, upper in pairwise(counts)
    ]
    model, kept = _select(smooth(counts, discounts, plan), counts, plan, as_history)
    total = float(counts[0].counts.sum())
    return model, tuple(seen[rows] / total for seen, rows in zip(as_history, kept, strict=False))


def _select(
    model: Model, counts: Counts, plan: Plan, as_history: Sequence[NDArray[np.number]] = ()
) -> tuple[Model, list[Bools]]:
    """Drop the n-grams that are cut off or have no count, and tell which rows are left.

    A shard has no count for n-grams that others predict. Those that are its histories stay, to
    carry a back-off weight and a mass, with the log-probability NaN.
    """
    least = [0, *(max(plan.cutoff(order), 1) for order in range(2, plan.order + 1))]
    kept = [np.ones(len(counts[0].grams), np.bool_)]
    kept += (level.reaches(count) for level, count in zip(counts[1:], least[1:], strict=True))
    if all(rows.all() for rows in kept):
        return model, kept
    for level, rows in zip(model.levels, kept, strict=True):
        level.logprobs[~rows] = np.nan
    for rows, seen, count, upper in zip(kept, as_history, least, counts[1:], strict=False):
        is_history = seen >= count
        if upper.support is not None:
            is_history &= group_support(len(rows), upper.grams.contexts, upper.support) == SUPPORTED
        rows |= is_history
    kept = closure(model, kept)
    return subset(model, kept), kept
