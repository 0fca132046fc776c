"""The stages that put a source's records in spoken form.

A log's readings are a stage of their own. The last such stage serves the next build as a memo, so
a query is normalised on the first day that it appears, and not again.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from os.path import commonpath
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.engine.base import Dataset, apply_per_group
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import hash_texts, split_batches
from lmforge.normalize.normalizer import Normalizer
from lmforge.pipeline.read import RawSource
from lmforge.pipeline.text_table import SUPPORTED_TEXTS, has_role, merge_by_key, replace_columns
from lmforge.pipeline.verbalize import (
    TYPED,
    VERBALIZED,
    SourceNormalizer,
    add_readings,
    is_record,
    select_kept,
    share_counts,
)

_REMEMBERED = "remembered"  # the role of a row of the memo


class LogReadings(NamedTuple):
    """How a log's queries were read: by which normaliser, and to which VERBALIZED rows."""

    normalizer: Normalizer
    rows: Dataset

    def find_kept(self, queries: Sequence[str]) -> dict[str, tuple[str, str]]:
        """Return the written and spoken form of each of the log's queries that is not dropped."""
        finding = partial(_find_kept, pa.array(queries, pa.string()))
        found = self.rows.map_batches(finding, TYPED).collect().to_pydict()
        pairs = zip(found["written"], found["spoken"], strict=True)
        forms = dict(zip(found["typed"], pairs, strict=True))
        return {query: forms[query] for query in queries if query in forms}


def _find_kept(queries: pa.Array, rows: pa.Table) -> Iterator[pa.Table]:
    yield select_kept(rows.filter(pc.is_in(rows["text"], queries)))


def normalize_source(
    stages: StageCache, name: str, raw: RawSource, source_normalizer: SourceNormalizer
) -> CachedDataset:
    """Return the stage of a source's distinct sentences in spoken form."""

    def normalize() -> Dataset:
        return _merge_spoken(_verbalize(stages, raw.records.data, source_normalizer), raw.groups)

    key = make_stage_key(__name__, raw.records.key, source_normalizer.identity)
    return stages.run("spoken", _describe(name, source_normalizer), key, SUPPORTED_TEXTS, normalize)


def verbalize_log(
    stages: StageCache,
    name: str,
    paths: Sequence[str],
    raw: RawSource,
    source_normalizer: SourceNormalizer,
) -> CachedDataset:
    """Return the stage of a log's records with their readings, as VERBALIZED.

    Args:
        stages: The engine and its cache.
        name: The source's name, for progress.
        paths: Where its files are. An earlier log from there is likely to share its queries.
        raw: Its records.
        source_normalizer: Its normaliser, without URL words, as those change from day to day.
    """
    folder = commonpath([f"/{path}" for path in paths])  # a URI then compares as a path does
    lineage = make_stage_key(__name__, folder, source_normalizer.identity)
    stage_name = f"readings-{lineage[:16]}"

    def verbalize() -> Dataset:
        # The rules that fire are counted as they translate, so translation has no memo.
        memo = None if source_normalizer.translator else stages.find_latest(stage_name, VERBALIZED)
        if memo is None:
            return _verbalize(stages, raw.records.data, source_normalizer)
        rows = raw.records.data.map_batches(_leave_unread, VERBALIZED)
        rows = rows.union(memo.map_batches(_mark_remembered, VERBALIZED))
        rows = apply_per_group(rows, hash_texts, raw.groups, _recall, VERBALIZED)
        known = rows.map_batches(partial(_select_new, False), VERBALIZED)
        new = rows.map_batches(partial(_select_new, True), VERBALIZED)
        # Gathered anew, so that the engine sees how little is left to do.
        new = apply_per_group(new, hash_texts, raw.groups, split_batches, VERBALIZED)
        return known.union(_verbalize(stages, new, source_normalizer))

    key = make_stage_key(__name__, raw.records.key, source_normalizer.identity)
    return stages.run(stage_name, _describe(name, source_normalizer), key, VERBALIZED, verbalize)


def merge_readings(
    stages: StageCache, name: str, readings: CachedDataset, groups: int
) -> CachedDataset:
    """Return the stage of a log's distinct sentences in spoken form, given its VERBALIZED rows."""
    return stages.run(
        "spoken",
        f"Merging the sentences of {name}",
        make_stage_key(__name__, readings.key),
        SUPPORTED_TEXTS,
        lambda: _merge_spoken(readings.data, groups),
    )


def _describe(name: str, source_normalizer: SourceNormalizer) -> str:
    translating = " and translating" if source_normalizer.translator else ""
    return f"Normalising{translating} {name}"


def _verbalize(
    stages: StageCache, records: Dataset, source_normalizer: SourceNormalizer
) -> Dataset:
    adding = partial(add_readings, stages.engine.broadcast(source_normalizer))
    return records.map_batches(adding, VERBALIZED, in_python=True)


def _merge_spoken(verbalized: Dataset, groups: int) -> Dataset:
    spoken = verbalized.map_batches(share_counts, SUPPORTED_TEXTS)
    return merge_by_key(spoken, groups, "role", "text")


def _leave_unread(rows: pa.Table) -> Iterator[pa.Table]:
    unread = (pa.nulls(len(rows), VERBALIZED.field(name).type) for name in ("written", "readings"))
    yield pa.table([*rows.columns, *unread], schema=VERBALIZED)


def _mark_remembered(rows: pa.Table) -> Iterator[pa.Table]:
    rows = rows.filter(is_record(rows))
    yield replace_columns(rows, role=pa.repeat(_REMEMBERED, len(rows)))


def _recall(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows that are not of the memo, with the readings that it has for them."""
    is_memo = has_role(rows, _REMEMBERED)
    memo = rows.filter(is_memo)
    rows = rows.filter(~is_memo)
    places = pc.if_else(is_record(rows), pc.index_in(rows["text"], memo["text"]), None)
    recalled = {name: memo[name].take(places) for name in ("written", "readings")}
    return split_batches(replace_columns(rows, **recalled))


def _select_new(wanted: bool, rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the records that still lack readings, or else all the other rows."""
    is_new = is_record(rows) & np.asarray(rows["readings"].is_null())
    yield rows.filter(is_new == wanted)
