"""A build's figures, as the plain data of report.json."""

from collections import Counter
from dataclasses import asdict

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate_build import evaluate_speech, evaluate_text, tune_build
from lmforge.builds.folder import BuildDir
from lmforge.builds.graphs import measure_graph_megabytes
from lmforge.builds.scales import SIMULATED, TYPED, read_scales, write_scales
from lmforge.engine.cache import StageCache, make_stage_key
from lmforge.metrics.perplexity import compute_comparable_perplexities, score_text
from lmforge.ngram.mixing.sentence_level import combine
from lmforge.pipeline.prepare import NormalizedSource, find_seen_in_training
from lmforge.pipeline.prune import count_ngrams_by_order
from lmforge.pipeline.runner import Pipeline
from lmforge.pipeline.text_table import TRAIN, sample_occurrences
from lmforge.report.privacy import find_unquotable_words
from lmforge.report.query_profile import profile_queries
from lmforge.report.schema import TRAINING_SAMPLE, Report
from lmforge.report.traffic import describe_traffic, find_quotable_queries
from lmforge.report.verdict import write_verdict

_SAMPLED = 200
_LISTED = 30


def measure_build(pipeline: Pipeline, eval_sets: EvalSets, build: BuildDir) -> Report:
    stages, recipe, corpus, first = (
        pipeline.stages,
        pipeline.recipe,
        pipeline.corpus,
        pipeline.first_pass,
    )
    with stages.progress("Measuring perplexity"):
        tests = _test_sets(pipeline)
        figures = {name: _perplexities(build, lines) for name, lines in tests.items()}
        for name, (*each, exact) in first.mixture.perplexities.items():
            alone = dict(zip(first.sources, each, strict=True))
            figures[name] |= {"sources": alone, "exact": exact}
        for name, test in corpus.given_tests.items():
            figures[name]["dropped"] = dict(sorted(test.stats.drops.items()))
    with stages.progress("Decoding the test text"):
        documents, limit = eval_sets.documents, recipe.evaluate.decode
        tuned = tune_build(build, corpus.dev if limit else [], eval_sets)
        for key, each in tuned.items():
            write_scales(build, key, each.scales)
        decoded = evaluate_text(build, tests, documents, limit)
        kinds = (TYPED, SIMULATED) if decoded or TYPED in tuned else ()
        recognition = {
            "tuned_on": tuned[TYPED].tuned_on if TYPED in tuned else 0,
            "scales": {kind: asdict(read_scales(build, kind)) for kind in kinds},
            "tests": {
                name: {kind: result.stats.model_dump() for kind, result in results.items()}
                for name, results in decoded.items()
            },
        }
    speech = None
    if recipe.evaluate.acoustic:
        with stages.progress("Recognising the speech sets"):
            key = eval_sets.scales_key
            heard = evaluate_speech(build, eval_sets)
            speech = {
                "graph": key,
                "tuned_on": tuned[key].tuned_on if key in tuned else 0,
                "scales": asdict(read_scales(build, key)),
                "tests": {name: result.stats.model_dump() for name, result in heard.items()},
            }

    with stages.progress("Describing the sources"):
        weights = zip(first.sources, first.mixture.weights, strict=True)
        missing = sorted(build.lexicon().missing, key=lambda word: -first.frequencies.get(word, 0))
        report = {
            "locale": recipe.locale,
            "sources": {name: {"weight": w, **_source(pipeline, name)} for name, w in weights},
            "model": {
                "units": recipe.model.units,
                "words": len(first.encoder.vocabulary.ordinary_words),
                "ngrams": list(map(len, build.model().levels)),
                "unpruned_ngrams": count_ngrams_by_order(stages, first.mixture),
                "graph_megabytes": measure_graph_megabytes(build),
                "dev_sentences": len(corpus.dev),
                "rescoring": build.manifest["rescoring"],
            },
            "without_readings": {"count": len(missing), "words": missing[:_LISTED]},
            "perplexity": figures,
            "recognition": recognition,
            "speech": speech,
            "min_count": recipe.report.min_count,
        }
        _drop_unquotable(pipeline, report)
    return {"verdict": write_verdict(report)} | report | {"seconds": dict(stages.seconds)}


