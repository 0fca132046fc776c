"""A build's figures, as the plain data of report.json."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from lmforge.evaluate.combination import combine
from lmforge.evaluate.perplexity import comparable_perplexities, scored
from lmforge.evaluate.transcripts import scoring_form
from lmforge.pipeline.folder import Build
from lmforge.pipeline.graphs import graph_megabytes
from lmforge.pipeline.preparing import Prepared, seen_in_training
from lmforge.pipeline.profile import profile
from lmforge.pipeline.pruning import ngram_counts
from lmforge.pipeline.quoting import rare_words
from lmforge.pipeline.recognition import evaluate_recognition
from lmforge.pipeline.speech import evaluate_speech
from lmforge.pipeline.stages import Stages
from lmforge.pipeline.steps import Steps
from lmforge.pipeline.texts import TRAIN, sample

Report = dict[str, Any]

TRAINING_SAMPLE = "training sample"
RARE_WORD = "(a rare word)"
_SAMPLED = 200
_LISTED = 30


def measure_build(steps: Steps, build: Build) -> Report:
    stages, recipe, prepared, first = steps.stages, steps.recipe, steps.prepared, steps.first_pass
    with stages.progress("Measuring perplexity"):
        tests = _test_sets(stages, prepared)
        figures = {name: _perplexities(build, lines) for name, lines in tests.items()}
        for name, (*each, exact) in first.mixture.perplexities.items():
            alone = dict(zip(first.sources, each, strict=True))
            figures[name] |= {"sources": alone, "exact": exact}
        for name, drops in prepared.test_drops.items():
            figures[name]["dropped"] = dict(sorted(drops.items()))
    with stages.progress("Decoding the test text"):
        documents, limit = steps.material.documents, recipe.evaluate.decode
        recognition = evaluate_recognition(build, prepared.dev, tests, documents, limit)
    speech = None
    if recipe.evaluate.acoustic:
        with stages.progress("Recognising the speech sets"):
            speech = evaluate_speech(build, steps.material)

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
        _hide_rare_words(steps, report)
    return report | {"seconds": dict(stages.seconds)}


def _source(steps: Steps, name: str) -> Report:
    if not (source := steps.prepared.sources.get(name)):
        return {}
    tally, least = source.tally, steps.recipe.report.min_count
    return {
        "records": tally.kept + tally.drops.total(),
        "kept": tally.kept,
        "dropped": dict(sorted(tally.drops.items())),
        "distinct": tally.distinct,
        "characters": tally.characters,
        "rules": dict(Counter(dict(sorted(tally.notes.items()))).most_common(_LISTED)),
        "queries": source.log
        and profile(steps.stages, *source.log, tally.occurrences[TRAIN], least),
    }


def _test_sets(stages: Stages, prepared: Prepared) -> dict[str, list[str]]:
    """Each test set, and apart, its sentences that are in the training text and those that are new.

    With none, a little training text at least shows that the build works from end to end.
    """
    if not prepared.tests:
        texts = [(each.stage.data, each.tally.occurrences) for each in prepared.sources.values()]
        lines = [
            line for data, seen in texts for line in sample(data, TRAIN, seen[TRAIN], _SAMPLED)
        ]
        return {TRAINING_SAMPLE: lines} if lines else {}
    seen, tests = seen_in_training(stages, prepared), {}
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


def _hide_rare_words(steps: Steps, report: Report) -> None:
    cells, prepared = list(_quoted(report)), steps.prepared
    given = [line for name in prepared.test_drops for line in prepared.tests[name]]
    given += (scoring_form(text, prepared.normalizer) for text in steps.material.transcripts)
    words = (holder[key] for holder, key in cells)
    rare = rare_words(steps.stages, prepared, words, given, report["min_count"])
    for holder, key in cells:
        if holder[key] in rare:
            holder[key] = RARE_WORD


def _quoted(report: Report) -> Iterator[tuple[Any, str | int]]:
    """Where the report holds a word: a list or a table, and the place in it."""
    missing = report["without_readings"]["words"]
    yield from ((missing, place) for place in range(len(missing)))
    yield from ((oov, "word") for test in report["perplexity"].values() for oov in test["top_oovs"])
    decoded = [kind for test in report["recognition"]["tests"].values() for kind in test.values()]
    for figures in (*decoded, *(report["speech"] or {"tests": {}})["tests"].values()):
        for confusion in figures["confusions"]:
            yield from ((confusion, "reference"), (confusion, "hypothesis"))
