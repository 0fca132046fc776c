"""What the unpruned model expects of each candidate n-gram, summed over shards.

Input: a shard, and the trie of all shards' candidates.
Output: terms for rows of that trie, which `gather_target` adds up.

Draw a history by its probability P, and a word from the unpruned model. The *expected count*
J(h, w) is the chance that the history ends in h and the word is w. J and P are all that it takes to
fit any smaller model, so the unpruned one is not needed again.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Bools, Float32s, Float64s, Int32s
from lmforge.ngram.assemble import select_ngrams
from lmforge.ngram.history_probs import compute_expected_counts
from lmforge.ngram.lookup import ABSENT, find
from lmforge.ngram.model import NgramModel
from lmforge.ngram.sharding.model_shard import Shard

# New text has histories that the training text lacks. So each history cedes this share of its
# probability to its suffix, which then stays fit for the words that all the longer ones list.
UNSEEN_HISTORIES = 0.02

_MIN_HISTORY_PROB = 1e-20
_KEPT_BITS = 26  # of an expected count's mantissa


class LevelExpectations(NamedTuple):
    """A shard's terms for some rows of one level of the candidate trie. They add up over shards.

    Attributes:
        rows: The rows.
        expected_counts: The shard's part of each row's J(h, w).
        history_probs: P(h) if the shard owns the row, and else 0.
        logprobs: The unpruned model's log10 p(w | h) if the shard owns the row, and else 0.
    """

    rows: Int32s
    expected_counts: Float64s
    history_probs: Float64s
    logprobs: Float32s


Expectations = list[LevelExpectations]  # from the unigrams up


@dataclass(frozen=True)
class PruningTarget:
    """A set of n-grams, with what the unpruned model expects of them.

    Attributes:
        model: The n-grams, with the unpruned model's probabilities and no back-off weights.
        expected_counts: J(h, w) for the rows of each level.
        history_probs: P(h) for the histories of each level, so the first is the empty history's.
    """

    model: NgramModel
    expected_counts: list[Float64s]
    history_probs: list[Float64s]

    def select(self, keep: list[Bools]) -> "PruningTarget":
        """Return the target of the marked rows, which include their histories and suffixes."""
        empty_history, *longer = self.history_probs
        return PruningTarget(
            select_ngrams(self.model, keep),
            [counts[mask] for counts, mask in zip(self.expected_counts, keep, strict=True)],
            [empty_history, *(probs[mask] for probs, mask in zip(longer, keep, strict=False))],
        )


def compute_expectations(shard: Shard, candidate_trie: NgramModel) -> Expectations:
    """Return a shard's terms for those of its rows that are in the candidate trie."""
    history_probs = [np.ones(1)]
    for length, probs in enumerate(shard.history_probs, 1):
        kept_share = (1 - UNSEEN_HISTORIES) ** length
        history_probs.append(np.maximum(probs * kept_share, _MIN_HISTORY_PROB))
    expected_counts = compute_expected_counts(shard.model, _mask_shared(shard, history_probs))

    expectations = []
    trie_rows = shard.model.levels[0].words  # where each of the level's rows is in the trie
    for index, level in enumerate(shard.model.levels):
        if index:
            trie_rows = find(candidate_trie, index + 1, trie_rows[level.histories], level.words)
        rows = np.flatnonzero((trie_rows != ABSENT) & ~np.isnan(level.logprobs))
        owned = shard.owned(index + 1)[rows]
        terms = LevelExpectations(
            trie_rows[rows],
            expected_counts[index][rows],
            np.where(owned, history_probs[index][level.histories[rows]], 0),
            np.where(owned, level.logprobs[rows], 0),
        )
        expectations.append(terms)
    return expectations


def sum_by_row(terms: LevelExpectations) -> LevelExpectations:
    """Return several shards' terms for one level with each row once.

    Every shard has a term for each unigram, so unsummed terms would grow with the shards.
    """
    columns: list[NDArray[Any]] = [terms.expected_counts, terms.history_probs, terms.logprobs]
    distinct, places = np.unique(terms.rows, return_inverse=True)
    sums = (np.bincount(places, column, len(distinct)).astype(column.dtype) for column in columns)
    return LevelExpectations(distinct, *sums)


def gather_target(candidate_trie: NgramModel, parts: Iterable[Expectations]) -> PruningTarget:
    """Return the target that the expectations of all shards add up to."""
    trie_levels = candidate_trie.levels
    expected_counts = [np.zeros(len(level)) for level in trie_levels]
    logprobs = [np.zeros(len(level), np.float32) for level in trie_levels]
    history_probs = [np.ones(1)]
    history_probs += (np.full(len(level), _MIN_HISTORY_PROB) for level in trie_levels[:-1])
    for part in parts:
        for index, terms in enumerate(part):
            expected_counts[index][terms.rows] += terms.expected_counts
            logprobs[index][terms.rows] += terms.logprobs
            owned = terms.history_probs > 0
            histories = trie_levels[index].histories[terms.rows[owned]]
            history_probs[index][histories] = terms.history_probs[owned]
    levels = (
        replace(level, logprobs=values) for level, values in zip(trie_levels, logprobs, strict=True)
    )
    model = NgramModel(candidate_trie.vocabulary, tuple(levels))
    return PruningTarget(model, list(map(_round_off, expected_counts)), history_probs)


def _mask_shared(shard: Shard, history_probs: list[Float64s]) -> list[Float64s]:
    """Return P with 0 for the histories that this shard holds but does not own.

    The empty history and the split ones are in several shards, but must count once.
    """
    return [probs * shard.owns_histories(length) for length, probs in enumerate(history_probs)]


def _round_off(expected_counts: Float64s) -> Float64s:
    """Drop the last bits, which depend on the order of summing and would decide ties."""
    mantissas, exponents = np.frexp(np.maximum(expected_counts, _MIN_HISTORY_PROB**3))
    rounded: Float64s = np.ldexp(np.rint(mantissas * 2**_KEPT_BITS), exponents - _KEPT_BITS)
    return rounded
