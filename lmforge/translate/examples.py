"""A training pair while rules are learned: what a rule would do to it, and which it suggests."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from rapidfuzz.distance import Indel, Levenshtein

from lmforge.translate.rules import EDGE_MARKS, Neighbour

LONGEST_SOURCE = 2  # words
LONGEST_TARGET = 4  # characters
_WIDEST_GAP = 12  # characters; a longer stretch with nothing in common is a free translation

Words = tuple[str, ...]
# What a rule looks for: source, after and before.
Pattern = tuple[Words, Neighbour, Neighbour]
PatternIndex = dict[Words, dict[Neighbour, dict[Neighbour, Pattern]]]
# (source, target), the words on its left and right, and the edits that it saves.
Proposal = tuple[tuple[Words, str], str, str, int]
# What a word can be called as a neighbour: anything, its class, or itself.
Names = Callable[[str], tuple[Neighbour, ...]]


class Example:
    """`words` is the translation so far, with "" at each end. Marks do not count as edits."""

    def __init__(self, words: Words, reference: Sequence[str], listed: Callable[[str], bool]):
        self.words, self.reference, self.listed = words, reference, listed
        spellings = [word if word.isalnum() else "" for word in words]
        wanted = [word for word in reference if word.isalnum()]
        self.text, self.wanted = "".join(spellings), "".join(wanted)
        self.offsets = list(accumulate(map(len, spellings), initial=0))
        self.wanted_cuts = set(accumulate(map(len, wanted), initial=0))
        self.distance = Levenshtein.distance(self.text, self.wanted)

    def matches(self, wanted: PatternIndex, names: Names) -> dict[Pattern, list[int]]:
        """The wanted patterns that fit, with the positions at which each starts."""
        found: dict[Pattern, list[int]] = {}
        words = self.words
        for start, end in self._spans():
            if by_after := wanted.get(words[start:end]):
                for after in names(words[start - 1]):
                    if by_before := by_after.get(after):
                        for before in names(words[end]):
                            if pattern := by_before.get(before):
                                found.setdefault(pattern, []).append(start)
        return found

    def gain(self, starts: Sequence[int], size: int, target: str) -> int:
        """The edits saved by writing `target` for the `size` words at each start."""
        text, free = "", 0
        for start in starts:
            if start >= free:
                text += self.text[self.offsets[free] : self.offsets[start]] + target
                free = start + size
        text += self.text[self.offsets[free] :]
        return self.distance - Levenshtein.distance(text, self.wanted)

    def rewritten(self, starts: Sequence[int], size: int, target: Words) -> "Example":
        words: list[str] = []
        free = 0
        for start in starts:
            if start >= free:
                words += self.words[free:start] + target
                free = start + size
        return Example((*words, *self.words[free:]), self.reference, self.listed)

    @cached_property
    def proposals(self) -> list[Proposal]:
        """The rewrites that would help, from an alignment with the reference."""
        places, words, found = self._places(), self.words, []
        for start, end in self._spans() if self.distance else ():
            left, right = self.offsets[start], self.offsets[end]
            head, tail = self.text[:left], self.text[right:]
            targets = {
                self.wanted[first:last]
                for first in places[left]
                for last in places[right]
                if 0 <= last - first <= LONGEST_TARGET
            }
            for target in targets:
                gain = self.distance - Levenshtein.distance(head + target + tail, self.wanted)
                if gain > 0:
                    found.append(((words[start:end], target), words[start - 1], words[end], gain))
        return found

    def _places(self) -> list[list[int]]:
        """For each offset in the text, the offsets in the reference that it may align with."""
        places: list[list[int]] = []
        last = 0
        for block in Indel.opcodes(self.text, self.wanted).as_matching_blocks():
            inner = [cut for cut in range(last + 1, block.b) if cut in self.wanted_cuts]
            gap = sorted({last, *inner, block.b}) if block.b - last <= _WIDEST_GAP else []
            places += [gap] * (block.a + 1 - len(places))
            places += ([block.b + step] for step in range(1, block.size))
            last = block.b + block.size
        return places

    def _spans(self) -> Iterator[tuple[int, int]]:
        """The gaps beside a clause's words, and the runs of words that a rule may rewrite."""
        for start in range(1, len(self.words)):
            if not all(w in EDGE_MARKS or not w for w in self.words[start - 1 : start + 1]):
                yield start, start
            for end in range(start + 1, start + LONGEST_SOURCE + 1):
                if not self.listed(self.words[end - 1]):
                    break
                yield start, end


def contexts(source: Words, after: str, before: str, names: Names) -> list[Pattern]:
    """The patterns that fit `source` between two words. An insertion needs one of them itself."""
    return [
        (source, left, right)
        for left in names(after)
        for right in names(before)
        if source or isinstance(left, str) or isinstance(right, str)
    ]
