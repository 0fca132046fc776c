"""Measure two builds on the same test sets, and judge the new one by the recipe's limits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate_build import evaluate_speech, evaluate_text
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.typed_queries import read_texts, recognize_typed
from lmforge.builds.folder import REPORT, BuildDir
from lmforge.builds.perplexity import score_with_build
from lmforge.builds.scales import SIMULATED, TYPED
from lmforge.core.drops import SET_ASIDE
from lmforge.core.forks import map_in_forks
from lmforge.core.han import join_words, split_mixed_tokens
from lmforge.core.wording import count_noun
from lmforge.lexicon.phrases import PhraseList
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.metrics.bootstrap import bootstrap_interval
from lmforge.metrics.error_rate import count_errors, to_percent
from lmforge.metrics.perplexity import ScoredText, compute_comparable_perplexities
from lmforge.metrics.webscore import Bm25Index, find_ranks
from lmforge.recipe import Limits

MAX_DECODED = 1000  # sentences of each test set, if the recipe's builds decode none
_MAX_LISTED = 20  # queries that got worse, and lost words
_BETTER_IF_HIGHER = {"webscore", "lost_records"}
_MUST_RECOGNIZE = "must_recognize"
_INPUT_LABELS = {TYPED: "from syllables", SIMULATED: "simulated"}


class Change(NamedTuple):
    """One measure of both builds.

    Attributes:
        key: The key of its limit, under the recipe's [compare].
        name: What was measured, and on what.
        old: The old build's value, or None if there was nothing to measure.
        new: The new build's.
        change: New less old, in `unit`.
        unit: "points", or "%" of the old value.
        interval: The change's 95% paired bootstrap interval, if it is from a test set.
    """

    key: str
    name: str
    old: float | None
    new: float | None
    change: float | None
    unit: str = "points"
    interval: list[float] | None = None

    def is_past(self, limit: float) -> bool:
        """Return True if the new build is worse by more than the limit."""
        if self.key == _MUST_RECOGNIZE:  # a failure counts even if the old build had it too
            return (self.new or 0) > limit
        change = self.change or 0
        return (-change if self.key in _BETTER_IF_HIGHER else change) > limit


class Regression(NamedTuple):
    """A test query in which the new build makes more errors, with both builds' hypotheses."""

    test: str
    reference: str
    old: str
    new: str


class UnrecognizedQuery(NamedTuple):
    """A required query that the new build gets wrong, with what each build made of it."""

    query: str
    syllables: str
    old: str
    new: str


class Comparison(NamedTuple):
    """How a new build differs from an old one. It is safe to ship if `past` is empty.

    Attributes:
        changes: Every measure.
        past: The changes that exceed their limits.
        limits: The limit for each key.
        worse: The queries that got worse by most.
        lost_words: The most frequent words that only the old build can recognise.
        unrecognized: Every required query that the new build gets wrong.
    """

    changes: list[Change]
    past: list[Change]
    limits: dict[str, float]
    worse: list[Regression]
    lost_words: list[str]
    unrecognized: list[UnrecognizedQuery]


class _Decoded(NamedTuple):
    """One build's references and best hypotheses on one test set, in the forms to compare."""

    references: Sequence[str]
    hypotheses: Sequence[str]

    def count_errors(self) -> list[int]:
        return list(map(count_errors, self.references, self.hypotheses))

    def count_tokens(self) -> list[int]:
        return [len(split_mixed_tokens(text)) for text in self.references]


class _SourceTotals(BaseModel):
    kept: int | None = None  # None for an ARPA model
    dropped: dict[str, int] = {}


class _ModelTotals(BaseModel):
    graph_megabytes: float


class _StoredTotals(BaseModel):
    """The fields of report.json that a comparison reads. Every release must keep them."""

    sources: dict[str, _SourceTotals]
    model: _ModelTotals


def compare(
    old: BuildDir,
    new: BuildDir,
    tests: Mapping[str, list[str]],
    eval_sets: EvalSets,
    limits: Limits,
    required: PhraseList,
) -> Comparison:
    """Measure two builds alike, each with its own scales.

    Args:
        old: The build in use.
        new: The build to ship.
        tests: The sentences of each test set, in spoken form.
        eval_sets: The documents and speech to measure with.
        limits: How much worse the new build may be.
        required: Queries that the new build must recognise from their syllables.
    """
    changes: list[Change] = []
    for name, lines in tests.items():
        changes += _compare_perplexities(old, new, name, lines)

    before = _decode(old, tests, eval_sets)
    after = _decode(new, tests, eval_sets)
    changes += (_compare_errors(name, before[name], after[name]) for name in after)
    if eval_sets.documents:
        changes += _compare_webscores(eval_sets.documents, new, before, after)

    unrecognized: list[UnrecognizedQuery] = []
    if required.phrases:
        change, unrecognized = _check_required(old, new, required)
        changes.append(change)

    lost_words = _find_lost_words(old, new)
    changes.append(_measure_lost_words(old, lost_words))
    changes += _compare_totals(old, new)

    limit_by_key = limits.model_dump() | {_MUST_RECOGNIZE: 0}
    return Comparison(
        changes=changes,
        past=[change for change in changes if change.is_past(limit_by_key[change.key])],
        limits=limit_by_key,
        worse=_find_regressions(before, after)[:_MAX_LISTED],
        lost_words=lost_words[:_MAX_LISTED],
        unrecognized=unrecognized,
    )


