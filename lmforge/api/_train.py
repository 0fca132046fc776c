"""Train an n-gram model on tokenised text."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lmforge.core.drops import Drops
from lmforge.core.errors import UserError, located
from lmforge.core.progress import Progress, silent
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.atomic import ARPA_FILE, atomic_write
from lmforge.io.files import STANDARD_INPUT, Location, get_extension
from lmforge.io.records import read_batches
from lmforge.ngram.estimation.config import check_method
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import read_vocabulary
from lmforge.workflows.train_lm import TrainingJob, TrainResult, train_in_shards, train_whole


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
    """Estimate a model from files of space-separated tokens, and write it as ARPA.

    With no `paths`, it reads standard input. `dev` is text on which `tuned` fits its parameters,
    and `size` the number of n-grams to prune to. `cutoffs` gives the least count that each order
    keeps. Words that are not in the file `words`, or among the `vocabulary_size` commonest, or that
    miss the first cut-off, are trained as <unk>. With `memory`, in bytes, the work goes through
    shards on disk. Each long step runs within `progress(description)`.
    """
    check_method(order, smoothing, cutoffs)
    if vocabulary_size is not None and (words or vocabulary_size < 1):
        raise UserError("give either a word list or a vocabulary size of at least 1")
    if dev and smoothing != "tuned":
        warnings.warn(f"{smoothing} has nothing to fit, so the dev text is not used", stacklevel=2)
    job = TrainingJob(
        ", ".join(map(str, paths or [STANDARD_INPUT])),
        read_vocabulary(words, options.encoding) if words else None,
        vocabulary_size,
        order,
        smoothing,
        tuple(cutoffs),
        _dev_text(dev, paths or (), options) if dev and smoothing == "tuned" else None,
        size,
        progress,
    )
    drops: Drops = Drops()
    inputs = [*(paths or ()), *filter(None, (dev, words))]
    with atomic_write(Path(output), inputs, ARPA_FILE) as file:
        batches = read_batches(paths, options, drops)
        done = (
            train_in_shards(job, batches, file, memory)
            if memory
            else train_whole(job, batches, file)
        )
    return replace(done, drops=drops)


def _dev_text(path: Location, training: Sequence[Location], options: ReadOptions) -> Sentences:
    """Read as the training text is, except that a .txt file beside a table is plain lines."""
    alike = get_extension(path) in {get_extension(each) for each in training} - {""}
    if any(options.columns) and get_extension(path) in ("", ".txt") and not alike:
        options = ReadOptions(encoding=options.encoding)
    sentences = encode(read_batches([path], options))
    if not sentences.vocabulary.ordinary_words:
        raise located("there are no words in it to tune on", str(path))
    return sentences
