"""Add phrases to a back-off model, as if its training text had held them inside other sentences.

A list of names, trained on as it is, teaches that a name opens a sentence and ends it. Inside a
query the name then pays to be entered, and pays again to be followed by anything. This is count
merging (Bacchiani and Roark, 2003) with counts that leave both ends open:

    p'(w | h) = (P(h) p(w | h) + c(h w) + e(h) q(w)) / (P(h) + sum over v of c(h v) + e(h))

P(h) is the model's own probability of the history, by the chain rule. c counts the phrases'
n-grams of every order. e(h) counts the phrases that end in h, and q is what follows a phrase: the
end of the sentence, or else any word by its unigram probability. Counts are per token of text.
"""

from dataclasses import replace

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.vocabulary import BOS, EOS
from lmforge.ngram.backoff import recompute_backoffs, sum_by_group, to_logprobs, to_probabilities
from lmforge.ngram.history_probs import estimate_by_chain_rule
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import NgramModel
from lmforge.ngram.score import find_rows_ending
from lmforge.ngram.text.sentences import Sentences

EDGE_SHARE = 0.5  # of a phrase's uses open a sentence, and as many end one


def add_phrases(
    model: NgramModel, phrases: Sentences, shares: Float64s, *, whole_only: bool = False
) -> NgramModel:
    """Return the model with the phrases made likelier, wherever in a sentence they stand.

    It has the same n-grams, and every history still sums to one.

    Args:
        model: A whole model. It should list the phrases' n-grams, as the others are not counted.
        phrases: The phrases, each as a sentence. Their counts are ignored.
        shares: For each phrase, the share of all sentences that should hold it.
        whole_only: Count only the n-grams that score a phrase from its first word on. Its later
            parts then gain nothing by themselves, and cannot help a text that ends alike.
    """
    ids = phrases.reindex(model.vocabulary).ids
    lengths = np.diff(phrases.starts)
    positions = np.arange(len(ids)) - np.repeat(phrases.starts[:-1], lengths)
    is_word = (ids != BOS) & (ids != EOS)
    is_last_word = np.roll(ids == EOS, -1)
    rows_ending = find_rows_ending(model, ids, phrases.starts[:-1])

    unigrams = to_probabilities(model.levels[0].logprobs)
    token_counts = np.repeat(shares, lengths) * unigrams[EOS]  # </s> counts the sentences
    after_phrase = (1 - EDGE_SHARE) * unigrams
    after_phrase[EOS] += EDGE_SHARE

    history_probs = [np.ones(1), *estimate_by_chain_rule(model)]
    exits = np.zeros(1)
    levels = []
    for index, (level, rows) in enumerate(zip(model.levels, rows_ending, strict=True)):
        counted = is_word & (rows != ABSENT)
        if whole_only and index < model.order - 1:
            counted &= positions <= index + 1
        weights = np.where(positions == index, EDGE_SHARE, 1) * token_counts  # if it holds <s>
        counts = sum_by_group(rows[counted], weights[counted], len(level))
        added = exits + sum_by_group(level.histories, counts, len(exits))

        changed = np.flatnonzero((added > 0)[level.histories])
        histories = level.histories[changed]
        prior = history_probs[index][histories]
        merged = prior * to_probabilities(level.logprobs[changed]) + counts[changed]
        merged += exits[histories] * after_phrase[level.words[changed]]
        logprobs = level.logprobs.copy()
        logprobs[changed] = to_logprobs(merged / (prior + added[histories]))
        levels.append(replace(level, logprobs=logprobs))

        ending = counted & is_last_word
        exits = sum_by_group(rows[ending], token_counts[ending], len(level))
    return recompute_backoffs(NgramModel(model.vocabulary, tuple(levels)))
