"""Train an n-gram model on tokenised text, either whole in memory or in shards on disk.

Both ways give the same model. Training whole is several times as fast, so it is the default.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.drops import Drops
from lmforge.core.errors import InputError, UserError
from lmforge.core.progress import Progress
from lmforge.core.read_options import ReadOptions
from lmforge.core.vocabulary import Vocabulary
from lmforge.io.files import Location
from lmforge.io.held_out import choose_held_out_options
from lmforge.io.records import read_batches
from lmforge.io.spool import Spool
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.counting.corpus_stats import CorpusStats, compute_corpus_stats
from lmforge.ngram.counting.counts import NgramCounts
from lmforge.ngram.estimation.config import EstimationConfig, check_total, make_config, to_min_count
from lmforge.ngram.estimation.estimate import estimate_for_pruning, estimate_model
from lmforge.ngram.model import NgramModel
from lmforge.ngram.pruning.stolcke import check_size
from lmforge.ngram.text.deduplicate import deduplicate
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.spooled import SpooledText
from lmforge.ngram.text.vocabulary import choose_vocabulary, compute_word_counts
from lmforge.workflows.train_lm_sharded import MemoryPlan, SpooledShards


@dataclass(frozen=True)
class TrainResult:
    """What `train` read and wrote.

    Attributes:
        sentences: The number of sentences, weighted by their counts.
        tokens: The number of words in them, weighted likewise.
        words: The size of the vocabulary, without <unk>, <s> and </s>.
        oov_rate: The share of tokens trained as <unk>, or None if the vocabulary was not limited.
        ngrams: The model's number of n-grams of each order.
        drops: The records that were left out, by reason.
    """

    sentences: float
    tokens: float
    words: int
    oov_rate: float | None
    ngrams: tuple[int, ...]
    drops: Drops = field(default_factory=Drops)


@dataclass(frozen=True)
class TrainingJob:
    """The checked settings of one training run.

    Attributes:
        name: What to call the training text in errors.
        vocabulary: The user's own list of words, if any.
        max_words: Or else how many of the commonest words to keep, if not all.
        order: The length of the longest n-grams.
        smoothing: "tuned", "kneser-ney" or "katz".
        cutoffs: The least count that each order keeps. The first limits the vocabulary.
        dev: Text to fit `tuned` on.
        size: The number of n-grams to prune to, if any.
        progress: Is told of each long step.
    """

    name: str
    vocabulary: Vocabulary | None
    max_words: int | None
    order: int
    smoothing: str
    cutoffs: tuple[int, ...]
    dev: Sentences | None
    size: int | None
    progress: Progress

    def configure(self, vocabulary: Vocabulary, stats: CorpusStats) -> EstimationConfig:
        """Return how to estimate the model of a text with these words and statistics."""
        return make_config(vocabulary, stats, self.order, self.smoothing, self.dev, self.cutoffs)


def read_dev_text(path: Location, options: ReadOptions) -> Sentences:
    """Read dev text, given the training files' options.

    Raises:
        InputError: It cannot be read, or has no words.
    """
    sentences = encode(read_batches([path], choose_held_out_options(path, options)))
    if not sentences.vocabulary.ordinary_words:
        raise InputError("there are no words in it to tune on", str(path))
    return sentences


def train_whole(job: TrainingJob, batches: Iterable[Batch], file: BinaryIO) -> TrainResult:
    """Train in memory, and write the model to `file` as ARPA text."""
    with job.progress("Reading"):
        text = encode(batches)
        sentences = float(text.counts.sum(dtype=float)) / COUNT_SCALE
        tokens = text.tokens
        vocabulary, oov_rate = _settle_vocabulary(
            job, text.vocabulary, sentences + tokens, partial(compute_word_counts, text)
        )
        if job.smoothing == "tuned":
            text = deduplicate(text)
        text = text.reindex(vocabulary)
    with job.progress("Counting"):
        config = job.configure(vocabulary, compute_corpus_stats(text))
        counts = config.count_sentences(text)
        del text
    ngrams = _write_whole(job, _estimate_whole(job, counts, config), file)
    return TrainResult(sentences, tokens, len(vocabulary.ordinary_words), oov_rate, ngrams)


def train_in_shards(
    job: TrainingJob, batches: Iterable[Batch], file: BinaryIO, memory: int
) -> TrainResult:
    """Train through shards on disk, within `memory` bytes, and write ARPA text to `file`."""
    # That is four times a task's tokens at most, and they take far less to read than to count.
    chunk_bytes = 8 * MemoryPlan.of(memory, job.order, words=0).task_tokens
    with Spool() as spool:
        with job.progress("Reading"):
            text = SpooledText(spool, batches, chunk_bytes)
            vocabulary, oov_rate = _settle_vocabulary(
                job, text.vocabulary, text.sentences + text.tokens, text.count_words
            )
        plan = MemoryPlan.of(memory, job.order, max(len(text.vocabulary), len(vocabulary)))
        with job.progress("Counting"):
            configure = partial(job.configure, vocabulary)
            shards = SpooledShards.count(spool, plan, text, vocabulary, configure)
        ngrams = _write_shards(job, shards, file)
    words = len(vocabulary.ordinary_words)
    return TrainResult(text.sentences, text.tokens, words, oov_rate, ngrams)


def _write_shards(job: TrainingJob, shards: SpooledShards, file: BinaryIO) -> tuple[int, ...]:
    """Write the model, and return each order's size. Only a pruned model is ever whole."""
    if job.size is not None:
        with job.progress("Pruning"):
            model = shards.prune(job.size)
        if model:
            return _write_whole(job, model, file)
    with job.progress("Estimating"):
        sizes = shards.distribute_ngrams()
    with job.progress("Writing"):
        shards.write(sizes, file)
    return tuple(sizes)


