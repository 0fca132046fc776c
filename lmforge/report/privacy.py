"""Which words a report may quote. A word that few people typed can be a whole private query."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.han import HAN, is_han
from lmforge.engine.cache import StageCache, make_stage_key
from lmforge.engine.ops import make_table
from lmforge.lexicon.lexicon import list_readable_characters
from lmforge.ngram.support import SUPPORTED
from lmforge.pipeline.prepare import Corpus, NormalizedSource
from lmforge.pipeline.text_table import DEV, SUPPORTED_WORDS, TEST, TRAIN, has_role, merge_by_key


def find_unquotable_words(
    stages: StageCache, corpus: Corpus, words: Iterable[str], min_count: int
) -> set[str]:
    """Return those of `words` that private text holds, and that no text vouches for.

    A source or test set vouches for a word that it holds if it is public, or if the word has
    support there. In a private source the word must also occur `min_count` times. A character of
    the dictionary tells nothing, and may always be quoted.
    """
    characters = list_readable_characters(corpus.normalizer.locale)
    asked = sorted({word for word in words if word and word not in characters})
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
                (vouched if is_common or not text.private else rare).add(row["text"])
        return sorted(rare - vouched)

    key = make_stage_key(["report"], [(text.stage.key, needed) for text, needed in texts], asked)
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
        pattern = _pattern(word)
        holding = rows.filter(pc.match_substring(rows["text"], word)).to_pylist()
        found += ((word, r["count"], r["support"]) for r in holding if pattern.search(r["text"]))
    yield make_table(SUPPORTED_WORDS, found)


def _pattern(word: str) -> re.Pattern[str]:
    """Return a pattern for the word: anywhere if it is Chinese, or else as a whole word."""
    letter = f"[^\\s{HAN}]"
    literal = re.escape(word)
    return re.compile(literal if is_han(word) else f"{literal}(?<!{letter}{literal})(?!{letter})")
