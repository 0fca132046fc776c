"""What one recogniser is known to write in the place of what was said.

A confusion is of single characters, or of a phrase: a short mistake with a neighbour or two. Single
characters are counted in no order of the text, so no word of the pairs can be read from them. A
phrase is kept only if the build holds it already, so that tuning gives nothing more away.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field, PositiveInt
from rapidfuzz.distance import Levenshtein

from lmforge.core.han import HAN, is_han
from lmforge.correction.edits import Edit, find_runs, fold_spellings

MAX_PHRASE_LENGTH = 3  # characters
MIN_PHRASE_SENTENCES = 2  # different ones, in which the same mistake was made
MIN_PROPOSED_RATE = 0.1  # a rarer confusion only supports edits that something else suggests

_Text = Annotated[str, Field(pattern=f"^[{HAN}]{{1,{MAX_PHRASE_LENGTH}}}$")]


@dataclass(frozen=True)
class Confusion:
    """A character or phrase that was recognised where another was said.

    Attributes:
        heard: The recogniser's text.
        said: The reference's.
        times: How often that happened.
        heard_count: How often the recogniser wrote `heard` at all.
        said_count: How often the references have `said`.
    """

    heard: _Text
    said: _Text
    times: PositiveInt
    heard_count: PositiveInt
    said_count: PositiveInt

    @property
    def rate(self) -> float:
        """The share of the heard text's uses that stood for the said one, shrunk a little."""
        return self.times / (self.heard_count + 1)

    @property
    def log_odds(self) -> float:
        """The log odds that the heard text stood for the said one, with a prior against that."""
        return math.log((self.times + 0.5) / (max(self.heard_count - self.times, 0) + 1.5))

    @property
    def is_phrase(self) -> bool:
        """Whether either side has several characters."""
        return len(self.heard) > 1 or len(self.said) > 1


class ConfusionFeatures(NamedTuple):
    """What the confusions say of an edit. The first three are sums over its characters."""

    confusion_rate: float = 0
    heard_error_rate: float = 0  # how often the old character is wrong, whatever was said
    said_error_rate: float = 0  # how often the new one is missed, whatever was written
    phrase_log_odds: float = 0  # the highest of the phrases that suggest the edit


class Confusions:
    """One recogniser's confusions. With none, it proposes nothing and its features are 0."""

    def __init__(self, listed: Iterable[Confusion] = ()) -> None:
        self.listed = tuple(sorted(listed, key=lambda each: (each.heard, each.said)))
        self._proposed: dict[str, list[Confusion]] = defaultdict(list)
        self._rates: dict[str, dict[str, float]] = {}
        self._said_error_rates: dict[str, float] = {}
        for each in self.listed:
            if each.rate >= MIN_PROPOSED_RATE:
                self._proposed[each.heard].append(each)
            if not each.is_phrase:
                self._rates.setdefault(each.heard, {})[each.said] = each.rate
                missed = each.times / (each.said_count + 1)
                self._said_error_rates[each.said] = (
                    self._said_error_rates.get(each.said, 0) + missed
                )

    def propose(self, words: Sequence[str]) -> dict[Edit, float]:
        """Return the edits that common confusions suggest, each with its `phrase_log_odds`."""
        log_odds: dict[Edit, list[float]] = {}
        for start, end in _list_spans(words) if self.listed else ():
            for each in self._proposed.get("".join(words[start:end]), ()):
                edit = Edit(start, end, tuple(each.said)).trim(words)
                of_phrases = log_odds.setdefault(edit, [])
                if each.is_phrase:
                    of_phrases.append(each.log_odds)
        return {edit: max(of_phrases, default=0) for edit, of_phrases in log_odds.items()}

    def describe(self, words: Sequence[str], edit: Edit, log_odds: float) -> ConfusionFeatures:
        """Return the features of an edit of some words, given its log odds from `propose`."""
        replaced = words[edit.start : edit.end]
        if not self.listed or len(replaced) != len(edit.words):
            return ConfusionFeatures(phrase_log_odds=log_odds)
        changes = [(old, new) for old, new in zip(replaced, edit.words, strict=True) if old != new]
        return ConfusionFeatures(
            sum(self._rates.get(old, {}).get(new, 0) for old, new in changes),
            sum(sum(self._rates.get(old, {}).values()) for old, _ in changes),
            sum(self._said_error_rates.get(new, 0) for _, new in changes),
            log_odds,
        )


def count_confusions(
    pairs: Iterable[tuple[Sequence[str], Sequence[str]]], is_known: Callable[[str], bool]
) -> Confusions:
    """Return the confusions of Han text.

    Args:
        pairs: Each reference's words, and the heard ones.
        is_known: Tells whether the build holds a phrase.
    """
    heard_counts: Counter[str] = Counter()
    said_counts: Counter[str] = Counter()
    sentences: dict[tuple[str, str], list[str]] = defaultdict(list)
    for said, heard in pairs:
        heard_counts.update("".join(heard[start:end]) for start, end in _list_spans(heard))
        said_counts.update("".join(said[start:end]) for start, end in _list_spans(said))
        for mistake in _list_mistakes(said, heard):
            sentences[mistake].append(" ".join(said))

    confusions = []
    for (heard_text, said_text), found_in in sentences.items():
        counts = len(found_in), heard_counts[heard_text], said_counts[said_text]
        each = Confusion(heard_text, said_text, *counts)
        recurs = len(set(found_in)) >= MIN_PHRASE_SENTENCES
        if not each.is_phrase or (recurs and is_known(said_text)):
            confusions.append(each)
    return Confusions(confusions)


def _list_mistakes(said: Sequence[str], heard: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield the heard and the said text of each wrong character, and of each wrong phrase."""
    folded_said = fold_spellings(said)
    folded_heard = fold_spellings(heard)
    sides = [
        (heard[step.src_pos], said[step.dest_pos])
        for step in Levenshtein.editops(folded_heard, folded_said)
        if step.tag == "replace"
    ]
    growth = 0
    for run in find_runs(folded_heard, folded_said):
        said_start = run.start + growth
        growth += len(run.words) - (run.end - run.start)
        meant = "".join(said[said_start : run.end + growth])
        for start in range(max(run.end - MAX_PHRASE_LENGTH, 0), run.start + 1):
            for end in range(
                max(run.end, start + 1), min(start + MAX_PHRASE_LENGTH, len(heard)) + 1
            ):
                phrase = "".join([*heard[start : run.start], meant, *heard[run.end : end]])
                if 0 < len(phrase) <= MAX_PHRASE_LENGTH and max(len(phrase), end - start) > 1:
                    sides.append(("".join(heard[start:end]), phrase))
    yield from (pair for pair in sides if all(map(is_han, "".join(pair))))


def _list_spans(words: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each run of up to MAX_PHRASE_LENGTH words."""
    for start in range(len(words)):
        for end in range(start + 1, min(start + MAX_PHRASE_LENGTH, len(words)) + 1):
            yield start, end
