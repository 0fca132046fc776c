"""Take expected n-gram counts from a stochastic automaton, without listing its sentences.

Input: an Automaton.
Output: for each order, n-grams sorted by (history, word), with their expected counts in a sentence.

Let f(g, s) be how often a sentence is in state s just after it has emitted the n-gram g. For the
empty n-gram that is the state's visits. Then, with a sum over the arcs s -> t that emit w,

    f(h w, t) = sum of f(h, s) p(arc)        and        count(h w) = sum of f(h w, t) over all t,

after which f flows on along the empty arcs. Each pair (h, s) is called an *item*.

Where one slot follows another, n-grams pair the end of any value with the start of any other, so
there are too many to list. They also say nothing new, as the two are independent. So each order has
a budget for branching, which goes to the items with the highest count for each arc. Only those
items add n-grams. But every item adds its part to the n-grams that are listed, so all counts are
exact, and the probability of those that are left out is known.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float64s, Int32s, Int64s
from lmforge.ngram.backoff import sum_by_group
from lmforge.ngram.lookup import ABSENT
from lmforge.ngram.model import find_group_starts
from lmforge.templates.automaton import EPSILON, Automaton

_LOOKUPS_PER_BLOCK = 1 << 18  # most find no arc, so blocks save memory


class ExpectedCounts(NamedTuple):
    """The n-grams of one order, linked as in a model's Level, and the expected count of each."""

    histories: Int32s
    suffixes: Int32s
    words: Int32s
    counts: Float64s


class _Items(NamedTuple):
    """Pairs of an n-gram's row and a state, each with its f."""

    rows: Int32s | Int64s
    states: Int32s | Int64s
    counts: Float64s

    def select(self, chosen: Bools | Int64s) -> "_Items":
        return _Items(self.rows[chosen], self.states[chosen], self.counts[chosen])


