"""Decode test sets with a recogniser, and measure its errors, its speed and its WebScore."""

import time
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from lmforge.asr.recognizer import Recognizer
from lmforge.asr.utterances import Utterance, UtteranceSet
from lmforge.core.forks import map_in_forks
from lmforge.decode.nbest import Weights, weigh_features
from lmforge.decode.rescoring import select_ngram_rescorers
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.kaldi.decoder import FirstPass
from lmforge.metrics.error_rate import (
    Terms,
    compute_error_metrics,
    compute_error_rate,
    compute_paired_difference,
)
from lmforge.metrics.stats import Latency, RecognitionStats
from lmforge.metrics.transcripts import get_term_marker
from lmforge.metrics.webscore import Bm25Index, compute_webscore

StatsT = TypeVar("StatsT", bound=RecognitionStats)
OtherStatsT = TypeVar("OtherStatsT", bound=RecognitionStats)


@dataclass(frozen=True)
class EvalResult(Generic[StatsT]):
    """One recogniser on one test set.

    Attributes:
        stats: Its metrics.
        references: Each utterance's reference, in the spoken form that was compared.
        hypotheses: Each utterance's best hypothesis, likewise.
        seconds: The time that decoding took.
    """

    stats: StatsT
    references: list[str]
    hypotheses: list[str]
    seconds: float

    def with_stats(self, stats: OtherStatsT) -> "EvalResult[OtherStatsT]":
        """Return the same result with other metrics."""
        return EvalResult(stats, self.references, self.hypotheses, self.seconds)


class _Decoding(NamedTuple):
    """What became of one utterance. Where no path was found, the texts are empty."""

    first_pass: str
    ranked: list[str]
    best_per_model: dict[str, str]
    seconds: float


def evaluate(
    recognizer: Recognizer,
    tests: Mapping[str, UtteranceSet],
    documents: Iterable[str] | None = None,
    denormalizer: Denormalizer | None = None,
) -> dict[str, EvalResult[RecognitionStats]]:
    """Decode and score test sets, whether of text or of speech. Nothing is tuned or written.

    Args:
        recognizer: The recogniser, with the scales to test.
        tests: The test sets, by name.
        documents: A collection to search, for WebScore.
        denormalizer: Puts the texts in written form, before they are searched for.

    Returns:
        The result for each test set that has any utterances.
    """
    decodings = _decode_once_each(recognizer, tests.values())
    terms = get_term_marker(recognizer.normalizer.locale)
    results = {
        name: _score(test, [decodings[each.source] for each in test.utterances], terms)
        for name, test in tests.items()
        if test.utterances
    }
    if documents is None or not results:
        return results
    queries = (text for each in results.values() for text in (*each.references, *each.hypotheses))
    index = Bm25Index(documents, queries, denormalizer)
    for name, result in results.items():
        webscore = compute_webscore(index, result.references, result.hypotheses)
        stats = result.stats.model_copy(update={"webscore": webscore})
        results[name] = result.with_stats(stats)
    return results


def _decode_once_each(
    recognizer: Recognizer, tests: Iterable[UtteranceSet]
) -> dict[Hashable, _Decoding]:
    """Return the decoding of each distinct source in the test sets."""
    distinct = {each.source: each for test in tests for each in test.utterances}
    utterances = list(distinct.values())
    if utterances:  # the first call loads the kernels and the word lists, so is not timed
        recognizer.decode(utterances[0].prepare())
    decoding = partial(_decode, recognizer, _make_single_model_weights(recognizer))
    return dict(zip(distinct, map_in_forks(decoding, utterances), strict=True))


def _make_single_model_weights(recognizer: Recognizer) -> dict[str, Weights]:
    """Return for each n-gram rescorer the weights in which it has the weight of them all."""
    rescorers = recognizer.decoder.rescorers
    weights = recognizer.scales.second_pass(rescorers)
    names = [model.name for model in select_ngram_rescorers(rescorers)]
    total = sum(weights[name] for name in names)
    return {name: weights | dict.fromkeys(names, 0.0) | {name: total} for name in names}


def _decode(
    recognizer: Recognizer, single_model_weights: Mapping[str, Weights], utterance: Utterance
) -> _Decoding:
    decoder = recognizer.decoder
    heard = utterance.prepare()
    start = time.perf_counter()
    candidates = decoder.candidates(heard, recognizer.scales)
    ranked = [hypothesis.text for hypothesis in decoder.rank(candidates, recognizer.scales)]
    seconds = time.perf_counter() - start + (heard.seconds if isinstance(heard, FirstPass) else 0)
    if not ranked:
        return _Decoding("", [""], dict.fromkeys(single_model_weights, ""), seconds)
    best_per_model = {
        name: candidates.texts[weigh_features(candidates.features, weights).argmin()]
        for name, weights in single_model_weights.items()
    }
    return _Decoding(candidates.texts[0], ranked, best_per_model, seconds)


def _score(
    test: UtteranceSet, decodings: Sequence[_Decoding], terms: Terms | None
) -> EvalResult[RecognitionStats]:
    references = test.references
    pairing = test.pairing
    first_pass = [each.first_pass for each in decodings]
    nbests = [each.ranked for each in decodings]
    best = [each.ranked[0] for each in decodings]
    seconds = [each.seconds for each in decodings]
    median, p95 = 1000 * np.percentile(seconds, (50, 95))
    each_model_alone = {}
    for name in decodings[0].best_per_model:
        texts = [each.best_per_model[name] for each in decodings]
        each_model_alone[name] = compute_error_rate(references, texts, pairing=pairing)
    stats = RecognitionStats(
        **dict(compute_error_metrics(references, nbests, terms, pairing=pairing)),
        first_pass_error_rate=compute_error_rate(references, first_pass, pairing=pairing),
        rescoring=compute_paired_difference(references, first_pass, best, pairing=pairing),
        each_model_alone=each_model_alone,
        latency_ms=Latency(median=round(float(median), 2), p95=round(float(p95), 2)),
    )
    pairs = list(map(pairing, references, best))
    return EvalResult(stats, [ref for ref, _ in pairs], [hyp for _, hyp in pairs], sum(seconds))
