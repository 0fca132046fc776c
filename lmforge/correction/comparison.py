"""How an edited clause compares with the heard one, under an n-gram model or the dictionary."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from lmforge.correction.edits import Edit, count_shared_ends
from lmforge.decode.rescoring import NgramRescorer
from lmforge.lexicon.dictionary import Dictionary
from lmforge.ngram.score import score

_MAX_WORD_LENGTH = 6  # characters; the dictionary has few longer words
_LN_10 = math.log(10)


class NgramComparison(NamedTuple):
    """What an n-gram model says of one edit. `features.Features` describes the fields."""

    cost: float  # of the edited clause
    gain: float
    heard_rarity: float
    new_rarity: float
    longest_ngram: int


class WordComparison(NamedTuple):
    """What the dictionary says of one edit."""

    gain: float  # the fall in cost under its unigrams, in nats
    heard_length: int  # of its longest word that holds all that is replaced, or else 1
    new_length: int  # the same for the replacement


def compare_ngrams(rescorer: NgramRescorer, texts: Sequence[str]) -> list[NgramComparison]:
    """Return what a model says of each text but the first, as an edit of the first."""
    model = rescorer.model
    sentences = rescorer.units.sentences(texts)
    scores = score(model, sentences)
    costs = (-_LN_10 * scores.totals(sentences)).tolist()
    rarities = (-_LN_10 * model.levels[0].logprobs[sentences.ids]).tolist()
    orders = scores.orders.tolist()
    ids = sentences.ids.tolist()
    starts = sentences.starts.tolist()

    heard = ids[: starts[1]]
    found = []
    for cost, first, stop in zip(costs[1:], starts[1:], starts[2:], strict=False):
        before, after = count_shared_ends(heard, ids[first:stop])
        new_start = first + before
        new_end = stop - after
        reaching = range(new_start, min(new_end + model.order - 1, stop))
        longest = max((orders[at] for at in reaching if at - orders[at] + 1 < new_end), default=1)
        found.append(
            NgramComparison(
                cost,
                costs[0] - cost,
                sum(rarities[before : len(heard) - after]),
                sum(rarities[new_start:new_end]),
                longest,
            )
        )
    return found


def compare_words(dictionary: Dictionary, words: Sequence[str], edit: Edit) -> WordComparison:
    """Return what the dictionary says of an edit of a clause's words."""
    reach = _MAX_WORD_LENGTH - 1
    before = _join_initials(words[max(edit.start - reach, 0) : edit.start])
    after = _join_initials(words[edit.end : edit.end + reach])
    heard = _join_initials(words[edit.start : edit.end])
    new = _join_initials(edit.words)
    heard_cost = dictionary.compute_cost(before + heard + after)
    return WordComparison(
        heard_cost - dictionary.compute_cost(before + new + after),
        _measure_longest_word(dictionary, before, heard, after),
        _measure_longest_word(dictionary, before, new, after),
    )


def find_boundaries(dictionary: Dictionary, words: Sequence[str]) -> set[int]:
    """Return the positions among a clause's words at which the dictionary's words meet."""
    return set(accumulate(map(len, dictionary.segment(_join_initials(words))), initial=0))


def _measure_longest_word(dictionary: Dictionary, before: str, middle: str, after: str) -> int:
    """Return the length of the longest listed word that holds all of `middle`, or else 1."""
    room = _MAX_WORD_LENGTH - len(middle)
    stretches = (
        before[len(before) - left :] + middle + after[:right]
        for left in range(min(len(before), room) + 1)
        for right in range(min(len(after), room - left) + 1)
    )
    return max((len(text) for text in stretches if text in dictionary.row_numbers), default=1)


def _join_initials(words: Sequence[str]) -> str:
    """Return words as a text with one character for each: an English word gives its first."""
    return "".join(word[0] for word in words)
