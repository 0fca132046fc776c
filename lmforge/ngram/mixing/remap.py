"""Move a model onto a mixture's vocabulary."""

from dataclasses import replace

import numpy as np

from lmforge.core.vocabulary import UNK, Vocabulary
from lmforge.ngram.backoff import (
    logarithms,
    normalised,
    probabilities,
    with_unknown_word,
    within_sentences,
)
from lmforge.ngram.history_probs import stationary_masses
from lmforge.ngram.model import LOG_ZERO, Level, Model
from lmforge.ngram.sharding.model_shard import Shard


def as_source(model: Model, vocabulary: Vocabulary) -> Shard:
    """Anyone's model as a source of a mixture over `vocabulary`.

    Its other words become <unk>, and the words that it lacks share <unk>'s probability with it.
    """
    wanted = np.array([word in vocabulary for word in model.vocabulary.words])
    model = with_unknown_word(within_sentences(model, wanted))
    unknown = probabilities(model.levels[0].logprobs)[~wanted].sum()
    unigrams, *longer = onto(model, vocabulary).levels
    values = probabilities(unigrams.logprobs)
    sharers = np.array([word not in model.vocabulary for word in vocabulary.words])
    sharers[UNK] = True
    values[sharers] = (values[UNK] + unknown) / np.count_nonzero(sharers)
    model = normalised(Model(vocabulary, (replace(unigrams, logprobs=logarithms(values)), *longer)))
    return Shard(model, stationary_masses(model))


def onto(model: Model, vocabulary: Vocabulary) -> Model:
    """The model with the ids of a vocabulary that holds every word of its longer n-grams.

    Words that are new to it get the probability zero. Ids follow spelling, so rows stay in order.
    """
    if vocabulary == model.vocabulary:
        return model
    ids = np.array([vocabulary.ids.get(word, -1) for word in model.vocabulary.words], np.int32)
    words = np.arange(len(vocabulary), dtype=np.int32)
    logprobs, backoffs = np.full(len(words), LOG_ZERO, np.float32), np.zeros(len(words), np.float32)
    logprobs[ids[ids >= 0]] = model.levels[0].logprobs[ids >= 0]
    backoffs[ids[ids >= 0]] = model.levels[0].backoffs[ids >= 0]
    levels = [Level(np.zeros_like(words), np.zeros_like(words), words, logprobs, backoffs)]
    levels += (replace(level, words=ids[level.words]) for level in model.levels[1:])
    if model.order > 1:
        bigrams = levels[1]
        levels[1] = replace(bigrams, contexts=ids[bigrams.contexts], suffixes=bigrams.words)
    return Model(vocabulary, tuple(levels))
