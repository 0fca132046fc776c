"""The classifiers that choose, by context, which character a typed one stands for.

Each ambiguous character (系, 只, 面, and the letter d) has its own logistic regression over its
neighbours. Neighbours are folded to Simplified first, so one model serves both scripts and any
mixture. `tools/tables/script.py` learns the tables.
"""

import gzip
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import opencc

from lmforge.core.han import HAN
from lmforge.normalize.script.variants import TABLES

Weight = TypeVar("Weight")

WEIGHT_UNIT = 0.1  # weights are stored as whole multiples of this, in nats
HAN_RUN = re.compile(f"[{HAN}]+")

_WINDOW = 3
_MAX_SKIP = 12
_MAX_QUERY_LENGTH = 12
_REGISTERS = {
    "cantonese": "嘅咗唔佢嚟冇嘢哋咁嗰𠮶啱睇咩喎㗎乜",
    "standard": "的是这们",
    "writes喺": "喺",
}
_REGISTER_BY_MARKER = {marker: name for name, markers in _REGISTERS.items() for marker in markers}
_MARKER = re.compile(f"[{''.join(_REGISTER_BY_MARKER)}]")
_MARGIN = "_" * _WINDOW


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
    certain: list[int]  # converts those with one candidate; `str.translate` is slow on a dict
    ambiguous: frozenset[str]  # those with several
    folding: Folding
    simplified: frozenset[str]  # these show that their writer was typing Simplified
    traditional: frozenset[str]


class Context:
    """A line folded for feature extraction, with the features that hold for all of it."""

    def __init__(self, text: str, folding: Folding) -> None:
        self._folded = f"{_MARGIN}{text.translate(folding)}{_MARGIN}"
        markers = _MARKER.findall(self._folded)
        self._line_features = (
            sorted({_REGISTER_BY_MARKER[marker] for marker in markers}) if markers else []
        )
        self._line_features.append("query" if len(text) <= _MAX_QUERY_LENGTH else "prose")

    def features(self, start: int, end: int) -> list[str]:
        """Return the context features of text[start:end], which is written * in each."""
        left = self._folded[start : start + _WINDOW]
        return self._features(left, self._folded[end + _WINDOW : end + 2 * _WINDOW])

    def spoken_features(self, start: int, end: int) -> list[str]:
        """Return the features of text[start:end] across spaces and marks, as in spoken form."""
        left = self._folded[max(0, start - _MAX_SKIP) : start + _WINDOW].replace("_", "")
        right = self._folded[end + _WINDOW : end + _WINDOW + _MAX_SKIP].replace("_", "")
        return self._features((_MARGIN + left)[-_WINDOW:], (right + _MARGIN)[:_WINDOW])

    def _features(self, left: str, right: str) -> list[str]:
        """Return the n-gram features of the three characters on each side, and the line's."""
        after_one = f"{left[2]}*"
        after_two = f"{left[1:]}*"
        return [
            "*",
            after_one,
            after_two,
            f"{left}*",
            f"*{right[0]}",
            f"*{right[:2]}",
            f"*{right}",
            after_one + right[0],
            after_one + right[:2],
            after_two + right[0],
            f"{left[1]}?*",
            f"*?{right[1]}",
            *self._line_features,
        ]


def score_candidates(typed: str, features: Sequence[str], candidates: str) -> dict[str, float]:
    """Return the probability of each character that a typed one may stand for.

    Args:
        typed: An ambiguous character, which has a classifier.
        features: Its context, from `Context`.
        candidates: What it may stand for, in the classifier's order.
    """
    if len(candidates) == 2:  # as most have, and this is the normaliser's hottest spot
        total_weight = sum(filter(None, map(_binary_weights(typed).get, features)))
        first = 1 / (1 + math.exp(WEIGHT_UNIT * total_weight))
        return {candidates[0]: first, candidates[1]: 1 - first}
    active_weights = filter(None, map(_weights(typed).get, features))
    sums = map(sum, zip(*active_weights, strict=True))
    odds = [1.0, *(math.exp(WEIGHT_UNIT * weight) for weight in sums)]
    total = sum(odds)
    return {char: value / total for char, value in zip(candidates, odds, strict=True)}


def convert_with_opencc(text: str, conversion: str) -> str:
    """Return OpenCC's conversion of a text, with exactly one character for each of the input's.

    Args:
        text: Any text. OpenCC would stop at a NUL, so it is shown none.
        conversion: The name of an OpenCC configuration, such as "s2t".
    """
    convert: Callable[[str], str] = _opencc(conversion).convert
    if text.isprintable():
        whole = convert(text)
        if len(whole) == len(text):
            return whole

    def convert_run(run: re.Match[str]) -> str:
        answer = convert(run[0])
        return answer if len(answer) == len(run[0]) else "".join(convert(c)[0] for c in run[0])

    return HAN_RUN.sub(convert_run, text)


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
    certain = list(range(max(ord(typed) for typed, _, _ in rows) + 1))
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


def parse_weights(row: str, parse: Callable[[str], Weight]) -> dict[str, Weight]:
    """Return each feature's weight, from cells that each give a weight and then its features."""
    weights: dict[str, Weight] = {}
    for group in row.split("\t"):
        value, *features = group.split(" ")
        weights |= dict.fromkeys(features, parse(value))
    return weights


@cache
def _binary_weights(typed: str) -> dict[str, int]:
    """Return each feature's weight for a character's second candidate, against its first."""
    return parse_weights(_weight_rows()[typed], int)


@cache
def _weights(typed: str) -> dict[str, tuple[int, ...]]:
    """Return each feature's weights for a character's later candidates, against its first."""
    return parse_weights(_weight_rows()[typed], lambda cell: tuple(map(int, cell.split(","))))


@cache
def _weight_rows() -> dict[str, str]:
    """Return each ambiguous character's row of weights, still unparsed."""
    text = gzip.decompress((TABLES / "script_weights.tsv.gz").read_bytes()).decode()
    return {line[0]: line[2:] for line in text.splitlines()}
