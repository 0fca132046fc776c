"""The n-grams that are worth considering for a pruned model, chosen shard by shard.

Each shard scores its n-grams by relative entropy. A histogram of all the scores gives one cutoff,
which lets through a fixed multiple of the target size, however large the model is.
"""

from collections.abc import Iterable

import numpy as np

from lmforge.core.arrays import Bools, Float64s, Int32s, Int64s
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.assemble import assemble, make_bare_table
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.stolcke import compute_entropy_losses
from lmforge.ngram.score import find_rows_ending
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.sentences import Sentences

CANDIDATES_PER_PLACE = 2

_BINS = 4096  # a float32's exponent and four more bits: sixteen bins to each doubling
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def compute_score_histogram(shard: Shard) -> Int64s:
    """How many of the shard's n-grams have their score in each bin. Shards' results add up."""
    histogram = np.zeros(_BINS, np.int64)
    for bins in _score_bins(shard):
        histogram += np.bincount(bins[bins != ABSENT], minlength=_BINS)
    return histogram


def choose_cutoff(histogram: Int64s, size: int) -> float:
    """The lowest bin that holds candidates, plus the share of that bin which is left out."""
    surplus = int(histogram.sum()) - CANDIDATES_PER_PLACE * size
    if surplus <= 0:
        return 0.0
    up_to = np.cumsum(histogram)
    lowest = int(np.searchsorted(up_to, surplus))
    return float(lowest + 1 - (up_to[lowest] - surplus) / histogram[lowest])


def select_candidates(shard: Shard, cutoff: float, keep: Sentences | None = None) -> list[Int32s]:
    """For each order, the word ids of the n-grams that reach the cutoff or stand in `keep`."""
    model = shard.model
    chosen = [np.empty((0, 1), np.int32)]
    required = mark_ngrams(model, keep)
    for order, bins in enumerate(_score_bins(shard), 2):
        needed = required[order - 1] & (bins != ABSENT)
        rows = np.flatnonzero((bins >= int(cutoff)) | needed)
        ngrams = model.ngrams(order, rows)
        # Millions of n-grams that were seen once can tie, so the last bin is thinned by hash.
        chosen.append(ngrams[(bins[rows] + _hash_uniform(ngrams) >= cutoff) | needed[rows]])
    return chosen


def build_candidate_trie(vocabulary: Vocabulary, parts: Iterable[list[Int32s]]) -> NgramModel:
    """All shards' candidates with their contexts and suffixes, as a model without probabilities."""
    by_order = zip(*parts, strict=True)
    return assemble(vocabulary, (make_bare_table(np.concatenate(ngrams)) for ngrams in by_order))


def mark_ngrams(model: NgramModel, sentences: Sentences | None) -> list[Bools]:
    """Mark the rows that stand in the sentences."""
    marks = [np.zeros(len(level), np.bool_) for level in model.levels]
    if sentences:
        found = find_rows_ending(
            model, sentences.reindex(model.vocabulary).ids, sentences.starts[:-1]
        )
        for marked, rows in zip(marks, found, strict=True):
            marked[rows[rows != ABSENT]] = True
    return marks


def _score_bins(shard: Shard) -> list[Int32s]:
    """From bigrams up, each row's bin, or ABSENT if another shard owns it."""
    losses = compute_entropy_losses(shard.model, shard.history_probs)
    return [
        np.where(shard.owned(order), np.abs(loss).astype(np.float32).view(np.int32) >> 19, ABSENT)
        for order, loss in enumerate(losses[1:], 2)
    ]


def _hash_uniform(ngrams: Int32s) -> Float64s:
    """A number in [0, 1) that depends only on the n-gram."""
    hashes = np.ones(len(ngrams), np.uint64)
    for words in ngrams.T:
        hashes = (hashes + words.astype(np.uint64)) * _SCRAMBLE
        hashes ^= hashes >> np.uint64(29)
    return (hashes >> np.uint64(32)) / 2.0**32
