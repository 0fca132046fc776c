"""Choose the n-grams that are worth considering for a pruned model, shard by shard.

Input: each shard, twice.
Output: the candidate trie, a model without probabilities.

Each shard scores its n-grams by Stolcke's relative entropy. A histogram of all the scores gives one
cutoff, which lets through a fixed multiple of the target size, however large the model is.
"""

from collections.abc import Iterable

import numpy as np

from lmforge.core.arrays import Bools, Float64s, Int32s, Int64s
from lmforge.core.hashing import scramble
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.assemble import assemble, make_bare_table
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.stolcke import compute_entropy_losses
from lmforge.ngram.score import find_rows_ending
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.sentences import Sentences

CANDIDATES_PER_PLACE = 2

# A score's bin is its float32 exponent and four more bits, so each doubling has sixteen bins.
_BINS = 4096
_DROPPED_BITS = 19


def compute_score_histogram(shard: Shard) -> Int64s:
    """Return how many of a shard's n-grams have their score in each bin. Results add up."""
    histogram = np.zeros(_BINS, np.int64)
    for bins in _compute_bins(shard):
        histogram += np.bincount(bins[bins != ABSENT], minlength=_BINS)
    return histogram


def choose_cutoff(histogram: Int64s, size: int) -> float:
    """Return the cutoff that leaves CANDIDATES_PER_PLACE times `size` n-grams.

    Its whole part is the lowest bin that holds candidates, and its fraction is the share of that
    bin which is left out.
    """
    surplus = int(histogram.sum()) - CANDIDATES_PER_PLACE * size
    if surplus <= 0:
        return 0.0
    up_to = np.cumsum(histogram)
    lowest = int(np.searchsorted(up_to, surplus))
    return float(lowest + 1 - (up_to[lowest] - surplus) / histogram[lowest])


def select_candidates(shard: Shard, cutoff: float, keep: Sentences | None = None) -> list[Int32s]:
    """Return, by order, the word ids of the n-grams that reach the cutoff or occur in `keep`."""
    model = shard.model
    chosen = [np.empty((0, 1), np.int32)]
    required = mark_ngrams(model, keep)
    for order, bins in enumerate(_compute_bins(shard), 2):
        needed = required[order - 1] & (bins != ABSENT)
        rows = np.flatnonzero((bins >= int(cutoff)) | needed)
        ngrams = model.ngrams(order, rows)
        # Millions of n-grams that were seen once can tie, so the last bin is thinned by hash.
        chosen.append(ngrams[(bins[rows] + _hash_uniform(ngrams) >= cutoff) | needed[rows]])
    return chosen


def build_candidate_trie(vocabulary: Vocabulary, parts: Iterable[list[Int32s]]) -> NgramModel:
    """Return all shards' candidates, with their histories and suffixes, as one model."""
    by_order = zip(*parts, strict=True)
    return assemble(vocabulary, (make_bare_table(np.concatenate(ngrams)) for ngrams in by_order))


def mark_ngrams(model: NgramModel, sentences: Sentences | None) -> list[Bools]:
    """Return a mask for each level, of the n-grams that occur in the sentences."""
    marks = [np.zeros(len(level), np.bool_) for level in model.levels]
    if sentences:
        ids = sentences.reindex(model.vocabulary).ids
        found = find_rows_ending(model, ids, sentences.starts[:-1])
        for marked, rows in zip(marks, found, strict=True):
            marked[rows[rows != ABSENT]] = True
    return marks


def _compute_bins(shard: Shard) -> list[Int32s]:
    """Return, from the bigrams up, each row's bin, or ABSENT if another shard owns the row."""
    losses = compute_entropy_losses(shard.model, shard.history_probs)
    bins = []
    for order, loss in enumerate(losses[1:], 2):
        bits = np.abs(loss).astype(np.float32).view(np.int32)
        bins.append(np.where(shard.owned(order), bits >> _DROPPED_BITS, ABSENT))
    return bins


def _hash_uniform(ngrams: Int32s) -> Float64s:
    """Return a number in [0, 1) for each n-gram, which depends only on its words."""
    hashes = np.ones(len(ngrams), np.uint64)
    for words in ngrams.T:
        hashes = scramble(hashes + words.astype(np.uint64))
        hashes ^= hashes >> np.uint64(29)
    return (hashes >> np.uint64(32)) / 2.0**32
