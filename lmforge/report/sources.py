"""What became of each source's records, and what each log is like."""

from collections.abc import Mapping

from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.pipeline.prepare import NormalizedSource
from lmforge.pipeline.runner import Pipeline
from lmforge.pipeline.text_table import TRAIN
from lmforge.report.query_profile import profile_queries
from lmforge.report.schema import QueryProfile, SourceReport, Traffic, WithheldCounts
from lmforge.report.traffic import describe_traffic, find_quotable_queries

_MAX_LISTED_RULES = 30

LogDescription = tuple[QueryProfile, Traffic]


def describe_sources(
    pipeline: Pipeline, logs: Mapping[str, LogDescription]
) -> dict[str, SourceReport]:
    """Return each source's part of the report, given what `describe_logs` gave."""
    return {name: _describe_source(pipeline, name, logs) for name in pipeline.first_pass.sources}


def describe_logs(pipeline: Pipeline) -> dict[str, LogDescription]:
    """Return the profile and the traffic of each source that is a log. It needs no model."""
    min_count = pipeline.recipe.report.min_count
    with pipeline.stages.progress("Describing the logs"):
        return {
            name: _describe_log(pipeline.stages, source, min_count)
            for name, source in pipeline.corpus.sources.items()
            if source.log
        }


def _describe_source(
    pipeline: Pipeline, name: str, logs: Mapping[str, LogDescription]
) -> SourceReport:
    first_pass = pipeline.first_pass
    weight = first_pass.weights[name]
    if name not in pipeline.corpus.sources:  # it is an ARPA model
        return SourceReport(weight=weight)
    source = pipeline.corpus.sources[name]
    stats = source.stats
    withheld = None
    if source.private:
        withheld = WithheldCounts(
            ngrams=first_pass.withheld_ngrams[name], words=first_pass.withheld_words[name]
        )
    rules = sorted(stats.notes.items(), key=lambda item: (-item[1], item[0]))
    queries, traffic = logs.get(name, (None, None))
    return SourceReport(
        weight=weight,
        records=stats.kept + stats.drops.total(),
        kept=stats.kept,
        dropped=dict(sorted(stats.drops.items())),
        distinct=stats.distinct,
        characters=stats.characters,
        rules=dict(rules[:_MAX_LISTED_RULES]),
        withheld=withheld,
        queries=queries,
        traffic=traffic,
    )


def _describe_log(stages: StageCache, source: NormalizedSource, min_count: int) -> LogDescription:
    assert source.log
    raw, readings = source.log

    def describe() -> list[str]:
        quotable = find_quotable_queries(raw, min_count)
        occurrences = source.stats.occurrences[TRAIN]
        queries = profile_queries(raw, readings, occurrences, quotable)
        traffic = describe_traffic(stages, raw, readings, quotable)
        return [queries.model_dump_json(), traffic.model_dump_json()]

    key = make_stage_key(__name__, source.stage.key, min_count)
    queries, traffic = stages.cached_value("profile", key, describe)
    return QueryProfile.model_validate_json(queries), Traffic.model_validate_json(traffic)
