"""Estimate a back-off model from a template grammar's expected n-gram counts.

Input: a grammar, and a tokenizer with a vocabulary that holds the grammar's words.
Output: a whole model with its history probabilities, ready to be mixed.

Discounting would be wrong here. It corrects for the chance in a sample, and these counts are exact
and have no scale. Smoothing is needed only for queries that stray from the patterns, so every
history leaves them the same share s (Jelinek-Mercer). With h' the suffix of h, and a uniform
distribution below the unigrams:

    p(w | h) = (1 - s) count(h w) / count(h) + s p(w | h')

Lower orders use plain counts too, and not Kneser-Ney's. So where an n-gram across two slots is left
out, backing off forgets the first slot and still knows the second.
"""

from collections import defaultdict

import numpy as np

from lmforge.core.vocabulary import BOS, EOS, UNK
from lmforge.ngram.backoff import recompute_backoffs, to_logprobs
from lmforge.ngram.model import Level, NgramModel
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.templates.automaton import Tokens, compile_grammar
from lmforge.templates.counts import ExpectedCounts, count_expected_ngrams
from lmforge.templates.grammar import TemplateGrammar
from lmforge.tokenize.encoder import TextEncoder
from lmforge.tokenize.units import Tokenizer

MAX_ORDER = 6  # at higher orders few values are long enough for their tree to be shared
SMOOTHING_SHARE = 0.1

# Each order's budget for branching: enough for all of a small grammar, and then an arc for each
# value at each use of a slot, up to a limit.
_MIN_BUDGET = 100_000
_MAX_BUDGET = 250_000


def compute_token_frequencies(grammar: TemplateGrammar, tokenizer: Tokenizer) -> dict[str, float]:
    """Return every token of a grammar, with its share of the tokens of the grammar's sentences."""
    counts: defaultdict[str, float] = defaultdict(float)
    for phrase, count in grammar.count_phrases().items():
        for token in tokenizer.tokenize(phrase):
            counts[token] += count
    total = sum(counts.values())
    return {token: count / total for token, count in counts.items()}


def count_grammar_ngrams(
    grammar: TemplateGrammar, encoder: TextEncoder, order: int
) -> list[ExpectedCounts]:
    """Return how often each n-gram occurs in one of the grammar's sentences, on average.

    Each wording and each value is tokenised alone. There are fewer orders if no sentence is so
    long.
    """
    ids = encoder.vocabulary.ids

    def encode(spoken: str) -> Tokens:
        return tuple(ids.get(token, UNK) for token in encoder.tokens(spoken))

    automaton = compile_grammar(grammar, encode, len(ids), order)
    budget = min(_MIN_BUDGET + grammar.count_fillings(), _MAX_BUDGET)
    return count_expected_ngrams(automaton, len(ids), order, budget)


def estimate_grammar_model(grammar: TemplateGrammar, encoder: TextEncoder, order: int) -> Shard:
    """Return a grammar's model over the encoder's vocabulary, of at most MAX_ORDER."""
    counted = count_grammar_ngrams(grammar, encoder, min(order, MAX_ORDER))
    predicted = counted[0].counts.sum() - counted[0].counts[BOS]
    history_counts = np.array([predicted])
    probabilities = np.array([1 / (len(encoder.vocabulary) - 1)])  # of any word but <s>
    levels = []
    history_probs = []
    for level in counted:
        frequencies = level.counts / history_counts[level.histories]
        lower = probabilities[level.suffixes]
        probabilities = (1 - SMOOTHING_SHARE) * frequencies + SMOOTHING_SHARE * lower
        logprobs = to_logprobs(np.minimum(probabilities, 1))
        backoffs = np.zeros_like(logprobs)
        levels.append(Level(level.histories, level.suffixes, level.words, logprobs, backoffs))
        history_counts = np.where(level.words == EOS, 0, level.counts)
        history_probs.append(history_counts / predicted)
    model = recompute_backoffs(NgramModel(encoder.vocabulary, tuple(levels)))
    return Shard(model, tuple(history_probs[:-1]))
