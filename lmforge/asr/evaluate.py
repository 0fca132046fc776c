"""Measure a build from end to end: tune on the dev set, then decode the test text or speech."""

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from lmforge.acoustic.inference import ClipPosteriors, SegmentPosteriors
from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.recognizer import open_decoder, open_unigram_decoder
from lmforge.asr.text_input import MAX_SPOKEN_LENGTH, SyllableDecoder
from lmforge.asr.tune import Utterances, tune
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED, TYPED, get_default_scales, write_scales
from lmforge.decode.columns import ColumnMap
from lmforge.decode.decoder import Decoder
from lmforge.decode.emissions import Emissions
from lmforge.decode.nbest import RESCORERS
from lmforge.decode.scales import Scales
from lmforge.graph.tokens.inventory import get_graph_name
from lmforge.metrics.error_rate import (
    Metrics,
    Pairing,
    Terms,
    compute_error_metrics,
    compute_error_rate,
    compute_paired_difference,
    keep_pair,
)
from lmforge.metrics.readings import ReadingMatcher
from lmforge.metrics.transcripts import get_term_marker, normalize_for_scoring
from lmforge.metrics.webscore import Bm25Index, compute_webscore

MAX_DEV_TEXTS = 500  # enough for half a dozen scales


class DecodeResult(NamedTuple):
    """What became of one utterance. Where no path was found, the text is empty."""

    first_pass: str
    ranked: list[str]
    best_per_rescorer: dict[str, str]  # when one second-pass model takes the scale of them all
    seconds: float


def evaluate_recognition(
    build: BuildDir,
    dev: Sequence[str],
    tests: Mapping[str, Sequence[str]],
    documents: Iterable[str] | None = None,
    limit: int = 1000,
) -> Metrics:
    """Texts are in spoken form, and at most `limit` of each set are used.

    The scales are kept in the build. The result has "scales" and "tests", where each test set has
    the figures of `summarize_results` under "typed" and "simulated", with "webscore" if there are
    documents. "typed" also has "unigram_error_rate", from the model's unigrams alone.
    """
    dev = sample_texts(list(set(dev)), min(limit, MAX_DEV_TEXTS))
    tests = {name: some for name, texts in tests.items() if (some := sample_texts(texts, limit))}
    if not dev and not tests:
        return {"tuned_on": 0, "scales": {}, "tests": {}}
    syllables, terms = SyllableDecoder(build), get_term_marker(build.locale)
    decoder, distinct = syllables.decoder, sorted(set().union(*tests.values()))

    scales = {kind: get_default_scales(kind) for kind in (TYPED, SIMULATED)}
    figures: dict[str, Metrics] = {name: {} for name in tests}
    best: dict[tuple[str, str], list[str]] = {}
    for kind in scales:
        if dev:
            scales[kind] = tune(decoder, syllables.utterances(dev, kind), scales[kind])
            write_scales(build, kind, scales[kind])
        decoded = decode_all(decoder, scales[kind], syllables.emissions(distinct, kind))
        results = dict(zip(distinct, decoded, strict=True))
        for name, texts in tests.items():
            found = summarize_results(texts, [results[text] for text in texts], terms)
            figures[name][kind] = {"simulated": kind == SIMULATED, **found}
            best[name, kind] = [results[text].ranked[0] for text in texts]

    plain = dict(zip(distinct, _by_unigrams(build, syllables, distinct), strict=True))
    for name, texts in tests.items():
        figures[name][TYPED]["unigram_error_rate"] = compute_error_rate(
            texts, [plain[t] for t in texts]
        )

    if documents is not None and tests:
        queries = [text for texts in (*tests.values(), *best.values()) for text in texts]
        index = Bm25Index(documents, queries)
        for (name, kind), hypotheses in best.items():
            figures[name][kind]["webscore"] = compute_webscore(index, tests[name], hypotheses)
    tuned = {kind: asdict(each) for kind, each in scales.items()}
    return {"tuned_on": len(dev), "scales": tuned, "tests": figures}


def sample_texts(texts: Sequence[str], limit: int) -> list[str]:
    """A seeded choice that does not depend on the texts' order. Long texts are left out."""
    usable = sorted(text for text in texts if 0 < len(text) <= MAX_SPOKEN_LENGTH)
    chosen = np.random.default_rng(0).permutation(len(usable))[:limit]
    return [usable[place] for place in chosen]


def decode_all(
    decoder: Decoder, scales: Scales, utterances: Iterable[Emissions]
) -> Iterator[DecodeResult]:
    nothing = {rescorer.name: 0.0 for rescorer in decoder.rescorers}
    whole = scales.second_pass(decoder.rescorers)[RESCORERS:].sum()
    each = {name: replace(scales, model_scales=nothing | {name: whole}) for name in nothing}
    for number, emissions in enumerate(utterances):
        if number == 0:  # the first call loads the kernels and the word lists
            decoder.candidates(emissions, scales)
        start = time.perf_counter()
        found = decoder.candidates(emissions, scales)
        ranked = [hypothesis.text for hypothesis in decoder.rank(found, scales)]
        seconds = time.perf_counter() - start
        if ranked:
            best_per_rescorer = {
                name: decoder.rank(found, only)[0].text for name, only in each.items()
            }
            yield DecodeResult(found.texts[0], ranked, best_per_rescorer, seconds)
        else:
            yield DecodeResult("", [""], dict.fromkeys(each, ""), seconds)


