"""Merging equal sentences, so that a repeated line and a line with a count are the same thing."""

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.ngram.text.sentences import Sentences

_MULTIPLIER = 0x2545F4914F6CDD1D


def deduplicate(sentences: Sentences) -> Sentences:
    """Each sentence once, where it first stood, with the sum of its counts."""
    ids = np.empty_like(sentences.ids)
    starts = np.zeros_like(sentences.starts)
    counts = np.zeros_like(sentences.counts)
    table = np.full(2 << len(sentences).bit_length(), -1, np.int64)
    kept = _merge(sentences.ids, sentences.starts, sentences.counts, table, ids, starts, counts)
    return Sentences(sentences.vocabulary, ids[: starts[kept]], starts[: kept + 1], counts[:kept])


@kernel
def _merge(
    ids: Int32s,
    starts: Int64s,
    counts: Int64s,
    table: Int64s,
    new_ids: Int32s,
    new_starts: Int64s,
    new_counts: Int64s,
) -> int:
    """Copy each new sentence, and return how many. `table` is a hash table of their numbers."""
    kept = 0
    for sentence in range(len(counts)):
        first, length = starts[sentence], starts[sentence + 1] - starts[sentence]
        key = 0
        for i in range(length):
            new_ids[new_starts[kept] + i] = ids[first + i]
            key = (key ^ (key >> 29) ^ ids[first + i]) * _MULTIPLIER
        slot = (key >> 24) & (len(table) - 1)
        while table[slot] >= 0:
            # Both end in </s>, so one cannot be a prefix of the other.
            other, same = new_starts[table[slot]], 0
            while same < length and new_ids[other + same] == ids[first + same]:
                same += 1
            if same == length:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = kept
            new_starts[kept + 1] = new_starts[kept] + length
            kept += 1
        new_counts[table[slot]] += counts[sentence]
    return kept
