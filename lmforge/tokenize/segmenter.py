"""The most probable division of text into words, by Viterbi search."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from lmforge.core.arrays import Bools, Int32s, Int64s, kernel
from lmforge.core.search import find_sorted
from lmforge.tokenize.word_model import (
    CODE_POINTS,
    CUT_BONUS,
    HAN_CHARACTER,
    LETTER,
    MAX_NEW_WORD_LENGTH,
    WordModel,
    build_word_model,
    to_code_points,
)

_UNLISTED_LOGPROB = -50.0  # of an unlisted mark or Latin word: below any listed one


class Segmenter:
    """A Chinese word segmenter over a unigram model, with a model of unlisted words.

    A run of letters or digits stays whole, and a punctuation mark stands alone.

    Args:
        counts: Each listed word's count, which is positive.
        cut_bonus: A factor on every word's probability. Above 1, it favours shorter words.
        cut_factors: Further factors for a word boundary between two characters, by the pair.
    """

    def __init__(
        self,
        counts: Mapping[str, float],
        cut_bonus: float = CUT_BONUS,
        cut_factors: Mapping[str, float] | None = None,
    ) -> None:
        self.counts = counts
        self.cut_factors = cut_factors or {}
        self.model = build_word_model(counts, cut_bonus, self.cut_factors)

    def cut(self, text: str) -> tuple[Int64s, Int32s]:
        """Return the best segmentation of a text, as arrays.

        Returns:
            The offset at which each word starts, followed by the text's length; and each word's
            index in `counts`, or -1 if it is unlisted.
        """
        return _best_path(to_code_points(text), self.model)

    def segment(self, text: str) -> list[str]:
        """Return the text's words, with its spaces among them, so that they join to the text."""
        return [text[start:end] for start, end in pairwise(self.cut(text)[0].tolist())]

    def mark_words(self, codes: Int32s, offsets: Int64s) -> Bools:
        """Return which code points start a word, where line i is from offsets[i] to the next."""
        return _mark_words(codes, offsets, self.model)


@kernel
def _mark_words(codes: Int32s, offsets: Int64s, model: WordModel) -> Bools:
    starts = np.zeros(len(codes), np.bool_)
    for line in range(len(offsets) - 1):
        bounds, _ = _best_path(codes[offsets[line] : offsets[line + 1]], model)
        for start in bounds[:-1]:
            starts[offsets[line] + start] = True
    return starts


@kernel
def _best_path(codes: Int32s, model: WordModel) -> tuple[Int64s, Int32s]:
    """Return the best words' offsets (words + 1,) and ids (words,), for code points (n,)."""
    size = len(codes)
    kinds = np.zeros(size + 1, np.uint8)
    characters = np.zeros(size + 1, np.int32)
    bigram_terms = np.zeros(size + 1)  # the pair's part of p(character | the one before)
    cut_scores = np.zeros(size + 1)
    for i in range(size):
        code = min(codes[i], CODE_POINTS - 1)
        kinds[i] = model.kinds[code]
        characters[i] = model.characters[code]
        if i:
            pair = np.int64(characters[i - 1]) << 32 | characters[i]
            row = find_sorted(model.pairs, 0, len(model.pairs), pair)
            if row >= 0:
                bigram_terms[i] = model.pair_shares[row]
            cut = np.int64(codes[i - 1]) << 32 | codes[i]
            row = find_sorted(model.cuts, 0, len(model.cuts), cut)
            if row >= 0:
                cut_scores[i] = model.cut_scores[row]

    # From the end: the log-probability of the text from i on, and the word that it opens with.
    best = np.zeros(size + 1)
    ends = np.zeros(size + 1, np.int64)
    word_ids = np.zeros(size + 1, np.int32)
    for start in range(size - 1, -1, -1):
        best[start] = -np.inf
        if start and kinds[start - 1] == LETTER and kinds[start] == LETTER:
            continue
        if kinds[start] != HAN_CHARACTER:
            end = start + 1
            while kinds[start] == LETTER and kinds[end] == LETTER:
                end += 1
            best[start] = _UNLISTED_LOGPROB + best[end]
            ends[start] = end
            word_ids[start] = -1

        node = characters[start]
        end = start + 1
        all_han = True
        after_word = False
        while True:
            length = end - start
            all_han = all_han and length <= MAX_NEW_WORD_LENGTH and kinds[end - 1] == HAN_CHARACTER
            probability = model.probabilities[node]
            if after_word:
                probability += model.suffixes[characters[end - 1]]
            if all_han:
                new_word_probability = model.places[characters[start], length, 0]
                for i in range(start + 1, end):
                    in_place = model.places[characters[i], length, i - start]
                    new_word_probability *= (
                        bigram_terms[i] + model.place_shares[characters[i - 1]] * in_place
                    )
                probability += new_word_probability
            score = np.log(probability) + best[end] if probability else -np.inf
            if score > best[start]:
                best[start] = score
                ends[start] = end
                word_ids[start] = model.words[node]
            if end == size or not (node or all_han):
                break
            after_word = length > 1 and model.words[node] >= 0
            low = model.child_starts[node]
            high = model.child_starts[node + 1]
            node = max(find_sorted(model.labels, low, high, characters[end]), 0)
            end += 1
        best[start] += cut_scores[start]

    bounds = np.zeros(size + 1, np.int64)
    word_count = 0
    while bounds[word_count] < size:
        word_ids[word_count] = word_ids[bounds[word_count]]
        bounds[word_count + 1] = ends[bounds[word_count]]
        word_count += 1
    return bounds[: word_count + 1], word_ids[:word_count]
