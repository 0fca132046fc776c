"""How often a build's words and phrases occur in running text, as its model predicts it."""

from itertools import pairwise
from typing import Self

import numpy as np

from lmforge.builds.folder import NAMES, BuildDir
from lmforge.core.errors import InputError
from lmforge.lexicon.phrases import Phrase
from lmforge.ngram.backoff import to_probabilities
from lmforge.ngram.history_probs import compute_expected_counts, estimate_stationary
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import NgramModel
from lmforge.ngram.score import find_rows_ending, score
from lmforge.ngram.text.sentences import Sentences


def estimate_word_frequencies(build: BuildDir) -> dict[str, float]:
    """Return how often each word of the build's model occurs in text that the model generates.

    So each source counts by its weight in the mixture. A word that is in no source gets 0, since
    the probability that smoothing gives it says nothing of real text.
    """
    model = build.model()
    if model.order > 1:
        marginals = estimate_stationary(model)[0]
    else:
        marginals = to_probabilities(model.levels[0].logprobs)
    seen = build.word_counts()
    ids = model.vocabulary.ids
    return {
        word: float(marginals[ids[word]]) if word in seen else 0.0
        for word in model.vocabulary.ordinary_words
    }


class PhraseFrequencies:
    """How often phrases occur, for each token of the text that a model generates.

    The model must have an order of two or more.
    """

    def __init__(self, model: NgramModel) -> None:
        self._model = model
        history_probs = estimate_stationary(model)
        self._by_ngram = compute_expected_counts(model, [np.ones(1), *history_probs])

    @classmethod
    def of(cls, build: BuildDir) -> Self:
        """Return the frequencies of a build whose phrases may be shown.

        Raises:
            InputError: The build is from version 0.1.0, or its model has only unigrams.
        """
        if not build.file(NAMES).exists():
            raise InputError(
                "lmforge 0.1.0 made this build, so it has no list of names, and its model holds "
                "queries that only one person typed; build it again",
                build.path,
            )
        if build.model().order < 2:
            problem = "a model of unigrams knows no phrases; build it again with a higher order"
            raise InputError(problem, build.path)
        return cls(build.model())

    def estimate(self, phrases: Sentences) -> list[float]:
        """Return the frequency of each phrase, at any place in a sentence.

        It is that of the phrase's longest prefix that the model lists, times the probability of
        each word after that.
        """
        logprobs = score(self._model, phrases).logprobs
        rows_ending = find_rows_ending(self._model, phrases.ids, phrases.starts[:-1])
        frequencies = []
        for start, stop in pairwise(phrases.starts.tolist()):
            length = min(stop - start - 2, self._model.order)  # <s> and </s> are not counted
            while rows_ending[length - 1][start + length] == ABSENT:
                length -= 1
            prefix = self._by_ngram[length - 1][rows_ending[length - 1][start + length]]
            frequencies.append(float(prefix * 10 ** logprobs[start + length + 1 : stop - 1].sum()))
        return frequencies


def estimate_name_frequencies(build: BuildDir, phrases: PhraseFrequencies) -> dict[Phrase, float]:
    """Return the frequency of each of the build's listed names.

    It counts both the name's share of its list, and its uses in the other sources.
    """
    names = build.names()
    sentences = build.processor.units.sentences(name.spoken for name in names)
    frequencies = phrases.estimate(sentences.reindex(build.model().vocabulary))
    return dict(zip(names, frequencies, strict=True))