def summarize_results(
    references: Sequence[str],
    results: Sequence[DecodeResult],
    terms: Terms | None,
    pairing: Pairing = keep_pair,
) -> Metrics:
    """The `compute_error_metrics`, with the latency and what the second pass added."""
    first, best = [h.first_pass for h in results], [h.ranked[0] for h in results]
    median, slow = 1000 * np.percentile([h.seconds for h in results], (50, 95))
    return {
        **compute_error_metrics(references, [h.ranked for h in results], terms, pairing=pairing),
        "first_pass_error_rate": compute_error_rate(references, first, pairing=pairing),
        "rescoring": compute_paired_difference(references, first, best, pairing=pairing),
        "each_model_alone": {
            name: compute_error_rate(
                references, [h.best_per_rescorer[name] for h in results], pairing=pairing
            )
            for name in results[0].best_per_rescorer
        },
        "latency_ms": {"median": round(float(median), 2), "p95": round(float(slow), 2)},
    }


def _by_unigrams(
    build: BuildDir, syllables: SyllableDecoder, texts: Sequence[str]
) -> Iterator[str]:
    decoder = open_unigram_decoder(build, syllables.phones)
    for emissions in syllables.emissions(texts, TYPED):
        yield "".join(decoder.candidates(emissions, get_default_scales(TYPED), depth=1).texts)


def evaluate_speech(build: BuildDir, eval_sets: EvalSets) -> Metrics:
    """Tune the decoder on the dev clips, store its scales in the build, and score the test clips.

    Returns:
        The graph's name, the scales, and "tests". Each test set has the metrics of
        `summarize_results`, the real-time factor on one core, and "webscore" if there are
        documents.
    """
    column_map = eval_sets.column_map
    key = get_graph_name(column_map.inventory)
    decoder = open_decoder(build, column_map.inventory)
    scales = get_default_scales(key)
    dev = drop_unreadable(eval_sets.dev)
    if dev:
        scales = tune(decoder, pair_utterances(build, column_map, dev), scales)
        write_scales(build, key, scales)

    pairing = ReadingMatcher(build.processor.normalizer).match
    tests = {}
    pairs = {}
    for name, every in eval_sets.tests.items():
        sounds = drop_unreadable(every)
        refs = [sound.clip.text or "" for sound in sounds]
        results = decode_clips(decoder, scales, column_map, sounds)
        seconds = sum(sound.seconds for sound in sounds)
        work = sum(sound.cpu_seconds for sound in sounds) + sum(each.seconds for each in results)
        tests[name] = summarize_results(refs, results, get_term_marker(build.locale), pairing) | {
            "unreadable": len(every) - len(sounds),
            "audio_seconds": round(seconds, 1),
            "real_time_factor": round(work / seconds, 4) if seconds else None,
        }
        spoken = [pairing(text, each.ranked[0]) for text, each in zip(refs, results, strict=True)]
        pairs[name] = [ref for ref, _ in spoken], [hyp for _, hyp in spoken]
    if eval_sets.documents and pairs:
        queries = (text for pair in pairs.values() for texts in pair for text in texts)
        index = Bm25Index(eval_sets.documents, queries)
        for name, pair in pairs.items():
            tests[name]["webscore"] = compute_webscore(index, *pair)
    return {"graph": key, "tuned_on": len(dev), "scales": asdict(scales), "tests": tests}


def drop_unreadable(sounds: Sequence[ClipPosteriors]) -> list[ClipPosteriors]:
    """Return the clips that could be read, with a warning for each other one."""
    for sound in sounds:
        if sound.error:
            warnings.warn(f"a clip is left out. {sound.error}", stacklevel=2)
    return [sound for sound in sounds if not sound.error]


def normalize_references(build: BuildDir, sounds: Sequence[ClipPosteriors]) -> list[str]:
    """Return each clip's transcript in its usual spoken form."""
    return [
        normalize_for_scoring(sound.clip.text or "", build.processor.normalizer) for sound in sounds
    ]


def pair_utterances(
    build: BuildDir, column_map: ColumnMap, sounds: Sequence[ClipPosteriors]
) -> Utterances:
    """Return the clips' frames and references, as the tuner takes them."""
    refs = normalize_references(build, sounds)
    return lambda: zip((_clip_emissions(sound, column_map) for sound in sounds), refs, strict=True)


def decode_clips(
    decoder: Decoder, scales: Scales, column_map: ColumnMap, sounds: Sequence[ClipPosteriors]
) -> list[DecodeResult]:
    """Return the result of decoding each clip."""
    return list(
        decode_all(decoder, scales, (_clip_emissions(sound, column_map) for sound in sounds))
    )


def _clip_emissions(sound: ClipPosteriors, column_map: ColumnMap) -> Emissions:
    """Return the frames of a clip that is short enough to be one part. A silent one has none."""
    [part] = sound.segments or [
        SegmentPosteriors(np.empty((0, len(column_map.names)), np.float16), np.zeros(1))
    ]
    return part.emissions(column_map)
