"""A build's figures, as the plain data of report.json."""

from collections import Counter
from typing import Any

from lmforge.evaluate.combination import combine
from lmforge.evaluate.perplexity import comparable_perplexities, measure, scored
from lmforge.pipeline.documents import read_documents
from lmforge.pipeline.folder import Build
from lmforge.pipeline.modelling import Modelled
from lmforge.pipeline.preparing import Prepared, seen_in_training
from lmforge.pipeline.pruning import ngram_counts
from lmforge.pipeline.recipe import Recipe
from lmforge.pipeline.recognition import evaluate_recognition
from lmforge.pipeline.stages import Stages
from lmforge.pipeline.texts import TRAIN, sample

Report = dict[str, Any]

TRAINING_SAMPLE = "training sample"
_SAMPLED = 200


def measure_build(
    stages: Stages, recipe: Recipe, prepared: Prepared, first: Modelled, build: Build
) -> Report:
    with stages.progress("Measuring perplexity"):
        tests = _test_sets(stages, prepared)
        figures = {name: _perplexities(build, lines) for name, lines in tests.items()}
        for name, (*each, exact) in first.mixture.perplexities.items():
            figures[name] |= {
                "sources": dict(zip(first.sources, each, strict=True)),
                "exact": exact,
            }
        for name, drops in prepared.test_drops.items():
            figures[name]["dropped"] = dict(sorted(drops.items()))
    with stages.progress("Decoding the test text"):
        path = recipe.evaluate.documents
        documents = read_documents(path, build.locale) if path else None
        limit = recipe.evaluate.decode
        recognition = evaluate_recognition(build, prepared.dev, tests, documents, limit)
    weights = dict(zip(first.sources, first.mixture.weights, strict=True))
    return {
        "sources": {name: _source(prepared, name, weights[name]) for name in first.sources},
        "model": {
            "units": recipe.model.units,
            "words": len(first.units.vocabulary.ordinary_words),
            "ngrams": list(map(len, build.model().levels)),
            "unpruned_ngrams": ngram_counts(stages, first.mixture),
            "dev_sentences": len(prepared.dev),
            "rescoring": build.manifest["rescoring"],
        },
        "words_without_readings": len(build.lexicon().missing),
        "perplexity": figures,
        "recognition": recognition,
    }


def _source(prepared: Prepared, name: str, weight: float) -> Report:
    if name not in prepared.sources:
        return {"weight": weight}
    tally = prepared.sources[name].tally
    return {
        "weight": weight,
        "records": tally.kept + tally.drops.total(),
        "kept": tally.kept,
        "dropped": dict(sorted(tally.drops.items())),
        "distinct": tally.distinct,
        "characters": tally.characters,
        "notes": dict(Counter(dict(sorted(tally.notes.items()))).most_common()),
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
    text = build.processor.units.sentences(lines)
    scorers = build.scorers() if build.manifest["rescoring"] else []
    totals = {each.name: scored(each.model, each.units.sentences(lines)).totals for each in scorers}
    if len(scorers) > 1:
        totals[" + ".join(totals)] = combine([*totals.values()], [each.weight for each in scorers])
    comparable = comparable_perplexities(list(totals.values()), text)[0] if totals else []
    return measure(build.model(), text).as_dict() | {
        "rescoring": dict(zip(totals, comparable, strict=True))
    }
