"""Measure a finished and tuned build. Nothing here changes the build."""

from collections import Counter
from collections.abc import Mapping

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate_build import evaluate_speech, evaluate_text
from lmforge.builds.folder import BuildDir
from lmforge.builds.graphs import measure_graph_megabytes
from lmforge.builds.perplexity import score_with_build
from lmforge.builds.scales import SIMULATED, TYPED, read_scales
from lmforge.core.quoted import Quoted
from lmforge.metrics.perplexity import compute_comparable_perplexities
from lmforge.pipeline.prepare import find_seen_in_training
from lmforge.pipeline.prune import count_ngrams_by_order
from lmforge.pipeline.runner import Pipeline
from lmforge.pipeline.text_table import TRAIN, sample_occurrences
from lmforge.report.privacy import find_quoted, find_unquotable_words, remove_quotations
from lmforge.report.schema import (
    NEW_PART,
    SEEN_PART,
    TRAINING_SAMPLE,
    ModelReport,
    NamesReport,
    OovCount,
    PerplexityReport,
    Report,
    SourceReport,
    SpeechReport,
    TextRecognitionReport,
    TextTestReport,
    WordsWithoutReadings,
)
from lmforge.report.verdict import make_verdict

# Each source's part of the training sample. Prose would otherwise outweigh a log many times over.
_MIN_SAMPLED = 20  # sentences
_MAX_SAMPLED = 200
_MAX_SAMPLED_CHARACTERS = 2_000
_MAX_LISTED = 30  # rows of each list of words


def measure_build(
    pipeline: Pipeline,
    eval_sets: EvalSets,
    build: BuildDir,
    sources: dict[str, SourceReport],
    tuned_on: Mapping[str, int],
    names: NamesReport | None = None,
) -> Report:
    """Return a build's report, which quotes nothing that too few people typed.

    Args:
        pipeline: The pipeline that made the build.
        eval_sets: The recipe's documents and speech.
        build: The build, with its scales.
        sources: What `describe_sources` gave.
        tuned_on: For each key of the scales, the number of utterances that they were tuned on.
        names: What the check of the listed names found, if there are any.
    """
    stages = pipeline.stages
    recipe = pipeline.recipe
    with stages.progress("Measuring perplexity"):
        tests = _make_test_sets(pipeline)
        perplexity = _measure_perplexities(pipeline, build, tests)
    with stages.progress("Decoding the test text"):
        recognition = _recognize_text(build, tests, eval_sets, tuned_on)
    speech = None
    if recipe.evaluate.acoustic:
        with stages.progress("Recognising the speech sets"):
            speech = _recognize_speech(build, eval_sets, tuned_on)

    with stages.progress("Writing the report"):
        report = Report(
            locale=recipe.locale,
            sources=sources,
            model=_describe_model(pipeline, build),
            without_readings=_list_words_without_readings(pipeline, build),
            names=names,
            perplexity=perplexity,
            recognition=recognition,
            speech=speech,
            min_count=recipe.report.min_count,
        )
        quoted = find_quoted(report)
        hidden = find_unquotable_words(stages, pipeline.corpus, quoted, report.min_count)
        remove_quotations(report, hidden)
    report.verdict = make_verdict(report)
    report.seconds = dict(stages.seconds)
    return report


def _make_test_sets(pipeline: Pipeline) -> dict[str, list[str]]:
    """Return each test set, and apart, its sentences that are in the training text or are new.

    With no test set, a sample of the training text at least shows that the build works.
    """
    corpus = pipeline.corpus
    own_sources = {
        name: source
        for name, source in corpus.sources.items()
        if not pipeline.recipe.sources[name].optional
    }
    if not corpus.tests:
        sample = []
        for source in own_sources.values():
            occurrences = source.stats.occurrences[TRAIN]
            mean_length = source.stats.weighted_chars / occurrences
            size = min(
                _MAX_SAMPLED, max(_MIN_SAMPLED, round(_MAX_SAMPLED_CHARACTERS / mean_length))
            )
            sample += sample_occurrences(source.stage.data, TRAIN, occurrences, size)
        for grammar in corpus.grammars.values():
            sample += grammar.sample(_MAX_SAMPLED)
        return {TRAINING_SAMPLE: sample} if sample else {}

    in_training = find_seen_in_training(pipeline.stages, own_sources, corpus.tests)
    tests = {}
    for name, lines in corpus.tests.items():
        tests[name] = lines
        seen = [line for line in lines if line in in_training]
        new = [line for line in lines if line not in in_training]
        if seen and new:
            tests[name + SEEN_PART] = seen
            tests[name + NEW_PART] = new
    return tests


