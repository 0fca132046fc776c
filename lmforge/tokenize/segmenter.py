"""The most probable division of text into words, by Viterbi search."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.tokenize.word_model import (
    CODE_POINTS,
    CUT_BONUS,
    HAN_CHARACTER,
    LETTER,
    LONGEST_NEW_WORD,
    WordModel,
    word_model,
)

_UNLISTED = -50.0  # the log-probability of an unlisted mark or Latin word: below any listed one


class Segmenter:
    """Cuts Han text into words. A run of letters or digits stays whole; a mark stands alone."""

    def __init__(
        self,
        counts: Mapping[str, float],
        cut_bonus: float = CUT_BONUS,
        cut_factors: Mapping[str, float] | None = None,
    ) -> None:
        self.counts, self.cut_factors = counts, cut_factors or {}
        self.model = word_model(counts, cut_bonus, self.cut_factors)

    def cut(self, text: str) -> tuple[Int64s, Int32s]:
        """Where each word starts, then the text's end; and each word's place in the list, or -1."""
        return _best_path(code_points(text), self.model)

    def segment(self, text: str) -> list[str]:
        """The words, spaces among them, so that they join to give the text again."""
        return [text[start:end] for start, end in pairwise(self.cut(text)[0].tolist())]


def code_points(text: str) -> Int32s:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


@kernel
def _best_path(codes: Int32s, model: WordModel) -> tuple[Int64s, Int32s]:
    """From code points (n,) to the words' bounds (words + 1,) and numbers (words,)."""
    size = len(codes)
    kinds = np.zeros(size + 1, np.uint8)
    characters = np.zeros(size + 1, np.int32)
    paired = np.zeros(size + 1)  # the pair's part of p(character | the one before)
    cut_scores = np.zeros(size + 1)
    for i in range(size):
        code = min(codes[i], CODE_POINTS - 1)
        kinds[i], characters[i] = model.kinds[code], model.characters[code]
        if i:
            pair = np.int64(characters[i - 1]) << 32 | characters[i]
            row = np.searchsorted(model.pairs, pair)
            if row < len(model.pairs) and model.pairs[row] == pair:
                paired[i] = model.pair_shares[row]
            cut = np.int64(codes[i - 1]) << 32 | codes[i]
            row = np.searchsorted(model.cuts, cut)
            if row < len(model.cuts) and model.cuts[row] == cut:
                cut_scores[i] = model.cut_scores[row]

    # From the end: the log-probability of the text from i on, and the word that it opens with.
    best = np.zeros(size + 1)
    ends = np.zeros(size + 1, np.int64)
    numbers = np.zeros(size + 1, np.int32)
    for start in range(size - 1, -1, -1):
        best[start] = -np.inf
        if start and kinds[start - 1] == LETTER and kinds[start] == LETTER:
            continue
        if kinds[start] != HAN_CHARACTER:
            end = start + 1
            while kinds[start] == LETTER and kinds[end] == LETTER:
                end += 1
            best[start], ends[start], numbers[start] = _UNLISTED + best[end], end, -1

        node, end, all_han, after_word = characters[start], start + 1, True, False
        while True:
            length = end - start
            all_han = all_han and length <= LONGEST_NEW_WORD and kinds[end - 1] == HAN_CHARACTER
            probability = model.probabilities[node]
            if after_word:
                probability += model.suffixes[characters[end - 1]]
            if all_han:
                new = model.places[characters[start], length, 0]
                for i in range(start + 1, end):
                    in_place = model.places[characters[i], length, i - start]
                    new *= paired[i] + model.place_shares[characters[i - 1]] * in_place
                probability += new
            score = np.log(probability) + best[end] if probability else -np.inf
            if score > best[start]:
                best[start], ends[start], numbers[start] = score, end, model.words[node]
            if end == size or not (node or all_han):
                break
            after_word = length > 1 and model.words[node] >= 0
            low, high = model.child_starts[node], model.child_starts[node + 1]
            child = low + np.searchsorted(model.labels[low:high], characters[end])
            node = child if child < high and model.labels[child] == characters[end] else 0
            end += 1
        best[start] += cut_scores[start]

    bounds = np.zeros(size + 1, np.int64)
    words = 0
    while bounds[words] < size:
        numbers[words] = numbers[bounds[words]]
        bounds[words + 1] = ends[bounds[words]]
        words += 1
    return bounds[: words + 1], numbers[:words]
