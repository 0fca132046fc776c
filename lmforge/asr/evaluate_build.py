"""Tune and evaluate a build on its recipe's text and speech. Nothing here writes scales."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate import EvalResult, evaluate
from lmforge.asr.loading import make_unigram_decoder
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.text_input import load_text_recognizers, make_text_set
from lmforge.asr.tune import tune
from lmforge.asr.utterances import (
    MAX_DEV_UTTERANCES,
    Utterance,
    UtteranceSet,
    make_speech_set,
    sample_texts,
)
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED, TYPED, get_default_scales
from lmforge.core.forks import map_in_forks
from lmforge.decode.decoder import Decoder
from lmforge.decode.scales import Scales
from lmforge.metrics.error_rate import compute_error_rate
from lmforge.metrics.stats import SpeechStats, TextStats


class TunedScales(NamedTuple):
    """The scales for one kind of input, and the number of utterances that they were fitted to."""

    scales: Scales
    tuned_on: int


def tune_build(
    build: BuildDir, dev_texts: Sequence[str], eval_sets: EvalSets
) -> dict[str, TunedScales]:
    """Fit a build's scales for each kind of input that has dev data.

    Args:
        build: The build.
        dev_texts: Sentences in spoken form, for TYPED and SIMULATED input.
        eval_sets: The recipe's acoustic model and dev clips, if it has them.

    Returns:
        The scales, under the keys that the build should store them with.
    """
    jobs = []
    texts = sample_texts(list(set(dev_texts)), MAX_DEV_UTTERANCES)
    if texts:
        for recognizer in load_text_recognizers(build).values():
            jobs.append((recognizer, make_text_set(recognizer, texts)))
    if eval_sets.settings.acoustic and eval_sets.dev:
        recognizer = Recognizer.load(build, acoustic=eval_sets.acoustic)
        dev = make_speech_set(eval_sets.dev, recognizer)
        jobs.append((recognizer, dev))
    return {
        recognizer.scales_key: TunedScales(tune(recognizer, dev).scales, len(dev.utterances))
        for recognizer, dev in jobs
    }


def evaluate_text(
    build: BuildDir,
    tests: Mapping[str, Sequence[str]],
    documents: Sequence[str] | None = None,
    limit: int = 1000,
    kinds: Sequence[str] = (TYPED, SIMULATED),
    baseline: bool = True,
) -> dict[str, dict[str, EvalResult[TextStats]]]:
    """Evaluate a build, with its stored scales, on text that is turned into its input.

    Args:
        build: The build.
        tests: Sentences in spoken form, by the name of their test set.
        documents: A collection to search, for WebScore.
        limit: The most sentences to decode from each set.
        kinds: The kinds of input to make of them.
        baseline: Whether to decode typed syllables with the model's unigrams too.

    Returns:
        For each test set that has a sentence to decode, the result for each kind of input.
    """
    samples = {name: sample_texts(texts, limit) for name, texts in tests.items()}
    samples = {name: texts for name, texts in samples.items() if texts}
    if not samples:
        return {}
    recognizers = load_text_recognizers(build)
    results: dict[str, dict[str, EvalResult[TextStats]]] = {name: {} for name in samples}
    for kind in kinds:
        recognizer = recognizers[kind]
        sets = {name: make_text_set(recognizer, texts) for name, texts in samples.items()}
        has_baseline = baseline and kind == TYPED
        unigram_rates = _measure_unigrams(build, recognizer, sets) if has_baseline else {}
        for name, result in evaluate(recognizer, sets, documents, build.denormalizer).items():
            stats = TextStats(
                **dict(result.stats),
                simulated=kind == SIMULATED,
                unigram_error_rate=unigram_rates.get(name),
            )
            results[name][kind] = result.with_stats(stats)
    return results


def evaluate_speech(build: BuildDir, eval_sets: EvalSets) -> dict[str, EvalResult[SpeechStats]]:
    """Evaluate a build, with its stored scales, on each of its recipe's sets of test clips."""
    recognizer = Recognizer.load(build, acoustic=eval_sets.acoustic)
    sets = {name: make_speech_set(clips, recognizer) for name, clips in eval_sets.tests.items()}
    results = {}
    for name, result in evaluate(recognizer, sets, eval_sets.documents, build.denormalizer).items():
        clips = eval_sets.tests[name]
        audio_seconds = sum(clip.seconds for clip in clips)
        work_seconds = sum(clip.cpu_seconds for clip in clips) + result.seconds
        stats = SpeechStats(
            **dict(result.stats),
            unreadable=len(clips) - result.stats.utterances,
            audio_seconds=round(audio_seconds, 1),
            real_time_factor=round(work_seconds / audio_seconds, 4) if audio_seconds else None,
        )
        results[name] = result.with_stats(stats)
    return results


def _measure_unigrams(
    build: BuildDir, recognizer: Recognizer, tests: Mapping[str, UtteranceSet]
) -> dict[str, float | None]:
    """Return each set's error rate from typed syllables, with only the model's unigrams."""
    decoder: Decoder[Any] = make_unigram_decoder(recognizer.ctc_decoder, build.model())
    scales = get_default_scales(TYPED)

    def decode(utterance: Utterance) -> str:
        return next(iter(decoder.search(utterance.prepare(), scales, depth=1)), "")

    distinct = {each.reference: each for test in tests.values() for each in test.utterances}
    best = dict(zip(distinct, map_in_forks(decode, list(distinct.values())), strict=True))
    return {
        name: compute_error_rate(test.references, [best[text] for text in test.references])
        for name, test in tests.items()
    }
