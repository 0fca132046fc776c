"""The tables of Simplified and Traditional characters, and the contexts of the ambiguous ones.

Each ambiguous character (系, 只, 面, and the letter d) has its own logistic regression over its
neighbours. Neighbours are folded to Simplified first, so one model serves both scripts and any
mixture. `tools/tables/script.py` learns the tables.
"""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import opencc

from lmforge.core.arrays import Bools, Bytes, Float64s, Int64s
from lmforge.core.han import HAN
from lmforge.normalize.batches import (
    MARGIN_WIDTH,
    CodePoints,
    JoinedLines,
    from_code_points,
    make_flag_table,
    to_code_points,
)
from lmforge.normalize.script.classifier import (
    ABSENT,
    WEIGHT_UNIT,
    FeatureSet,
    Hashes,
    load_classifier,
)
from lmforge.normalize.script.variants import TABLES

# The Simplified characters that keyboards offer. They lack 𠮶 and 䢂, so everyone types 嗰 and 𨋢.
EVERYDAY = range(0x4E00, 0xA000)
HAN_RUN = re.compile(f"[{HAN}]+")
WINDOW = MARGIN_WIDTH  # the neighbours on each side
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
_SIGNS = ("嘅咗唔佢嚟冇嘢哋咁嗰𠮶啱睇咩㗎乜", "的是这這们們", "喺")
_QUERY = 1 << len(_SIGNS)
_DESCRIPTIONS = to_code_points(  # by those four flags, the first of which is the lowest bit
    "".join(c + s + h + q for q, h, s, c in product("PQ", *(ABSENT + name for name in "HSC")))
).reshape(-1, 4)
_MAX_QUERY_LENGTH = 12
_MAX_SKIP = 12
_OFFSETS = np.arange(-WINDOW, WINDOW + 1)
_OPENCC_SAFE = re.compile("[^\0\ud800-\udfff]+")


class Folding(dict[int, str]):
    """A table for `str.translate`: Han to Simplified, letters to a, digits to 0, the rest to _."""

    def __init__(self, forms: Mapping[int, str]) -> None:
        super().__init__(forms)
        self._array = np.zeros(sys.maxunicode + 1, np.uint32)  # 0 until a code point is met

    def __missing__(self, code: int) -> str:
        char = chr(code)
        other = "0" if char.isdigit() else "a" if char.isalpha() else "_"
        self[code] = char if HAN_RUN.match(char) else other
        return self[code]

    def fold(self, codes: CodePoints) -> CodePoints:
        """Return an array of code points, translated by this table."""
        folded = self._array.take(codes)
        if folded.all():
            return folded
        [new] = np.bincount(codes[folded == 0]).nonzero()
        self._array[new] = [ord(self[code]) for code in new.tolist()]
        return self._array.take(codes)


@dataclass(frozen=True)
class ScriptTables:
    """The mapping between Simplified and Traditional characters, with their classes."""

    candidates: dict[str, str]  # what a Simplified character may stand for, commonest first
    certain: CodePoints  # for each code point, its one candidate, or else itself
    ambiguous: frozenset[str]  # those with several
    folding: Folding
    simplified: frozenset[str]  # these show that their writer was typing Simplified
    traditional: frozenset[str]


def extract_contexts(lines: JoinedLines, positions: Int64s, folding: Folding) -> CodePoints:
    """Return the context of the Han character at each position."""
    indices = lines.find_lines(positions)
    is_needed = np.zeros(len(lines.starts), np.bool_)
    is_needed[indices] = True
    columns = [
        folding.fold(lines.codes.take(positions[:, None] + _OFFSETS)),
        convert_lines_with_opencc(lines, is_needed, "s2t")[positions, None],
        describe_lines(lines)[indices],
    ]
    return np.concatenate(columns, axis=1)


def extract_letter_contexts(text: str, start: int, end: int, folding: Folding) -> CodePoints:
    """Return two contexts of a letter, less the columns that `describe_lines` gives.

    The first is as it is typed. The second reaches across spaces and marks, as spoken form does.
    """
    left = text[max(0, start - _MAX_SKIP - WINDOW) : start].translate(folding)
    right = text[end : end + _MAX_SKIP].translate(folding)
    contexts = (
        f"{(MARGIN + before)[-WINDOW:]}*{(after + MARGIN)[:WINDOW]}{ABSENT}"
        for before, after in ((left, right), (left.replace("_", ""), right.replace("_", "")))
    )
    return to_code_points("".join(contexts)).reshape(2, -1)


def describe_lines(lines: JoinedLines) -> CodePoints:
    """Return the letters [line, letter] that end the contexts of each line's characters."""
    signs = lines.collect(_load_signs().take(lines.codes))
    signs |= np.where(lines.ends - lines.starts <= _MAX_QUERY_LENGTH, _QUERY, 0).astype(np.uint8)
    return _DESCRIPTIONS[signs]


@cache
def _load_signs() -> Bytes:
    """Return for each code point the flags of the registers that it is a sign of."""
    return make_flag_table({1 << bit: signs for bit, signs in enumerate(_SIGNS)})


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


def convert_lines_with_opencc(lines: JoinedLines, chosen: Bools, conversion: str) -> CodePoints:
    """Return the code points of a batch, with its chosen lines converted by OpenCC."""
    is_chosen = lines.spread(chosen)
    for offset in range(1, MARGIN_WIDTH):  # one line break parts lines as well as three
        is_chosen[lines.ends + offset] = False
    text = from_code_points(lines.codes[is_chosen])
    codes = lines.codes.copy()
    codes[is_chosen] = to_code_points(convert_with_opencc(text, conversion))
    return codes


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
            form for typed, _, forms in rows if ord(typed) in EVERYDAY for form in forms
        ),
    )
