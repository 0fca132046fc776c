"""A training pair during rule learning: the effect of a rule on it, and the rules it suggests."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from rapidfuzz.distance import Indel, Levenshtein

from lmforge.translate.rules import EDGE_MARKS, Neighbor

MAX_SOURCE_LENGTH = 2  # words
MAX_TARGET_LENGTH = 4  # characters
_MAX_GAP = 12  # characters; a longer stretch with nothing in common is a free translation

Words = tuple[str, ...]
# What a rule looks for: source, after and before.
Pattern = tuple[Words, Neighbor, Neighbor]
PatternIndex = dict[Words, dict[Neighbor, dict[Neighbor, Pattern]]]
# (source, target), the words on its left and right, and the edits that it saves.
Proposal = tuple[tuple[Words, str], str, str, int]
# What a word can be called as a neighbour: anything, its class, or itself.
NeighborNames = Callable[[str], tuple[Neighbor, ...]]


class TrainingPair:
    """A partly translated sentence and its reference. Punctuation does not count towards edits.

    Args:
        words: The translation so far, with an empty string at each end.
        reference: The Cantonese sentence, in words.
        listed: Whether a word is in the rules' word list, and so may be rewritten.
    """

    def __init__(self, words: Words, reference: Sequence[str], listed: Callable[[str], bool]):
        self.words = words
        self.reference = reference
        self.listed = listed
        spellings = [word if word.isalnum() else "" for word in words]
        reference_words = [word for word in reference if word.isalnum()]
        self.text = "".join(spellings)
        self.reference_text = "".join(reference_words)
        self.offsets = list(accumulate(map(len, spellings), initial=0))
        self.reference_cuts = set(accumulate(map(len, reference_words), initial=0))
        self.distance = Levenshtein.distance(self.text, self.reference_text)

    def matches(self, index: PatternIndex, names: NeighborNames) -> dict[Pattern, list[int]]:
        """Return the patterns that match this sentence, with the word positions where each starts.

        Args:
            index: The patterns to look for.
            names: Gives the neighbour conditions that a word satisfies.
        """
        found: dict[Pattern, list[int]] = {}
        words = self.words
        for start, end in self._spans():
            by_after = index.get(words[start:end])
            if not by_after:
                continue
            for after in names(words[start - 1]):
                by_before = by_after.get(after)
                if not by_before:
                    continue
                for before in names(words[end]):
                    pattern = by_before.get(before)
                    if pattern:
                        found.setdefault(pattern, []).append(start)
        return found

    def gain(self, starts: Sequence[int], size: int, target: str) -> int:
        """Return the character edits saved by writing `target` for `size` words at each start.

        A start inside the previous rewrite is skipped. The gain is negative if the rule harms.
        """
        text = ""
        resume = 0
        for start in starts:
            if start >= resume:
                text += self.text[self.offsets[resume] : self.offsets[start]] + target
                resume = start + size
        text += self.text[self.offsets[resume] :]
        return self.distance - Levenshtein.distance(text, self.reference_text)

    def rewritten(self, starts: Sequence[int], size: int, target: Words) -> "TrainingPair":
        """Return a copy with the words `target` in place of `size` words at each start."""
        words: list[str] = []
        resume = 0
        for start in starts:
            if start >= resume:
                words += self.words[resume:start] + target
                resume = start + size
        return TrainingPair((*words, *self.words[resume:]), self.reference, self.listed)

    @cached_property
    def proposals(self) -> list[Proposal]:
        """The rewrites that would save edits, found by aligning the text with the reference."""
        aligned = self._alignment_points()
        words = self.words
        found = []
        for start, end in self._spans() if self.distance else ():
            left = self.offsets[start]
            right = self.offsets[end]
            head = self.text[:left]
            tail = self.text[right:]
            targets = {
                self.reference_text[first:last]
                for first in aligned[left]
                for last in aligned[right]
                if 0 <= last - first <= MAX_TARGET_LENGTH
            }
            for target in targets:
                gain = self.distance - Levenshtein.distance(
                    head + target + tail, self.reference_text
                )
                if gain > 0:
                    found.append(((words[start:end], target), words[start - 1], words[end], gain))
        return found

    def _alignment_points(self) -> list[list[int]]:
        """Return the offsets in the reference that each offset in the text may align with."""
        aligned: list[list[int]] = []
        last = 0
        for block in Indel.opcodes(self.text, self.reference_text).as_matching_blocks():
            inner = [cut for cut in range(last + 1, block.b) if cut in self.reference_cuts]
            gap = sorted({last, *inner, block.b}) if block.b - last <= _MAX_GAP else []
            aligned += [gap] * (block.a + 1 - len(aligned))
            aligned += ([block.b + step] for step in range(1, block.size))
            last = block.b + block.size
        return aligned

    def _spans(self) -> Iterator[tuple[int, int]]:
        """Yield the word spans that a rule may rewrite, with empty ones where it may insert."""
        for start in range(1, len(self.words)):
            if not all(w in EDGE_MARKS or not w for w in self.words[start - 1 : start + 1]):
                yield start, start
            for end in range(start + 1, start + MAX_SOURCE_LENGTH + 1):
                if not self.listed(self.words[end - 1]):
                    break
                yield start, end


def list_contexts(source: Words, after: str, before: str, names: NeighborNames) -> list[Pattern]:
    """Return every pattern that matches `source` between two words.

    Args:
        source: The words to rewrite. If there are none, a pattern must name a neighbouring word.
        after: The word on the left.
        before: The word on the right.
        names: Gives the neighbour conditions that a word satisfies.
    """
    return [
        (source, left, right)
        for left in names(after)
        for right in names(before)
        if source or isinstance(left, str) or isinstance(right, str)
    ]
