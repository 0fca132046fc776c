"""Merge equal sentences, so that a repeated line and a line with a count are the same thing.

Input: sentences in any order.
Output: the distinct sentences, in the order of their first occurrence.

Kernels cast their indices as `core.arrays` explains.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lmforge.core.arrays import Bools, Int32s, Int64s, kernel
from lmforge.core.hashing import SIGNED_GOLDEN, hash_to_fractions
from lmforge.core.jit import AHEAD, prefetch
from lmforge.core.threads import map_in_parallel, split_range
from lmforge.ngram.text.sentences import Sentences

_EMPTY = -1


def deduplicate(sentences: Sentences) -> Sentences:
    """Return each sentence once, with the sum of its counts."""
    table = np.full(2 << len(sentences).bit_length(), _EMPTY, np.int32)
    totals = sentences.counts.copy()
    is_first = np.zeros(len(sentences), np.bool_)
    _merge(sentences.ids, sentences.starts, _hash_sentences(sentences), table, totals, is_first)
    return _select(replace(sentences, counts=totals), np.flatnonzero(is_first))


def split_by_hash(sentences: Sentences, parts: int) -> Iterator[Sentences]:
    """Yield the sentences in this many parts. Equal ids go to the same part, in any text."""
    places = (hash_to_fractions(_hash_sentences(sentences)) * parts).astype(np.int32)
    by_place = np.argsort(places, kind="stable")
    for rows in np.split(by_place, np.searchsorted(places[by_place], range(1, parts))):
        yield _select(sentences, rows)


def _hash_sentences(sentences: Sentences) -> Int64s:
    hashes = np.empty(len(sentences), np.int64)
    spans = split_range(len(hashes))
    map_in_parallel(lambda span: _hash(sentences.ids, sentences.starts, *span, hashes), spans)
    return hashes


def _select(sentences: Sentences, rows: Int64s) -> Sentences:
    """Return these of the sentences, in memory of their own."""
    sources = sentences.starts[rows]
    starts = np.append(0, np.cumsum(sentences.starts[rows + 1] - sources))
    ids = np.empty(starts[-1], np.int32)
    spans = split_range(len(rows))
    map_in_parallel(lambda span: _copy(sentences.ids, sources, starts, *span, ids), spans)
    return Sentences(sentences.vocabulary, ids, starts, sentences.counts[rows])


@kernel
def _hash(ids: Int32s, starts: Int64s, first: int, stop: int, hashes: Int64s) -> None:
    for sentence in range(first, stop):
        key = 0
        for at in range(starts[sentence], starts[sentence + 1]):
            key = (key ^ (key >> 29) ^ ids[np.uint64(at)]) * SIGNED_GOLDEN
        hashes[sentence] = key


@kernel
def _copy(
    ids: Int32s, sources: Int64s, starts: Int64s, first: int, stop: int, new_ids: Int32s
) -> None:
    """Copy each sentence from where `sources` says it is to where `starts` puts it."""
    for sentence in range(first, stop):
        shift = sources[sentence] - starts[sentence]
        for at in range(starts[sentence], starts[sentence + 1]):
            new_ids[np.uint64(at)] = ids[np.uint64(at + shift)]


@kernel
def _merge(
    ids: Int32s, starts: Int64s, hashes: Int64s, table: Int32s, totals: Int64s, is_first: Bools
) -> None:
    """Mark the first of each set of equal sentences, and add the others' totals to its own.

    `table` is an open-addressed hash table of the first ones, with a power of two of slots.
    """
    mask = len(table) - 1
    for sentence in range(len(hashes)):
        if sentence + AHEAD < len(hashes):
            prefetch(table, (hashes[sentence + AHEAD] >> 24) & mask)
        first = starts[sentence]
        length = starts[sentence + 1] - first
        slot = (hashes[sentence] >> 24) & mask
        while table[slot] != _EMPTY:
            if hashes[table[slot]] == hashes[sentence]:
                # Both end in </s>, so one cannot be a prefix of the other.
                other = starts[table[slot]]
                same = 0
                while same < length and ids[other + same] == ids[first + same]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & mask
        if table[slot] == _EMPTY:
            table[slot] = sentence
            is_first[sentence] = True
        else:
            totals[table[slot]] += totals[sentence]
