"""Transformation-based learning (Brill, 1995), with scores that are kept up to date.

Most of the millions of possible rules never matter, so the search goes in rounds with a falling
bar. A round gathers the rules whose proposals clear the bar, and scores them on every example that
they fit. Then it takes the best, applies it, and rescores only the examples that changed, as in
Ngai and Florian (2001), until no rule clears the bar.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lmforge.core.han import is_han
from lmforge.translate.examples import Example, Names, Pattern, PatternIndex, Words, contexts
from lmforge.translate.rules import Rule

BARS = (128, 32, 12, 6, 4, 3, 2)

Candidate = tuple[Pattern, str]  # with the text that it writes


@dataclass(slots=True)
class Score:
    gain: int = 0  # edits saved, less edits added
    fits: int = 0  # examples that the rule changes
    holds: int = 0  # examples that it improves, and whose reference has what it writes


# Whether a score is evidence enough. More gain, more holds or fewer fits never make it less so.
Trusted = Callable[[Candidate, Score], bool]


def best_rules(
    examples: list[Example], names: Names, split: Callable[[str], Words], trusted: Trusted
) -> Iterator[Rule]:
    """Rules, best first, each applied to `examples` in place. `split` cuts text into words."""
    for bar in BARS:
        table = _Scores(examples, names, _promising(examples, names, trusted, bar), trusted, bar)
        while best := table.pop():
            ((source, after, before), text), gain = best
            yield Rule(source, split(text), after, before, gain)
            table.apply((source, after, before), split(text))


def _promising(
    examples: list[Example], names: Names, trusted: Trusted, bar: int
) -> dict[Candidate, Score]:
    """Rules that would be taken if they fitted only where they were proposed, with that score."""
    totals: dict[tuple[Words, str], int] = {}
    for example in examples:
        for rewrite, _, _, gain in example.proposals:
            totals[rewrite] = totals.get(rewrite, 0) + gain
    gains: defaultdict[Candidate, list[int]] = defaultdict(list)
    for example in examples:
        for rewrite, after, before, gain in example.proposals:
            if totals[rewrite] >= bar:
                for pattern in contexts(rewrite[0], after, before, names):
                    gains[pattern, rewrite[1]].append(gain)
    return {
        candidate: score
        for candidate, each in gains.items()
        if sum(each) >= bar
        and trusted(candidate, score := Score(sum(each), len(each), len(each)))
        and all(map(is_han, candidate[1]))
    }


class _Scores:
    """The exact scores of one round's candidates, and a queue of those that clear the bar."""

    def __init__(
        self,
        examples: list[Example],
        names: Names,
        promises: dict[Candidate, Score],
        trusted: Trusted,
        bar: int,
    ) -> None:
        self.examples, self.names, self.trusted, self.bar = examples, names, trusted, bar
        # Where each pattern fits: the example, and the positions in it.
        self.sites: dict[Pattern, dict[int, list[int]]] = {p: {} for p, _ in promises}
        self._index_patterns()
        for index, example in enumerate(examples):
            for pattern, starts in example.matches(self.index, names).items():
                self.sites[pattern][index] = starts

        self.scores: dict[Pattern, dict[str, Score]] = {}
        for (pattern, text), promise in promises.items():
            promise.fits = len(self.sites[pattern])
            if trusted((pattern, text), promise):
                self.scores.setdefault(pattern, {})[text] = Score()
        self.sites = {pattern: self.sites[pattern] for pattern in self.scores}
        self._index_patterns()

        # (-gain, rank, candidate). An entry is stale if the candidate's gain has changed since.
        self.queue: list[tuple[int, tuple[int, int, str], Candidate]] = []
        self.queued: dict[Candidate, int] = {}
        for pattern, sites in self.sites.items():
            for index, starts in sites.items():
                self._count(pattern, examples[index], starts, 1)
            self._offer(pattern)

    def pop(self) -> tuple[Candidate, int] | None:
        while self.queue:
            negated, _, candidate = heapq.heappop(self.queue)
            if self.queued.get(candidate) == -negated:
                return candidate, self.queued.pop(candidate)
        return None

    def apply(self, rule: Pattern, target: Words) -> None:
        touched: set[Pattern] = set()
        for index, starts in list(self.sites[rule].items()):
            old = self.examples[index]
            new = self.examples[index] = old.rewritten(starts, len(rule[0]), target)
            for pattern in old.matches(self.index, self.names):
                self._count(pattern, old, self.sites[pattern].pop(index), -1)
                touched.add(pattern)
            for pattern, found in new.matches(self.index, self.names).items():
                self.sites[pattern][index] = found
                self._count(pattern, new, found, 1)
                touched.add(pattern)
        for pattern in touched:
            self._offer(pattern)

    def _index_patterns(self) -> None:
        self.index: PatternIndex = {}
        for pattern in self.sites:
            source, after, before = pattern
            self.index.setdefault(source, {}).setdefault(after, {})[before] = pattern

    def _count(self, pattern: Pattern, example: Example, starts: list[int], sign: int) -> None:
        for text, score in self.scores[pattern].items():
            gain = example.gain(starts, len(pattern[0]), text)
            score.gain += sign * gain
            score.fits += sign
            score.holds += sign * (gain > 0 and text in example.wanted)

    def _offer(self, pattern: Pattern) -> None:
        for text, score in self.scores[pattern].items():
            candidate = pattern, text
            if score.gain < self.bar or not self.trusted(candidate, score):
                self.queued.pop(candidate, None)
            elif self.queued.get(candidate) != score.gain:
                self.queued[candidate] = score.gain
                heapq.heappush(self.queue, (-score.gain, _rank(candidate), candidate))


def _rank(candidate: Candidate) -> tuple[int, int, str]:
    """Of rules with equal gains the most general wins, then the shortest, then by spelling."""
    (source, *neighbours), text = candidate
    narrowness = sum(2 if isinstance(n, str) else n is not None for n in neighbours)
    return narrowness + 2 * len(source), len(text), ascii(candidate)
