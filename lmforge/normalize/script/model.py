"""The tables of Simplified and Traditional characters, and the contexts of the ambiguous ones.

Each ambiguous character (系, 只, 面, and the letter d) has its own logistic regression over its
neighbours. Neighbours are folded to Simplified first, so one model serves both scripts and any
mixture. `tools/tables/script.py` learns the tables.
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import opencc

from lmforge.core.arrays import Bools, Bytes, Float64s, Int64s
from lmforge.core.han import HAN
from lmforge.normalize.batches import CodePoints, to_code_points
from lmforge.normalize.script.classifier import (
    ABSENT,
    WEIGHT_UNIT,
    FeatureSet,
    Hashes,
    load_classifier,
)
from lmforge.normalize.script.variants import TABLES

HAN_RUN = re.compile(f"[{HAN}]+")
WINDOW = 3  # the neighbours on each side
MARGIN = "_" * WINDOW

# A context is the typed character between its neighbours, OpenCC's choice for it, and the letters
# that describe its line.
FEATURES = FeatureSet(
    12,
    [
        *("*", "{2}*", "{1}{2}*", "{0}{1}{2}*", "*{4}", "*{4}{5}", "*{4}{5}{6}"),
        *("{2}*{4}", "{2}*{4}{5}", "{1}{2}*{4}", "{1}?*", "*?{5}"),
        *("={7}", "{8}", "{9}", "{10}", "{11}"),
    ],
)

# A line is C if it has a sign of Cantonese, S if one of Standard Chinese, and H if it has 喺. It
# is Q if it is as short as a query, and otherwise P, for prose.
_SIGNS = {"C": "嘅咗唔佢嚟冇嘢哋咁嗰𠮶啱睇咩喎㗎乜", "S": "的是这们", "H": "喺"}
_MAX_QUERY_LENGTH = 12
_MAX_SKIP = 12
_OFFSETS = np.arange(-WINDOW, WINDOW + 1)
_OPENCC_SAFE = re.compile("[^\0\ud800-\udfff]+")


class Folding(dict[int, str]):
    """A table for `str.translate`: Han to Simplified, letters to a, digits to 0, the rest to _."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        other = "0" if char.isdigit() else "a" if char.isalpha() else "_"
        self[code] = char if HAN_RUN.match(char) else other
        return self[code]


@dataclass(frozen=True)
class ScriptTables:
    """The mapping between Simplified and Traditional characters, with their classes."""

    candidates: dict[str, str]  # what a Simplified character may stand for, commonest first
    certain: CodePoints  # for each code point, its one candidate, or else itself
    ambiguous: frozenset[str]  # those with several
    folding: Folding
    simplified: frozenset[str]  # these show that their writer was typing Simplified
    traditional: frozenset[str]

    @cached_property
    def is_ambiguous(self) -> Bools:
        """For each code point, whether it has several candidates."""
        marks = np.zeros(sys.maxunicode + 1, np.bool_)
        marks[to_code_points("".join(self.ambiguous))] = True
        return marks


class JoinedLines:
    """A batch of lines as one text, with a margin of line breaks around each.

    Attributes:
        text: The lines and their margins. Positions are indices in it.
        codes: Its code points.
        starts: The position of each line.
        ends: The position just after each line.
    """

    def __init__(self, lines: Sequence[str], folding: Folding) -> None:
        self.text = ("\n" * WINDOW).join(["", *lines, ""])
        self.codes = to_code_points(self.text)
        lengths = np.fromiter(map(len, lines), np.int64, len(lines))
        self.ends = (lengths + WINDOW).cumsum()
        self.starts = self.ends - lengths
        self._folded = self.text.translate(folding)
        self._folded_codes = to_code_points(self._folded)
        signs = np.maximum.reduceat(_load_signs().take(self._folded_codes, axis=0), self.starts)
        signs[:, -1] = np.where(lengths <= _MAX_QUERY_LENGTH, ord("Q"), ord("P"))
        self._descriptions = signs

    def split(self, text: str) -> list[str]:
        """Return the lines of a text that is laid out as this one is."""
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [text[start:end] for start, end in bounds]

    def find_lines(self, positions: Int64s) -> Int64s:
        """Return the index of the line that holds each position."""
        return self.ends.searchsorted(positions)

    def extract_contexts(self, positions: Int64s) -> CodePoints:
        """Return the context of the Han character at each position."""
        windows = self._folded_codes.take(positions[:, None] + _OFFSETS)
        choices = to_code_points(convert_with_opencc(self.text, "s2t"))[positions, None]
        descriptions = self._descriptions[self.find_lines(positions)]
        return np.concatenate([windows, choices, descriptions], axis=1)

    def extract_letter_contexts(self, line: int, start: int, end: int) -> CodePoints:
        """Return two contexts of a letter: as it is typed, and across spaces and marks.

        Args:
            line: The index of its line.
            start: Where it starts in that line.
            end: Where it ends.
        """
        folded = self._folded[self.starts[line] : self.ends[line]]
        left = folded[max(0, start - _MAX_SKIP - WINDOW) : start]
        right = folded[end : end + _MAX_SKIP]
        description = self._descriptions[line].tobytes().decode()
        contexts = (
            f"{(MARGIN + before)[-WINDOW:]}*{(after + MARGIN)[:WINDOW]}{ABSENT}{description}"
            for before, after in ((left, right), (left.replace("_", ""), right.replace("_", "")))
        )
        return to_code_points("".join(contexts)).reshape(2, -1)


