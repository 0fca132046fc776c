"""Fit the decoder's scales to dev data, by minimum expected error over n-best lists.

Each round decodes with the scales so far and adds the new hypotheses to a pool, as in Och's
minimum error rate training, so that scales cannot look good just because their errors are unseen.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from lmforge.asr.recognizer import Recognizer
from lmforge.asr.results import get_best_text
from lmforge.asr.utterances import Utterance, UtteranceSet
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import get_default_scales, write_scales
from lmforge.core.arrays import Float64s
from lmforge.core.forks import map_in_forks
from lmforge.decode.decoder import Decoder
from lmforge.decode.nbest import GRAPH, NUM_WORDS, PRONUNCIATION, Weights, weigh_features
from lmforge.decode.rescoring import Rescorer, select_ngram_rescorers
from lmforge.decode.scales import Scales
from lmforge.metrics.error_rate import Pairing, compute_error_rate, count_errors
from lmforge.metrics.stats import Stats

MAX_ROUNDS = 4
POSTERIOR_SCALE = 2.0  # of the softmax that smooths the error count, per nat of the language model
L2_WEIGHT = 4.0  # the errors that it takes to justify moving a scale by 1
BONUS_UNIT = 4  # the change in the word bonus that counts as much as a change of 1 in a scale
MIN_MOVE = 0.1  # a round that moves the first pass less than this would find nothing new
MIN_LM_SCALE = 0.1
MAX_SCALE = 3.0
MAX_BONUS = 10.0


class TuneStats(Stats):
    """Tuned scales, and the dev error rates in percent with the defaults and with these."""

    scales: Scales
    default_error_rate: float | None
    error_rate: float | None


class _PoolEntry(NamedTuple):
    features: dict[str, float]
    errors: int


class NbestPool(NamedTuple):
    """The hypotheses found so far, in arrays of shape (utterances, hypotheses).

    Attributes:
        features: The features of `NbestList`, by name.
        errors: Each hypothesis's edit distance from its reference.
        padding: Infinity after the end of an utterance's list, and 0 before it.
    """

    features: dict[str, Float64s]
    errors: Float64s
    padding: Float64s

    @classmethod
    def stack(cls, lists: Sequence[Sequence[_PoolEntry]]) -> Self:
        """Return the pool of some n-best lists, none of which is empty."""
        shape = (len(lists), max(map(len, lists)))
        features = {name: np.zeros(shape) for name in lists[0][0].features}
        errors = np.zeros(shape)
        padding = np.full(shape, np.inf)
        for row, entries in enumerate(lists):
            filled = (row, slice(len(entries)))
            for name, values in features.items():
                values[filled] = [entry.features[name] for entry in entries]
            errors[filled] = [entry.errors for entry in entries]
            padding[filled] = 0
        return cls(features, errors, padding)

    def compute_costs(self, weights: Weights) -> Float64s:
        """Return each hypothesis's cost, less that of its utterance's best."""
        costs = weigh_features(self.features, weights) + self.padding
        return np.asarray(costs - costs.min(axis=1, keepdims=True))

    def compute_posteriors(self, weights: Weights, temperature: float) -> Float64s:
        """Return each hypothesis's share of its utterance's probability."""
        scores = np.exp(-self.compute_costs(weights) / temperature)
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def count_best_errors(self, weights: Weights) -> Float64s:
        """Return the errors of each utterance's best hypothesis."""
        best = self.compute_costs(weights).argmin(axis=1)
        return np.take_along_axis(self.errors, best[:, None], axis=1).ravel()


def tune(recognizer: Recognizer, dev: UtteranceSet) -> Recognizer:
    """Return a copy of a recogniser, with scales that are fitted to a dev set.

    The fit starts from the default scales, so it does not depend on any earlier tuning.
    """
    start = get_default_scales(recognizer.scales_key)
    return replace(recognizer, scales=fit_scales(recognizer.decoder, dev, start))


def tune_and_save(build: BuildDir, recognizer: Recognizer, dev: UtteranceSet) -> TuneStats:
    """Tune a recogniser, store its scales in its build, and measure the gain on the dev set."""
    untuned = replace(recognizer, scales=get_default_scales(recognizer.scales_key))
    tuned = tune(recognizer, dev)
    write_scales(build, tuned.scales_key, tuned.scales)
    return TuneStats(
        scales=tuned.scales,
        default_error_rate=_measure_error_rate(untuned, dev),
        error_rate=_measure_error_rate(tuned, dev),
    )


def fit_scales(decoder: Decoder[Any], dev: UtteranceSet, start: Scales) -> Scales:
    """Fit the first pass's scales, then the second's, then the temperature of the confidences.

    Args:
        decoder: The decoder.
        dev: The utterances to fit to.
        start: Where the first pass's scales start, and what an L2 penalty pulls them towards.

    Returns:
        The scales, which are `start` if nothing can be decoded.
    """
    scales = start
    entries_by_text: list[dict[str, _PoolEntry]] = [{} for _ in dev.utterances]
    for _ in range(MAX_ROUNDS):
        finding = partial(_find_new_entries, decoder, scales, dev.pairing)
        found = map_in_forks(finding, list(zip(dev.utterances, entries_by_text, strict=True)))
        for entries, new_entries in zip(entries_by_text, found, strict=True):
            entries.update(new_entries)
        if not any(entries_by_text):
            return start
        pool = NbestPool.stack([list(entries.values()) for entries in entries_by_text if entries])
        weights = _minimize_risk(pool, start.first_pass(), [GRAPH], [GRAPH, NUM_WORDS])
        previous = scales
        scales = Scales(_round(weights[GRAPH]), _round(-weights[NUM_WORDS]))
        scale_move = abs(scales.lm_scale - previous.lm_scale)
        bonus_move = abs(scales.insertion_bonus - previous.insertion_bonus) / BONUS_UNIT
        if max(scale_move, bonus_move) < MIN_MOVE:
            break

    if decoder.rescorers:
        scales = _fit_second_pass(pool, scales, decoder.rescorers)
    temperature = _fit_temperature(pool, scales.second_pass(decoder.rescorers), scales.lm_scale)
    return replace(scales, temperature=temperature)


