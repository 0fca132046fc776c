"""Choosing the vocabulary of a model."""

from collections.abc import Mapping

import numpy as np

from lmforge.core.vocabulary import BOS, EOS, SPECIAL_WORDS, Vocabulary
from lmforge.ngram.text.sentences import Sentences


def word_counts(sentences: Sentences) -> dict[str, int]:
    """The fixed-point count of each word that occurs, <unk> included and sentence marks not."""
    totals = np.zeros(len(sentences.vocabulary), np.int64)
    np.add.at(totals, sentences.ids, np.repeat(sentences.counts, np.diff(sentences.starts)))
    totals[[BOS, EOS]] = 0
    counted = zip(sentences.vocabulary.words, totals.tolist(), strict=True)
    return {word: count for word, count in counted if count}


def choose_vocabulary(
    counts: Mapping[str, int], size: int | None = None, at_least: int = 0
) -> Vocabulary:
    """The `size` commonest words of those with a count of `at_least`. Ties go by spelling."""
    words = [w for w, count in counts.items() if count >= at_least and w not in SPECIAL_WORDS]
    words.sort(key=lambda word: (-counts[word], word))
    return Vocabulary.of(words[:size])