def count_expected_ngrams(
    automaton: Automaton, words: int, order: int, budget: int
) -> list[ExpectedCounts]:
    """Return the n-grams of each order. Each one's history and suffix is listed too.

    Args:
        automaton: What emits the sentences.
        words: The size of the vocabulary. The unigrams have a row for every word.
        order: The top order.
        budget: The most arcs to follow in one order, beyond the first of each item.
    """
    walker = _Walker(automaton, words)
    root = np.zeros(words, np.int32)
    items = _Items(walker.arcs.tokens, walker.arcs.nextstates, walker.compute_arc_counts())
    counts = sum_by_group(items.rows, items.counts, words)
    levels = [ExpectedCounts(root, root, np.arange(words, dtype=np.int32), counts)]
    while len(levels) < order:
        below = levels[-1]
        items = walker.follow_epsilons(items, len(below.words))
        is_chosen = _choose_items(items.counts, walker.degrees[items.states], budget)
        keys, chosen = walker.extend(items.select(is_chosen))

        # An n-gram's key is its history's row times the size of the vocabulary, plus its word.
        listed = np.unique(keys)
        keys_below = below.histories.astype(np.int64) * words + below.words
        wanted = below.suffixes[listed // words].astype(np.int64) * words + listed % words
        suffixes = _find_sorted(keys_below, wanted)
        listed = listed[suffixes != ABSENT]
        if not len(listed):
            break
        histories = (listed // words).astype(np.int32)
        last_words = (listed % words).astype(np.int32)

        chosen = chosen._replace(rows=_find_sorted(listed, keys))
        others = walker.extend_by_listed(
            items.select(~is_chosen), find_group_starts(histories, len(below.words)), last_words
        )
        parts = [chosen.select(chosen.rows != ABSENT), *others]
        items = _Items(*map(np.concatenate, zip(*parts, strict=True)))
        counts = sum_by_group(items.rows, items.counts, len(listed))
        suffixes = suffixes[suffixes != ABSENT].astype(np.int32)
        levels.append(ExpectedCounts(histories, suffixes, last_words, counts))
    return levels


class _Walker:
    """An automaton, indexed for moving many items along its arcs at once.

    Attributes:
        arcs: Those that emit a token, sorted by (source, token).
        degrees: How many of them leave each state.
    """

    def __init__(self, automaton: Automaton, words: int) -> None:
        states = len(automaton.visits)
        is_empty = automaton.arcs.tokens == EPSILON
        empty = automaton.arcs.select(is_empty)
        emitting = automaton.arcs.select(~is_empty)
        keys = emitting.sources.astype(np.int64) * words + emitting.tokens
        by_key = np.argsort(keys, kind="stable")
        self.arcs = emitting.select(by_key)
        self._keys = keys[by_key]
        self._starts = find_group_starts(self.arcs.sources, states)
        self.degrees = np.diff(self._starts)
        self._words = words
        self._visits = automaton.visits
        self._epsilons = _make_sparse(
            empty.probabilities, empty.sources, empty.nextstates, (states, states)
        )

    def compute_arc_counts(self) -> Float64s:
        """Return how often a sentence takes each emitting arc, on average."""
        return self._visits[self.arcs.sources] * self.arcs.probabilities

    def follow_epsilons(self, items: _Items, rows: int) -> _Items:
        """Return the distinct items that empty arcs lead to, in states that can emit a token."""
        shape = rows, len(self._visits)
        frontier = _make_sparse(items.counts, items.rows, items.states, shape)
        reached = frontier
        while frontier.nnz:
            frontier = frontier @ self._epsilons
            reached = reached + frontier
        pairs = reached.tocoo()
        return _Items(pairs.row, pairs.col, pairs.data).select(self.degrees[pairs.col] > 0)

    def extend(self, items: _Items) -> tuple[Int64s, _Items]:
        """Follow every arc from the items. Return the longer n-grams' keys, and the items moved."""
        owners, arcs = _expand_ranges(self._starts[items.states], self._starts[items.states + 1])
        moved = self._move(items.select(owners), arcs)
        return moved.rows.astype(np.int64) * self._words + self.arcs.tokens[arcs], moved

    def extend_by_listed(self, items: _Items, starts: Int64s, words: Int32s) -> Iterator[_Items]:
        """Follow only the arcs that give a listed n-gram, and yield items of those n-grams' rows.

        Row r is extended by the listed n-grams starts[r]:starts[r + 1], which end in `words`.
        """
        lookups = np.cumsum(np.diff(starts)[items.rows])
        cuts = np.flatnonzero(np.diff(lookups // _LOOKUPS_PER_BLOCK)) + 1
        for indices in np.split(np.arange(len(lookups)), cuts):
            block = items.select(indices)
            owners, rows = _expand_ranges(starts[block.rows], starts[block.rows + 1])
            wanted = block.states[owners].astype(np.int64) * self._words + words[rows]
            first_arcs = np.searchsorted(self._keys, wanted)
            found, arcs = _expand_ranges(first_arcs, np.searchsorted(self._keys, wanted, "right"))
            yield self._move(block.select(owners[found]), arcs)._replace(rows=rows[found])

    def _move(self, items: _Items, arcs: Int64s) -> _Items:
        counts = items.counts * self.arcs.probabilities[arcs]
        return _Items(items.rows, self.arcs.nextstates[arcs], counts)


def _choose_items(counts: Float64s, degrees: Int64s, budget: int) -> Bools:
    """Return a mask of the items that do not branch, and of the best others within the budget."""
    is_chosen: Bools = degrees == 1
    branching = np.flatnonzero(~is_chosen)
    best_first = branching[np.argsort(-counts[branching] / degrees[branching], kind="stable")]
    is_chosen[best_first[np.cumsum(degrees[best_first] - 1) <= budget]] = True
    return is_chosen


def _expand_ranges(starts: Int64s, stops: Int64s) -> tuple[Int64s, Int64s]:
    """Return, for every number of all the ranges, the index of its range and the number itself."""
    sizes = stops - starts
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(sizes) + sizes)[owners]


def _find_sorted(keys: Int64s, wanted: Int64s) -> Int64s:
    """Return the place of each wanted key among sorted keys, or ABSENT."""
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, places, ABSENT)


def _make_sparse(
    values: Float64s, rows: Int32s | Int64s, columns: Int32s | Int64s, shape: tuple[int, int]
) -> Any:
    from scipy.sparse import csr_array  # slow to import, and most builds have no grammar

    return csr_array((values, (rows, columns)), shape=shape)
