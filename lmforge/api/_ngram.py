"""Prune, mix and check ARPA models, whichever toolkit wrote them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lmforge.core.drops import Drops
from lmforge.core.errors import UserError, located
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.atomic import ARPA_FILE, atomic_write
from lmforge.io.files import Location, open_binary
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
from lmforge.ngram.mixing import linear
from lmforge.ngram.mixing.compatibility import check_alike, get_unigram_weights
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning import iterative
from lmforge.ngram.pruning.stolcke import prune_by_entropy, prune_by_threshold
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class PruneResult:
    """The n-grams of each order, before and after."""

    before: list[int]
    after: list[int]


@dataclass(frozen=True)
class MixResult:
    """The perplexities are of the dev text, if there was one, without words that no model has."""

    weights: list[float]
    counts: list[int]
    exact_perplexity: float | None
    merged_perplexity: float | None


def load(path: Location) -> NgramModel:
    """Read an ARPA file, plain or compressed, or a build folder's."""
    with open_binary(arpa := _arpa_file(path)) as file:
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
        raise UserError("say how far to prune, with either --size or --threshold")
    if threshold is not None and not 0 <= threshold < math.inf:
        raise UserError("--threshold is a relative rise in perplexity, such as 1e-8")
    if refit is None:
        refit = size is not None
    if refit and size is None:
        raise UserError("--refit needs --size")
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
    return PruneResult(_counts(given), _counts(pruned))


def mix(
    models: Sequence[Location],
    output: Path | str,
    weights: Sequence[float] | None = None,
    dev: Sequence[Location] = (),
    *,
    force: bool = False,
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> MixResult:
    """Mix models linearly, by `weights` or else by those that suit the tokenised `dev` text best.

    Models that plainly differ in script, case or units are refused, unless `force`.
    """
    if len(models) < 2:
        raise UserError("give two or more models to mix")
    if weights is None and not dev:
        raise UserError("give --dev text to fit the weights on, or give --weights")
    if weights is not None and len(weights) != len(models):
        raise UserError(f"there are {len(models)} models but {len(weights)} weights; give one each")
    if weights is not None and not all(0 < weight < math.inf for weight in weights):
        raise UserError("weights must be above zero; leave out a model that should have none")
    with atomic_write(Path(output), [*map(_arpa_file, models), *dev], ARPA_FILE) as file:
        text = read_text(dev, options, drops) if dev else None
        sources = list(map(load, models))
        if not force:
            words = dict(zip(map(str, models), map(get_unigram_weights, sources), strict=True))
            check_alike(words, remedy=", or mix them anyway with --force")
        sources = linear.unify_vocabularies(sources)
        columns = (
            [linear.compute_dev_probabilities(Shard(s, ()), text) for s in sources] if text else []
        )
        if weights is None and text:
            shares = linear.fit_weights(columns, text)
        else:
            shares = np.array(weights) / np.sum(weights or ())
        mixture = linear.mix(sources, shares)
        write_arpa(mixture, file)
    if not text:
        return MixResult(shares.tolist(), _counts(mixture), None, None)
    exact = linear.compute_mixture_perplexity(columns, shares, text)
    return MixResult(
        shares.tolist(), _counts(mixture), exact, measure_perplexity(mixture, text).perplexity
    )


def check(model: Location) -> validate.ValidationResult:
    """What is wrong with an ARPA file. One that cannot be parsed raises UserError instead."""
    with open_binary(arpa := _arpa_file(model)) as file:
        return validate.validate_arpa(read_arpa_contents(file, str(arpa), strict=False))


def read_text(paths: Sequence[Location], options: ReadOptions, drops: Drops | None) -> Sentences:
    """Text that is already tokenised, and must not be empty."""
    if not len(text := encode(read_batches(paths, options, drops))):
        raise located("there is no text in it", ", ".join(map(str, paths)))
    return text


def _arpa_file(path: Location) -> Location:
    return Path(path) / "lm.arpa" if Path(path).is_dir() else path


def _counts(model: NgramModel) -> list[int]:
    return [len(level) for level in model.levels]
