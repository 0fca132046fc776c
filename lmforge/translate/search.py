"""Transformation-based learning (Brill, 1995), with scores that are kept up to date.

Most of the millions of possible rules never matter, so the search goes in rounds, with a falling
threshold on the gain (`BARS`). A round gathers the rules whose proposals reach the threshold, and
scores them on every example that they fit. Then it takes the best, applies it, and rescores only
the examples that changed, as in Ngai and Florian (2001), until no rule reaches the threshold.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lmforge.core.han import is_han
from lmforge.translate.examples import (
    NeighborNames,
    Pattern,
    PatternIndex,
    TrainingPair,
    Words,
    list_contexts,
)
from lmforge.translate.rules import Rule

BARS = (128, 32, 12, 6, 4, 3, 2)

Candidate = tuple[Pattern, str]  # with the text that it writes


@dataclass(slots=True)
class Score:
    """A candidate rule's effect on the training examples."""

    gain: int = 0  # edits saved, less edits added
    fits: int = 0  # examples that the rule changes
    holds: int = 0  # examples that it improves, and whose reference has what it writes


# Whether a score is evidence enough. More gain, more holds or fewer fits never make it less so.
Trusted = Callable[[Candidate, Score], bool]


def find_best_rules(
    examples: list[TrainingPair],
    names: NeighborNames,
    split: Callable[[str], Words],
    trusted: Trusted,
) -> Iterator[Rule]:
    """Yield rules greedily, best first, applying each before the next is chosen.

    Args:
        examples: The training pairs. They are replaced in place as rules apply.
        names: Gives the neighbour conditions that a word satisfies.
        split: Segments text into words.
        trusted: Whether a candidate's score is evidence enough.
    """
    for threshold in BARS:
        candidates = _find_candidates(examples, names, trusted, threshold)
        table = _ScoreTable(examples, names, candidates, trusted, threshold)
        while best := table.pop():
            ((source, after, before), text), gain = best
            yield Rule(source, split(text), after, before, gain)
            table.apply((source, after, before), split(text))


def _find_candidates(
    examples: list[TrainingPair], names: NeighborNames, trusted: Trusted, threshold: int
) -> dict[Candidate, Score]:
    """Return the rules that could be accepted in this round, each with an optimistic score.

    That score assumes that the rule fits only where it was proposed.
    """
    totals: dict[tuple[Words, str], int] = {}
    for example in examples:
        for rewrite, _, _, gain in example.proposals:
            totals[rewrite] = totals.get(rewrite, 0) + gain
    gains: defaultdict[Candidate, list[int]] = defaultdict(list)
    for example in examples:
        for rewrite, after, before, gain in example.proposals:
            if totals[rewrite] >= threshold:
                for pattern in list_contexts(rewrite[0], after, before, names):
                    gains[pattern, rewrite[1]].append(gain)
    candidates = {}
    for candidate, example_gains in gains.items():
        total = sum(example_gains)
        if total < threshold:
            continue
        score = Score(total, len(example_gains), len(example_gains))
        if trusted(candidate, score) and all(map(is_han, candidate[1])):
            candidates[candidate] = score
    return candidates


class _ScoreTable:
    """The exact scores of one round's candidates, with a queue of those that are acceptable."""

    def __init__(
        self,
        examples: list[TrainingPair],
        names: NeighborNames,
        optimistic_scores: dict[Candidate, Score],
        trusted: Trusted,
        threshold: int,
    ) -> None:
        self.examples = examples
        self.names = names
        self.trusted = trusted
        self.threshold = threshold
        # Where each pattern fits: the example, and the positions in it.
        self.sites: dict[Pattern, dict[int, list[int]]] = {p: {} for p, _ in optimistic_scores}
        self._index_patterns()
        for index, example in enumerate(examples):
            for pattern, starts in example.matches(self.index, names).items():
                self.sites[pattern][index] = starts

        self.scores: dict[Pattern, dict[str, Score]] = {}
        for (pattern, text), optimistic in optimistic_scores.items():
            optimistic.fits = len(self.sites[pattern])
            if trusted((pattern, text), optimistic):
                self.scores.setdefault(pattern, {})[text] = Score()
        self.sites = {pattern: self.sites[pattern] for pattern in self.scores}
        self._index_patterns()

        # (-gain, rank, candidate). An entry is stale if the candidate's gain has changed since.
        self.queue: list[tuple[int, tuple[int, int, str], Candidate]] = []
        self.queued: dict[Candidate, int] = {}
        for pattern, sites in self.sites.items():
            for index, starts in sites.items():
                self._add_to_scores(pattern, examples[index], starts, 1)
            self._update_queue(pattern)

    def pop(self) -> tuple[Candidate, int] | None:
        """Remove and return the best acceptable candidate with its gain, or None."""
        while self.queue:
            negated, _, candidate = heapq.heappop(self.queue)
            if self.queued.get(candidate) == -negated:
                return candidate, self.queued.pop(candidate)
        return None

    def apply(self, rule: Pattern, target: Words) -> None:
        """Rewrite every example that the pattern matches, and update the affected scores."""
        touched: set[Pattern] = set()
        for index, starts in list(self.sites[rule].items()):
            old = self.examples[index]
            new = self.examples[index] = old.rewritten(starts, len(rule[0]), target)
            for pattern in old.matches(self.index, self.names):
                self._add_to_scores(pattern, old, self.sites[pattern].pop(index), -1)
                touched.add(pattern)
            for pattern, found in new.matches(self.index, self.names).items():
                self.sites[pattern][index] = found
                self._add_to_scores(pattern, new, found, 1)
                touched.add(pattern)
        for pattern in touched:
            self._update_queue(pattern)

    def _index_patterns(self) -> None:
        """Index the current patterns by source, then left neighbour, then right neighbour."""
        self.index: PatternIndex = {}
        for pattern in self.sites:
            source, after, before = pattern
            self.index.setdefault(source, {}).setdefault(after, {})[before] = pattern

    def _add_to_scores(
        self, pattern: Pattern, example: TrainingPair, starts: list[int], sign: int
    ) -> None:
        """Add (sign 1) or remove (sign -1) one example's part in a pattern's scores."""
        for text, score in self.scores[pattern].items():
            gain = example.gain(starts, len(pattern[0]), text)
            score.gain += sign * gain
            score.fits += sign
            if gain > 0 and text in example.reference_text:
                score.holds += sign

    def _update_queue(self, pattern: Pattern) -> None:
        """Queue a pattern's acceptable candidates at their current gains, and withdraw the rest."""
        for text, score in self.scores[pattern].items():
            candidate = pattern, text
            if score.gain < self.threshold or not self.trusted(candidate, score):
                self.queued.pop(candidate, None)
            elif self.queued.get(candidate) != score.gain:
                self.queued[candidate] = score.gain
                heapq.heappush(self.queue, (-score.gain, _tie_break(candidate), candidate))


def _tie_break(candidate: Candidate) -> tuple[int, int, str]:
    """Return a sort key for rules of equal gain: most general, then shortest, then by spelling."""
    (source, *neighbors), text = candidate
    specificity = 2 * len(source)
    for neighbor in neighbors:
        if isinstance(neighbor, str):
            specificity += 2
        elif neighbor is not None:
            specificity += 1
    return specificity, len(text), ascii(candidate)
