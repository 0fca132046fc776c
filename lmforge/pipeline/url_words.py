"""The logs' own English words, which help to split their domain names. A build keeps them.

Queries are first read without them. Only the few whose addresses hold one are then read again.
"""

import re
from collections.abc import Iterator, Sequence, Set
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.engine.base import Broadcast, Dataset, apply_per_group
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import hash_texts, split_batches, top_k, union
from lmforge.ngram.support import SUPPORTED
from lmforge.normalize.domains.split import UrlWords, select_log_words
from lmforge.pipeline.text_table import SUPPORTED_WORDS, WORDS, merge_by_key
from lmforge.pipeline.verbalize import (
    VERBALIZED,
    SourceNormalizer,
    add_readings,
    is_record,
    select_typed,
)

MAX_URL_WORDS = 20_000
MIN_QUERIES = 3  # distinct ones; a word in fewer is more often a typo than a name
_MAX_WORD_LENGTH = 30
_LATIN_WORD = f"^[a-z]{{3,{_MAX_WORD_LENGTH}}}$"
_MAYBE_ADDRESS = "(?i)[a-z0-9_-][.。,，][a-z0-9]"
_LETTERS = re.compile("[a-z]+")


def find_url_words(stages: StageCache, logs: Sequence[CachedDataset], groups: int) -> UrlWords:
    """Return the commonest supported Latin words of the logs' queries that are kept.

    Args:
        stages: The engine and its cache.
        logs: Each log's VERBALIZED rows.
        groups: How many tasks share the words.
    """

    def count() -> dict[str, int]:
        found = union([log.data for log in logs]).map_batches(_find_latin_words, SUPPORTED_WORDS)
        words = merge_by_key(found, groups, "text").map_batches(_select_usable, WORDS)
        return dict(sorted(top_k(words, MAX_URL_WORDS).items()))

    if not logs:
        return ()
    key = make_stage_key(__name__, [log.key for log in logs])
    return select_log_words(stages.cached_value("url-words", key, count))


def _find_latin_words(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield a row for each query and each distinct Latin word of its written form."""
    [queries] = select_typed(rows.filter(pc.match_substring_regex(rows["written"], "[A-Za-z]{3}")))
    runs = pc.split_pattern_regex(pc.utf8_lower(queries["written"]).combine_chunks(), "[^!-~]+")
    words = pa.table({"text": runs.flatten(), "query": pc.list_parent_indices(runs)})
    words = words.filter(pc.match_substring_regex(words["text"], _LATIN_WORD))
    words = words.group_by(["text", "query"], use_threads=False).aggregate([])
    columns = [
        words["text"],
        np.ones(len(words), np.int64),
        queries["support"].take(words["query"]),
    ]
    yield pa.table(columns, schema=SUPPORTED_WORDS)


def _select_usable(words: pa.Table) -> Iterator[pa.Table]:
    supported = np.asarray(words["support"]) == SUPPORTED
    yield words.filter(supported & (np.asarray(words["count"]) >= MIN_QUERIES)).select(WORDS.names)


def apply_url_words(
    stages: StageCache, log: CachedDataset, source_normalizer: SourceNormalizer, groups: int
) -> CachedDataset:
    """Return a log's VERBALIZED rows as a normaliser with URL words gives them."""
    words = frozenset(word for word, _ in source_normalizer.normalizer.url_words)
    if not words:
        return log

    def read_again() -> Dataset:
        engine = stages.engine
        addresses = log.data.map_batches(partial(_select_addresses, True), VERBALIZED)
        addresses = apply_per_group(addresses, hash_texts, groups, split_batches, VERBALIZED)
        reading = partial(_read_again, engine.broadcast(source_normalizer), engine.broadcast(words))
        return addresses.map_batches(reading, VERBALIZED, in_python=True)

    key = make_stage_key(__name__, log.key, source_normalizer.identity)
    addresses = stages.run("addresses", "", key, VERBALIZED, read_again)
    others = log.data.map_batches(partial(_select_addresses, False), VERBALIZED)
    return CachedDataset(key, log.location, others.union(addresses.data))


def _select_addresses(wanted: bool, rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the records that may hold a web address, or else all the other rows."""
    matches = pc.match_substring_regex(rows["written"], _MAYBE_ADDRESS).fill_null(False)
    yield rows.filter(pc.equal(matches, wanted))


def _read_again(
    source_normalizer: Broadcast[SourceNormalizer], words: Broadcast[Set[str]], rows: pa.Table
) -> Iterator[pa.Table]:
    texts = pc.utf8_lower(rows["written"]).to_pylist()
    is_affected = np.array([_holds_any(text, words.value) for text in texts], np.bool_)
    yield rows.filter(~is_affected)
    for again in add_readings(source_normalizer, rows.filter(is_affected)):
        yield again.filter(is_record(again))  # any rules that fire have been counted


def _holds_any(text: str, words: Set[str]) -> bool:
    return any(
        not words.isdisjoint(accumulate(run[start : start + _MAX_WORD_LENGTH]))
        for run in _LETTERS.findall(text)
        for start in range(len(run))
    )