def _write_whole(job: TrainingJob, model: NgramModel, file: BinaryIO) -> tuple[int, ...]:
    """Write the model, and return each order's size."""
    with job.progress("Writing"):
        write_arpa(model, file)
    return tuple(map(len, model.levels))


def _settle_vocabulary(
    job: TrainingJob, seen: Vocabulary, tokens: float, count_words: Callable[[], dict[str, int]]
) -> tuple[Vocabulary, float | None]:
    """Return the model's vocabulary and OOV rate, or refuse a job that cannot succeed.

    Args:
        job: The settings.
        seen: All the words of the text.
        tokens: Its predicted tokens, weighted by their counts.
        count_words: Gives the words' fixed-point counts. It is called only to limit the vocabulary.
    """
    if not seen.ordinary_words:
        raise InputError("there are no words to train on", job.name)
    check_total(tokens)
    vocabulary = seen
    oov_rate = None
    min_count = to_min_count(job.cutoffs[0]) if job.cutoffs else 0
    if job.vocabulary or job.max_words or min_count:
        counts = count_words()
        vocabulary = job.vocabulary or choose_vocabulary(counts, job.max_words, min_count)
        known = sum(counts.get(word, 0) for word in vocabulary.ordinary_words)
        if not known:
            raise UserError(
                "no word of the text is in the vocabulary; check the word list or cut-offs"
            )
        oov_rate = 1 - known / sum(counts.values())
    if job.size is not None:
        check_size(job.size, vocabulary)
    return vocabulary, oov_rate


def _estimate_whole(job: TrainingJob, counts: NgramCounts, config: EstimationConfig) -> NgramModel:
    """Return the model, pruned if it is to be. This empties `counts`, to free their memory."""
    if job.size is None:
        with job.progress("Estimating"):
            return estimate_model(counts, config)

    from lmforge.ngram.pruning.iterative import prune

    with job.progress("Estimating"):
        model, history_probs = estimate_for_pruning(counts, config)
        counts.clear()
    with job.progress("Pruning"):
        return prune(model, history_probs, job.size)
