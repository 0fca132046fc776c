"""Choose the queries that the recording page may show."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from lmforge.core.batch import COUNT_SCALE
from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import top_k
from lmforge.pipeline.prepare import Corpus, NormalizedSource
from lmforge.pipeline.text_table import TRAIN, WORDS, select_role, select_supported

MAX_PROMPTS = 10_000  # from each log


def select_prompts(stages: StageCache, corpus: Corpus) -> dict[str, float]:
    """Return the counts of the logs' commonest queries, by spoken form.

    Each has passed the privacy threshold as a whole query. Held-out text is never among them, so
    recordings of the prompts can be trained on.
    """
    counts: Counter[str] = Counter()
    for source in corpus.sources.values():
        if source.log:
            key = make_stage_key(__name__, source.stage.key)
            counts.update(stages.cached_value("prompts", key, partial(_count_queries, source)))
    return {query: count / COUNT_SCALE for query, count in sorted(counts.items()) if count}


def _count_queries(source: NormalizedSource) -> dict[str, int]:
    return top_k(source.stage.data.map_batches(_select_showable, WORDS), MAX_PROMPTS)


def _select_showable(rows: pa.Table) -> Iterator[pa.Table]:
    for supported in select_supported(select_role(rows, TRAIN)):
        yield supported.select(WORDS.names)
