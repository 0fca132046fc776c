"""Make a model's trie from tables of n-grams, or from some rows of another model.

Input: a table for each order, with its rows in any order.
Output: levels sorted by (history, word), in which every n-gram's history and suffix is listed.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s, Int64s
from lmforge.core.threads import map_in_order, map_in_parallel
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.lookup import ABSENT, find, locate, score_by_backoff, split_queries
from lmforge.ngram.model import LOG_ZERO, Level, NgramModel
from lmforge.ngram.sorting import sort_by_key


class NgramTable(NamedTuple):
    """N-grams of one order, unsorted. `ngrams` holds word ids, with shape (rows, order)."""

    ngrams: Int32s
    logprobs: Float32s
    backoffs: Float32s

    def select(self, rows: slice | Int32s) -> "NgramTable":
        """Return a table of some of the rows."""
        return NgramTable(self.ngrams[rows], self.logprobs[rows], self.backoffs[rows])


def make_bare_table(ngrams: Int32s) -> NgramTable:
    """Return a table of n-grams whose probabilities are not known, and so are NaN."""
    rows = len(ngrams)
    return NgramTable(ngrams, np.full(rows, np.nan, np.float32), np.zeros(rows, np.float32))


def concat_tables(tables: Iterable[NgramTable]) -> NgramTable:
    """Return the rows of several tables of one order as one table."""
    return NgramTable(*map(np.concatenate, zip(*tables, strict=True)))


def extract_table(model: NgramModel, order: int) -> NgramTable:
    """Return one order of a model as a table."""
    level = model.levels[order - 1]
    return NgramTable(model.ngrams(order), level.logprobs, level.backoffs)


def assemble(vocabulary: Vocabulary, tables: Iterable[NgramTable]) -> NgramModel:
    """Return the model that has these tables, one for each order from the unigrams up.

    Of repeated n-grams, the first counts. Words, histories and suffixes that the tables lack are
    added, with the log-probability NaN.
    """
    remaining = iter(tables)
    model = _make_unigram_model(vocabulary, next(remaining))
    for table in remaining:
        model = _add_level(model, table)
    return model


def fill_missing_probs(model: NgramModel) -> NgramModel:
    """Give each row that has no probability the one it gets by backing off, so no score moves."""
    levels = list(model.levels)
    for index, level in enumerate(levels):
        missing = np.isnan(level.logprobs)
        if missing.any():
            so_far = NgramModel(model.vocabulary, tuple(levels))
            implied = np.minimum(score_by_backoff(so_far, index + 1), 0) if index else LOG_ZERO
            logprobs = np.where(missing, implied, level.logprobs).astype(np.float32)
            levels[index] = replace(level, logprobs=logprobs)
    return NgramModel(model.vocabulary, tuple(levels))


def drop_empty_orders(model: NgramModel) -> NgramModel:
    """Return the model without empty orders, which some toolkits cannot load."""
    *lower, top = (level for level in model.levels if len(level))
    top = replace(top, backoffs=np.zeros(len(top), np.float32))
    return NgramModel(model.vocabulary, (*lower, top))


def select_ngrams(model: NgramModel, keep: list[Bools]) -> NgramModel:
    """Return a model of the marked rows, with the weights that they had.

    Args:
        model: The model to select from.
        keep: A mask for each level, which marks the history and suffix of every row that it marks.
    """
    levels = [model.levels[0]]
    new_rows = np.arange(len(levels[0]), dtype=np.int32)  # of the level below
    for level, mask in zip(model.levels[1:], keep[1:], strict=True):
        rows = np.flatnonzero(mask)
        selected = Level(
            histories=new_rows[level.histories[rows]],
            suffixes=new_rows[level.suffixes[rows]],
            words=level.words[rows],
            logprobs=level.logprobs[rows],
            backoffs=level.backoffs[rows],
        )
        levels.append(selected)
        new_rows = np.cumsum(mask, dtype=np.int32) - 1
    return NgramModel(model.vocabulary, tuple(levels))


def close_under_prefix_and_suffix(model: NgramModel, keep: list[Bools]) -> list[Bools]:
    """Return masks of the marked rows, all their histories and suffixes, and the unigrams."""
    closed = [np.ones(len(keep[0]), np.bool_), *(mask.copy() for mask in keep[1:])]
    for index in range(model.order - 1, 1, -1):
        level = model.levels[index]
        rows = np.flatnonzero(closed[index])
        closed[index - 1][level.histories[rows]] = True
        closed[index - 1][level.suffixes[rows]] = True
    return closed


def _make_unigram_model(vocabulary: Vocabulary, table: NgramTable) -> NgramModel:
    words = np.arange(len(vocabulary), dtype=np.int32)
    listed, first_rows = np.unique(table.ngrams[:, 0], return_index=True)
    unigrams = make_bare_table(words)
    unigrams.logprobs[listed] = table.logprobs[first_rows]
    unigrams.backoffs[listed] = table.backoffs[first_rows]
    root = np.zeros_like(words)
    return NgramModel(vocabulary, (Level(root, root, words, unigrams.logprobs, unigrams.backoffs),))


def _add_level(model: NgramModel, table: NgramTable) -> NgramModel:
    """Return the model with the table as a new top level."""
    histories, suffixes = _find_links(model, table.ngrams)
    orphans = table.ngrams[np.flatnonzero(suffixes == ABSENT)]
    if len(orphans):
        # Make the old top level again, with the histories and suffixes that it lacked.
        old_top = extract_table(model, model.order)
        tables = [old_top, make_bare_table(orphans[:, :-1]), make_bare_table(orphans[:, 1:])]
        model = _add_level(NgramModel(model.vocabulary, model.levels[:-1]), concat_tables(tables))
        histories, suffixes = _find_links(model, table.ngrams)
    words = np.ascontiguousarray(table.ngrams[:, -1])
    level = Level(histories, suffixes, words, table.logprobs, table.backoffs)
    if not _mark_ascending(level).all():
        rows, _ = sort_by_key(words, len(model.vocabulary))
        rows, _ = sort_by_key(histories, len(model.levels[-1]), rows)
        level = _take_rows(level, rows)
        is_new = _mark_ascending(level)
        if not is_new.all():
            level = _take_rows(level, np.flatnonzero(np.append(True, is_new)))
    return NgramModel(model.vocabulary, (*model.levels, level))


def _mark_ascending(level: Level) -> Bools:
    """Return whether each row after the first sorts after the one before it."""
    same_history = level.histories[1:] == level.histories[:-1]
    later_history = level.histories[1:] > level.histories[:-1]
    return np.where(same_history, level.words[1:] > level.words[:-1], later_history)


def _take_rows(level: Level, rows: Int32s | Int64s) -> Level:
    indices = rows.astype(np.intp, copy=False)
    return Level(*map_in_parallel(lambda column: column.take(indices), vars(level).values()))


def _find_links(model: NgramModel, ngrams: Int32s) -> tuple[Int32s, Int32s]:
    """Return the top level's rows of the n-grams' histories and suffixes.

    A suffix is ABSENT if either of the two is missing.
    """
    top_suffixes = np.append(model.levels[-1].suffixes, np.int32(ABSENT))  # ABSENT picks the last

    def link(rows: slice) -> tuple[Int32s, Int32s]:
        histories = locate(model, ngrams[rows, :-1])
        words = ngrams[rows, -1]
        if model.order == 1:
            return histories, words
        return histories, find(model, model.order, top_suffixes[histories], words)

    histories, suffixes = zip(*map_in_order(link, split_queries(len(ngrams))), strict=True)
    return np.concatenate(histories), np.concatenate(suffixes)
