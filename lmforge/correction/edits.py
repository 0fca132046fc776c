"""Edits of a clause's words: finding them between two texts, and writing them into the line."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

from lmforge.core.han import is_han
from lmforge.correction.clauses import MAX_ACRONYM_LENGTH, Clause

MAX_EDIT_WORDS = 6
MAX_PART_WORDS = 3  # of a longer replacement, that are offered alone

# Homophones between which no sound can choose: pronouns, and spellings that are all in use.
_SPELLINGS = """
    他她它牠祂 你妳您 俾畀 啦喇嘞 呀啊吖 咁噉 來嚟 亞阿 無冇 吓下 晒曬 囉咯 咗左 嘢野 哋地 嘅既
    㗎噶 蕩盪 砵缽
"""
_FIRST_SPELLING = {other: group[0] for group in _SPELLINGS.split() for other in group}


class Edit(NamedTuple):
    """The replacement of a clause's words from `start` up to `end`. Either side may be empty."""

    start: int
    end: int
    words: tuple[str, ...]

    def apply(self, heard: Sequence[str]) -> list[str]:
        """Return the words with this edit made."""
        return [*heard[: self.start], *self.words, *heard[self.end :]]

    def shift(self, offset: int) -> "Edit":
        """Return the same edit so many words later."""
        return Edit(self.start + offset, self.end + offset, self.words)

    def trim(self, heard: Sequence[str]) -> "Edit":
        """Return the edit without the words at its ends that it leaves as they are."""
        before, after = count_shared_ends(heard[self.start : self.end], self.words)
        kept = self.words[before : len(self.words) - after]
        return Edit(self.start + before, self.end - after, kept)


def count_shared_ends(first: Sequence[Hashable], second: Sequence[Hashable]) -> tuple[int, int]:
    """Return how many items two sequences share at their start, and how many more at their end."""
    before = Prefix.similarity(first, second)
    return before, Postfix.similarity(first[before:], second[before:])


def fold_spellings(words: Sequence[str]) -> list[str]:
    """Return the words with one spelling for each set of homophones that are all right."""
    return [_FIRST_SPELLING.get(word, word) for word in words]


def find_runs(heard: Sequence[str], other: Sequence[str]) -> list[Edit]:
    """Return the edits that turn the heard words into the others, one for each run of changes."""
    runs = []
    start = 0
    other_start = 0
    for block in Levenshtein.editops(heard, other).as_matching_blocks():
        if block.a > start or block.b > other_start:
            runs.append(Edit(start, block.a, tuple(other[other_start : block.b])))
        start = block.a + block.size
        other_start = block.b + block.size
    return runs


def find_edits(heard: Sequence[str], other: Sequence[str]) -> Iterator[Edit]:
    """Yield the edits that would bring the heard words nearer to the others, with repeats.

    These are each run of differences, its parts if it replaces word for word, and two runs
    together if only one word lies between them.
    """
    runs = find_runs(heard, other)
    yield from runs
    for first, second in pairwise(runs):
        if second.start == first.end + 1:
            yield Edit(first.start, second.end, (*first.words, heard[first.end], *second.words))
    for run in runs:
        size = len(run.words)
        if size == run.end - run.start:
            for start in range(size):
                for end in range(start + 1, min(start + MAX_PART_WORDS, size) + 1):
                    yield Edit(start, end, run.words[start:end]).shift(run.start)


def is_writable(edit: Edit, clause: Clause, line: str) -> bool:
    """Return whether an edit is short, in one language, and leaves digits and marks as they are."""
    replaced = clause[edit.start : edit.end]
    if len(replaced) > MAX_EDIT_WORDS or any(word.is_fixed for word in replaced):
        return False
    if not replaced:
        # An insertion follows a word, and must not split the words of a number.
        neighbors = clause[max(edit.start - 1, 0) : edit.start + 1]
        return all(map(is_han, edit.words)) and not any(word.is_fixed for word in neighbors)
    is_chinese = is_han(replaced[0].text)
    if any(is_han(word) != is_chinese for word in (*edit.words, *(w.text for w in replaced))):
        return False
    if is_chinese and len(edit.words) == len(replaced):
        return True
    gaps = (line[left.end : right.start] for left, right in pairwise(replaced))
    return (is_chinese or bool(edit.words)) and not any(map(str.strip, gaps))


def write_edit(edit: Edit, clause: Clause, line: str, listed: str = "") -> tuple[int, int, str]:
    """Return the span of the line that a writable edit replaces, and the text to put there.

    Args:
        edit: The edit.
        clause: The words that it refers to.
        line: The line that they were read from.
        listed: The written form of any listed name that the edit makes, whose case is followed.
    """
    replaced = clause[edit.start : edit.end]
    if not replaced:
        position = clause[edit.start - 1].end if edit.start else clause[0].start
        return position, position, "".join(edit.words)
    start = replaced[0].start
    end = replaced[-1].end
    if not is_han(replaced[0].text):
        return start, end, _write_english(edit.words, line[start:end], listed)
    if len(edit.words) != len(replaced):
        return start, end, "".join(edit.words)
    characters = list(line[start:end])
    for old, new in zip(replaced, edit.words, strict=True):
        if new != old.text:
            characters[old.start - start] = new
    return start, end, "".join(characters)


def _write_english(words: Sequence[str], heard: str, listed: str) -> str:
    """Return English words as the listed name writes them, or else in the case that was heard."""
    as_listed = re.search(r"\W*".join(map(re.escape, words)), listed, re.IGNORECASE)
    if as_listed:
        return as_listed[0]
    text = " ".join(words)
    if heard.isupper() and len(heard) > MAX_ACRONYM_LENGTH:
        return text.upper()
    return text.capitalize() if heard[0].isupper() else text
