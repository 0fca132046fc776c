"""Measure a build from end to end: tune on the dev set, then decode the test text or speech."""

import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from lmforge.acoustic.inference import Part, Sound
from lmforge.asr.eval_sets import Material
from lmforge.asr.recognizer import open_decoder, unigram_decoder
from lmforge.asr.text_input import MAX_SPOKEN, SyllableDecoder
from lmforge.asr.tune import Utterances, tune
from lmforge.builds.folder import Build
from lmforge.builds.scales import SIMULATED, TYPED, default_scales, write_scales
from lmforge.decode.columns import Layout
from lmforge.decode.decoder import Decoder
from lmforge.decode.emissions import Frames
from lmforge.decode.nbest import SCORERS
from lmforge.decode.scales import Scales
from lmforge.graph.tokens.inventory import graph_name
from lmforge.metrics.error_rate import (
    Figures,
    Pairing,
    Terms,
    error_figures,
    error_rate,
    keep_pair,
    paired_difference,
)
from lmforge.metrics.readings import ReadingMatcher
from lmforge.metrics.transcripts import scoring_form, terms_of
from lmforge.metrics.webscore import Collection, webscore

DEV_LIMIT = 500  # enough for half a dozen scales


class Heard(NamedTuple):
    """What became of one utterance. Where no path was found, the text is empty."""

    first_pass: str
    ranked: list[str]
    alone: dict[str, str]  # when one second-pass model takes the scale of them all
    seconds: float


def evaluate_recognition(
    build: Build,
    dev: Sequence[str],
    tests: Mapping[str, Sequence[str]],
    documents: Iterable[str] | None = None,
    limit: int = 1000,
) -> Figures:
    """Texts are in spoken form, and at most `limit` of each set are used.

    The scales are kept in the build. The result has "scales" and "tests", where each test set has
    the figures of `summarise` under "typed" and "simulated", with "webscore" if there are
    documents. "typed" also has "unigram_error_rate", from the model's unigrams alone.
    """
    dev = sample(list(set(dev)), min(limit, DEV_LIMIT))
    tests = {name: some for name, texts in tests.items() if (some := sample(texts, limit))}
    if not dev and not tests:
        return {"tuned_on": 0, "scales": {}, "tests": {}}
    syllables, terms = SyllableDecoder(build), terms_of(build.locale)
    decoder, distinct = syllables.decoder, sorted(set().union(*tests.values()))

    scales = {kind: default_scales(kind) for kind in (TYPED, SIMULATED)}
    figures: dict[str, Figures] = {name: {} for name in tests}
    best: dict[tuple[str, str], list[str]] = {}
    for kind in scales:
        if dev:
            scales[kind] = tune(decoder, syllables.utterances(dev, kind), scales[kind])
            write_scales(build, kind, scales[kind])
        decoded = recognise(decoder, scales[kind], syllables.frames(distinct, kind))
        heard = dict(zip(distinct, decoded, strict=True))
        for name, texts in tests.items():
            found = summarise(texts, [heard[text] for text in texts], terms)
            figures[name][kind] = {"simulated": kind == SIMULATED, **found}
            best[name, kind] = [heard[text].ranked[0] for text in texts]

    plain = dict(zip(distinct, _by_unigrams(build, syllables, distinct), strict=True))
    for name, texts in tests.items():
        figures[name][TYPED]["unigram_error_rate"] = error_rate(texts, [plain[t] for t in texts])

    if documents is not None and tests:
        queries = [text for texts in (*tests.values(), *best.values()) for text in texts]
        collection = Collection(documents, queries)
        for (name, kind), hypotheses in best.items():
            figures[name][kind]["webscore"] = webscore(collection, tests[name], hypotheses)
    tuned = {kind: asdict(each) for kind, each in scales.items()}
    return {"tuned_on": len(dev), "scales": tuned, "tests": figures}


def sample(texts: Sequence[str], limit: int) -> list[str]:
    """A seeded choice that does not depend on the texts' order. Long texts are left out."""
    usable = sorted(text for text in texts if 0 < len(text) <= MAX_SPOKEN)
    chosen = np.random.default_rng(0).permutation(len(usable))[:limit]
    return [usable[place] for place in chosen]


def recognise(decoder: Decoder, scales: Scales, utterances: Iterable[Frames]) -> Iterator[Heard]:
    nothing = {scorer.name: 0.0 for scorer in decoder.scorers}
    whole = scales.second_pass(decoder.scorers)[SCORERS:].sum()
    each = {name: replace(scales, model_scales=nothing | {name: whole}) for name in nothing}
    for number, frames in enumerate(utterances):
        if number == 0:  # the first call loads the kernels and the word lists
            decoder.candidates(frames, scales)
        start = time.perf_counter()
        found = decoder.candidates(frames, scales)
        ranked = [hypothesis.text for hypothesis in decoder.rank(found, scales)]
        seconds = time.perf_counter() - start
        if ranked:
            alone = {name: decoder.rank(found, only)[0].text for name, only in each.items()}
            yield Heard(found.texts[0], ranked, alone, seconds)
        else:
            yield Heard("", [""], dict.fromkeys(each, ""), seconds)


