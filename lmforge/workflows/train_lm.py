"""Train an n-gram model on tokenised text, either whole in memory or in shards on disk."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO

from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError, located
from lmforge.core.progress import Progress
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.counting.corpus_stats import compute_corpus_stats
from lmforge.ngram.estimation.config import check_total, make_config
from lmforge.ngram.estimation.estimate import estimate, estimate_model
from lmforge.ngram.text.deduplicate import deduplicate
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences
from lmforge.ngram.text.vocabulary import choose_vocabulary, compute_word_counts


@dataclass(frozen=True)
class TrainResult:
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
    max_words: int | None
    order: int
    smoothing: str
    cutoffs: tuple[int, ...]
    dev: Sentences | None
    size: int | None
    progress: Progress

    @property
    def min_count(self) -> int:
        return self.cutoffs[0] * COUNT_SCALE if self.cutoffs and self.cutoffs[0] > 1 else 0

    @property
    def limits_words(self) -> bool:
        return bool(self.listed or self.max_words or self.min_count)


def train_whole(job: TrainingJob, batches: Iterable[Batch], file: BinaryIO) -> TrainResult:
    with job.progress("Reading"):
        sentences = encode(batches)
        seen, tokens = float(sentences.counts.sum(dtype=float)) / COUNT_SCALE, sentences.tokens
        _check_text(job, sentences.vocabulary, seen + tokens)
        if job.smoothing == "tuned":
            sentences = deduplicate(sentences)
        vocabulary, oov_rate = sentences.vocabulary, None
        if job.limits_words:
            vocabulary, oov_rate = _limit_words(job, compute_word_counts(sentences))
            sentences = sentences.reindex(vocabulary)

    method = job.order, job.smoothing, job.dev, job.cutoffs
    if job.size is None:
        with job.progress("Estimating"):
            model = estimate_model(
                sentences, make_config(vocabulary, compute_corpus_stats(sentences), *method)
            )
    else:
        from lmforge.ngram.pruning.iterative import prune
        from lmforge.ngram.pruning.stolcke import check_size

        check_size(job.size, vocabulary)
        with job.progress("Estimating"):
            model, history_probs = estimate(sentences, *method)
        with job.progress("Pruning"):
            model = prune(model, history_probs, job.size)
    with job.progress("Writing"):
        write_arpa(model, file)
    ngrams = tuple(map(len, model.levels))
    return TrainResult(seen, tokens, len(vocabulary.ordinary_words), oov_rate, ngrams)


def train_in_shards(
    job: TrainingJob, batches: Iterable[Batch], file: BinaryIO, memory: int
) -> TrainResult:
    from lmforge.engine.cache import StageCache
    from lmforge.engine.local import open_local_engine
    from lmforge.ngram.pruning.stolcke import check_size
    from lmforge.pipeline.count import CountConfig
    from lmforge.pipeline.text_table import TRAIN, compute_source_stats
    from lmforge.workflows.train_lm_sharded import collect_word_counts, spill_sentences, write_model

    with open_local_engine(memory) as engine:
        stages = StageCache(engine, str(engine.scratch), job.progress)
        with job.progress("Reading"):
            text = spill_sentences(stages, engine, batches)
            counts, seen = (
                collect_word_counts(text),
                compute_source_stats(text.data).occurrences.get(TRAIN, 0),
            )
        vocabulary, oov_rate, tokens = (
            Vocabulary.of(counts),
            None,
            sum(counts.values()) / COUNT_SCALE,
        )
        _check_text(job, vocabulary, seen + tokens)
        if job.limits_words:
            vocabulary, oov_rate = _limit_words(job, counts)
        if job.size is not None:
            check_size(job.size, vocabulary)
        method = CountConfig(vocabulary, job.order, job.smoothing, job.cutoffs, job.dev)
        ngrams = tuple(write_model(stages, text, method, job.size, file))
    return TrainResult(seen, tokens, len(vocabulary.ordinary_words), oov_rate, ngrams)


def _check_text(job: TrainingJob, words: Vocabulary, tokens: float) -> None:
    if not words.ordinary_words:
        raise located("there are no words to train on", job.name)
    check_total(tokens)


def _limit_words(job: TrainingJob, counts: dict[str, int]) -> tuple[Vocabulary, float]:
    """The vocabulary, and the share of the tokens that are outside it."""
    vocabulary = job.listed or choose_vocabulary(counts, job.max_words, job.min_count)
    known = sum(counts.get(word, 0) for word in vocabulary.ordinary_words)
    if not known:
        raise UserError("no word of the text is in the vocabulary; check the word list or cut-offs")
    return vocabulary, 1 - known / sum(counts.values())
