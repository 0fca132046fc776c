"""The perplexity table: ARPA files, KenLM binaries and builds, on any number of test sets.

A text is scored in chunks, whose totals add up, so memory does not grow with it. Only one model is
in memory at a time. With several, the chunks and the earlier models' scores wait on disk.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.batch import Batch
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import InputError
from lmforge.core.read_options import ReadOptions
from lmforge.core.threads import map_in_order
from lmforge.io.files import Location, open_binary
from lmforge.io.published import fetch_if_published
from lmforge.io.records import read_batches
from lmforge.io.spool import Spool
from lmforge.metrics.perplexity import (
    CommonTotals,
    PerplexityStats,
    ScoredText,
    score_text,
    score_with_kenlm,
    sum_comparable_sentences,
    sum_shared_tokens,
)
from lmforge.ngram.arpa.reader import KENLM_BINARY, read_arpa
from lmforge.ngram.text.encode import encode, group_batches
from lmforge.ngram.text.sentences import Sentences

if TYPE_CHECKING:
    from lmforge.builds.folder import BuildDir

_CHUNK_BYTES = 3 << 20


@dataclass(frozen=True)
class PerplexityResult:
    """One model's perplexities on one test set.

    Attributes:
        model: The model's path. For a build's second pass, its units follow.
        test: The test set's path.
        tally: The totals and the usual perplexities. A mixture of second-pass models has none.
        shared: The perplexity on the tokens that all the models know. It is None unless there are
            several models, and all are model files.
        comparable: The perplexity per Han character or Latin word, on the sentences in which no
            model has an OOV. It is None if there are no such sentences.
        comparable_share: Those sentences' share of the test set, from 0 to 1.
        tokens: If asked for, each token's score, in chunks of the text. A mixture of second-pass
            models has none.
    """

    model: str
    test: str
    tally: PerplexityStats | None
    shared: float | None
    comparable: float | None
    comparable_share: float
    tokens: tuple[ScoredText, ...]

    def as_dict(self) -> dict[str, Any]:
        """Return all but `tokens` as plain data, with the fields of `tally` at the top level."""
        names = ("model", "test", "shared", "comparable", "comparable_share")
        totals = self.tally.as_dict() if self.tally else {}
        return {name: getattr(self, name) for name in names} | totals


class _ModelScores(NamedTuple):
    """A chunk under one model."""

    name: str
    totals: Float64s  # each sentence's log10 probability
    tokens: ScoredText | None
    spoken: Sentences | None = None  # the text as a build normalised it


@dataclass(frozen=True)
class _Totals:
    """Some chunks of a text under all the models. The lists have an item for each model."""

    names: list[str]
    tallies: list[PerplexityStats | None]
    tokens: list[tuple[ScoredText, ...]]
    shared: CommonTotals | None
    comparable: CommonTotals

    def __add__(self, other: "_Totals") -> "_Totals":
        tallies = zip(self.tallies, other.tallies, strict=True)
        return _Totals(
            self.names,
            [a + b if a and b else None for a, b in tallies],
            [a + b for a, b in zip(self.tokens, other.tokens, strict=True)],
            self.shared + other.shared if self.shared and other.shared else None,
            self.comparable + other.comparable,
        )


_Chunk = list[Batch]


class _Scorer(NamedTuple):
    """A loaded model, and the `map` that can run it: on threads, unless it is a build."""

    score: Callable[[_Chunk], list[_ModelScores]]
    map: Callable[..., Iterator[Any]]


def tabulate_perplexities(
    models: Sequence[Location],
    tests: Sequence[Location],
    options: ReadOptions,
    drops: Drops,
    per_token: bool,
) -> list[PerplexityResult]:
    """Return each model's result on each test set. `api.ppl` describes the arguments."""
    texts = [_read_chunks(test, options, drops) for test in tests]
    *earlier, last = models
    results: list[PerplexityResult] = []
    with Spool() as spool:
        if earlier:
            for test, chunks in enumerate(texts):
                spool.extend(test, chunks)
            texts = [spool.take(test) for test in range(len(tests))]
        for index, model in enumerate(earlier):
            scorer = _open_scorer(model, drops, per_token)
            for test in range(len(tests)):
                spool.extend((test, index), scorer.map(scorer.score, spool.read(test)))
            del scorer
        scorer = _open_scorer(last, drops, per_token)
        for test, chunks in enumerate(texts):
            stored = (spool.take((test, index)) for index in range(len(earlier)))
            rows = zip(chunks, *stored, strict=True)
            totals = reduce(add, scorer.map(partial(_sum_chunk, scorer, per_token), rows))
            results += _compute_results(str(tests[test]), totals)
    return results


