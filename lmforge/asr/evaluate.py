"""A build's figures from end to end, without audio: tune on dev text, then decode the test text."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from lmforge.asr.recognizer import MAX_SPOKEN, SyllableDecoder, unigram_decoder
from lmforge.asr.tune import tune
from lmforge.builds.folder import Build
from lmforge.builds.scales import SIMULATED, TYPED, default_scales, write_scales
from lmforge.decode.decoder import SCORERS, Decoder, Scales
from lmforge.decode.emissions import Frames
from lmforge.metrics.error_rate import (
    Figures,
    Pairing,
    Terms,
    error_figures,
    error_rate,
    keep_pair,
    paired_difference,
)
from lmforge.metrics.transcripts import terms_of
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
