"""Measure the perplexity of model files and builds."""

from collections.abc import Sequence

from lmforge.core.drops import Drops
from lmforge.core.errors import UserError, option
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.files import Location
from lmforge.workflows.perplexity import PerplexityResult, tabulate_perplexities


def ppl(
    models: Sequence[Location],
    tests: Sequence[Location],
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
    *,
    per_token: bool = False,
) -> list[PerplexityResult]:
    """Score each test set with each model.

    Args:
        models: ARPA files, KenLM binaries or build folders. One is in memory at a time.
        tests: Files of text. A model file takes the text as tokenised. A build normalises and
            tokenises it as it did its own.
        options: How to read the text.
        drops: If given, it counts the lines that were left out, by reason.
        per_token: Keep each token's score. Only then does memory grow with the text.

    Returns:
        The results by test set, then by model. A build has one for its first pass, one for each
        second-pass model, and one for their mixture.

    Raises:
        UserError: A model cannot be read, or a test set has no usable text.
    """
    if not models or not tests:
        raise UserError("give at least one model, and a text to score as " + option("tests"))
    drops = Drops() if drops is None else drops
    return tabulate_perplexities(models, tests, options, drops, per_token)
