"""Keep rare words of private text out of a report. One such word can be a whole private query."""

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import is_dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.quoted import Quoted
from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import make_table
from lmforge.lexicon.lexicon import list_readable_characters
from lmforge.ngram.support import SUPPORTED
from lmforge.pipeline.prepare import Corpus, NormalizedSource
from lmforge.pipeline.text_table import DEV, SUPPORTED_WORDS, TEST, TRAIN, has_role, merge_by_key


def find_quoted(value: object) -> Iterator[Quoted]:
    """Yield every `Quoted` word in a report or in a part of one, at any depth."""
    if isinstance(value, Quoted):
        yield value
    for child in _list_children(value):
        yield from find_quoted(child)


def remove_quotations(report: BaseModel, hidden: Set[str]) -> None:
    """Remove, in place, each innermost list item or dict entry that quotes a hidden word.

    Raises:
        TypeError: A hidden word is in no list or dict, which is a fault of the schema.
    """
    _remove_rows(report, hidden)
    if not hidden.isdisjoint(find_quoted(report)):
        raise TypeError("a Quoted field of the report must be within a list or a dict")


def _remove_rows(value: object, hidden: Set[str]) -> None:
    for child in _list_children(value):
        _remove_rows(child, hidden)
    if isinstance(value, list):
        value[:] = [row for row in value if hidden.isdisjoint(find_quoted(row))]
    elif isinstance(value, dict):
        for key, row in list(value.items()):
            if not hidden.isdisjoint(find_quoted((key, row))):
                del value[key]


def _list_children(value: object) -> Iterable[object]:
    if isinstance(value, BaseModel) or is_dataclass(value):
        return vars(value).values()
    if isinstance(value, dict):
        return value.items()
    return value if isinstance(value, list | tuple) else ()


def find_unquotable_words(
    stages: StageCache, corpus: Corpus, words: Iterable[str], min_count: int
) -> set[str]:
    """Return those of `words` that private text holds, and that no text vouches for.

    A source or test set vouches for a word that it holds if it is public, or if the word has
    support there. In a private source the word must also occur `min_count` times. A character of
    the dictionary tells nothing, and may always be quoted.
    """
    characters = list_readable_characters(corpus.normalizer.locale)
    asked = sorted({str(word) for word in words if word and word not in characters})
    texts = [(source, min_count) for source in corpus.sources.values()]
    texts += ((test, 1) for test in corpus.given_tests.values())
    if not asked or not any(text.private for text, _ in texts):
        return set()

    def find() -> list[str]:
        rare: set[str] = set()
        vouched: set[str] = set()
        for text, needed in texts:
            for row in _count_words(text, asked):
                is_common = row["support"] == SUPPORTED and row["count"] >= needed * COUNT_SCALE
                if is_common or not text.private:
                    vouched.add(row["text"])
                else:
                    rare.add(row["text"])
        return sorted(rare - vouched)

    key = make_stage_key(__name__, [(text.stage.key, needed) for text, needed in texts], asked)
    return set(stages.cached_value("rare-words", key, find))


def _count_words(text: NormalizedSource, words: list[str]) -> list[dict[str, Any]]:
    """Return a SUPPORTED_WORDS row for each of the words that the text holds."""
    found = text.stage.data.map_batches(partial(_find_words, words), SUPPORTED_WORDS)
    return list(merge_by_key(found, 1, "text").collect().to_pylist())


def _find_words(words: list[str], rows: pa.Table) -> Iterator[pa.Table]:
    rows = rows.filter(has_role(rows, TRAIN, DEV, TEST))
    rows = rows.filter(pc.match_substring_regex(rows["text"], "|".join(map(re.escape, words))))
    found: list[tuple[str, int, int]] = []
    for word in words:
        holding = rows.filter(pc.match_substring(rows["text"], word)).to_pylist()
        for row in holding:
            if _holds(row["text"], word):
                found.append((word, row["count"], row["support"]))
    yield make_table(SUPPORTED_WORDS, found)


def _holds(text: str, word: str) -> bool:
    """Return True if a text that has the word's letters has the word: whole, unless it is Han."""
    if is_han(word):
        return True
    return f" {' '.join(split_mixed_tokens(word))} " in f" {' '.join(split_mixed_tokens(text))} "
