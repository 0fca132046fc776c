"""G: a back-off model as a transducer, laid out as Kaldi's arpa2fst does it.

There is a state for each history, an arc for each n-gram, and a back-off arc #0:<eps> from each
history to the next shorter one. The start state is the history <s>, and </s> is a final cost.
"""

import math
from collections.abc import Sequence

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s
from lmforge.core.vocabulary import BOS, EOS, UNK
from lmforge.graph.fst import Fst, blank_fst
from lmforge.ngram.model import LOG_ZERO, Level, Model

UNIGRAM_STATE = 0


def grammar_fst(model: Model, words: Sequence[str], unknown: bool = True) -> Fst:
    """G over a table of words, in which <eps> is first and #0 would come next after the last.

    N-grams with a word outside the table are left out, and so is <unk> unless `unknown`.
    """
    label_of = {word: label for label, word in enumerate(words)}
    labels = np.array([label_of.get(word, 0) for word in model.vocabulary.words], np.int32)
    labels[[BOS, EOS] if unknown else [UNK, BOS, EOS]] = 0
    usable = _usable_rows(model, labels > 0)
    histories = _histories(model, usable)
    num_states = 1 + sum(int(rows.sum()) for rows in histories)
    arc_rows = [
        rows & (labels > 0)[level.words] for rows, level in zip(usable, model.levels, strict=True)
    ]
    g = blank_fst(UNIGRAM_STATE, num_states, num_states - 1 + sum(int(r.sum()) for r in arc_rows))

    # `below` gives each row of the level below its state, or that of its longest suffix with one.
    below = np.array([UNIGRAM_STATE], np.int32)
    first_source, first_state, first_arc = 0, 1, 0
    backoff_targets, backoff_costs = np.empty(0, np.int32), np.empty(0, np.float32)
    start = UNIGRAM_STATE
    for level, is_usable, is_arc, is_history in zip(
        model.levels, usable, arc_rows, histories, strict=True
    ):
        states = below[level.suffixes]
        shorter = states[is_history]
        states[is_history] = first_state + np.arange(len(shorter))
        ends = is_usable & (level.words == EOS)
        g.finals[below[level.contexts[ends]]] = _costs(level.logprobs[ends])

        sources = below[level.contexts[is_arc]] - first_source
        counts = np.bincount(sources, minlength=first_state - first_source) + bool(first_source)
        stops = first_arc + np.cumsum(counts)
        g.offsets[first_source:first_state] = stops - counts
        places = first_arc + np.arange(len(sources)) + sources  # after each earlier back-off arc
        rows = _in_label_order(level, is_arc, labels)
        g.ilabels[places] = g.olabels[places] = labels[level.words[rows]]
        g.costs[places], g.targets[places] = _costs(level.logprobs[rows]), states[rows]
        if first_source:
            g.ilabels[stops - 1], g.olabels[stops - 1] = len(words), 0
            g.costs[stops - 1], g.targets[stops - 1] = backoff_costs, backoff_targets
        else:
            start = int(states[BOS])

        below, backoff_targets, backoff_costs = states, shorter, _costs(level.backoffs[is_history])
        first_source, first_state = first_state, first_state + len(shorter)
        first_arc += int(counts.sum())
    return g._replace(start=start)


def _usable_rows(model: Model, has_label: Bools) -> list[Bools]:
    """For each level, the n-grams that a sentence of labelled words can use."""
    first = has_label.copy()
    first[[BOS, EOS]] = True
    usable = [first]
    for below, level in zip(model.levels, model.levels[1:], strict=False):
        goes_on = usable[-1] & (below.words != EOS)
        usable.append(goes_on[level.contexts] & first[level.words] & (level.words != BOS))
    return usable


def _histories(model: Model, usable: list[Bools]) -> list[Bools]:
    """For each level, the n-grams that need a state: what follows differs from their suffix's."""
    histories = []
    for level, above, is_usable in zip(model.levels, model.levels[1:], usable, strict=False):
        differs = level.backoffs != 0
        differs[above.contexts] = True
        histories.append(differs & is_usable & (level.words != EOS))
    return [*histories, np.zeros(len(model.levels[-1]), bool)]


def _in_label_order(level: Level, chosen: Bools, labels: Int32s) -> Int32s:
    rows = np.flatnonzero(chosen).astype(np.int32)
    if np.all(np.diff(labels[labels > 0]) > 0):
        return rows
    keys = level.contexts[rows].astype(np.int64) << 32 | labels[level.words[rows]]
    return rows[np.argsort(keys, kind="stable")]


def _costs(logprobs: Float32s) -> Float32s:
    return np.maximum(logprobs, np.float32(LOG_ZERO)) * np.float32(-math.log(10))
