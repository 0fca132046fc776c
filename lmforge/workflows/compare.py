"""Two builds on the same test sets, and whether the new one is within the recipe's limits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lmforge.asr.eval_sets import EvalSets
from lmforge.asr.evaluate_build import evaluate_speech, evaluate_text
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import SIMULATED, TYPED
from lmforge.core.han import split_mixed_tokens
from lmforge.metrics.bootstrap import bootstrap_interval
from lmforge.metrics.error_rate import (
    Metrics,
    compute_error_rate,
    compute_paired_difference,
    count_errors,
    to_percent,
)
from lmforge.metrics.perplexity import score_text
from lmforge.metrics.webscore import Bm25Index, find_ranks
from lmforge.recipe import Limits
from lmforge.report.verdict import SET_ASIDE

DECODED = 1000  # sentences of each test set, if the recipe's builds decode none
_LISTED = 20
_BETTER_IF_HIGHER = {"webscore", "lost_records"}
_INPUTS = {TYPED: "from syllables", SIMULATED: "simulated"}


class Change(NamedTuple):
    """New less old, in the `unit` "points" or "%". `key` names its limit under [compare]."""

    key: str
    name: str
    old: float | None
    new: float | None
    change: float | None
    unit: str = "points"
    interval: list[float] | None = None

    def is_past(self, limits: Limits) -> bool:
        worse = (self.change or 0) * (-1 if self.key in _BETTER_IF_HIGHER else 1)
        return bool(worse > getattr(limits, self.key))


class Regression(NamedTuple):
    """A query that the new build gets more wrong."""

    test: str
    reference: str
    old: str
    new: str


class Comparison(NamedTuple):
    """`past` has the changes that exceed their limits. Both lists of examples are cut short."""

    changes: list[Change]
    past: list[Change]
    limits: dict[str, float]
    worse: list[Regression]
    lost_words: list[str]


# A set's references, then what the old and the new build made of them.
_Decoded = tuple[Sequence[str], Sequence[str], Sequence[str]]


def compare(
    old: BuildDir,
    new: BuildDir,
    tests: Mapping[str, list[str]],
    eval_sets: EvalSets,
    limits: Limits,
) -> Comparison:
    """`tests` are in spoken form."""
    changes = [change for test in tests.items() for change in _perplexities(old, new, *test)]
    decoded = _from_text(old, new, tests, eval_sets.settings.decode or DECODED)
    if eval_sets.settings.speech:
        decoded |= _from_speech(old, new, eval_sets)
    changes += (_errors(name, *texts) for name, texts in decoded.items())
    if eval_sets.documents:
        queries = (text for sides in decoded.values() for texts in sides for text in texts)
        index = Bm25Index(eval_sets.documents, queries)
        changes += (_webscore(index, name, *texts) for name, texts in decoded.items())

    lost, counts = _lost_words(old, new), old.word_counts()
    share = to_percent(sum(counts.get(word, 0) for word in lost), sum(counts.values()))
    changes.append(
        Change("lost_words", f"text in the {len(lost):,} lost words, %", 0, share, share)
    )
    changes += (*_sources(old, new), *_sizes(old, new))
    past = [change for change in changes if change.is_past(limits)]
    return Comparison(changes, past, limits.model_dump(), _worse(decoded), lost[:_LISTED])


def _perplexities(old: BuildDir, new: BuildDir, name: str, lines: list[str]) -> Iterator[Change]:
    """Per Han character or Latin word, on the sentences that neither build has an OOV in."""
    results = [
        score_text(each.model(), each.processor.units.sentences(lines)) for each in (old, new)
    ]
    lengths = np.array([len(split_mixed_tokens(line)) for line in lines])
    costs = -math.log(10) * np.array([result.totals for result in results])
    if (known := ~np.isnan(costs).any(axis=0)).any():
        costs, tokens = costs[:, known], lengths[known] + 1
        before, after = np.exp(costs.sum(axis=1) / tokens.sum()).tolist()
        ends = bootstrap_interval((costs[1] - costs[0]).round(2).tolist(), tokens.tolist()) or []
        rises = [round(100 * math.expm1(end / 100), 2) for end in ends]
        yield _relative("perplexity", f"{name}: perplexity", before, after)._replace(interval=rises)

    was, now = (np.add.reduceat(r.unknown, r.text.starts[:-1], dtype=int).tolist() for r in results)
    yield _paired("oov_rate", f"{name}: OOV %", was, now, lengths.tolist())


def _from_text(
    old: BuildDir, new: BuildDir, tests: Mapping[str, list[str]], limit: int
) -> dict[str, _Decoded]:
    before, after = (evaluate_text(each, tests, None, limit, baseline=False) for each in (old, new))
    return {
        f"{name}, {label}": (
            now[kind].references,
            before[name][kind].hypotheses,
            now[kind].hypotheses,
        )
        for name, now in after.items()
        for kind, label in _INPUTS.items()
    }


def _from_speech(old: BuildDir, new: BuildDir, eval_sets: EvalSets) -> dict[str, _Decoded]:
    before = evaluate_speech(old, eval_sets)
    return {
        f"{name}, speech": (now.references, before[name].hypotheses, now.hypotheses)
        for name, now in evaluate_speech(new, eval_sets).items()
    }


def _errors(name: str, refs: Sequence[str], old: Sequence[str], new: Sequence[str]) -> Change:
    paired, rates = (
        compute_paired_difference(refs, old, new),
        (compute_error_rate(refs, x) for x in (old, new)),
    )
    change = Change("error_rate", f"{name}: errors %", next(rates), next(rates), None)
    return change._replace(change=paired.difference, interval=paired.interval)


def _webscore(index: Bm25Index, name: str, refs: Sequence[str], *results: Sequence[str]) -> Change:
    old, new = ([int(rank == 1) for rank in find_ranks(index, refs, each)] for each in results)
    return _paired("webscore", f"{name}: WebScore at 1", old, new, [1] * len(old))


def _paired(key: str, name: str, old: list[int], new: list[int], wholes: list[int]) -> Change:
    changes = [after - before for before, after in zip(old, new, strict=True)]
    before, after, change = (to_percent(sum(parts), sum(wholes)) for parts in (old, new, changes))
    return Change(key, name, before, after, change, interval=bootstrap_interval(changes, wholes))


def _relative(key: str, name: str, old: float, new: float) -> Change:
    return Change(key, name, round(old, 2), round(new, 2), to_percent(new - old, old), "%")


def _worse(decoded: Mapping[str, _Decoded]) -> list[Regression]:
    """Each query once, with the greatest harm first."""
    harms: dict[str, tuple[int, Regression]] = {}
    for name, sides in decoded.items():
        for refs, old, new in zip(*sides, strict=True):
            harm = count_errors(refs, new) - count_errors(refs, old)
            if harm > harms.get(refs, (0,))[0]:
                harms[refs] = harm, Regression(name, refs, old, new)
    return [worse for _, worse in sorted(harms.values(), key=lambda h: (-h[0], h[1]))][:_LISTED]


def _lost_words(old: BuildDir, new: BuildDir) -> list[str]:
    """Those that the old build could recognise and the new one cannot, even by spelling them."""
    counts, surface = old.word_counts(), old.processor.tokenizer.surface
    readings, tokens = new.lexicon().readings, new.processor.units.tokens
    gone = (word for word in old.lexicon().readings if word not in readings)
    lost = [word for word in gone if not all(t in readings for t in tokens(surface(word)))]
    return sorted(lost, key=lambda word: (-counts.get(word, 0), word))


def _sources(old: BuildDir, new: BuildDir) -> Iterator[Change]:
    """A source that shrinks, or drops more of its records, often means a broken export."""
    was, now = (
        {name: source for name, source in build.report()["sources"].items() if "records" in source}
        for build in (old, new)
    )
    for name, source in was.items():
        kept = now[name]["kept"] if name in now else 0
        yield _relative("lost_records", f"{name}: records kept", source["kept"], kept)
        if name in now:
            before, after = _drop_rates(source), _drop_rates(now[name])
            for reason in sorted({*before, *after}):
                rates = before.get(reason, 0.0), after.get(reason, 0.0)
                drift = round(rates[1] - rates[0], 2)
                yield Change("drop_rate", f"{name}: % dropped, {reason}", *rates, drift)


def _drop_rates(source: Metrics) -> dict[str, float]:
    """Without what the recipe sets aside, which grows with the log."""
    dropped = {r: n for r, n in source["dropped"].items() if not r.startswith(SET_ASIDE)}
    whole = source["kept"] + sum(dropped.values())
    return {reason: round(100 * count / whole, 2) for reason, count in dropped.items()}


def _sizes(old: BuildDir, new: BuildDir) -> Iterator[Change]:
    yield _relative("size", "n-grams", old.model().size, new.model().size)
    megabytes = (build.report()["model"]["graph_megabytes"] for build in (old, new))
    yield _relative("size", "LG.fst, MB", *megabytes)
