"""Merge equal sentences, so that a repeated line and a line with a count are the same thing.

Input: sentences in any order.
Output: the distinct sentences, in the order of their first occurrence.
"""

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.core.hashing import SIGNED_GOLDEN
from lmforge.ngram.text.sentences import Sentences

_EMPTY = -1


def deduplicate(sentences: Sentences) -> Sentences:
    """Return each sentence once, with the sum of its counts."""
    ids = np.empty_like(sentences.ids)
    starts = np.zeros_like(sentences.starts)
    counts = np.zeros_like(sentences.counts)
    table = np.full(2 << len(sentences).bit_length(), _EMPTY, np.int64)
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
    """Copy the distinct sentences to the `new_` arrays, and return how many there are.

    `table` is an open-addressed hash table of their numbers, with a power of two of slots. Every
    sentence is copied as it is hashed, and a repeated one is overwritten by the next.
    """
    kept = 0
    for sentence in range(len(counts)):
        first = starts[sentence]
        length = starts[sentence + 1] - starts[sentence]
        key = 0
        for i in range(length):
            new_ids[new_starts[kept] + i] = ids[first + i]
            key = (key ^ (key >> 29) ^ ids[first + i]) * SIGNED_GOLDEN
        slot = (key >> 24) & (len(table) - 1)
        while table[slot] != _EMPTY:
            # Both end in </s>, so one cannot be a prefix of the other.
            other = new_starts[table[slot]]
            same = 0
            while same < length and new_ids[other + same] == ids[first + same]:
                same += 1
            if same == length:
                break
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] == _EMPTY:
            table[slot] = kept
            new_starts[kept + 1] = new_starts[kept] + length
            kept += 1
        new_counts[table[slot]] += counts[sentence]
    return kept
