"""G: a back-off n-gram model as a transducer, laid out as Kaldi's arpa2fst does it.

There is a state for each history, an arc for each n-gram, and a back-off arc #0:<eps> from each
history to the next shorter one. The start state is the history <s>, and </s> is a final cost.
"""

import math
from collections.abc import Sequence

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s
from lmforge.core.vocabulary import BOS, EOS, UNK
from lmforge.graph.fst import Fst, allocate_fst
from lmforge.ngram.model import LOG_ZERO, Level, NgramModel

UNIGRAM_STATE = 0


def make_grammar_fst(model: NgramModel, words: Sequence[str], unknown: bool = True) -> Fst:
    """Convert an n-gram model to G.

    Args:
        model: The n-gram model.
        words: The symbol of each label, with <eps> first. The label after the last is #0.
            N-grams with a word that is not here are left out.
        unknown: Whether to keep the n-grams that have <unk>.

    Returns:
        G, with its states in order of the length of their histories.
    """
    label_of = {word: label for label, word in enumerate(words)}
    labels = np.array([label_of.get(word, 0) for word in model.vocabulary.words], np.int32)
    labels[[BOS, EOS] if unknown else [UNK, BOS, EOS]] = 0
    has_label = labels > 0
    usable_masks = _find_usable_ngrams(model, has_label)
    history_masks = _find_histories(model, usable_masks)
    arc_masks = [
        is_usable & has_label[level.words]
        for is_usable, level in zip(usable_masks, model.levels, strict=True)
    ]
    num_histories = sum(int(mask.sum()) for mask in history_masks)
    num_word_arcs = sum(int(mask.sum()) for mask in arc_masks)
    g = allocate_fst(UNIGRAM_STATE, 1 + num_histories, num_word_arcs + num_histories)

    # Each turn writes one order's n-grams: the arcs of the states from `first_source` up to
    # `first_new_state`. `context_states` gives each n-gram of the order below its state, or that
    # of its longest suffix that has one.
    context_states = np.array([UNIGRAM_STATE], np.int32)
    first_source = UNIGRAM_STATE
    first_new_state = UNIGRAM_STATE + 1
    first_arc = 0
    backoff_targets = np.empty(0, np.int32)
    backoff_costs = np.empty(0, np.float32)
    start = UNIGRAM_STATE
    for level, is_usable, is_arc, is_history in zip(
        model.levels, usable_masks, arc_masks, history_masks, strict=True
    ):
        states = context_states[level.suffixes]
        suffix_states = states[is_history]
        states[is_history] = first_new_state + np.arange(len(suffix_states))
        ends_sentence = is_usable & (level.words == EOS)
        final_states = context_states[level.histories[ends_sentence]]
        g.finals[final_states] = _to_costs(level.logprobs[ends_sentence])

        has_backoffs = first_source != UNIGRAM_STATE
        sources = context_states[level.histories[is_arc]] - first_source
        out_degrees = np.bincount(sources, minlength=first_new_state - first_source)
        if has_backoffs:
            out_degrees += 1
        stops = first_arc + np.cumsum(out_degrees)
        g.offsets[first_source:first_new_state] = stops - out_degrees
        # Adding the source skips the back-off arc of each earlier state.
        arcs = first_arc + np.arange(len(sources)) + sources
        rows = _sort_by_label(level, is_arc, labels)
        arc_labels = labels[level.words[rows]]
        g.ilabels[arcs] = arc_labels
        g.olabels[arcs] = arc_labels
        g.costs[arcs] = _to_costs(level.logprobs[rows])
        g.nextstates[arcs] = states[rows]
        if has_backoffs:
            backoff_arcs = stops - 1
            g.ilabels[backoff_arcs] = len(words)
            g.olabels[backoff_arcs] = 0
            g.costs[backoff_arcs] = backoff_costs
            g.nextstates[backoff_arcs] = backoff_targets
        else:
            start = int(states[BOS])

        context_states = states
        backoff_targets = suffix_states
        backoff_costs = _to_costs(level.backoffs[is_history])
        first_source = first_new_state
        first_new_state += len(suffix_states)
        first_arc += int(out_degrees.sum())
    return g._replace(start=start)


def _find_usable_ngrams(model: NgramModel, has_label: Bools) -> list[Bools]:
    """Return, for each order, which n-grams a sentence of labelled words can use."""
    usable_words = has_label.copy()
    usable_words[[BOS, EOS]] = True
    masks = [usable_words]
    for lower, level in zip(model.levels, model.levels[1:], strict=False):
        can_continue = masks[-1] & (lower.words != EOS)
        can_follow = usable_words[level.words] & (level.words != BOS)
        masks.append(can_continue[level.histories] & can_follow)
    return masks


def _find_histories(model: NgramModel, usable_masks: list[Bools]) -> list[Bools]:
    """Return, for each order, which n-grams need a state, as they predict unlike their suffixes."""
    masks = []
    for level, higher, is_usable in zip(model.levels, model.levels[1:], usable_masks, strict=False):
        differs_from_suffix = level.backoffs != 0
        differs_from_suffix[higher.histories] = True
        masks.append(differs_from_suffix & is_usable & (level.words != EOS))
    return [*masks, np.zeros(len(model.levels[-1]), bool)]


def _sort_by_label(level: Level, is_arc: Bools, labels: Int32s) -> Int32s:
    """Return the rows that become arcs, sorted by history and then by their word's label."""
    rows = np.flatnonzero(is_arc).astype(np.int32)
    if np.all(np.diff(labels[labels > 0]) > 0):  # the labels are in the vocabulary's order
        return rows
    keys = level.histories[rows].astype(np.int64) << 32 | labels[level.words[rows]]
    return rows[np.argsort(keys, kind="stable")]


def _to_costs(logprobs: Float32s) -> Float32s:
    """Convert base-10 log-probabilities to finite costs in nats."""
    return np.maximum(logprobs, np.float32(LOG_ZERO)) * np.float32(-math.log(10))
