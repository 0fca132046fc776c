"""Move a model onto a mixture's vocabulary."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lmforge.core.vocabulary import UNK, Vocabulary
from lmforge.ngram.backoff import (
    add_unknown_word,
    drop_cross_sentence_ngrams,
    recompute_backoffs,
    to_logprobs,
    to_probabilities,
)
from lmforge.ngram.history_probs import estimate_stationary
from lmforge.ngram.model import LOG_ZERO, Level, NgramModel
from lmforge.ngram.sharding.model_shard import Shard


def unify_vocabularies(models: Sequence[NgramModel]) -> list[NgramModel]:
    """Return the models over the union of their words.

    As in SRILM, a model gives zero to a word that it lacks.
    """
    vocabulary = Vocabulary.of(word for model in models for word in model.vocabulary.words)
    return [
        remap_vocabulary(add_unknown_word(drop_cross_sentence_ngrams(model)), vocabulary)
        for model in models
    ]


def make_mixture_source(model: NgramModel, vocabulary: Vocabulary) -> Shard:
    """Return any toolkit's model as a source of a mixture over `vocabulary`.

    Its other words become <unk>, and the words that it lacks share <unk>'s probability with it.
    """
    wanted = np.array([word in vocabulary for word in model.vocabulary.words])
    model = add_unknown_word(drop_cross_sentence_ngrams(model, wanted))
    unknown = to_probabilities(model.levels[0].logprobs)[~wanted].sum()
    unigrams, *longer = remap_vocabulary(model, vocabulary).levels
    values = to_probabilities(unigrams.logprobs)
    sharers = np.array([word not in model.vocabulary for word in vocabulary.words])
    sharers[UNK] = True
    values[sharers] = (values[UNK] + unknown) / np.count_nonzero(sharers)
    model = recompute_backoffs(
        NgramModel(vocabulary, (replace(unigrams, logprobs=to_logprobs(values)), *longer))
    )
    return Shard(model, estimate_stationary(model))


def remap_vocabulary(model: NgramModel, vocabulary: Vocabulary) -> NgramModel:
    """Return the model with the ids of a vocabulary that holds every word of its longer n-grams.

    Words that are new to it get the probability zero. Ids follow spelling, so rows stay in order.
    """
    if vocabulary == model.vocabulary:
        return model
    ids = np.array([vocabulary.ids.get(word, -1) for word in model.vocabulary.words], np.int32)
    words = np.arange(len(vocabulary), dtype=np.int32)
    logprobs = np.full(len(words), LOG_ZERO, np.float32)
    backoffs = np.zeros(len(words), np.float32)
    logprobs[ids[ids >= 0]] = model.levels[0].logprobs[ids >= 0]
    backoffs[ids[ids >= 0]] = model.levels[0].backoffs[ids >= 0]
    levels = [Level(np.zeros_like(words), np.zeros_like(words), words, logprobs, backoffs)]
    levels += (replace(level, words=ids[level.words]) for level in model.levels[1:])
    if model.order > 1:
        bigrams = levels[1]
        levels[1] = replace(bigrams, histories=ids[bigrams.histories], suffixes=bigrams.words)
    return NgramModel(vocabulary, tuple(levels))