def _source(pipeline: Pipeline, name: str) -> Report:
    if not (source := pipeline.corpus.sources.get(name)):
        return {}
    tally = source.stats
    withheld = None
    if source.private:
        ngrams = pipeline.first_pass.withheld_ngrams[name]
        withheld = {"ngrams": ngrams, "words": pipeline.first_pass.withheld_words[name]}
    return {
        "records": tally.kept + tally.drops.total(),
        "kept": tally.kept,
        "dropped": dict(sorted(tally.drops.items())),
        "distinct": tally.distinct,
        "characters": tally.characters,
        "rules": dict(Counter(dict(sorted(tally.notes.items()))).most_common(_LISTED)),
        "withheld": withheld,
        **_describe_log(pipeline.stages, source, pipeline.recipe.report.min_count),
    }


def _describe_log(stages: StageCache, source: NormalizedSource, min_count: int) -> Report:
    """Return the "queries" and the "traffic" of a log. Other sources have neither."""
    if not source.log:
        return {"queries": None, "traffic": None}
    raw, source_normalizer = source.log

    def describe() -> Report:
        quotable = find_quotable_queries(raw, min_count)
        return {
            "queries": profile_queries(
                raw, source_normalizer, source.stats.occurrences[TRAIN], quotable
            ),
            "traffic": describe_traffic(stages, raw, source_normalizer, quotable),
        }

    return stages.cached_value(
        "profile", make_stage_key(["report"], source.stage.key, min_count), describe
    )


def _test_sets(pipeline: Pipeline) -> dict[str, list[str]]:
    """Each test set, and apart, its sentences that are in the training text and those that are new.

    With none, a little training text at least shows that the build works from end to end.
    """
    corpus = pipeline.corpus
    own = {n: text for n, text in corpus.sources.items() if not pipeline.recipe.sources[n].optional}
    if not corpus.tests:
        lines = []
        for text in own.values():
            lines += sample_occurrences(
                text.stage.data, TRAIN, text.stats.occurrences[TRAIN], _SAMPLED
            )
        return {TRAINING_SAMPLE: lines} if lines else {}
    seen = find_seen_in_training(pipeline.stages, own, corpus.tests)
    tests = {}
    for name, lines in corpus.tests.items():
        tests[name] = lines
        old, new = [line for line in lines if line in seen], [x for x in lines if x not in seen]
        if old and new:
            tests |= {f"{name}, seen": old, f"{name}, new": new}
    return tests


def _perplexities(build: BuildDir, lines: list[str]) -> Report:
    """The first pass's figures, and the comparable perplexity of each second-pass model."""
    units = build.processor.units
    first = score_text(build.model(), text := units.sentences(lines))
    rescorers = build.rescorers() if build.manifest["rescoring"] else []
    totals = {
        each.name: score_text(each.model, each.units.sentences(lines)).totals for each in rescorers
    }
    if len(rescorers) > 1:
        totals[" + ".join(totals)] = combine(
            [*totals.values()], [each.weight for each in rescorers]
        )
    own, *others = compute_comparable_perplexities([first.totals, *totals.values()], text)[0]
    unknown = Counter(t for line in lines for t in units.tokens(line) if t not in units.vocabulary)
    return first.tally().as_dict() | {
        "comparable": own,
        "rescoring": dict(zip(totals, others, strict=True)),
        "top_oovs": [{"word": word, "count": n} for word, n in unknown.most_common(_LISTED)],
    }


def _drop_unquotable(pipeline: Pipeline, report: Report) -> None:
    """Remove from the report's lists each row that quotes a rare word of private text."""
    decoded = [kind for test in report["recognition"]["tests"].values() for kind in test.values()]
    decoded += (report["speech"] or {"tests": {}})["tests"].values()
    lists = [report["without_readings"]["words"]]
    lists += (test["top_oovs"] for test in report["perplexity"].values())
    lists += (figures["confusions"] for figures in decoded)
    words = (word for rows in lists for row in rows for word in _quoted(row))
    hidden = find_unquotable_words(pipeline.stages, pipeline.corpus, words, report["min_count"])
    for rows in lists:
        rows[:] = [row for row in rows if hidden.isdisjoint(_quoted(row))]


def _quoted(row: str | Report) -> list[str]:
    """Return the words in a row of one of the report's lists."""
    cells = row.values() if isinstance(row, dict) else [row]
    return [cell for cell in cells if isinstance(cell, str)]
