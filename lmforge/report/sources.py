"""What became of each source's records, and what each log is like."""

from lmforge.engine.cache import StageCache
from lmforge.engine.keys import make_stage_key
from lmforge.pipeline.prepare import NormalizedSource
from lmforge.pipeline.runner import Pipeline
from lmforge.pipeline.text_table import TRAIN
from lmforge.report.query_profile import profile_queries
from lmforge.report.schema import QueryProfile, SourceReport, Traffic, WithheldCounts
from lmforge.report.traffic import describe_traffic, find_quotable_queries

_MAX_LISTED_RULES = 30


def describe_sources(pipeline: Pipeline) -> dict[str, SourceReport]:
    """Return each source's part of the report, by its name. It needs no finished build."""
    with pipeline.stages.progress("Describing the sources"):
        return {name: _describe_source(pipeline, name) for name in pipeline.first_pass.sources}


def _describe_source(pipeline: Pipeline, name: str) -> SourceReport:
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
    queries, traffic = _describe_log(pipeline.stages, source, pipeline.recipe.report.min_count)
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


def _describe_log(
    stages: StageCache, source: NormalizedSource, min_count: int
) -> tuple[QueryProfile | None, Traffic | None]:
    """Return the profile and the traffic of a log. Other sources have neither."""
    if not source.log:
        return None, None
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
