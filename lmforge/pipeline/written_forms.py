"""Learn how the logs' users write each query and phrase, from what enough of them typed."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.denormalize.forms import WrittenForms
from lmforge.denormalize.learning import FormLearner, Tally
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import union
from lmforge.pipeline.prepare import Corpus
from lmforge.pipeline.text_table import merge_by_key, select_supported

MAX_QUERIES = 100_000
MAX_PHRASES = 10_000  # each has to be normalised, in every build

# `text` is as typed. `spoken` is empty for a phrase, whose `count` is its votes.
_FORMS = pa.schema(
    {
        "text": pa.string(),
        "spoken": pa.string(),
        "count": pa.int64(),
        "queries": pa.int64(),
        "support": pa.int64(),
    }
)
_COMMONEST_FIRST = [("count", "descending"), ("text", "ascending"), ("spoken", "ascending")]


def learn_written_forms(stages: StageCache, corpus: Corpus) -> WrittenForms:
    """Return the commonest written form of the logs' queries and phrases, and the listed names'.

    Each typed form is judged by itself in each source, so no form that too few people typed is
    returned, however many typed another that is said alike.
    """
    learner = FormLearner(corpus.normalizer)
    logged = _learn_from_logs(stages, corpus, learner)
    listed = learner.choose_names((name.written, name.spoken) for name in corpus.names)
    return WrittenForms(logged.queries, {**listed, **logged.phrases})


def _learn_from_logs(stages: StageCache, corpus: Corpus, learner: FormLearner) -> WrittenForms:
    logs = [(source.typed, source.groups) for source in corpus.sources.values() if source.typed]
    if not logs:
        return WrittenForms()

    def learn() -> str:
        listing = partial(_list_forms, stages.engine.broadcast(learner))
        supported: list[Dataset] = []
        for typed, groups in logs:
            forms = typed.data.map_batches(listing, _FORMS)
            merged = merge_by_key(forms, groups, "text", "spoken")
            supported.append(merged.map_batches(select_supported, _FORMS))
        merged = union(supported)
        if len(logs) > 1:
            merged = merge_by_key(merged, max(groups for _, groups in logs), "text", "spoken")
        return _choose(learner, merged.map_tasks(_keep_commonest, _FORMS).collect()).format()

    key = make_stage_key(__name__, [typed.key for typed, _ in logs])
    return WrittenForms.parse(stages.cached_value("written", key, learn, "Learning written forms"))


def _list_forms(shared: Broadcast[FormLearner], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield a row for each TYPED query that can teach a form, and one for each of its phrases."""
    rows = shared.value.select_typed(rows)
    counts = np.asarray(rows["count"])
    support = np.asarray(rows["support"])
    columns = [rows["text"], rows["spoken"], counts, np.ones_like(counts), support]
    yield pa.table(columns, schema=_FORMS)

    phrases, sources = shared.value.cutter.cut(rows["text"].combine_chunks())
    votes = np.sqrt(counts).astype(np.int64)  # so that one popular query does not decide for all
    unspoken = pa.repeat("", len(phrases))
    columns = [phrases, unspoken, votes[sources], np.ones_like(sources), support[sources]]
    yield pa.table(columns, schema=_FORMS)


def _keep_commonest(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Yield the commonest queries, and then the commonest phrases."""
    rows = pa.concat_tables([_FORMS.empty_table(), *batches]).sort_by(_COMMONEST_FIRST)
    is_phrase = pc.equal(rows["spoken"], "")
    yield rows.filter(pc.invert(is_phrase))[:MAX_QUERIES]
    yield rows.filter(is_phrase)[:MAX_PHRASES]


def _choose(learner: FormLearner, forms: pa.Table) -> WrittenForms:
    queries, phrases = (rows.to_pydict() for rows in _keep_commonest(iter([forms])))
    ranked = zip(queries["spoken"], queries["text"], strict=True)
    tallies = map(Tally, phrases["count"], phrases["queries"])
    by_phrase = dict(zip(phrases["text"], tallies, strict=True))
    return WrittenForms(learner.choose_queries(ranked), learner.choose_phrases(by_phrase))