def summarise(
    references: Sequence[str],
    heard: Sequence[Heard],
    terms: Terms | None,
    pairing: Pairing = keep_pair,
) -> Figures:
    """The `error_figures`, with the latency and what the second pass added."""
    first, best = [h.first_pass for h in heard], [h.ranked[0] for h in heard]
    median, slow = 1000 * np.percentile([h.seconds for h in heard], (50, 95))
    return {
        **error_figures(references, [h.ranked for h in heard], terms, pairing=pairing),
        "first_pass_error_rate": error_rate(references, first, pairing=pairing),
        "rescoring": paired_difference(references, first, best, pairing=pairing),
        "each_model_alone": {
            name: error_rate(references, [h.alone[name] for h in heard], pairing=pairing)
            for name in heard[0].alone
        },
        "latency_ms": {"median": round(float(median), 2), "p95": round(float(slow), 2)},
    }


def _by_unigrams(build: Build, syllables: SyllableDecoder, texts: Sequence[str]) -> Iterator[str]:
    decoder = unigram_decoder(build, syllables.phones)
    for frames in syllables.frames(texts, TYPED):
        yield "".join(decoder.candidates(frames, default_scales(TYPED), depth=1).texts)


def evaluate_speech(build: Build, material: Material) -> Figures:
    """Tune the decoder on the dev clips, store its scales in the build, and score the test clips.

    Returns:
        The graph's name, the scales, and "tests". Each test set has the metrics of `summarise`,
        the real-time factor on one core, and "webscore" if there are documents.
    """
    layout = material.layout
    key = graph_name(layout.inventory)
    decoder = open_decoder(build, layout.inventory)
    scales = default_scales(key)
    dev = readable(material.dev)
    if dev:
        scales = tune(decoder, utterances(build, layout, dev), scales)
        write_scales(build, key, scales)

    pairing = ReadingMatcher(build.processor.normalizer).match
    tests = {}
    pairs = {}
    for name, every in material.tests.items():
        sounds = readable(every)
        said = [sound.clip.text or "" for sound in sounds]
        heard = recognised(decoder, scales, layout, sounds)
        seconds = sum(sound.seconds for sound in sounds)
        work = sum(sound.cpu_seconds for sound in sounds) + sum(each.seconds for each in heard)
        tests[name] = summarise(said, heard, terms_of(build.locale), pairing) | {
            "unreadable": len(every) - len(sounds),
            "audio_seconds": round(seconds, 1),
            "real_time_factor": round(work / seconds, 4) if seconds else None,
        }
        spoken = [pairing(text, each.ranked[0]) for text, each in zip(said, heard, strict=True)]
        pairs[name] = [ref for ref, _ in spoken], [hyp for _, hyp in spoken]
    if material.documents and pairs:
        queries = (text for pair in pairs.values() for texts in pair for text in texts)
        collection = Collection(material.documents, queries)
        for name, pair in pairs.items():
            tests[name]["webscore"] = webscore(collection, *pair)
    return {"graph": key, "tuned_on": len(dev), "scales": asdict(scales), "tests": tests}


def readable(sounds: Sequence[Sound]) -> list[Sound]:
    """Return the clips that could be read, with a warning for each other one."""
    for sound in sounds:
        if sound.error:
            warnings.warn(f"a clip is left out. {sound.error}", stacklevel=2)
    return [sound for sound in sounds if not sound.error]


def references(build: Build, sounds: Sequence[Sound]) -> list[str]:
    """Return each clip's transcript in its usual spoken form."""
    return [scoring_form(sound.clip.text or "", build.processor.normalizer) for sound in sounds]


def utterances(build: Build, layout: Layout, sounds: Sequence[Sound]) -> Utterances:
    """Return the clips' frames and references, as the tuner takes them."""
    said = references(build, sounds)
    return lambda: zip((_clip_emissions(sound, layout) for sound in sounds), said, strict=True)


def recognised(
    decoder: Decoder, scales: Scales, layout: Layout, sounds: Sequence[Sound]
) -> list[Heard]:
    """Return the result of decoding each clip."""
    return list(recognise(decoder, scales, (_clip_emissions(sound, layout) for sound in sounds)))


def _clip_emissions(sound: Sound, layout: Layout) -> Frames:
    """Return the frames of a clip that is short enough to be one part. A silent one has none."""
    [part] = sound.parts or [Part(np.empty((0, len(layout.names)), np.float16), np.zeros(1))]
    return part.frames(layout)