def _read_chunks(path: Location, options: ReadOptions, drops: Drops) -> Iterator[_Chunk]:
    """Return a test set's chunks. The first is read now, to fail before a model is loaded."""
    chunks = group_batches(read_batches([path], options, drops), _CHUNK_BYTES)
    first = next(chunks, None)
    if not first:
        raise InputError("there is no text in it", str(path))
    return chain([first], chunks)


def _sum_chunk(scorer: _Scorer, per_token: bool, row: tuple[Any, ...]) -> _Totals:
    """Return a chunk's totals, given a row of the chunk and then the earlier models' scores."""
    chunk, *earlier = row
    scores: list[_ModelScores] = [*chain(*earlier), *scorer.score(chunk)]
    scored = [each.tokens for each in scores if each.tokens]
    spoken = next((each.spoken for each in scores if each.spoken), None)
    return _Totals(
        [each.name for each in scores],
        [each.tokens.tally() if each.tokens else None for each in scores],
        [(each.tokens,) if each.tokens and per_token else () for each in scores],
        sum_shared_tokens(scored) if not spoken and len(scores) > 1 else None,
        sum_comparable_sentences([each.totals for each in scores], spoken or scored[0].text),
    )


def _compute_results(test: str, totals: _Totals) -> Iterator[PerplexityResult]:
    shareds = totals.shared.perplexities if totals.shared else [None] * len(totals.names)
    comparables = totals.comparable.perplexities
    for name, tally, shared, comparable, tokens in zip(
        totals.names, totals.tallies, shareds, comparables, totals.tokens, strict=True
    ):
        if tally and not tally.sentences:
            raise InputError(f"{name} drops every line of it; check the language", test)
        share = totals.comparable.share
        yield PerplexityResult(name, test, tally, shared, comparable, share, tokens)


def _open_scorer(path: Location, drops: Drops, per_token: bool) -> _Scorer:
    path = fetch_if_published(path)
    if Path(path).is_dir():
        from lmforge.builds.folder import BuildDir  # needs Pynini, which model files do not

        return _Scorer(partial(_score_with_build, BuildDir(path), drops), map)
    binary = _load_kenlm_binary(Path(path))
    vocabulary = None  # each chunk's own, which spells the OOVs but takes longer
    if binary:
        score = partial(score_with_kenlm, binary)
    else:
        with open_binary(path) as file:
            model = read_arpa(file, str(path))
        score = partial(score_text, model)
        vocabulary = None if per_token else model.vocabulary

    def score_with_file(chunk: _Chunk) -> list[_ModelScores]:
        scored = score(encode(chunk, vocabulary))
        return [_ModelScores(str(path), scored.totals, scored)]

    return _Scorer(score_with_file, map_in_order)


def _load_kenlm_binary(path: Path) -> Any:
    """Return a `kenlm.Model`, or None if the file is not in KenLM's binary format."""
    if not path.is_file():  # looking into a pipe would use up its first bytes
        return None
    with path.open("rb") as file:
        if file.read(len(KENLM_BINARY)) != KENLM_BINARY:
            return None
    import kenlm

    config = kenlm.Config()
    config.show_progress = False
    try:
        return kenlm.Model(str(path), config)
    except OSError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"make this again with build_binary: {reason}", str(path)) from None


def _score_with_build(build: "BuildDir", drops: Drops, chunk: _Chunk) -> list[_ModelScores]:
    from lmforge.builds.perplexity import score_with_build

    lines = [line for batch in chunk for line in batch.lines()]
    distinct = list(dict.fromkeys(lines))
    normalized = dict(zip(distinct, build.processor.normalizer.spoken_each(distinct), strict=True))
    # A dropped line stays, with the count 0, so that sentences line up with other models'.
    spoken = []
    for line in lines:
        text = normalized[line]
        if isinstance(text, Dropped):
            drops[text.reason] += 1
            text = ""
        spoken.append(text)
    counts = np.concatenate([batch.counts for batch in chunk])
    scores = score_with_build(build, spoken, np.where([bool(text) for text in spoken], counts, 0))
    first = _ModelScores(str(build.path), scores.first_pass.totals, scores.first_pass, scores.text)
    second = (
        _ModelScores(f"{build.path}: {name}", totals, scores.rescorers.get(name))
        for name, totals in scores.second_pass.items()
    )
    return [first, *second]
