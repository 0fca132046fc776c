"""Which character a typed one stands for, by its context.

Each ambiguous character (系, 只, 面, and the letter d) has its own logistic regression over its
neighbours. Neighbours are folded to Simplified first, so one model serves both scripts and any
mixture. `training/script.py` learns the tables.
"""

import gzip
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import opencc

from lmforge.core.han import HAN
from lmforge.normalize.spelling import TABLES

WEIGHT_UNIT = 0.1  # weights are stored as whole multiples of this, in nats
HAN_RUN = re.compile(f"[{HAN}]+")

_REACH = 3
_ACROSS = 12
_QUERY_LENGTH = 12
_REGISTERS = {
    "cantonese": "嘅咗唔佢嚟冇嘢哋咁嗰𠮶啱睇咩喎㗎乜",
    "standard": "的是这们",
    "writes喺": "喺",
}
_MARKED = {marker: name for name, markers in _REGISTERS.items() for marker in markers}
_MARKER = re.compile(f"[{''.join(_MARKED)}]")
_MARGIN = "_" * _REACH


class Folding(dict[int, str]):
    """A table for `str.translate`: Han to Simplified, letters to a, digits to 0, the rest to _."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        other = "0" if char.isdigit() else "a" if char.isalpha() else "_"
        self[code] = char if HAN_RUN.match(char) else other
        return self[code]


@dataclass(frozen=True)
class Characters:
    candidates: dict[str, str]  # what a Simplified character may stand for, commonest first
    certain: list[int]  # converts those with one candidate; `str.translate` is slow on a dict
    ambiguous: frozenset[str]  # those with several
    folding: Folding
    simplified: frozenset[str]  # these show that their writer was typing Simplified
    traditional: frozenset[str]


class Context:
    """A line as the classifiers see it."""

    def __init__(self, text: str, folding: Folding) -> None:
        self._folded = f"{_MARGIN}{text.translate(folding)}{_MARGIN}"
        markers = _MARKER.findall(self._folded)
        self._line = sorted({_MARKED[marker] for marker in markers}) if markers else []
        self._line.append("query" if len(text) <= _QUERY_LENGTH else "prose")

    def features(self, start: int, end: int) -> list[str]:
        """The surroundings of text[start:end], which is written * in each."""
        left = self._folded[start : start + _REACH]
        return self._features(left, self._folded[end + _REACH : end + 2 * _REACH])

    def heard_features(self, start: int, end: int) -> list[str]:
        """The same across spaces and punctuation, as the line will stand in spoken form."""
        left = self._folded[max(0, start - _ACROSS) : start + _REACH].replace("_", "")
        right = self._folded[end + _REACH : end + _REACH + _ACROSS].replace("_", "")
        return self._features((_MARGIN + left)[-_REACH:], (right + _MARGIN)[:_REACH])

    def _features(self, left: str, right: str) -> list[str]:
        one, two = f"{left[2]}*", f"{left[1:]}*"
        return [
            "*",
            one,
            two,
            f"{left}*",
            f"*{right[0]}",
            f"*{right[:2]}",
            f"*{right}",
            one + right[0],
            one + right[:2],
            two + right[0],
            f"{left[1]}?*",
            f"*?{right[1]}",
            *self._line,
        ]


def probabilities(typed: str, features: Sequence[str], candidates: str) -> dict[str, float]:
    """The probability of each of a character's candidates."""
    sums = map(sum, zip(*filter(None, map(_weights(typed).get, features)), strict=True))
    if len(candidates) == 2:  # as most have, and this is the normaliser's hottest spot
        first = 1 / (1 + math.exp(WEIGHT_UNIT * next(sums)))
        return {candidates[0]: first, candidates[1]: 1 - first}
    odds = [1.0, *(math.exp(WEIGHT_UNIT * weight) for weight in sums)]
    total = sum(odds)
    return {char: value / total for char, value in zip(candidates, odds, strict=True)}


def through_opencc(text: str, conversion: str) -> str:
    """OpenCC's answer, character for character. It would stop at NUL, so it is shown none."""
    convert: Callable[[str], str] = _opencc(conversion).convert
    if text.isprintable() and len(whole := convert(text)) == len(text):
        return whole

    def converted(run: re.Match[str]) -> str:
        answer = convert(run[0])
        return answer if len(answer) == len(run[0]) else "".join(convert(c)[0] for c in run[0])

    return HAN_RUN.sub(converted, text)


@cache
def _opencc(conversion: str) -> opencc.OpenCC:
    return opencc.OpenCC(conversion)


def is_everyday(simplified: str) -> bool:
    """Whether keyboards offer this form. They lack 𠮶 and 䢂, so everyone types 嗰 and 𨋢."""
    return "\u4e00" <= simplified <= "\u9fff"


@cache
def characters() -> Characters:
    """Rows: a Simplified character, its candidates, and the forms that only Traditional uses."""
    lines = (TABLES / "script_characters.tsv").read_text(encoding="utf-8").splitlines()
    return characters_from([line.split("\t") for line in lines if not line.startswith("#")])


def characters_from(rows: Sequence[Sequence[str]]) -> Characters:
    certain = list(range(max(ord(typed) for typed, _, _ in rows) + 1))
    for typed, meant, _ in rows:
        if len(meant) == 1:
            certain[ord(typed)] = ord(meant)
    return Characters(
        candidates={typed: meant for typed, meant, _ in rows if meant != typed},
        certain=certain,
        ambiguous=frozenset(typed for typed, meant, _ in rows if len(meant) > 1),
        folding=Folding({ord(form): typed for typed, _, forms in rows for form in forms}),
        simplified=frozenset(typed for typed, meant, _ in rows if typed not in meant),
        traditional=frozenset(
            form for typed, _, forms in rows if is_everyday(typed) for form in forms
        ),
    )


@cache
def _weights(typed: str) -> dict[str, tuple[int, ...]]:
    """For each feature, its weights for the second and later candidates against the first."""
    weights: dict[str, tuple[int, ...]] = {}
    for group in _weight_rows()[typed].split("\t"):
        values, *features = group.split(" ")
        weights |= dict.fromkeys(features, tuple(map(int, values.split(","))))
    return weights


@cache
def _weight_rows() -> dict[str, str]:
    text = gzip.decompress((TABLES / "script_weights.tsv.gz").read_bytes()).decode()
    return {line[0]: line[2:] for line in text.splitlines()}
