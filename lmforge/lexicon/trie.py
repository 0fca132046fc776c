"""The dictionary's words as a trie, and the segmentation of text by their unigram counts."""

from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s, Int32s, Int64s, kernel
from lmforge.core.hashing import SIGNED_GOLDEN
from lmforge.core.jit import inner_loop

ROOT = -1
UNLISTED = -1  # in place of a row of the dictionary
EMPTY = 0  # the key of a free slot


class Trie(NamedTuple):
    """A trie whose nodes are the slots of a hash table.

    Attributes:
        keys: For each slot, the hash of the node's parent and character.
        rows: For each slot, the row of the word that ends there, or `UNLISTED`.
        costs: For each row, the word's cost in nats. The last is that of an unlisted character.
    """

    keys: Int64s
    rows: Int32s
    costs: Float64s


class Segmentation(NamedTuple):
    """A text's likeliest words. Each array has an element for each character.

    Attributes:
        starts: Where the word that holds the character starts.
        ends: Where it ends.
        rows: Its row in the dictionary, or `UNLISTED`.
        cost: The sum of the words' costs, in nats.
    """

    starts: Int32s
    ends: Int32s
    rows: Int32s
    cost: float


@inner_loop
def combine(first: int, second: int) -> int:
    """Return a 64-bit hash of two integers, which is never `EMPTY`."""
    mixed = (first * SIGNED_GOLDEN + second + 1) * SIGNED_GOLDEN
    return ((mixed ^ (mixed >> 32)) * SIGNED_GOLDEN) | 1


@inner_loop
def find_slot(keys: Int64s, key: int) -> int:
    """Return the slot that holds a hash, or else the free one for it, by linear probing."""
    mask = len(keys) - 1
    slot = (key >> 32) & mask
    while keys[slot] != key and keys[slot] != EMPTY:
        slot = (slot + 1) & mask
    return slot


def allocate_slots(num_keys: int) -> Int64s:
    """Return an empty hash table that this many keys will at most half fill."""
    return np.full(2 << num_keys.bit_length(), EMPTY, np.int64)


@inner_loop
def find_child(trie: Trie, node: int, code: int) -> int:
    """Return the node that a character leads to. It is a free slot if no word goes on so."""
    return find_slot(trie.keys, combine(node, code))


@kernel
def insert_words(trie: Trie, codes: Int32s, lengths: Int32s) -> None:
    """Add the words whose code points follow one another in `codes`, numbering them from 0."""
    start = 0
    for row, length in enumerate(lengths):
        node = ROOT
        for code in codes[start : start + length]:
            key = combine(node, code)
            node = find_slot(trie.keys, key)
            trie.keys[node] = key
        trie.rows[node] = row
        start += length


@kernel
def segment(codes: Int32s, trie: Trie) -> Segmentation:
    """Return the likeliest segmentation of a text's code points, by Viterbi search."""
    size = len(codes)
    costs = np.zeros(size + 1)  # of the text from each position on
    ends = np.empty(size, np.int32)
    rows = np.empty(size, np.int32)
    for start in range(size - 1, -1, -1):
        costs[start] = np.inf
        node = ROOT
        for end in range(start + 1, size + 1):
            node = find_child(trie, node, codes[end - 1])
            row = trie.rows[node]
            cost = trie.costs[row] + costs[end]
            if (row != UNLISTED or end == start + 1) and cost < costs[start]:
                costs[start] = cost
                ends[start] = end
                rows[start] = row
            if trie.keys[node] == EMPTY:
                break
    starts = np.empty(size, np.int32)
    start = 0
    for position in range(size):
        if position == ends[start]:
            start = position
        starts[position] = start
        ends[position] = ends[start]
        rows[position] = rows[start]
    return Segmentation(starts, ends, rows, costs[0])
