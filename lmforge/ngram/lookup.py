"""Find n-grams in a model's trie, many at a time."""

import numpy as np

from lmforge.core.arrays import Float64s, Int32s, Int64s, kernel
from lmforge.ngram.model import NgramModel

ABSENT = -1  # the row of an n-gram that is not listed

_LANES = 128  # binary searches that advance together


def find(model: NgramModel, order: int, histories: Int32s, words: Int32s) -> Int32s:
    """Return the row of each n-gram (history, word), or ABSENT.

    Args:
        model: The model to search.
        order: The n-grams' order, from 2.
        histories: Rows of the order below. Nothing extends one that is ABSENT.
        words: The id of each n-gram's last word.
    """
    rows = np.full(len(words), ABSENT, np.int32)
    level = model.levels[order - 1]
    if len(level):
        histories = np.ascontiguousarray(histories)
        words = np.ascontiguousarray(words)
        _search_children(model.child_starts(order - 1), level.words, histories, words, rows)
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


@kernel
def _search_children(
    starts: Int64s, children: Int32s, histories: Int32s, words: Int32s, rows: Int32s
) -> None:
    """Set rows[i] to the place of words[i] among the sorted children of histories[i], or ABSENT.

    History h has children[starts[h]:starts[h + 1]]. The binary searches advance in lanes, with no
    branches, so that their cache misses overlap. Indices are cast as `core.arrays` explains.
    """
    low = np.empty(_LANES, np.int32)
    width = np.empty(_LANES, np.int32)
    for first in range(0, len(words), _LANES):
        wanted = words[first : first + _LANES]
        widest = 0
        for lane, history in enumerate(histories[first : first + _LANES]):
            start = starts[np.uint32(max(history, 0))]
            size = starts[np.uint32(history + 1)] - start  # 0 for an ABSENT history
            low[lane] = start if size else 0
            width[lane] = size
            widest = max(widest, size)
        while widest > 1:
            widest -= widest >> 1
            for lane in range(len(wanted)):
                half = width[lane] >> 1
                # A product with the comparison, since a branch here could not be predicted.
                low[lane] += half * (children[np.uint32(low[lane] + half)] <= wanted[lane])
                width[lane] -= half
        for lane in range(len(wanted)):
            found = (width[lane] > 0) & (children[np.uint32(low[lane])] == wanted[lane])
            rows[first + lane] = low[lane] if found else ABSENT
