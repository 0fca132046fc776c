"""Train an n-gram model on tokenised text, either whole in memory or in shards on disk."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO

from lmforge.core.batch import ONE, Batch
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError, located
from lmforge.core.progress import Progress
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.counting.corpus_stats import survey
from lmforge.ngram.estimation.config import check_total, make_plan
from lmforge.ngram.estimation.estimate import estimate, estimate_model
from lmforge.ngram.text.deduplicate import distinct
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import choose_vocabulary, word_counts


@dataclass(frozen=True)
class Training:
    """What `train` read and wrote. Sentences and tokens are weighted by their counts."""

    sentences: float
    tokens: float
    words: int
    oov_rate: float | None  # the share of tokens trained as <unk>, if the vocabulary was limited
    ngrams: tuple[int, ...]
    drops: Drops = field(default_factory=Drops)


@dataclass(frozen=True)
class TrainingJob:
    name: str
    listed: Vocabulary | None
    most_words: int | None
    order: int
    smoothing: str
    cutoffs: tuple[int, ...]
    dev: Sentences | None
    size: int | None
    progress: Progress

    @property
    def least_count(self) -> int:
        return self.cutoffs[0] * ONE if self.cutoffs and self.cutoffs[0] > 1 else 0

    @property
    def limits_words(self) -> bool:
        return bool(self.listed or self.most_words or self.least_count)


def train_whole(job: TrainingJob, batches: Iterable[Batch], file: BinaryIO) -> Training:
    with job.progress("Reading"):
        sentences = encode(batches)
        seen, tokens = float(sentences.counts.sum(dtype=float)) / ONE, sentences.tokens
        _check_text(job, sentences.vocabulary, seen + tokens)
        if job.smoothing == "tuned":
            sentences = distinct(sentences)
        vocabulary, oov_rate = sentences.vocabulary, None
        if job.limits_words:
            vocabulary, oov_rate = _limit_words(job, word_counts(sentences))
            sentences = sentences.over(vocabulary)

    method = job.order, job.smoothing, job.dev, job.cutoffs
    if job.size is None:
        with job.progress("Estimating"):
            model = estimate_model(sentences, make_plan(vocabulary, survey(sentences), *method))
    else:
        from lmforge.ngram.pruning.iterative import prune
        from lmforge.ngram.pruning.stolcke import check_size

        check_size(job.size, vocabulary)
        with job.progress("Estimating"):
            model, masses = estimate(sentences, *method)
        with job.progress("Pruning"):
            model = prune(model, masses, job.size)
    with job.progress("Writing"):
        write_arpa(model, file)
    ngrams = tuple(map(len, model.levels))
    return Training(seen, tokens, len(vocabulary.ordinary_words), oov_rate, ngrams)


def train_in_shards(
    job: TrainingJob, batches: Iterable[Batch], file: BinaryIO, memory: int
) -> Training:
    from lmforge.engine.cache import Stages
    from lmforge.engine.local import local_engine
    from lmforge.ngram.pruning.stolcke import check_size
    from lmforge.pipeline.count import Method
    from lmforge.pipeline.text_table import TRAIN, tally
    from lmforge.workflows.train_lm_sharded import spill_sentences, words_in, write_model

    with local_engine(memory) as engine:
        stages = Stages(engine, str(engine.scratch), job.progress)
        with job.progress("Reading"):
            text = spill_sentences(stages, engine, batches)
            counts, seen = words_in(text), tally(text.data).occurrences.get(TRAIN, 0)
        vocabulary, oov_rate, tokens = Vocabulary.of(counts), None, sum(counts.values()) / ONE
        _check_text(job, vocabulary, seen + tokens)
        if job.limits_words:
            vocabulary, oov_rate = _limit_words(job, counts)
        if job.size is not None:
            check_size(job.size, vocabulary)
        method = Method(vocabulary, job.order, job.smoothing, job.cutoffs, job.dev)
        ngrams = tuple(write_model(stages, text, method, job.size, file))
    return Training(seen, tokens, len(vocabulary.ordinary_words), oov_rate, ngrams)


def _check_text(job: TrainingJob, words: Vocabulary, tokens: float) -> None:
    if not words.ordinary_words:
        raise located("there are no words to train on", job.name)
    check_total(tokens)


def _limit_words(job: TrainingJob, counts: dict[str, int]) -> tuple[Vocabulary, float]:
    """The vocabulary, and the share of the tokens that are outside it."""
    vocabulary = job.listed or choose_vocabulary(counts, job.most_words, job.least_count)
    known = sum(counts.get(word, 0) for word in vocabulary.ordinary_words)
    if not known:
        raise UserError("no word of the text is in the vocabulary; check the word list or cut-offs")
    return vocabulary, 1 - known / sum(counts.values())
