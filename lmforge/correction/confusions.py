"""The characters that one recogniser is known to write for others.

They are counts of single characters, with no neighbours and in no order of the text, so no word or
sentence of the pairs can be read from them.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field, PositiveInt
from rapidfuzz.distance import Levenshtein

from lmforge.core.han import HAN, is_han
from lmforge.correction.edits import Edit, fold_spellings

MIN_PROPOSED_RATE = 0.1  # a rarer confusion only supports edits that something else suggests

_Character = Annotated[str, Field(pattern=f"^[{HAN}]$")]


@dataclass(frozen=True)
class Confusion:
    """A character that was recognised where another was said.

    Attributes:
        heard: The recogniser's character.
        said: The reference's.
        times: How often that happened.
        heard_count: How often the recogniser wrote `heard` at all.
        said_count: How often the references have `said`.
    """

    heard: _Character
    said: _Character
    times: PositiveInt
    heard_count: PositiveInt
    said_count: PositiveInt

    @property
    def rate(self) -> float:
        """The share of the heard character's uses that stood for the said one, shrunk a little."""
        return self.times / (self.heard_count + 1)


class ConfusionFeatures(NamedTuple):
    """What the confusions say of an edit, summed over the characters that it replaces."""

    confusion_rate: float = 0
    heard_error_rate: float = 0  # how often the old character is wrong, whatever was said
    said_error_rate: float = 0  # how often the new one is missed, whatever was written


class Confusions:
    """One recogniser's confusions. With none, it proposes nothing and its features are 0."""

    def __init__(self, listed: Iterable[Confusion] = ()) -> None:
        self.listed = tuple(sorted(listed, key=lambda each: (each.heard, each.said)))
        self._rates: dict[str, dict[str, float]] = {}
        self._said_error_rates: dict[str, float] = {}
        for each in self.listed:
            self._rates.setdefault(each.heard, {})[each.said] = each.rate
            missed = each.times / (each.said_count + 1)
            self._said_error_rates[each.said] = self._said_error_rates.get(each.said, 0) + missed

    def propose(self, words: Sequence[str]) -> Iterator[Edit]:
        """Yield an edit for each common confusion of each word."""
        for index, word in enumerate(words):
            for said, rate in self._rates.get(word, {}).items():
                if rate >= MIN_PROPOSED_RATE:
                    yield Edit(index, index + 1, (said,))

    def describe(self, words: Sequence[str], edit: Edit) -> ConfusionFeatures:
        """Return the features of an edit of some words."""
        replaced = words[edit.start : edit.end]
        if not self.listed or len(replaced) != len(edit.words):
            return ConfusionFeatures()
        changes = [(old, new) for old, new in zip(replaced, edit.words, strict=True) if old != new]
        return ConfusionFeatures(
            sum(self._rates.get(old, {}).get(new, 0) for old, new in changes),
            sum(sum(self._rates.get(old, {}).values()) for old, _ in changes),
            sum(self._said_error_rates.get(new, 0) for _, new in changes),
        )


def count_confusions(pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> Confusions:
    """Return the confusions of Han characters, given each reference's words and the heard ones."""
    heard_counts: Counter[str] = Counter()
    said_counts: Counter[str] = Counter()
    times: Counter[tuple[str, str]] = Counter()
    for said, heard in pairs:
        heard_counts.update(heard)
        said_counts.update(said)
        for step in Levenshtein.editops(fold_spellings(heard), fold_spellings(said)):
            if step.tag == "replace":
                times[heard[step.src_pos], said[step.dest_pos]] += 1
    return Confusions(
        Confusion(heard_word, said_word, count, heard_counts[heard_word], said_counts[said_word])
        for (heard_word, said_word), count in times.items()
        if is_han(heard_word) and is_han(said_word)
    )
