"""Align a path's words with its tokens, and its tokens with the frames."""

from functools import cache
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float32s, Int64s, kernel
from lmforge.decode.beam_search import LatticePath
from lmforge.decode.emissions import BLANK
from lmforge.graph.lexicon_fst import LabeledLexicon


class WordTiming(NamedTuple):
    """A word with its start and end: in frames from the decoder, and in seconds in a transcript."""

    word: str
    start: float
    end: float


def align_tokens(costs: Float32s, tokens: tuple[int, ...]) -> tuple[Int64s, Int64s]:
    """Find the best CTC alignment of a token sequence.

    Args:
        costs: Acoustic costs, of shape (frames, tokens).
        tokens: The sequence, without blanks.

    Returns:
        The first frame of each token, and the frame after its last.
    """
    labels = np.full(2 * len(tokens) + 1, BLANK)
    labels[1::2] = tokens
    alignment = _viterbi_align(costs, labels)
    token_states = np.arange(1, len(labels), 2)
    starts = np.searchsorted(alignment, token_states)
    ends = np.searchsorted(alignment, token_states, "right")
    return starts, ends


@kernel
def _viterbi_align(costs: Float32s, labels: Int64s) -> Int64s:
    """Return each frame's index in `labels`, which has a blank before and after each token."""
    back_steps = np.zeros((len(costs), len(labels)), np.int8)
    best_costs = np.full(len(labels), np.inf)
    best_costs[0] = 0
    for frame in range(len(costs)):
        # Backwards, so that earlier states still have the last frame's costs.
        for state in range(len(labels) - 1, -1, -1):
            can_skip_blank = state > 1 and labels[state] != labels[state - 2]
            max_step = 2 if can_skip_blank else min(state, 1)
            for step in range(1, max_step + 1):
                if best_costs[state - step] < best_costs[state]:
                    best_costs[state] = best_costs[state - step]
                    back_steps[frame, state] = step
            best_costs[state] += costs[frame, labels[state]]

    state = len(labels) - 1
    if state and best_costs[state - 1] < best_costs[state]:  # the last blank is optional
        state -= 1
    alignment = np.empty(len(costs), np.int64)
    for frame in range(len(costs) - 1, -1, -1):
        alignment[frame] = state
        state -= back_steps[frame, state]
    return alignment


class WordAlignment(NamedTuple):
    """An alignment of a path's output labels with its tokens.

    Attributes:
        cost: The cost of the pronunciations that it uses, in nats.
        spans: For each output label, the index of its first token and the index after its last.
    """

    cost: float
    spans: tuple[tuple[int, int], ...]


# A partial alignment: its cost, its last word's span, and the alignment of the words before.
_Partial = tuple[float, tuple[int, int], "_Partial | None"]
_EMPTY: _Partial = (0.0, (0, 0), None)


class LexiconAligner:
    """Aligns a path's words with its tokens, to recover the lexicon's cost from that of LG."""

    def __init__(self, labeled_lexicon: LabeledLexicon) -> None:
        self._labeled_lexicon = labeled_lexicon
        self._get_pronunciations = cache(self._list_pronunciations)
        self._silence_costs = {tokens[0]: cost for tokens, cost in self._list_pronunciations(0)}

    def _list_pronunciations(self, word: int) -> list[tuple[tuple[int, ...], float]]:
        """Return the tokens and the cost of each of a word's entries."""
        num_tokens = len(self._labeled_lexicon.tokens)
        return [
            (tuple(label for label in labels if label < num_tokens), cost)
            for _, labels, cost in self._labeled_lexicon.get_entries(word)
        ]

    def align(self, path: LatticePath) -> WordAlignment:
        """Return the cheapest alignment of a path's words with its tokens.

        A path that stops within a word has the cost 0, and its last word has the tokens left over.
        """
        tokens = path.tokens
        # The best alignment of the words so far, by the number of tokens that it has used.
        by_end = self._skip_silence({0: _EMPTY}, tokens)
        for word, arc_cost in path.outputs:
            pronunciations = self._get_pronunciations(word)
            extended: dict[int, _Partial] = {}
            for start, before in by_end.items():
                # A label outside the lexicon is one piece of a word that was spelled out.
                for labels, cost in pronunciations or [(tokens[start : start + 1], arc_cost)]:
                    end = start + len(labels)
                    if tokens[start:end] != labels:
                        continue
                    if end not in extended or before[0] + cost < extended[end][0]:
                        extended[end] = before[0] + cost, (start, end), before
            if not extended:
                furthest = max(by_end)
                return WordAlignment(0.0, (*_list_spans(by_end[furthest]), (furthest, len(tokens))))
            by_end = self._skip_silence(extended, tokens) if self._silence_costs else extended
        if len(tokens) in by_end:
            return WordAlignment(by_end[len(tokens)][0], _list_spans(by_end[len(tokens)]))
        return WordAlignment(0.0, _list_spans(by_end[max(by_end)]))

    def _skip_silence(
        self, by_end: dict[int, _Partial], tokens: tuple[int, ...]
    ) -> dict[int, _Partial]:
        """Extend each alignment over the silence tokens that follow it, in place."""
        for end, (cost, span, before) in list(by_end.items()):
            while end < len(tokens) and tokens[end] in self._silence_costs:
                cost += self._silence_costs[tokens[end]]
                end += 1
                if end not in by_end or cost < by_end[end][0]:
                    by_end[end] = cost, span, before
        return by_end


def _list_spans(alignment: _Partial) -> tuple[tuple[int, int], ...]:
    spans = []
    _, span, before = alignment
    while before:
        spans.append(span)
        _, span, before = before
    return tuple(reversed(spans))
