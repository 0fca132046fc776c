"""The perplexity table: ARPA files, KenLM binaries and builds, on any number of test sets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lmforge.api._ngram import load
from lmforge.core.arrays import Float64s
from lmforge.core.batch import Batch
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import UserError, located
from lmforge.core.han import split_mixed_tokens
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.files import Location
from lmforge.io.records import read_batches
from lmforge.metrics.perplexity import (
    PerplexityStats,
    ScoredText,
    compute_comparable_perplexities,
    compute_shared_perplexities,
    score_text,
    score_with_kenlm,
)
from lmforge.ngram.arpa.reader import KENLM_BINARY
from lmforge.ngram.mixing.sentence_level import combine
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences


@dataclass(frozen=True)
class PerplexityResult:
    """One model on one test set. A combination of models has only the comparable figure."""

    model: str
    test: str
    tally: PerplexityStats | None
    shared: float | None  # on the tokens that all models know, if they all read the same tokens
    comparable: float | None  # per Han character or Latin word, on the sentences with no OOV
    comparable_share: float  # of the test set's sentences
    tokens: ScoredText | None

    def as_dict(self) -> dict[str, Any]:
        names = ("model", "test", "shared", "comparable", "comparable_share")
        figures = self.tally.as_dict() if self.tally else {}
        return {name: getattr(self, name) for name in names} | figures


class _ModelScores(NamedTuple):
    name: str
    totals: Float64s
    tokens: ScoredText | None = None
    spoken: Sentences | None = None  # a build's reading of the text


class _TestSet(NamedTuple):
    name: str
    batches: list[Batch]
    tokenized: Sentences


def ppl(
    models: Sequence[Location],
    tests: Sequence[Location],
    options: ReadOptions = PLAIN,
    drops: Drops | None = None,
) -> list[PerplexityResult]:
    """Score each test set with each model. One model is in memory at a time.

    Model files take the text as tokenised. A build folder normalises and tokenises it as it did its
    own, and has a result for its first-pass model, each second-pass model and their combination.
    """
    if not models or not tests:
        raise UserError("give at least one model, and a text to score as --test")
    drops = Drops() if drops is None else drops
    test_sets = [_read_test(test, options, drops) for test in tests]
    entries: list[list[_ModelScores]] = [[] for _ in tests]
    for model in models:
        run = _build_scorer(Path(model), drops) if Path(model).is_dir() else _file_scorer(model)
        for test, so_far in zip(test_sets, entries, strict=True):
            so_far += run(test)
        del run
    return [result for pair in zip(test_sets, entries, strict=True) for result in _results(*pair)]


def _read_test(path: Location, options: ReadOptions, drops: Drops) -> _TestSet:
    if not (batches := list(read_batches([path], options, drops))):
        raise located("there is no text in it", str(path))
    return _TestSet(str(path), batches, encode(batches))


def _results(test: _TestSet, entries: list[_ModelScores]) -> Iterator[PerplexityResult]:
    spoken = next((entry.spoken for entry in entries if entry.spoken), None)
    totals = [entry.totals for entry in entries]
    comparable, share = compute_comparable_perplexities(totals, spoken or test.tokenized)
    shared: Sequence[float | None] = [None] * len(entries)
    if not spoken and len(entries) > 1:
        shared = compute_shared_perplexities([entry.tokens for entry in entries if entry.tokens])
    for entry, on_shared, per_unit in zip(entries, shared, comparable, strict=True):
        tally = entry.tokens.tally() if entry.tokens else None
        yield PerplexityResult(
            entry.name, test.name, tally, on_shared, per_unit, share, entry.tokens
        )


def _file_scorer(path: Location) -> Callable[[_TestSet], Iterator[_ModelScores]]:
    binary = _kenlm_binary(Path(path))
    run = partial(score_with_kenlm, binary) if binary else partial(score_text, load(path))

    def entries(test: _TestSet) -> Iterator[_ModelScores]:
        result = run(test.tokenized)
        yield _ModelScores(str(path), result.totals, result)

    return entries


def _kenlm_binary(path: Path) -> Any:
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
        raise located(f"make this again with build_binary: {reason}", str(path)) from None


def _build_scorer(path: Path, drops: Drops) -> Callable[[_TestSet], Iterator[_ModelScores]]:
    from lmforge.builds.folder import BuildDir  # needs Pynini, which model files do not

    build = BuildDir(path)
    scorers = [scorer for scorer in build.rescorers() if scorer.model is not build.model()]

    def entries(test: _TestSet) -> Iterator[_ModelScores]:
        lines = [line for batch in test.batches for line in batch.lines()]
        readings = {line: build.processor.spoken(line) for line in set(lines)}
        drops.update(said.reason for line in lines if isinstance(said := readings[line], Dropped))
        spoken = ["" if isinstance(said := readings[line], Dropped) else said for line in lines]
        counts = test.tokenized.counts * np.array(list(map(bool, spoken)))
        if not counts.any():
            raise located(f"{path} drops every line of it; check the language", test.name)

        def tokenized(tokens: Callable[[str], list[str]]) -> Sentences:
            return encode([Batch.of([" ".join(tokens(said)) for said in spoken], counts)])

        first = score_text(build.model(), tokenized(build.processor.units.tokens))
        yield _ModelScores(str(path), first.totals, first, tokenized(split_mixed_tokens))
        second = [score_text(scorer.model, tokenized(scorer.tokens)) for scorer in scorers]
        for scorer, result in zip(scorers, second, strict=True):
            yield _ModelScores(f"{path}: {scorer.name}", result.totals, result)
        if len(scorers) > 1:
            totals = combine([result.totals for result in second], [s.weight for s in scorers])
            yield _ModelScores(f"{path}: {' + '.join(scorer.name for scorer in scorers)}", totals)

    return entries
