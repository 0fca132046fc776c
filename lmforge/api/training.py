"""Train an n-gram model on tokenised text."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from lmforge.core.batch import ONE, Drops
from lmforge.core.errors import UserError, located
from lmforge.core.reading import PLAIN, ReadOptions
from lmforge.core.vocabulary import Vocabulary
from lmforge.corpus.files import STANDARD_INPUT, Location, extension, read_rows
from lmforge.corpus.output import replacing_file
from lmforge.corpus.records import read_batches
from lmforge.ngram.arpa_writer import write_arpa
from lmforge.ngram.distinct import distinct
from lmforge.ngram.encode import encode
from lmforge.ngram.estimate import estimate, estimate_model
from lmforge.ngram.plan import check_method, check_total, make_plan, survey
from lmforge.ngram.sentences import Sentences
from lmforge.ngram.words import choose_vocabulary, restrict, word_counts

_GRAPH_SYMBOL = re.compile(r"<eps>|#\d+")  # in Kaldi's words.txt, but not words


@dataclass(frozen=True)
class Training:
    """What `train` read and wrote. Sentences and tokens are weighted by their counts."""

    sentences: float
    tokens: float
    words: int
    oov_rate: float | None  # the share of tokens trained as <unk>, if the vocabulary was limited
    ngrams: tuple[int, ...]
    drops: Drops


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
    step: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> Training:
    """Estimate a model from files of space-separated tokens, and write it as ARPA.

    With no `paths`, it reads standard input. `dev` is text on which `tuned` fits its parameters,
    and `size` the number of n-grams to prune to. `cutoffs` gives the least count that each order
    keeps. Words that are not in the file `words`, or among the `vocabulary_size` commonest, or that
    miss the first cut-off, are trained as <unk>. Each long step runs within `step(description)`.
    """
    check_method(order, smoothing, cutoffs)
    if vocabulary_size is not None and (words or vocabulary_size < 1):
        raise UserError("give either a word list or a vocabulary size of at least 1")
    if dev and smoothing != "tuned":
        warnings.warn(f"{smoothing} has nothing to fit, so the dev text is not used", stacklevel=2)
    listed = _word_list(words, options.encoding) if words else None
    held_out = _dev_text(dev, paths or (), options) if dev and smoothing == "tuned" else None
    drops: Drops = Drops()

    inputs = [*(paths or ()), *filter(None, (dev, words))]
    with replacing_file(Path(output), inputs) as file:
        with step("Reading"):
            sentences = encode(read_batches(paths, options, drops))
            if not sentences.vocabulary.ordinary_words:
                name = ", ".join(map(str, paths or [STANDARD_INPUT]))
                raise located("there are no words to train on", name)
            seen, tokens = float(sentences.counts.sum(dtype=float)) / ONE, sentences.tokens
            check_total(seen + tokens)
            if smoothing == "tuned":
                sentences = distinct(sentences)
            at_least = cutoffs[0] * ONE if cutoffs and cutoffs[0] > 1 else 0
            sentences, oov_rate = _limit_words(sentences, listed, vocabulary_size, at_least)
        vocabulary = sentences.vocabulary

        if size is None:
            with step("Estimating"):
                plan = make_plan(vocabulary, survey(sentences), order, smoothing, held_out, cutoffs)
                model = estimate_model(sentences, plan)
        else:
            from lmforge.ngram.entropy import check_size
            from lmforge.ngram.prune import prune

            check_size(size, vocabulary)
            with step("Estimating"):
                model, masses = estimate(sentences, order, smoothing, held_out, cutoffs)
            with step("Pruning"):
                model = prune(model, masses, size)
        with step("Writing"):
            write_arpa(model, file)

    ngrams = tuple(map(len, model.levels))
    return Training(seen, tokens, len(vocabulary.ordinary_words), oov_rate, ngrams, drops)


def _word_list(path: Location, encoding: str) -> Vocabulary:
    """The first field of each line, so a list with counts, a lexicon or a words.txt will do."""

    def first_fields() -> Iterator[str]:
        for _, cells in read_rows(path, encoding):
            yield re.split("[\0- ]", cells[0])[0]

    listed = Vocabulary.of(w for w in first_fields() if w and not _GRAPH_SYMBOL.fullmatch(w))
    if not listed.ordinary_words:
        raise located("there are no words in it; put one on each line", str(path))
    return listed


def _dev_text(path: Location, training: Sequence[Location], options: ReadOptions) -> Sentences:
    """Read as the training text is, except that a .txt file beside a table is plain lines."""
    alike = extension(path) in {extension(each) for each in training} - {""}
    if any(options.columns) and extension(path) in ("", ".txt") and not alike:
        options = ReadOptions(encoding=options.encoding)
    sentences = encode(read_batches([path], options))
    if not sentences.vocabulary.ordinary_words:
        raise located("there are no words in it to tune on", str(path))
    return sentences


def _limit_words(
    sentences: Sentences, listed: Vocabulary | None, size: int | None, at_least: int
) -> tuple[Sentences, float | None]:
    if listed is None and size is None and not at_least:
        return sentences, None
    counts = word_counts(sentences)
    vocabulary = listed or choose_vocabulary(counts, size, at_least)
    known = sum(counts.get(word, 0) for word in vocabulary.ordinary_words)
    if not known:
        raise UserError("no word of the text is in the vocabulary; check the word list or cut-offs")
    return restrict(sentences, vocabulary), 1 - known / sum(counts.values())
