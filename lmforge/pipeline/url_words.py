"""The logs' own English words, which help to split their domain names. A build keeps them."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.engine.base import Broadcast
from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import make_table, top_k, union
from lmforge.ngram.support import SUPPORTED
from lmforge.normalize.domains.split import UrlWords, select_log_words
from lmforge.pipeline.normalize import SourceNormalizer
from lmforge.pipeline.read import RawSource
from lmforge.pipeline.text_table import SUPPORTED_WORDS, TRAIN, WORDS, merge_by_key, select_role

MAX_URL_WORDS = 20_000
MIN_QUERIES = 3  # distinct ones; a word in fewer is more often a typo than a name
_MAYBE_LATIN = re.compile("[A-Za-z]{3}")
_LATIN_WORD = re.compile(r"(?<![!-~])[A-Za-z]{3,30}(?![!-~])")


def find_url_words(
    stages: StageCache, logs: Sequence[tuple[RawSource, SourceNormalizer]]
) -> UrlWords:
    """Return the commonest supported Latin words of the queries that the logs' normalisers keep."""

    def count() -> dict[str, int]:
        found = [
            raw.records.data.map_batches(
                partial(_find_latin_words, stages.engine.broadcast(source_normalizer)),
                SUPPORTED_WORDS,
            )
            for raw, source_normalizer in logs
        ]
        words = merge_by_key(union(found), max(raw.groups for raw, _ in logs), "text")
        return dict(sorted(top_k(words.map_batches(_select_usable, WORDS), MAX_URL_WORDS).items()))

    if not logs:
        return ()
    inputs = [(raw.records.key, source_normalizer.identity) for raw, source_normalizer in logs]
    key = make_stage_key(__name__, inputs)
    return select_log_words(stages.cached_value("url-words", key, count))


def _find_latin_words(
    source_normalizer: Broadcast[SourceNormalizer], rows: pa.Table
) -> Iterator[pa.Table]:
    rows = select_role(rows, TRAIN)
    found: list[tuple[str, int, int]] = []
    for query, support in zip(rows["text"].to_pylist(), rows["support"].to_pylist(), strict=True):
        # The written form has its escapes undone, so an encoded log gives the same words.
        forms = source_normalizer.value.kept(query) if _MAYBE_LATIN.search(query) else None
        if forms:
            written, _ = forms
            words = set(_LATIN_WORD.findall(written.lower()))
            found += ((word, 1, support) for word in words)
    yield make_table(SUPPORTED_WORDS, found)


def _select_usable(words: pa.Table) -> Iterator[pa.Table]:
    supported = np.asarray(words["support"]) == SUPPORTED
    yield words.filter(supported & (np.asarray(words["count"]) >= MIN_QUERIES)).select(WORDS.names)
