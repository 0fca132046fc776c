"""Tune the corrector for one recogniser, and measure that on held-out pairs."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from lmforge.correction.candidates import CandidateFinder
from lmforge.correction.clauses import list_words
from lmforge.correction.confusions import Confusions, count_confusions
from lmforge.correction.fitting import LabeledLine, Pair, fit_weights, label_line, make_training_set
from lmforge.correction.model import CorrectionModel, load_default_model
from lmforge.metrics.bootstrap import bootstrap_interval

NUM_FOLDS = 5
L2_WEIGHT = 5.0

_WordPairs = Iterable[tuple[Sequence[str], Sequence[str]]]
_ConfusionCounter = Callable[[_WordPairs], Confusions]


@dataclass(frozen=True)
class CorrectionTuning:
    """What tuning the corrector for a recogniser achieved. Error rates are in percent.

    Spellings that are all right, such as 俾 and 畀, count as the same.

    Attributes:
        pairs: How many pairs there were.
        confusions: How many confusions were kept.
        recognized_error_rate: Of the recogniser's own text, in the locale's script.
        default_error_rate: After correction with the default model.
        error_rate: After correction with a tuned model, each pair by one that had not seen it.
        interval: The paired 95% interval of `error_rate` less `default_error_rate`, in points.
        is_kept: False if tuning did worse than the default model, which was kept in its place.
    """

    pairs: int
    confusions: int
    recognized_error_rate: float
    default_error_rate: float
    error_rate: float
    interval: list[float] | None
    is_kept: bool


def tune_model(
    finder: CandidateFinder, pairs: Sequence[Pair]
) -> tuple[CorrectionModel, CorrectionTuning]:
    """Return the best model for a recogniser, and how it did under cross-validation.

    Args:
        finder: The build's source of candidates.
        pairs: References, at least one of which has a word, and what the recogniser made of them.
    """
    normalizer = finder.normalizer
    count = partial(count_confusions, is_known=cache(finder.is_known))
    confusions = count(
        (list_words(pair.reference, normalizer), list_words(pair.hypotheses[0], normalizer))
        for pair in pairs
    )
    # Repeats of a sentence share a fold, so that none is held out and learned from at once.
    folds: list[list[LabeledLine]] = [[] for _ in range(NUM_FOLDS)]
    for pair in pairs:
        line = label_line(finder, pair, confusions)
        folds[zlib.crc32(" ".join(line.reference).encode()) % NUM_FOLDS].append(line)

    default = load_default_model()
    lines = [line for fold in folds for line in fold]
    lengths = [len(line.reference) for line in lines]
    recognized = [line.count_errors(None) for line in lines]
    by_default = [line.count_errors(default) for line in lines]
    tuned = []
    for index, fold in enumerate(folds):
        unaware = _fit_model(_leave_out(folds, index), count)
        tuned += [line.count_errors(unaware) for line in fold]

    is_kept = sum(tuned) <= sum(by_default)
    model = _fit_model(folds, count) if is_kept else default
    differences = [after - before for before, after in zip(by_default, tuned, strict=True)]
    return model, CorrectionTuning(
        pairs=len(pairs),
        confusions=len(model.confusions.listed),
        recognized_error_rate=round(100 * sum(recognized) / sum(lengths), 2),
        default_error_rate=round(100 * sum(by_default) / sum(lengths), 2),
        error_rate=round(100 * sum(tuned) / sum(lengths), 2),
        interval=bootstrap_interval(differences, lengths),
        is_kept=is_kept,
    )


def _fit_model(folds: Sequence[list[LabeledLine]], count: _ConfusionCounter) -> CorrectionModel:
    """Return the model of some folds.

    Each fold's features come from the other folds' confusions. A line's own would always be right,
    and would be trusted too far.
    """
    sets = [
        make_training_set(fold, count(_list_pairs(_leave_out(folds, index))))
        for index, fold in enumerate(folds)
    ]
    weights = fit_weights(sets, load_default_model().weights, L2_WEIGHT)
    return CorrectionModel(weights, count(_list_pairs(folds)))


def _leave_out(folds: Sequence[list[LabeledLine]], index: int) -> list[list[LabeledLine]]:
    return [*folds[:index], *folds[index + 1 :]]


def _list_pairs(folds: Sequence[list[LabeledLine]]) -> _WordPairs:
    return ((line.reference, line.correct(None)) for fold in folds for line in fold)
