"""Learn how the logs' users write each query and phrase, from what enough of them typed."""

import math
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from lmforge.denormalize.forms import FormLearner, Tally, WrittenForms
from lmforge.engine.base import Broadcast, Dataset
from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.engine.ops import make_table, union
from lmforge.pipeline.prepare import Corpus
from lmforge.pipeline.text_table import merge_by_key, select_supported

MAX_QUERIES = 100_000
MAX_PHRASES = 30_000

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
            forms = typed.data.map_batches(listing, _FORMS, in_python=True)
            merged = merge_by_key(forms, groups, "text", "spoken")
            supported.append(merged.map_batches(select_supported, _FORMS))
        merged = merge_by_key(union(supported), max(groups for _, groups in logs), "text", "spoken")
        return _choose(learner, merged.map_tasks(_keep_commonest, _FORMS).collect()).format()

    key = make_stage_key(__name__, [typed.key for typed, _ in logs])
    return WrittenForms.parse(stages.cached_value("written", key, learn, "Learning written forms"))


def _list_forms(shared: Broadcast[FormLearner], rows: pa.Table) -> Iterator[pa.Table]:
    """Yield a row for each TYPED query that can teach a form, and one for each of its phrases."""
    learner = shared.value
    rows = rows.filter(pc.match_substring_regex(rows["spoken"], learner.telling.pattern))
    forms = []
    for record, written, spoken, count, support in zip(*rows.to_pydict().values(), strict=True):
        if learner.is_usable(written, spoken):
            typed = learner.restore_variants(record, written)
            forms.append((typed, spoken, count, 1, support))
            votes = math.isqrt(count)  # so that one popular query does not decide for all others
            forms += [(phrase, "", votes, 1, support) for phrase in learner.list_phrases(typed)]
    yield make_table(_FORMS, forms)


def _keep_commonest(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Yield the commonest queries, and then the commonest phrases."""
    rows = pa.concat_tables([_FORMS.empty_table(), *batches]).sort_by(_COMMONEST_FIRST)
    is_phrase = pc.equal(rows["spoken"], "")
    yield rows.filter(pc.invert(is_phrase))[:MAX_QUERIES]
    yield rows.filter(is_phrase)[:MAX_PHRASES]


def _choose(learner: FormLearner, forms: pa.Table) -> WrittenForms:
    queries, phrases = (rows.to_pydict() for rows in _keep_commonest(iter([forms])))
    rarest_first = zip(reversed(queries["spoken"]), reversed(queries["text"]), strict=True)
    tallies = map(Tally, phrases["count"], phrases["queries"])
    by_phrase = dict(zip(phrases["text"], tallies, strict=True))
    return WrittenForms(dict(rarest_first), learner.choose_phrases(by_phrase))
