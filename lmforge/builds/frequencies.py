"""How often a build's words occur in running text, as its model predicts it."""

from lmforge.builds.folder import BuildDir
from lmforge.ngram.backoff import to_probabilities
from lmforge.ngram.history_probs import estimate_stationary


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