def _measure_perplexities(
    pipeline: Pipeline, build: BuildDir, tests: Mapping[str, list[str]]
) -> dict[str, PerplexityReport]:
    reports = {name: _measure_perplexity(build, lines) for name, lines in tests.items()}
    first_pass = pipeline.first_pass
    for name, (*alone, exact) in first_pass.mixture.perplexities.items():
        reports[name].sources = dict(zip(first_pass.sources, alone, strict=True))
        reports[name].exact = exact
    for name, test in pipeline.corpus.given_tests.items():
        reports[name].dropped = dict(sorted(test.stats.drops.items()))
    return reports


def _measure_perplexity(build: BuildDir, lines: list[str]) -> PerplexityReport:
    scores = score_with_build(build, lines)
    first_pass = scores.first_pass
    totals = [first_pass.totals, *scores.second_pass.values()]
    (comparable, *rescoring), _ = compute_comparable_perplexities(totals, scores.text)
    words = first_pass.text.vocabulary.words
    oovs = Counter(words[word] for word in first_pass.text.ids[first_pass.unknown])
    return PerplexityReport(
        **first_pass.tally().as_dict(),
        comparable=comparable,
        rescoring=dict(zip(scores.second_pass, rescoring, strict=True)),
        top_oovs=[OovCount(word=Quoted(w), count=n) for w, n in oovs.most_common(_MAX_LISTED)],
    )


def _recognize_text(
    build: BuildDir,
    tests: Mapping[str, list[str]],
    eval_sets: EvalSets,
    tuned_on: Mapping[str, int],
) -> TextRecognitionReport:
    results = evaluate_text(build, tests, eval_sets.documents, eval_sets.settings.decode)
    return TextRecognitionReport(
        tuned_on=tuned_on.get(TYPED, 0),
        scales={key: read_scales(build, key) for key in (TYPED, SIMULATED)},
        tests={
            name: TextTestReport(typed=by_input[TYPED].stats, simulated=by_input[SIMULATED].stats)
            for name, by_input in results.items()
        },
    )


def _recognize_speech(
    build: BuildDir, eval_sets: EvalSets, tuned_on: Mapping[str, int]
) -> SpeechReport:
    key = eval_sets.scales_key
    return SpeechReport(
        graph=key,
        tuned_on=tuned_on.get(key, 0),
        scales=read_scales(build, key),
        tests={name: result.stats for name, result in evaluate_speech(build, eval_sets).items()},
    )


def _describe_model(pipeline: Pipeline, build: BuildDir) -> ModelReport:
    model = build.model()
    mixture = pipeline.first_pass.mixture
    return ModelReport(
        units=build.manifest.units,
        words=len(model.vocabulary.ordinary_words),
        ngrams=[len(level) for level in model.levels],
        unpruned_ngrams=count_ngrams_by_order(pipeline.stages, mixture),
        graph_megabytes=measure_graph_megabytes(build),
        dev_sentences=len(pipeline.corpus.dev),
        interpolation_power=mixture.power,
        rescoring=build.manifest.rescoring,
    )


def _list_words_without_readings(pipeline: Pipeline, build: BuildDir) -> WordsWithoutReadings:
    frequencies = pipeline.first_pass.frequencies
    words = sorted(build.lexicon().missing, key=lambda word: -frequencies.get(word, 0))
    return WordsWithoutReadings(count=len(words), words=list(map(Quoted, words[:_MAX_LISTED])))