def _compare_perplexities(
    old: BuildDir, new: BuildDir, name: str, lines: list[str]
) -> Iterator[Change]:
    """Yield the changes in the first pass's comparable perplexity and in its OOV rate."""
    scores = score_with_build(new, lines, rescore=False)
    before = score_with_build(old, lines, rescore=False).first_pass
    after = scores.first_pass
    lengths = np.array([len(split_mixed_tokens(line)) for line in lines])

    (was, now), _ = compute_comparable_perplexities([before.totals, after.totals], scores.text)
    if was and now:
        added_costs = math.log(10) * (before.totals - after.totals)  # NaN where there is an OOV
        known = ~np.isnan(added_costs)
        tokens = lengths[known] + 1  # </s> counts
        # The interval comes in hundredths of a nat for each token.
        ends = bootstrap_interval(added_costs[known].round(2).tolist(), tokens.tolist()) or []
        interval = [round(100 * math.expm1(end / 100), 2) for end in ends]
        change = _make_relative_change("perplexity", f"{name}: perplexity", was, now)
        yield change._replace(interval=interval)

    oovs = _count_oovs(before), _count_oovs(after)
    yield _make_paired_change("oov_rate", f"{name}: OOV %", *oovs, lengths.tolist())


def _count_oovs(scored: ScoredText) -> list[int]:
    """Return the number of unknown tokens in each sentence."""
    return list(np.add.reduceat(scored.unknown, scored.text.starts[:-1], dtype=int).tolist())


def _decode(
    build: BuildDir, tests: Mapping[str, list[str]], eval_sets: EvalSets
) -> dict[str, _Decoded]:
    """Return a build's results on each test set and kind of input, under a name for the pair."""
    decoded = {}
    limit = eval_sets.settings.decode or MAX_DECODED
    for name, by_input in evaluate_text(build, tests, limit=limit, baseline=False).items():
        for key, text in by_input.items():
            decoded[f"{name}, {_INPUT_LABELS[key]}"] = _Decoded(text.references, text.hypotheses)
    if eval_sets.settings.speech:
        for name, speech in evaluate_speech(build, eval_sets).items():
            decoded[f"{name}, speech"] = _Decoded(speech.references, speech.hypotheses)
    return decoded


def _compare_errors(name: str, before: _Decoded, after: _Decoded) -> Change:
    errors = before.count_errors()
    change = _make_paired_change(
        "error_rate", f"{name}: errors %", errors, after.count_errors(), after.count_tokens()
    )
    # A transcript's numbers are read as each hypothesis has them, so the lengths may differ.
    return change._replace(old=to_percent(sum(errors), sum(before.count_tokens())))


def _compare_webscores(
    documents: Sequence[str],
    new: BuildDir,
    before: Mapping[str, _Decoded],
    after: Mapping[str, _Decoded],
) -> Iterator[Change]:
    queries: list[str] = []
    for decoded in (*before.values(), *after.values()):
        queries += (*decoded.references, *decoded.hypotheses)
    index = Bm25Index(documents, queries, new.denormalizer)

    def find_hits(references: Sequence[str], decoded: _Decoded) -> list[int]:
        return [int(rank == 1) for rank in find_ranks(index, references, decoded.hypotheses)]

    for name, decoded in after.items():
        old_hits = find_hits(decoded.references, before[name])
        new_hits = find_hits(decoded.references, decoded)
        label = f"{name}: WebScore at 1"
        yield _make_paired_change("webscore", label, old_hits, new_hits, [1] * len(new_hits))


def _find_regressions(
    before: Mapping[str, _Decoded], after: Mapping[str, _Decoded]
) -> list[Regression]:
    """Return each query that got worse, once, with those that gained most errors first."""
    added_errors: dict[str, int] = {}
    regressions: dict[str, Regression] = {}
    for name, new in after.items():
        old = before[name]
        rises = np.subtract(new.count_errors(), old.count_errors()).tolist()
        rows = zip(new.references, old.hypotheses, new.hypotheses, rises, strict=True)
        for reference, was, now, rise in rows:
            if rise > added_errors.get(reference, 0):
                added_errors[reference] = rise
                regressions[reference] = Regression(name, reference, was, now)
    return sorted(regressions.values(), key=lambda each: (-added_errors[each.reference], each))


