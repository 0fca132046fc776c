"""Finding n-grams in a model's trie, many at a time."""

import numpy as np

from lmforge.core.arrays import Float64s, Int32s, Int64s, kernel
from lmforge.ngram.model import NgramModel

ABSENT = -1

_LANES = 128


def find(model: NgramModel, order: int, contexts: Int32s, words: Int32s) -> Int32s:
    """The row of the given order that extends each context by each word, or ABSENT."""
    rows = np.full(len(words), ABSENT, np.int32)
    if len(level := model.levels[order - 1]):
        queries = np.ascontiguousarray(contexts), np.ascontiguousarray(words)
        _search_children(model.child_starts(order - 1), level.words, *queries, rows)
    return rows


def locate(model: NgramModel, ngrams: Int32s) -> Int32s:
    """The row of each n-gram, or ABSENT. `ngrams` holds word ids, with shape (rows, order)."""
    rows = ngrams[:, 0]
    for position in range(1, ngrams.shape[1]):
        rows = find(model, position + 1, rows, ngrams[:, position])
    return np.ascontiguousarray(rows)


def split_queries(count: int, size: int = 1 << 16) -> list[slice]:
    """Cut `count` queries into pieces that fit the cache. There is always at least one."""
    return [slice(first, first + size) for first in range(0, max(count, 1), size)]


def score_by_backoff(model: NgramModel, order: int) -> Float64s:
    """What each n-gram of this order would score if it were not listed."""
    level, below = model.levels[order - 1], model.levels[order - 2]
    return below.backoffs[level.histories].astype(np.float64) + below.logprobs[level.suffixes]


@kernel
def _search_children(
    starts: Int64s, children: Int32s, contexts: Int32s, words: Int32s, rows: Int32s
) -> None:
    """Set rows[i] to the place of words[i] among the sorted children of contexts[i], or ABSENT.

    Context c has children[starts[c]:starts[c + 1]]. The binary searches advance in lanes, with no
    branches, so that their cache misses overlap.
    """
    low, width = np.empty(_LANES, np.int32), np.empty(_LANES, np.int32)
    for first in range(0, len(words), _LANES):
        wanted, widest = words[first : first + _LANES], 0
        for lane, context in enumerate(contexts[first : first + _LANES]):
            start = starts[np.uint32(max(context, 0))]
            size = starts[np.uint32(context + 1)] - start  # 0 for an ABSENT context
            low[lane], width[lane] = start if size else 0, size
            widest = max(widest, size)
        while widest > 1:
            widest -= widest >> 1
            for lane in range(len(wanted)):
                half = width[lane] >> 1
                low[lane] += half * (children[np.uint32(low[lane] + half)] <= wanted[lane])
                width[lane] -= half
        for lane in range(len(wanted)):
            found = (width[lane] > 0) & (children[np.uint32(low[lane])] == wanted[lane])
            rows[first + lane] = low[lane] if found else ABSENT
