"""Find n-grams in a model's trie, many at a time.

The first search of an order builds a hash table of its rows, by (history, word), which stays with
the model. It takes 8 bytes for each row.
"""

from threading import Lock

import numpy as np

from lmforge.core.arrays import Float64s, Int32s, kernel
from lmforge.core.hashing import SIGNED_GOLDEN
from lmforge.core.jit import AHEAD, inner_loop, prefetch
from lmforge.ngram.model import NgramModel

ABSENT = -1  # the row of an n-gram that is not listed

_LANES = 512  # searches that advance together
_LOW_31_BITS = (1 << 31) - 1
_QUERY, _SLOT, _ROW = range(3)  # the columns of a lane
_BUILDING = Lock()  # so that threads wait for one table, and do not each build their own


def find(model: NgramModel, order: int, histories: Int32s, words: Int32s) -> Int32s:
    """Return the row of each n-gram (history, word), or ABSENT.

    Args:
        model: The model to search.
        order: The n-grams' order, from 2.
        histories: Rows of the order below. Nothing extends one that is ABSENT.
        words: The id of each n-gram's last word.
    """
    level = model.levels[order - 1]
    with _BUILDING:
        if order not in model.hash_tables:
            slots = np.full(2 * len(level) + 1, ABSENT, np.int32)
            _fill_slots(slots, level.histories, level.words)
            model.hash_tables[order] = slots
    rows = np.full(len(words), ABSENT, np.int32)
    histories = np.ascontiguousarray(histories)
    words = np.ascontiguousarray(words)
    _search(model.hash_tables[order], level.histories, level.words, histories, words, rows)
    return rows


def locate(model: NgramModel, ngrams: Int32s) -> Int32s:
    """Return the row of each n-gram, or ABSENT, given word ids with shape (rows, order)."""
    rows = ngrams[:, 0]
    for position in range(1, ngrams.shape[1]):
        rows = find(model, position + 1, rows, ngrams[:, position])
    return np.ascontiguousarray(rows)


def split_queries(count: int, size: int = 1 << 16) -> list[slice]:
    """Return at least one slice of `count` look-ups, each few enough for the processor's cache."""
    return [slice(first, first + size) for first in range(0, max(count, 1), size)]


def score_by_backoff(model: NgramModel, order: int) -> Float64s:
    """Return log10 of b(h) p(w | h') for each row of an order: its score if it were not listed."""
    level = model.levels[order - 1]
    below = model.levels[order - 2]
    return below.backoffs[level.histories].astype(np.float64) + below.logprobs[level.suffixes]


@inner_loop
def _choose_slot(history: int, word: int, slots: int) -> int:
    """Return the slot, in range(slots), at which the search for an n-gram starts."""
    key = (history * SIGNED_GOLDEN >> 32 ^ word) * SIGNED_GOLDEN
    return (key >> 33 & _LOW_31_BITS) * slots >> 31


@kernel
def _fill_slots(slots: Int32s, histories: Int32s, words: Int32s) -> None:
    """Enter each row at its slot, or at the first free one after it."""
    for row in range(len(words)):
        if row + AHEAD < len(words):
            prefetch(slots, _choose_slot(histories[row + AHEAD], words[row + AHEAD], len(slots)))
        slot = _choose_slot(histories[row], words[row], len(slots))
        while slots[np.uint64(slot)] != ABSENT:
            slot = slot + 1 if slot + 1 < len(slots) else 0
        slots[np.uint64(slot)] = row


@kernel
def _search(
    slots: Int32s,
    listed_histories: Int32s,
    listed_words: Int32s,
    histories: Int32s,
    words: Int32s,
    rows: Int32s,
) -> None:
    """Set rows[i] to the row of (histories[i], words[i]), if it is listed.

    Searches advance in lanes, so that their cache misses overlap. Each pass packs the lanes that go
    on to the front, by adding a comparison to their number: a branch could not be predicted.
    Indices are cast as `core.arrays` explains.
    """
    lanes = np.empty((_LANES, 3), np.int64)
    for first in range(0, len(words), _LANES):
        searching = 0
        for query in range(first, min(first + _LANES, len(words))):
            history = histories[np.uint64(query)]
            slot = _choose_slot(history, words[np.uint64(query)], len(slots))
            prefetch(slots, slot)
            lanes[np.uint64(searching), _QUERY] = query
            lanes[np.uint64(searching), _SLOT] = slot
            searching += history != ABSENT
        while searching:
            occupied = 0
            for lane in range(searching):
                row = slots[np.uint64(lanes[lane, _SLOT])]
                prefetch(listed_histories, row)
                prefetch(listed_words, row)
                lanes[np.uint64(occupied), _QUERY] = lanes[lane, _QUERY]
                lanes[np.uint64(occupied), _SLOT] = lanes[lane, _SLOT]
                lanes[np.uint64(occupied), _ROW] = row
                occupied += row != ABSENT
            searching = 0
            for lane in range(occupied):
                at = np.uint64(lanes[lane, _QUERY])
                listed = np.uint64(lanes[lane, _ROW])
                slot = lanes[lane, _SLOT] + 1
                other_history = listed_histories[listed] != histories[at]
                differs = int(other_history | (listed_words[listed] != words[at]))
                rows[at] = lanes[lane, _ROW] | -differs  # ABSENT has every bit set
                lanes[np.uint64(searching), _QUERY] = at
                lanes[np.uint64(searching), _SLOT] = slot if slot < len(slots) else 0
                searching += differs
