"""A build's figures from end to end, without audio: tune on dev text, then decode the test text."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from lmforge.decode.decoder import SCORERS, Candidates, Decoder, Scales
from lmforge.decode.frames import Frames
from lmforge.evaluate.errors import Figures, Terms, error_figures, error_rate, paired_difference
from lmforge.evaluate.transcripts import terms_of
from lmforge.evaluate.tuning import tune
from lmforge.evaluate.webscore import Collection, webscore
from lmforge.graph.compile import search_graph
from lmforge.ngram.model import Model
from lmforge.pipeline.decoding import MAX_SPOKEN, SyllableDecoder
from lmforge.pipeline.folder import Build
from lmforge.pipeline.scales import SIMULATED, TYPED, default_scales, write_scales


def evaluate_recognition(
    build: Build,
    dev: Sequence[str],
    tests: Mapping[str, Sequence[str]],
    documents: Iterable[str] | None = None,
    limit: int = 1000,
) -> Figures:
    """Texts are in spoken form, and at most `limit` of each set are used.

    The scales are kept in the build. The result has "scales" and "tests", where each test set has
    the figures of `recognise` under "typed" and "simulated", with "webscore" if there are
    documents. "typed" also has "unigram_error_rate", from the model's unigrams alone.
    """
    dev = sample(dev, limit)
    tests = {name: some for name, texts in tests.items() if (some := sample(texts, limit))}
    if not dev and not tests:
        return {"tuned_on": 0, "scales": {}, "tests": {}}
    syllables = SyllableDecoder(build)
    scales = {kind: default_scales(kind) for kind in (TYPED, SIMULATED)}
    for kind in scales if dev else ():
        scales[kind] = tune(syllables.decoder, syllables.utterances(dev, kind), scales[kind])
        write_scales(build, kind, scales[kind])
    unigrams = _unigram_decoder(build, syllables)

    figures: dict[str, Figures] = {name: {} for name in tests}
    best: dict[tuple[str, str], list[str]] = {}
    for name, texts in tests.items():
        for kind in scales:
            frames = syllables.frames(texts, kind)
            best[name, kind], found = recognise(
                syllables.decoder, scales[kind], frames, texts, terms_of(build.locale)
            )
            figures[name][kind] = {"simulated": kind == SIMULATED, **found}
        plain = (unigrams.candidates(f, scales[TYPED], 1) for f in syllables.frames(texts, TYPED))
        figures[name][TYPED]["unigram_error_rate"] = error_rate(texts, list(map(_first, plain)))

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


def recognise(
    decoder: Decoder,
    scales: Scales,
    utterances: Iterable[Frames],
    references: Sequence[str],
    terms: Terms | None = None,
) -> tuple[list[str], Figures]:
    """The best texts, with their `error_figures`, latency, and what the second pass added."""
    lists: list[Candidates] = []
    ranked: list[list[str]] = []
    seconds: list[float] = []
    for frames in utterances:
        if not lists:  # the first call loads the kernels and the word lists
            decoder.candidates(frames, scales)
        start = time.perf_counter()
        lists.append(decoder.candidates(frames, scales))
        ranked.append([hypothesis.text for hypothesis in decoder.rank(lists[-1], scales)])
        seconds.append(time.perf_counter() - start)

    first, best = list(map(_first, lists)), [texts[0] if texts else "" for texts in ranked]
    median, slow = np.percentile(seconds, (50, 95)) * 1000
    return best, {
        **error_figures(references, ranked, terms),
        "first_pass_error_rate": error_rate(references, first),
        "rescoring": paired_difference(references, first, best),
        "each_model_alone": {
            name: error_rate(references, texts) for name, texts in _alone(decoder, scales, lists)
        },
        "latency_ms": {"median": round(float(median), 2), "p95": round(float(slow), 2)},
    }


def _first(candidates: Candidates) -> str:
    return candidates.texts[0] if candidates.texts else ""


def _alone(
    decoder: Decoder, scales: Scales, lists: list[Candidates]
) -> Iterator[tuple[str, list[str]]]:
    """The best texts when one second-pass model takes the scale of them all."""
    names = [scorer.name for scorer in decoder.scorers]
    whole = scales.second_pass(decoder.scorers)[SCORERS:].sum()
    for name in names:
        only = replace(scales, model_scales=dict.fromkeys(names, 0.0) | {name: whole})
        yield name, [decoder.rank(each, only)[0].text if each.texts else "" for each in lists]


def _unigram_decoder(build: Build, syllables: SyllableDecoder) -> Decoder:
    model = build.model()
    level = replace(model.levels[0], backoffs=np.zeros_like(model.levels[0].backoffs))
    lexicon, tokens = syllables.phones.apply(build.lexicon()), syllables.decoder.graph.tokens
    graph = search_graph(Model(model.vocabulary, (level,)), lexicon, tokens)
    return Decoder(graph, text=build.processor.tokenizer.text)