def _check_required(
    old: BuildDir, new: BuildDir, required: PhraseList
) -> tuple[Change, list[UnrecognizedQuery]]:
    """Return the change in the number of required queries that fail, and those that now do."""
    texts = [phrase.spoken for phrase in required.phrases]
    readings = read_texts(texts, Pronouncer(new.locale, required.entries))
    before, after = (
        map_in_forks(partial(recognize_typed, Recognizer.load(build)), readings)
        for build in (old, new)
    )
    old_failures = sum(was != each.tokens for each, was in zip(readings, before, strict=True))
    failures = [
        UnrecognizedQuery(phrase.written, each.typed, join_words(list(was)), join_words(list(now)))
        for phrase, each, was, now in zip(required.phrases, readings, before, after, strict=True)
        if now != each.tokens
    ]
    name = f"required queries not recognised, of {len(required.phrases):,}"
    rise = len(failures) - old_failures
    return Change(_MUST_RECOGNIZE, name, old_failures, len(failures), rise), failures


def _find_lost_words(old: BuildDir, new: BuildDir) -> list[str]:
    """Return the old build's words that the new one cannot recognise, the most frequent first."""
    readings = new.lexicon().readings
    lost = []
    for word in old.lexicon().readings.keys() - readings.keys():
        pieces = new.processor.units.tokens(old.processor.tokenizer.surface(word))
        if not all(piece in readings for piece in pieces):
            lost.append(word)
    frequencies = old.word_counts()
    return sorted(lost, key=lambda word: (-frequencies.get(word, 0), word))


def _measure_lost_words(old: BuildDir, words: list[str]) -> Change:
    """Return the lost words' share of the old build's running text."""
    frequencies = old.word_counts()
    share = to_percent(sum(frequencies.get(word, 0) for word in words), sum(frequencies.values()))
    name = f"text in the {count_noun(len(words), 'lost word')}, %"
    return Change("lost_words", name, 0.0, share, share)


def _compare_totals(old: BuildDir, new: BuildDir) -> Iterator[Change]:
    """Yield the changes in each source's records, and in the build's size.

    A source that shrinks, or that drops more of its records, often means a broken export.
    """
    before = _read_totals(old)
    after = _read_totals(new)
    for name, was in before.sources.items():
        if was.kept is None:
            continue
        now = after.sources.get(name, _SourceTotals())
        yield _make_relative_change(
            "lost_records", f"{name}: records kept", was.kept, now.kept or 0
        )
        if now.kept is not None:
            yield from _compare_drop_rates(name, was, now)
    yield _make_relative_change("size", "n-grams", old.model().size, new.model().size)
    megabytes = before.model.graph_megabytes, after.model.graph_megabytes
    yield _make_relative_change("size", "LG.fst, MB", *megabytes)


def _read_totals(build: BuildDir) -> _StoredTotals:
    with build.reading(REPORT) as file:
        return _StoredTotals.model_validate_json(file.read_bytes())


def _compare_drop_rates(name: str, old: _SourceTotals, new: _SourceTotals) -> Iterator[Change]:
    before = _compute_drop_rates(old)
    after = _compute_drop_rates(new)
    for reason in sorted(before.keys() | after.keys()):
        was = before.get(reason, 0.0)
        now = after.get(reason, 0.0)
        yield Change("drop_rate", f"{name}: % dropped, {reason}", was, now, round(now - was, 2))


def _compute_drop_rates(source: _SourceTotals) -> dict[str, float]:
    """Return the percent dropped for each reason, but for what the recipe sets aside."""
    dropped = {reason: n for reason, n in source.dropped.items() if reason not in SET_ASIDE}
    whole = (source.kept or 0) + sum(dropped.values())
    return {reason: round(100 * count / whole, 2) for reason, count in dropped.items()}


def _make_paired_change(
    key: str, name: str, old: list[int], new: list[int], wholes: list[int]
) -> Change:
    """Return the change in a rate, from each utterance's old and new count and its whole."""
    differences = [after - before for before, after in zip(old, new, strict=True)]
    return Change(
        key,
        name,
        old=to_percent(sum(old), sum(wholes)),
        new=to_percent(sum(new), sum(wholes)),
        change=to_percent(sum(differences), sum(wholes)),
        interval=bootstrap_interval(differences, wholes),
    )


def _make_relative_change(key: str, name: str, old: float, new: float) -> Change:
    return Change(key, name, round(old, 2), round(new, 2), to_percent(new - old, old), "%")
