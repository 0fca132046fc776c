"""Simplified and mixed text to Traditional, character for character.

Converters that assume Simplified input turn 東涌 into 東湧. Here a character that both scripts have
changes only if its writer was probably typing Simplified at that point, and its neighbours prefer
another.
"""

import re
import sys
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float64s, Int64s
from lmforge.core.locale import CMN_CN
from lmforge.normalize.batches import CodePoints, from_code_points, rewrite_where, to_code_points
from lmforge.normalize.person_names import weigh_surname
from lmforge.normalize.script.classifier import group_by_character
from lmforge.normalize.script.model import (
    FEATURES,
    JoinedLines,
    load_script_tables,
    score_candidates,
)
from lmforge.normalize.script.variants import load_usual_variants, one_of
from lmforge.tokenize.word_list import load_shipped_words

# The Traditional form of each ambiguous character as a surname.
_SURNAMES = dict(zip("于余范钟郁涂岳谷朴姜游沈", "于余范鍾郁涂岳谷朴姜游沈", strict=True))
_MIN_SURNAME_RATIO = 10  # the classifier has already weighed weaker evidence

_SIMPLIFIED = 1
_TRADITIONAL = 2
# The odds that a stretch was typed in Traditional, by the scripts that show at its two ends:
# neither, Simplified, Traditional (so Simplified shows elsewhere in the line), or both.
_TRADITIONAL_ODDS = np.exp([3.0, -5.0, 4.0, 0.0])


class ScriptPatterns(NamedTuple):
    """Patterns for the Simplified-only, Traditional-only and ambiguous characters.

    A pattern finds a character several times faster than a set does.
    """

    simplified: re.Pattern[str]
    traditional: re.Pattern[str]
    ambiguous: re.Pattern[str]


@cache
def compile_script_patterns() -> ScriptPatterns:
    """Return the patterns, which are compiled once."""
    groups = load_script_tables().simplified, _traditional_only(), load_script_tables().ambiguous
    return ScriptPatterns(*(re.compile(one_of(group)) for group in groups))


def find_simplified(texts: Sequence[str]) -> list[object]:
    """Return a truth value for each text: whether conversion to Traditional could change it."""
    simplified, traditional, ambiguous = (pattern.search for pattern in compile_script_patterns())
    return [simplified(text) or (not traditional(text) and ambiguous(text)) for text in texts]


def to_traditional(texts: Sequence[str]) -> list[str]:
    """Return the texts in Traditional, choosing each ambiguous character by its context."""
    certain = load_script_tables().certain
    is_ambiguous = map(compile_script_patterns().ambiguous.search, texts)
    texts = rewrite_where(texts, is_ambiguous, _choose_characters)
    converted = from_code_points(certain.take(to_code_points("".join(texts))))
    bounds = pairwise(accumulate(map(len, texts), initial=0))
    return [converted[start:end] for start, end in bounds]


def _choose_characters(texts: list[str]) -> list[str]:
    """Return the texts with each ambiguous character replaced by its likeliest candidate."""
    table = load_script_tables()
    lines = JoinedLines(texts, table.folding)
    positions = table.is_ambiguous.take(lines.codes).nonzero()[0]
    typed = lines.codes[positions]
    candidates, posteriors = _score_characters(lines, positions)

    # A Traditional writer types a stretch only by meaning every character of it as it stands.
    is_typed = candidates == typed[:, None]
    stretches, traditional_odds = _find_stretches(lines, positions)
    np.multiply.at(traditional_odds, stretches, (posteriors * is_typed).sum(axis=1))
    posteriors += is_typed * traditional_odds[stretches, None]

    codes = lines.codes.copy()
    codes[positions] = candidates[np.arange(len(positions)), posteriors.argmax(axis=1)]
    return lines.split(from_code_points(codes))


def _score_characters(lines: JoinedLines, positions: Int64s) -> tuple[CodePoints, Float64s]:
    """Return the candidates [position, candidate] and their probabilities, padded with zeros."""
    table = load_script_tables()
    features = FEATURES.hash(lines.extract_contexts(positions))
    groups = group_by_character(lines.codes[positions])
    shape = len(positions), max(len(table.candidates[typed]) for typed, _ in groups)
    candidates = np.zeros(shape, np.uint32)
    posteriors = np.zeros(shape)
    for typed, rows in groups:
        meant = table.candidates[typed]
        probabilities = score_candidates(typed, features[rows])
        if typed in _SURNAMES:
            ratios = [_weigh_name(lines.text, position) for position in positions[rows].tolist()]
            probabilities[:, meant.index(_SURNAMES[typed])] *= ratios
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        candidates[rows, : len(meant)] = to_code_points(meant)
        posteriors[rows, : len(meant)] = probabilities
    return candidates, posteriors


def _weigh_name(text: str, position: int) -> float:
    """Return the likelihood ratio that a character opens a name (于先生), or 1 if it is weak.

    It opens none if it makes a word with the character before it, as in 对于先生.
    """
    ratio = weigh_surname(text, position)
    if ratio < _MIN_SURNAME_RATIO:
        return 1.0
    pair = text[position - 1 : position + 1].translate(load_script_tables().folding)
    return 1.0 if pair in load_shipped_words(CMN_CN.language) else ratio


def _find_stretches(lines: JoinedLines, positions: Int64s) -> tuple[Int64s, Float64s]:
    """Return the stretch of each position, and each stretch's prior odds of being Traditional.

    A stretch starts with its line, and at each character that only one script has.
    """
    scripts = _load_scripts().take(lines.codes)
    is_edge = scripts != 0
    is_edge[lines.ends] = True
    is_edge[0] = True
    edges = is_edge.nonzero()[0]
    shown = scripts[edges]
    return edges.searchsorted(positions, "right") - 1, _TRADITIONAL_ODDS[shown[:-1] | shown[1:]]


@cache
def _load_scripts() -> Bytes:
    """Return for each code point the script that it shows, or 0 if both have it."""
    scripts = np.zeros(sys.maxunicode + 1, np.uint8)
    scripts[to_code_points("".join(load_script_tables().simplified))] = _SIMPLIFIED
    scripts[to_code_points("".join(_traditional_only()))] = _TRADITIONAL
    return scripts


@cache
def _traditional_only() -> frozenset[str]:
    """Return the characters that only Traditional has, less Simplified variants (温, 户)."""
    usual = load_usual_variants("traditional")
    in_simplified = load_usual_variants("simplified")
    signs = load_script_tables().traditional
    return signs | {char for char in usual if usual[char] in signs and char in in_simplified}
