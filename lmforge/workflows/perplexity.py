"""The perplexity table: ARPA files, KenLM binaries and builds, on any number of test sets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.batch import Batch
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import InputError
from lmforge.core.read_options import ReadOptions
from lmforge.io.files import Location, open_binary
from lmforge.io.records import read_batches
from lmforge.metrics.perplexity import (
    PerplexityStats,
    ScoredText,
    compute_comparable_perplexities,
    compute_shared_perplexities,
    score_text,
    score_with_kenlm,
)
from lmforge.ngram.arpa.reader import KENLM_BINARY, read_arpa
from lmforge.ngram.text.encode import encode
from lmforge.ngram.text.sentences import Sentences

if TYPE_CHECKING:
    from lmforge.builds.folder import BuildDir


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
        tokens: Each token's score. A mixture of second-pass models has none.
    """

    model: str
    test: str
    tally: PerplexityStats | None
    shared: float | None
    comparable: float | None
    comparable_share: float
    tokens: ScoredText | None

    def as_dict(self) -> dict[str, Any]:
        """Return all but `tokens` as plain data, with the fields of `tally` at the top level."""
        names = ("model", "test", "shared", "comparable", "comparable_share")
        totals = self.tally.as_dict() if self.tally else {}
        return {name: getattr(self, name) for name in names} | totals


class _ModelScores(NamedTuple):
    name: str
    totals: Float64s  # each sentence's log10 probability
    tokens: ScoredText | None
    spoken: Sentences | None = None  # the text as a build normalised it


class _TestSet(NamedTuple):
    name: str
    batches: list[Batch]
    tokenized: Sentences


_Scorer = Callable[[_TestSet], Iterator[_ModelScores]]


def tabulate_perplexities(
    models: Sequence[Location], tests: Sequence[Location], options: ReadOptions, drops: Drops
) -> list[PerplexityResult]:
    """Return each model's result on each test set, with one model in memory at a time.

    `api.ppl` describes the arguments.
    """
    test_sets = [_read_test_set(test, options, drops) for test in tests]
    scores_by_test: list[list[_ModelScores]] = [[] for _ in tests]
    for model in models:
        scorer = _open_scorer(model, drops)
        for test, scores in zip(test_sets, scores_by_test, strict=True):
            scores += scorer(test)
        del scorer
    results: list[PerplexityResult] = []
    for test, scores in zip(test_sets, scores_by_test, strict=True):
        results += _compute_results(test, scores)
    return results


def _read_test_set(path: Location, options: ReadOptions, drops: Drops) -> _TestSet:
    batches = list(read_batches([path], options, drops))
    if not batches:
        raise InputError("there is no text in it", str(path))
    return _TestSet(str(path), batches, encode(batches))


def _compute_results(test: _TestSet, scores: list[_ModelScores]) -> Iterator[PerplexityResult]:
    spoken = next((each.spoken for each in scores if each.spoken), None)
    totals = [each.totals for each in scores]
    comparables, share = compute_comparable_perplexities(totals, spoken or test.tokenized)
    shareds: Sequence[float | None] = [None] * len(scores)
    if not spoken and len(scores) > 1:
        shareds = compute_shared_perplexities([each.tokens for each in scores if each.tokens])
    for each, shared, comparable in zip(scores, shareds, comparables, strict=True):
        tally = each.tokens.tally() if each.tokens else None
        yield PerplexityResult(each.name, test.name, tally, shared, comparable, share, each.tokens)


def _open_scorer(path: Location, drops: Drops) -> _Scorer:
    if Path(path).is_dir():
        from lmforge.builds.folder import BuildDir  # needs Pynini, which model files do not

        return partial(_score_with_build, BuildDir(path), drops)
    binary = _load_kenlm_binary(Path(path))
    if binary:
        score = partial(score_with_kenlm, binary)
    else:
        with open_binary(path) as file:
            score = partial(score_text, read_arpa(file, str(path)))

    def score_with_file(test: _TestSet) -> Iterator[_ModelScores]:
        scored = score(test.tokenized)
        yield _ModelScores(str(path), scored.totals, scored)

    return score_with_file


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


def _score_with_build(build: "BuildDir", drops: Drops, test: _TestSet) -> Iterator[_ModelScores]:
    from lmforge.builds.perplexity import score_with_build

    lines = [line for batch in test.batches for line in batch.lines()]
    normalized = {line: build.processor.spoken(line) for line in set(lines)}
    # A dropped line stays, with the count 0, so that sentences line up with other models'.
    spoken = []
    for line in lines:
        text = normalized[line]
        if isinstance(text, Dropped):
            drops[text.reason] += 1
            text = ""
        spoken.append(text)
    counts = np.where([bool(text) for text in spoken], test.tokenized.counts, 0)
    if not counts.any():
        raise InputError(f"{build.path} drops every line of it; check the language", test.name)

    scores = score_with_build(build, spoken, counts)
    yield _ModelScores(str(build.path), scores.first_pass.totals, scores.first_pass, scores.text)
    for name, totals in scores.second_pass.items():
        yield _ModelScores(f"{build.path}: {name}", totals, scores.rescorers.get(name))
