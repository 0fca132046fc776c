"""From lists of n-grams in any order to a model's trie, closed under context and suffix."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s, Int64s, kernel
from lmforge.core.threads import map_in_order, map_in_parallel
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.lookup import ABSENT, find, locate, score_by_backoff, split_queries
from lmforge.ngram.model import LOG_ZERO, Level, NgramModel


class NgramTable(NamedTuple):
    """N-grams of one order, unsorted. `ngrams` holds word ids, with shape (rows, order)."""

    ngrams: Int32s
    logprobs: Float32s
    backoffs: Float32s


def make_bare_table(ngrams: Int32s) -> NgramTable:
    """N-grams whose probabilities are not known."""
    rows = len(ngrams)
    return NgramTable(ngrams, np.full(rows, np.nan, np.float32), np.zeros(rows, np.float32))


def concat_tables(tables: Iterable[NgramTable]) -> NgramTable:
    return NgramTable(*map(np.concatenate, zip(*tables, strict=True)))


def extract_table(model: NgramModel, order: int) -> NgramTable:
    level = model.levels[order - 1]
    return NgramTable(model.ngrams(order), level.logprobs, level.backoffs)


def assemble(vocabulary: Vocabulary, tables: Iterable[NgramTable]) -> NgramModel:
    """A model of one table per order. Of repeated n-grams, the first counts.

    Words, contexts and suffixes that the tables lack are added, with the log-probability NaN.
    """
    remaining = iter(tables)
    model = _unigram_model(vocabulary, next(remaining))
    for table in remaining:
        model = _with_level(model, table)
    return model


def fill_missing_probs(model: NgramModel) -> NgramModel:
    """Give each row that has no probability the one it gets by backing off, so no score moves."""
    levels = list(model.levels)
    for index, level in enumerate(levels):
        if (unknown := np.isnan(level.logprobs)).any():
            so_far = NgramModel(model.vocabulary, tuple(levels))
            implied = np.minimum(score_by_backoff(so_far, index + 1), 0) if index else LOG_ZERO
            logprobs = np.where(unknown, implied, level.logprobs).astype(np.float32)
            levels[index] = replace(level, logprobs=logprobs)
    return NgramModel(model.vocabulary, tuple(levels))


def drop_empty_orders(model: NgramModel) -> NgramModel:
    """Without empty orders, which some toolkits cannot load."""
    *lower, top = (level for level in model.levels if len(level))
    return NgramModel(
        model.vocabulary, (*lower, replace(top, backoffs=np.zeros(len(top), np.float32)))
    )


def select_ngrams(model: NgramModel, keep: list[Bools]) -> NgramModel:
    """The marked rows, with the weights that they had. The marks are closed, as a model is."""
    levels = [model.levels[0]]
    renumbered = np.arange(len(levels[0]), dtype=np.int32)
    for level, marks in zip(model.levels[1:], keep[1:], strict=True):
        rows = np.flatnonzero(marks)
        contexts, suffixes = renumbered[level.histories[rows]], renumbered[level.suffixes[rows]]
        levels.append(
            Level(contexts, suffixes, level.words[rows], level.logprobs[rows], level.backoffs[rows])
        )
        renumbered = np.cumsum(marks, dtype=np.int32) - 1
    return NgramModel(model.vocabulary, tuple(levels))


def close_under_prefix_and_suffix(model: NgramModel, keep: list[Bools]) -> list[Bools]:
    """The marked rows, all their contexts and suffixes, and the unigrams."""
    closed = [np.ones(len(keep[0]), np.bool_), *(marks.copy() for marks in keep[1:])]
    for index in range(model.order - 1, 1, -1):
        level, rows = model.levels[index], np.flatnonzero(closed[index])
        closed[index - 1][level.histories[rows]] = True
        closed[index - 1][level.suffixes[rows]] = True
    return closed


def _unigram_model(vocabulary: Vocabulary, table: NgramTable) -> NgramModel:
    words = np.arange(len(vocabulary), dtype=np.int32)
    listed, first = np.unique(table.ngrams[:, 0], return_index=True)
    _, logprobs, backoffs = make_bare_table(words)
    logprobs[listed], backoffs[listed] = table.logprobs[first], table.backoffs[first]
    root = np.zeros_like(words)
    return NgramModel(vocabulary, (Level(root, root, words, logprobs, backoffs),))


def _with_level(model: NgramModel, table: NgramTable) -> NgramModel:
    contexts, suffixes = _links(model, table.ngrams)
    if len(orphans := table.ngrams[np.flatnonzero(suffixes == ABSENT)]):
        parents = make_bare_table(orphans[:, :-1]), make_bare_table(orphans[:, 1:])
        lower = NgramModel(model.vocabulary, model.levels[:-1])
        model = _with_level(lower, concat_tables((extract_table(model, model.order), *parents)))
        contexts, suffixes = _links(model, table.ngrams)
    words = np.ascontiguousarray(table.ngrams[:, -1])
    level = Level(contexts, suffixes, words, table.logprobs, table.backoffs)
    if not _ascending(level).all():
        rows = _counting_sort(words, np.arange(len(words), dtype=np.int32), len(model.vocabulary))
        level = _rows_of(level, _counting_sort(contexts, rows, len(model.levels[-1])))
        if not (new := _ascending(level)).all():
            level = _rows_of(level, np.flatnonzero(np.append(True, new)))
    return NgramModel(model.vocabulary, (*model.levels, level))


def _ascending(level: Level) -> Bools:
    """Whether each row after the first sorts after the one before it."""
    contexts, words = level.histories, level.words
    return np.where(
        contexts[1:] == contexts[:-1], words[1:] > words[:-1], contexts[1:] > contexts[:-1]
    )


def _rows_of(level: Level, rows: Int32s | Int64s) -> Level:
    indices = rows.astype(np.intp, copy=False)
    return Level(*map_in_parallel(lambda column: column.take(indices), vars(level).values()))


def _links(model: NgramModel, ngrams: Int32s) -> tuple[Int32s, Int32s]:
    """The rows of contexts and suffixes in the top level. A suffix is ABSENT if either is."""

    def link(rows: slice) -> tuple[Int32s, Int32s]:
        contexts, words = locate(model, ngrams[rows, :-1]), ngrams[rows, -1]
        if model.order == 1:
            return contexts, words
        return contexts, find(model, model.order, shortened[contexts], words)

    shortened = np.append(model.levels[-1].suffixes, np.int32(ABSENT))  # ABSENT picks the last
    contexts, suffixes = zip(*map_in_order(link, split_queries(len(ngrams))), strict=True)
    return np.concatenate(contexts), np.concatenate(suffixes)


@kernel
def _counting_sort(keys: Int32s, rows: Int32s, limit: int) -> Int32s:
    """All the rows of `keys`, stably sorted by their keys, which lie in range(limit)."""
    places = np.zeros(limit + 1, np.int32)
    for key in keys:
        places[np.uint32(key + 1)] += 1
    for key in range(limit):
        places[key + 1] += places[key]
    ordered = np.empty_like(rows)
    for row in rows:
        key = np.uint32(keys[np.uint32(row)])
        ordered[np.uint32(places[key])] = row
        places[key] += 1
    return ordered