@cache
def _load_signs() -> Bytes:
    """Return for each code point the letters that it gives its line, and room for one more."""
    signs = np.zeros((sys.maxunicode + 1, len(_SIGNS) + 1), np.uint8)
    for column, (letter, characters) in enumerate(_SIGNS.items()):
        signs[to_code_points(characters), column] = ord(letter)
    return signs


def score_candidates(typed: str, features: Hashes) -> Float64s:
    """Return the probabilities [context, candidate] of what an ambiguous character stands for.

    Args:
        typed: A character that has a classifier.
        features: The hashes of its contexts' `FEATURES`.
    """
    log_odds = load_classifier("script", typed).score(features)
    odds = np.ones((len(log_odds) + 1, len(features)))
    np.exp(WEIGHT_UNIT * log_odds, out=odds[1:])
    probabilities: Float64s = odds / odds.sum(axis=0)
    return probabilities.T


def convert_with_opencc(text: str, conversion: str) -> str:
    """Return OpenCC's conversion of a text, with exactly one character for each of the input's.

    Args:
        text: Any text. OpenCC would stop at a NUL or a lone surrogate, so it is shown none.
        conversion: The name of an OpenCC configuration, such as "s2t".
    """

    def convert(part: str) -> str:
        answer: str = _opencc(conversion).convert(part)
        if len(answer) == len(part):
            return answer
        if "\n" in part:
            return "\n".join(map(convert, part.split("\n")))
        return answer[0] if len(part) == 1 else "".join(map(convert, part))

    return _OPENCC_SAFE.sub(lambda run: convert(run[0]), text)


@cache
def _opencc(conversion: str) -> opencc.OpenCC:
    return opencc.OpenCC(conversion)


def is_everyday(simplified: str) -> bool:
    """Return whether keyboards offer this Simplified character.

    They lack 𠮶 and 䢂, so everyone types 嗰 and 𨋢.
    """
    return "\u4e00" <= simplified <= "\u9fff"


@cache
def load_script_tables() -> ScriptTables:
    """Return the shipped table of characters, which is loaded once."""
    lines = (TABLES / "script_characters.tsv").read_text(encoding="utf-8").splitlines()
    return parse_script_tables([line.split("\t") for line in lines if not line.startswith("#")])


def parse_script_tables(rows: Sequence[Sequence[str]]) -> ScriptTables:
    """Return the table of characters that these rows give.

    Args:
        rows: A Simplified character, its candidates, and its forms that only Traditional uses.
    """
    certain = np.arange(sys.maxunicode + 1, dtype=np.uint32)
    for typed, targets, _ in rows:
        if len(targets) == 1:
            certain[ord(typed)] = ord(targets)
    return ScriptTables(
        candidates={typed: targets for typed, targets, _ in rows if targets != typed},
        certain=certain,
        ambiguous=frozenset(typed for typed, targets, _ in rows if len(targets) > 1),
        folding=Folding({ord(form): typed for typed, _, forms in rows for form in forms}),
        simplified=frozenset(typed for typed, targets, _ in rows if typed not in targets),
        traditional=frozenset(
            form for typed, _, forms in rows if is_everyday(typed) for form in forms
        ),
    )
