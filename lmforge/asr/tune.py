"""Fit the decoder's scales to dev data, by minimum expected error over n-best lists.

Each round decodes with the scales so far and adds the new hypotheses to a pool, as in Och's
minimum error rate training, so that scales cannot look good just because their errors are unseen.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from lmforge.asr.results import Result
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import get_default_scales, write_scales
from lmforge.core.arrays import Float64s
from lmforge.decode.decoder import Decoder
from lmforge.decode.emissions import Emissions
from lmforge.decode.nbest import GRAPH, PRONUNCIATION, RESCORERS, WORDS
from lmforge.decode.scales import Scales
from lmforge.metrics.error_rate import Metrics, compute_error_rate, count_errors

# Frames and reference. It is called once a round, so the frames need not all be in memory.
Utterances = Callable[[], Iterable[tuple[Emissions, str]]]

ROUNDS = 4
POSTERIOR_SCALE = 2.0  # of the softmax that smooths the error count, per nat of the language model
PRIOR = 4.0  # errors that it takes to justify moving a scale by 1; a bonus moves more freely
SETTLED = 0.1  # a round that moves the first pass less than this would find nothing new


class NbestPool(NamedTuple):
    """Features (utterances, hypotheses, features) and errors; padding has an infinite offset."""

    features: Float64s
    errors: Float64s
    offsets: Float64s

    def costs(self, weights: Float64s) -> Float64s:
        costs = self.features @ weights + self.offsets
        return np.asarray(costs - costs.min(axis=1, keepdims=True))

    def shares(self, weights: Float64s, temperature: float) -> Float64s:
        shares = np.exp(-self.costs(weights) / temperature)
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    def best_errors(self, weights: Float64s) -> Float64s:
        best = self.costs(weights).argmin(axis=1)
        return np.take_along_axis(self.errors, best[:, None], axis=1).ravel()


def tune(decoder: Decoder, utterances: Utterances, start: Scales, rounds: int = ROUNDS) -> Scales:
    """The first pass's scales, then the second's, then the temperature of the confidences."""
    rescorers, scales = decoder.rescorers, start
    lists: dict[int, dict[str, tuple[Float64s, int]]] = {}
    for _ in range(rounds):
        for number, (emissions, reference) in enumerate(utterances()):
            found = decoder.candidates(emissions, scales)
            for text, row in zip(found.texts, found.features, strict=True):
                if text not in lists.setdefault(number, {}):
                    lists[number][text] = row, count_errors(reference, text)
        if not lists:
            return start
        pool, before = _pool([list(rows.values()) for rows in lists.values()]), scales
        first = _fit(pool, start.first_pass(rescorers), [GRAPH], [WORDS])
        scales = Scales(_tidy(first[GRAPH]), _tidy(-first[WORDS]))
        moves = (
            scales.lm_scale - before.lm_scale,
            (scales.insertion_bonus - before.insertion_bonus) / 4,
        )
        if max(map(abs, moves)) < SETTLED:
            break

    if rescorers:
        models = list(range(RESCORERS, RESCORERS + len(rescorers)))
        second = _fit_second_pass(pool, scales.second_pass(rescorers), models)
        scales = replace(
            scales,
            model_scales={s.name: _tidy(second[i]) for s, i in zip(rescorers, models, strict=True)},
            pronunciation_scale=_tidy(second[PRONUNCIATION]),
            rescoring_bonus=_tidy(-second[WORDS]),
        )
    return replace(scales, temperature=_temperature(pool, scales.second_pass(rescorers), scales))


def _pool(lists: list[list[tuple[Float64s, int]]]) -> NbestPool:
    shape = len(lists), max(map(len, lists))
    pool = NbestPool(
        np.zeros((*shape, len(lists[0][0][0]))), np.zeros(shape), np.full(shape, np.inf)
    )
    for number, rows in enumerate(lists):
        filled = number, slice(len(rows))
        pool.features[filled], pool.errors[filled] = zip(*rows, strict=True)
        pool.offsets[filled] = 0
    return pool


def _fit_second_pass(pool: NbestPool, start: Float64s, models: list[int]) -> Float64s:
    """The models together if they beat the best alone by a standard error; or else that one.

    On a few hundred queries, a blend can always be found that mends a few errors by chance.
    """
    singles = []
    for model in models:
        alone = start.copy()
        alone[models], alone[model] = 0, start[models].sum()
        singles.append(_fit(pool, alone, [model], [WORDS, PRONUNCIATION]))
    single = min(singles, key=lambda weights: pool.best_errors(weights).sum())
    together = _fit(pool, start, models, [WORDS, PRONUNCIATION])
    gains = pool.best_errors(single) - pool.best_errors(together)
    return together if gains.sum() >= np.sqrt(gains @ gains) else single


def _fit(
    pool: NbestPool, start: Float64s, models: Sequence[int], others: Sequence[int]
) -> Float64s:
    """Move the weights of these features. The models' weights add up to the softmax's unit."""
    from scipy.optimize import minimize

    free = [*models, *others]
    l2_weights = [PRIOR / 16 if feature == WORDS else PRIOR for feature in free]
    least = 0.1 / len(models)
    bounds = [(least, 3)] * len(models) + [(-10, 10) if f == WORDS else (0, 3) for f in others]

    def weights(values: Float64s) -> Float64s:
        whole = start.copy()
        whole[free] = values
        return whole

    def risk(values: Float64s) -> float:
        shares = pool.shares(weights(values), values[: len(models)].sum() / POSTERIOR_SCALE)
        return float(np.sum(shares * pool.errors) + (values - start[free]) ** 2 @ l2_weights)

    fitted = weights(minimize(risk, start[free], method="L-BFGS-B", bounds=bounds).x)
    return fitted if pool.best_errors(fitted).sum() <= pool.best_errors(start).sum() else start


def _temperature(pool: NbestPool, weights: Float64s, scales: Scales) -> float:
    """The one at which the top confidence best predicts a right text, by the Brier score."""
    right = pool.best_errors(weights) == 0

    def misfit(temperature: float) -> float:
        confidences = pool.shares(weights, temperature).max(axis=1)
        return float(
            np.sum((confidences - right) ** 2) + np.log(temperature / scales.lm_scale) ** 2 / 4
        )

    return _tidy(min(scales.lm_scale * np.geomspace(1 / 4, 8, 26), key=misfit))


def _tidy(value: float) -> float:
    return round(float(value), 3) + 0.0


def tune_and_save(build: BuildDir, key: str, decoder: Decoder, utterances: Utterances) -> Metrics:
    """Tune the scales, save them under `key`, and return them with the old and new error rates."""

    def measured(scales: Scales) -> float | None:
        pairs = [(ref, Result("", decoder.decode(f, scales)).text) for f, ref in utterances()]
        return compute_error_rate(*zip(*pairs, strict=True))

    scales = tune(decoder, utterances, get_default_scales(key))
    write_scales(build, key, scales)
    before = measured(get_default_scales(key))
    after = measured(scales)
    return {"scales": asdict(scales), "default_error_rate": before, "error_rate": after}