def _find_new_entries(
    decoder: Decoder[Any],
    scales: Scales,
    pairing: Pairing,
    pooled: tuple[Utterance, Container[str]],
) -> dict[str, _PoolEntry]:
    """Decode an utterance, and return the hypotheses that are not yet among its texts."""
    utterance, known_texts = pooled
    paths = decoder.search(utterance.prepare(), scales)
    new = decoder.compute_features({t: path for t, path in paths.items() if t not in known_texts})
    columns = {name: values.tolist() for name, values in new.features.items()}
    return {
        text: _PoolEntry(
            {name: values[index] for name, values in columns.items()},
            count_errors(*pairing(utterance.reference, text)),
        )
        for index, text in enumerate(new.texts)
    }


def _fit_second_pass(pool: NbestPool, scales: Scales, rescorers: Sequence[Rescorer]) -> Scales:
    """Return the scales with those of the second pass filled in."""
    start = scales.second_pass(rescorers)
    names = [rescorer.name for rescorer in rescorers]
    models = [model.name for model in select_ngram_rescorers(rescorers)]
    if models:
        others = [NUM_WORDS, PRONUNCIATION, *(name for name in names if name not in models)]
        weights = _choose_models(pool, start, models, others)
        scales = replace(
            scales,
            pronunciation_scale=_round(weights[PRONUNCIATION]),
            rescoring_bonus=_round(-weights[NUM_WORDS]),
        )
    else:
        weights = _minimize_risk(pool, start, [GRAPH], names)
    return replace(scales, model_scales={name: _round(weights[name]) for name in names})


def _choose_models(
    pool: NbestPool, start: Weights, models: list[str], others: list[str]
) -> Weights:
    """Return the weights of the best n-gram model alone, unless a blend is a standard error better.

    On a few hundred queries, a blend can always be found that corrects a few errors by chance.
    """
    total = sum(start[model] for model in models)
    singles = []
    for model in models:
        alone = {**start, **dict.fromkeys(models, 0.0), model: total}
        singles.append(_minimize_risk(pool, alone, [model], [model, *others]))
    single = min(singles, key=lambda weights: pool.count_best_errors(weights).sum())
    blend = _minimize_risk(pool, start, models, [*models, *others])
    gains = pool.count_best_errors(single) - pool.count_best_errors(blend)
    return blend if gains.sum() >= np.sqrt(gains @ gains) else single


def _minimize_risk(
    pool: NbestPool, start: Weights, models: Sequence[str], free: Sequence[str]
) -> Weights:
    """Return the weights with the fewest expected errors, or `start` if it has fewer real ones.

    Args:
        pool: The hypotheses.
        start: The weights to start from.
        models: The features that are language models. The sum of their weights is the unit of the
            softmax, so that the risk cannot be lowered just by scaling every weight up.
        free: The features whose weights may move.
    """
    from scipy.optimize import minimize

    initial = np.array([start[name] for name in free])
    l2_weights = []
    bounds = []
    for name in free:
        if name == NUM_WORDS:
            l2_weights.append(L2_WEIGHT / BONUS_UNIT**2)
            bounds.append((-MAX_BONUS, MAX_BONUS))
        else:
            l2_weights.append(L2_WEIGHT)
            bounds.append((MIN_LM_SCALE / len(models) if name in models else 0.0, MAX_SCALE))

    def to_weights(values: Float64s) -> Weights:
        return {**start, **dict(zip(free, values, strict=True))}

    def compute_risk(values: Float64s) -> float:
        weights = to_weights(values)
        temperature = sum(weights[model] for model in models) / POSTERIOR_SCALE
        expected_errors = np.sum(pool.compute_posteriors(weights, temperature) * pool.errors)
        return float(expected_errors + (values - initial) ** 2 @ l2_weights)

    fitted = to_weights(minimize(compute_risk, initial, method="L-BFGS-B", bounds=bounds).x)
    is_no_worse = pool.count_best_errors(fitted).sum() <= pool.count_best_errors(start).sum()
    return fitted if is_no_worse else start


def _fit_temperature(pool: NbestPool, weights: Weights, lm_scale: float) -> float:
    """Return the temperature at which the top confidence best predicts that a text is right."""
    is_right = pool.count_best_errors(weights) == 0

    def compute_loss(temperature: float) -> float:
        confidences = pool.compute_posteriors(weights, temperature).max(axis=1)
        brier_score = np.sum((confidences - is_right) ** 2)
        return float(brier_score + np.log(temperature / lm_scale) ** 2 / 4)

    return _round(min(lm_scale * np.geomspace(1 / 4, 8, 26), key=compute_loss))


def _round(value: float) -> float:
    return round(float(value), 3) + 0.0  # adding zero turns -0.0 into 0.0


def _measure_error_rate(recognizer: Recognizer, dev: UtteranceSet) -> float | None:
    def decode(utterance: Utterance) -> str:
        return get_best_text(recognizer.decode(utterance.prepare()))

    texts = map_in_forks(decode, dev.utterances)
    return compute_error_rate(dev.references, texts, pairing=dev.pairing)
