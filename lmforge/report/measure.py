"""A build's figures, as the plain data of report.json."""

from collections import Counter

from lmforge.asr.eval_sets import Material
from lmforge.asr.evaluate import evaluate_recognition, evaluate_speech
from lmforge.builds.folder import Build
from lmforge.builds.graphs import graph_megabytes
from lmforge.engine.cache import Stages, stage_key
from lmforge.metrics.perplexity import comparable_perplexities, scored
from lmforge.ngram.mixing.sentence_level import combine
from lmforge.pipeline.prepare import Spoken, seen_in_training
from lmforge.pipeline.prune import ngram_counts
from lmforge.pipeline.runner import Steps
from lmforge.pipeline.text_table import TRAIN, sample
from lmforge.report.privacy import unquotable_words
from lmforge.report.query_profile import profile
from lmforge.report.schema import TRAINING_SAMPLE, Report
from lmforge.report.traffic import describe_traffic, quotable_queries
from lmforge.report.verdict import write_verdict

_SAMPLED = 200
_LISTED = 30


def measure_build(steps: Steps, material: Material, build: Build) -> Report:
    stages, recipe, prepared, first = steps.stages, steps.recipe, steps.prepared, steps.first_pass
    with stages.progress("Measuring perplexity"):
        tests = _test_sets(steps)
        figures = {name: _perplexities(build, lines) for name, lines in tests.items()}
        for name, (*each, exact) in first.mixture.perplexities.items():
            alone = dict(zip(first.sources, each, strict=True))
            figures[name] |= {"sources": alone, "exact": exact}
        for name, test in prepared.given_tests.items():
            figures[name]["dropped"] = dict(sorted(test.tally.drops.items()))
    with stages.progress("Decoding the test text"):
        documents, limit = material.documents, recipe.evaluate.decode
        recognition = evaluate_recognition(build, prepared.dev, tests, documents, limit)
    speech = None
    if recipe.evaluate.acoustic:
        with stages.progress("Recognising the speech sets"):
            speech = evaluate_speech(build, material)

    with stages.progress("Describing the sources"):
        weights = zip(first.sources, first.mixture.weights, strict=True)
        missing = sorted(build.lexicon().missing, key=lambda word: -first.frequencies.get(word, 0))
        report = {
            "locale": recipe.locale,
            "sources": {name: {"weight": w, **_source(steps, name)} for name, w in weights},
            "model": {
                "units": recipe.model.units,
                "words": len(first.units.vocabulary.ordinary_words),
                "ngrams": list(map(len, build.model().levels)),
                "unpruned_ngrams": ngram_counts(stages, first.mixture),
                "graph_megabytes": graph_megabytes(build),
                "dev_sentences": len(prepared.dev),
                "rescoring": build.manifest["rescoring"],
            },
            "without_readings": {"count": len(missing), "words": missing[:_LISTED]},
            "perplexity": figures,
            "recognition": recognition,
            "speech": speech,
            "min_count": recipe.report.min_count,
        }
        _drop_unquotable(steps, report)
    return {"verdict": write_verdict(report)} | report | {"seconds": dict(stages.seconds)}


def _source(steps: Steps, name: str) -> Report:
    if not (source := steps.prepared.sources.get(name)):
        return {}
    tally = source.tally
    withheld = None
    if source.private:
        ngrams = steps.first_pass.mixture.withheld[steps.first_pass.sources.index(name)]
        withheld = {"ngrams": ngrams, "words": steps.first_pass.withheld_words[name]}
    return {
        "records": tally.kept + tally.drops.total(),
        "kept": tally.kept,
        "dropped": dict(sorted(tally.drops.items())),
        "distinct": tally.distinct,
        "characters": tally.characters,
        "rules": dict(Counter(dict(sorted(tally.notes.items()))).most_common(_LISTED)),
        "withheld": withheld,
        **_describe_log(steps.stages, source, steps.recipe.report.min_count),
    }


def _describe_log(stages: Stages, source: Spoken, min_count: int) -> Report:
    """Return the "queries" and the "traffic" of a log. Other sources have neither."""
    if not source.log:
        return {"queries": None, "traffic": None}
    raw, speaker = source.log

    def describe() -> Report:
        quotable = quotable_queries(raw, min_count)
        return {
            "queries": profile(raw, speaker, source.tally.occurrences[TRAIN], quotable),
            "traffic": describe_traffic(stages, raw, speaker, quotable),
        }

    return stages.small("profile", stage_key(["report"], source.stage.key, min_count), describe)


def _test_sets(steps: Steps) -> dict[str, list[str]]:
    """Each test set, and apart, its sentences that are in the training text and those that are new.

    With none, a little training text at least shows that the build works from end to end.
    """
    prepared = steps.prepared
    own = {n: text for n, text in prepared.sources.items() if not steps.recipe.sources[n].optional}
    if not prepared.tests:
        lines = []
        for text in own.values():
            lines += sample(text.stage.data, TRAIN, text.tally.occurrences[TRAIN], _SAMPLED)
        return {TRAINING_SAMPLE: lines} if lines else {}
    seen = seen_in_training(steps.stages, own, prepared.tests)
    tests = {}
    for name, lines in prepared.tests.items():
        tests[name] = lines
        old, new = [line for line in lines if line in seen], [x for x in lines if x not in seen]
        if old and new:
            tests |= {f"{name}, seen": old, f"{name}, new": new}
    return tests


def _perplexities(build: Build, lines: list[str]) -> Report:
    """The first pass's figures, and the comparable perplexity of each second-pass model."""
    units = build.processor.units
    first = scored(build.model(), text := units.sentences(lines))
    scorers = build.scorers() if build.manifest["rescoring"] else []
    totals = {each.name: scored(each.model, each.units.sentences(lines)).totals for each in scorers}
    if len(scorers) > 1:
        totals[" + ".join(totals)] = combine([*totals.values()], [each.weight for each in scorers])
    own, *others = comparable_perplexities([first.totals, *totals.values()], text)[0]
    unknown = Counter(t for line in lines for t in units.tokens(line) if t not in units.vocabulary)
    return first.tally().as_dict() | {
        "comparable": own,
        "rescoring": dict(zip(totals, others, strict=True)),
        "top_oovs": [{"word": word, "count": n} for word, n in unknown.most_common(_LISTED)],
    }


def _drop_unquotable(steps: Steps, report: Report) -> None:
    """Remove from the report's lists each row that quotes a rare word of private text."""
    decoded = [kind for test in report["recognition"]["tests"].values() for kind in test.values()]
    decoded += (report["speech"] or {"tests": {}})["tests"].values()
    lists = [report["without_readings"]["words"]]
    lists += (test["top_oovs"] for test in report["perplexity"].values())
    lists += (figures["confusions"] for figures in decoded)
    words = (word for rows in lists for row in rows for word in _quoted(row))
    hidden = unquotable_words(steps.stages, steps.prepared, words, report["min_count"])
    for rows in lists:
        rows[:] = [row for row in rows if hidden.isdisjoint(_quoted(row))]


def _quoted(row: str | Report) -> list[str]:
    """Return the words in a row of one of the report's lists."""
    cells = row.values() if isinstance(row, dict) else [row]
    return [cell for cell in cells if isinstance(cell, str)]
