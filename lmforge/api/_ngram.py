"""Prune, mix and check ARPA models, whichever toolkit wrote them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lmforge.core.drops import Drops
from lmforge.core.errors import InputError, UserError, option
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.atomic import ARPA_FILE, atomic_write
from lmforge.io.files import Location, open_binary
from lmforge.io.published import fetch_if_published
from lmforge.io.records import read_batches
from lmforge.metrics.perplexity import measure_perplexity
from lmforge.ngram.arpa import validate
from lmforge.ngram.arpa.reader import read_arpa, read_arpa_contents
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.backoff import add_unknown_word, drop_cross_sentence_ngrams, recompute_backoffs
from lmforge.ngram.history_probs import (
    estimate_by_chain_rule,
    estimate_from_text,
    estimate_stationary,
)
from lmforge.ngram.mixing.compatibility import check_alike, get_unigram_weights
from lmforge.ngram.mixing.whole import mix_models
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning import iterative
from lmforge.ngram.pruning.stolcke import prune_by_entropy, prune_by_threshold
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class PruneResult:
    """The n-grams of each order, before and after."""

    before: list[int]
    after: list[int]


@dataclass(frozen=True)
class MixResult:
    """What `mix` made.

    Attributes:
        weights: Each model's prior weight. They sum to one.
        counts: The n-grams of each order.
        exact_perplexity: The mixture's, on any dev text, without the words that no model has.
        merged_perplexity: The same for the written model, which backs off approximately.
        power: That of Bayesian interpolation; 0 if it is linear.
    """

    weights: list[float]
    counts: list[int]
    exact_perplexity: float | None
    merged_perplexity: float | None
    power: float


def load(path: Location) -> NgramModel:
    """Read an ARPA file, plain or compressed, or a build folder's."""
    arpa = _arpa_file(path)
    with open_binary(arpa) as file:
        return read_arpa(file, str(arpa))


def prune(
    model: Location,
    output: Path | str,
    size: int | None = None,
    threshold: float | None = None,
    *,
    text: Sequence[Location] = (),
    refit: bool | None = None,
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> PruneResult:
    """Prune an ARPA model by relative entropy, and write the result.

    Args:
        model: An ARPA file, or a build folder.
        output: The ARPA file to write.
        size: The number of n-grams to keep, of all orders together.
        threshold: Instead of `size`, the least rise in perplexity that an n-gram must be worth,
            as in SRILM.
        text: Tokenised text, best the training text, that tells how common each history is.
        refit: Whether the n-grams that stay get new probabilities, which make up for those that
            go. It needs `size`, and is then the default.
        options: How to read `text`.
        drops: Gets the count of the lines of `text` that were dropped.

    Returns:
        The number of n-grams of each order, before and after.

    Raises:
        UserError: If an input cannot be read, or `size` cannot hold the vocabulary.
    """
    if (size is None) == (threshold is None):
        raise UserError(
            "say how far to prune, with either " + option("size") + " or " + option("threshold")
        )
    if threshold is not None and not 0 <= threshold < math.inf:
        raise UserError(option("threshold") + " is a relative rise in perplexity, such as 1e-8")
    if refit is None:
        refit = size is not None
    if refit and size is None:
        raise UserError(option("refit", True) + " needs " + option("size"))
    with atomic_write(Path(output), [_arpa_file(model), *text], ARPA_FILE) as file:
        given = load(model)
        whole = recompute_backoffs(add_unknown_word(drop_cross_sentence_ngrams(given)))
        if text:
            history_probs = estimate_from_text(whole, read_text(text, options, drops))
        else:
            history_probs = estimate_stationary(whole) if refit else estimate_by_chain_rule(whole)
        if size is None:
            pruned = prune_by_threshold(whole, history_probs, threshold or 0)
        elif refit:
            pruned = iterative.prune(whole, history_probs, size)
        else:
            pruned = prune_by_entropy(whole, history_probs, size)
        write_arpa(pruned, file)
    return PruneResult(_count_ngrams(given), _count_ngrams(pruned))


def mix(
    models: Sequence[Location],
    output: Path | str,
    weights: Sequence[float] | None = None,
    dev: Sequence[Location] = (),
    *,
    interpolation: str = "bayesian",
    force: bool = False,
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> MixResult:
    """Mix ARPA models into one back-off model, and write it.

    Args:
        models: Two or more ARPA files or build folders, of any orders and vocabularies.
        output: The ARPA file to write.
        weights: One for each model, at any scale. Without them, they are fitted on `dev`.
        dev: Tokenised text, which also fits the power of Bayesian interpolation.
        interpolation: "bayesian", where a model's weight follows its probability of the history,
            or "linear", where it is constant.
        force: Whether to mix models that plainly differ in script, case or units.
        options: How to read `dev`.
        drops: Gets the count of the lines of `dev` that were dropped.

    Raises:
        UserError: If an input cannot be read, or the models or the weights do not fit together.
    """
    if len(models) < 2:
        raise UserError("give two or more models to mix")
    if weights is None and not dev:
        fitting = "give " + option("dev") + " text to fit the weights on"
        raise UserError(fitting + ", or give " + option("weights"))
    if weights is not None and len(weights) != len(models):
        raise UserError(f"there are {len(models)} models but {len(weights)} weights; give one each")
    if weights is not None and not all(0 < weight < math.inf for weight in weights):
        raise UserError("weights must be above zero; leave out a model that should have none")
    if interpolation not in ("bayesian", "linear"):
        raise UserError(option("interpolation") + f" is bayesian or linear, not {interpolation!r}")
    with atomic_write(Path(output), [*map(_arpa_file, models), *dev], ARPA_FILE) as file:
        text = read_text(dev, options, drops) if dev else None
        sources = list(map(load, models))
        if not force:
            words = dict(zip(map(str, models), map(get_unigram_weights, sources), strict=True))
            check_alike(words, remedy=", or mix them anyway with " + option("force", True))
        given = None if weights is None else list(weights)
        mixed = mix_models(sources, given, text, bayesian=interpolation == "bayesian")
        write_arpa(mixed.model, file)
    return MixResult(
        list(mixed.interpolation.priors),
        _count_ngrams(mixed.model),
        mixed.exact_perplexity,
        measure_perplexity(mixed.model, text).perplexity if text else None,
        mixed.interpolation.power,
    )


def check(model: Location) -> validate.ValidationResult:
    """Return what is wrong with an ARPA file, or with a build folder's.

    Raises:
        InputError: If the file cannot be parsed at all.
    """
    arpa = _arpa_file(model)
    with open_binary(arpa) as file:
        return validate.validate_arpa(read_arpa_contents(file, str(arpa), strict=False))


def read_text(paths: Sequence[Location], options: ReadOptions, drops: Drops | None) -> Sentences:
    """Read text that is already tokenised, and refuse it if it is empty."""
    text = encode(read_batches(paths, options, drops))
    if not len(text):
        raise InputError("there is no text in it", ", ".join(map(str, paths)))
    return text


def _arpa_file(path: Location) -> Location:
    path = fetch_if_published(path)
    return Path(path) / "lm.arpa" if Path(path).is_dir() else path


def _count_ngrams(model: NgramModel) -> list[int]:
    return [len(level) for level in model.levels]
