"""Train an n-gram model on tokenised text."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.core.progress import Progress, silent
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.atomic import ARPA_FILE, atomic_write
from lmforge.io.files import STANDARD_INPUT, Location
from lmforge.io.records import read_batches
from lmforge.ngram.estimation.config import check_method
from lmforge.ngram.text.vocabulary import read_vocabulary
from lmforge.workflows.train_lm import (
    TrainingJob,
    TrainResult,
    read_dev_text,
    train_in_shards,
    train_whole,
)


def train(
    paths: Sequence[Location] | None,
    output: Location,
    *,
    order: int = 4,
    smoothing: str = "tuned",
    dev: Location | None = None,
    size: int | None = None,
    cutoffs: Sequence[int] = (),
    vocabulary_size: int | None = None,
    words: Location | None = None,
    options: ReadOptions = PLAIN,
    memory: int | None = None,
    progress: Progress = silent,
) -> TrainResult:
    """Estimate an n-gram model from files of space-separated tokens, and write it as ARPA.

    Args:
        paths: The training text, a sentence in each record. None reads standard input.
        output: The ARPA file to write.
        order: The length of the longest n-grams.
        smoothing: "tuned", "kneser-ney" or "katz".
        dev: Text like the text to come, on which `tuned` is fitted.
        size: The number of n-grams to prune to.
        cutoffs: The least count that each order keeps. The last one repeats, and words that miss
            the first are trained as <unk>.
        vocabulary_size: Keep this many of the commonest words, and train the rest as <unk>.
        words: Or keep the words of this file, which has one at the start of each line.
        options: How to read the files.
        memory: Work through shards on disk, within this many bytes.
        progress: Each long step runs within `progress(description)`.

    Returns:
        What was read and written.

    Raises:
        UserError: The arguments do not fit together, or a file cannot be read or has no words.
    """
    check_method(order, smoothing, cutoffs)
    if vocabulary_size is not None and (words or vocabulary_size < 1):
        raise UserError("give either a word list or a vocabulary size of at least 1")
    if dev and smoothing != "tuned":
        warnings.warn(f"{smoothing} has nothing to fit, so the dev text is not used", stacklevel=2)
    job = TrainingJob(
        name=", ".join(map(str, paths or [STANDARD_INPUT])),
        vocabulary=read_vocabulary(words, options.encoding) if words else None,
        max_words=vocabulary_size,
        order=order,
        smoothing=smoothing,
        cutoffs=tuple(cutoffs),
        dev=read_dev_text(dev, options) if dev and smoothing == "tuned" else None,
        size=size,
        progress=progress,
    )
    drops: Drops = Drops()
    inputs = [*(paths or ()), *filter(None, (dev, words))]
    with atomic_write(Path(output), inputs, ARPA_FILE) as file:
        batches = read_batches(paths, options, drops)
        if memory:
            result = train_in_shards(job, batches, file, memory)
        else:
            result = train_whole(job, batches, file)
    return replace(result, drops=drops)
