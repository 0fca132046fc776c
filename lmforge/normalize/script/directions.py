"""Conversion to Traditional and to Simplified, character for character.

Converters that assume Simplified input turn 東涌 into 東湧. Here a character that both scripts have
changes only if its writer was probably typing Simplified at that point, and its neighbours prefer
another.
"""

from functools import cache

import numpy as np

from lmforge.core.arrays import Bools, Bytes, Float64s, Int64s
from lmforge.core.locale import CMN_CN
from lmforge.normalize.batches import CodePoints, JoinedLines, make_flag_table, to_code_points
from lmforge.normalize.person_names import weigh_surname
from lmforge.normalize.script.classifier import group_by_character
from lmforge.normalize.script.model import (
    EVERYDAY,
    FEATURES,
    convert_lines_with_opencc,
    extract_contexts,
    load_script_tables,
    score_candidates,
)
from lmforge.normalize.script.variants import load_usual_variants
from lmforge.tokenize.word_list import load_shipped_words

IN_BOTH_SCRIPTS = frozenset("乾瞭徵藉著")  # Simplified keeps these in a few words: 乾隆, 瞭望, 著名
# The Traditional form of each ambiguous character as a surname.
_SURNAMES = dict(zip("于余范钟郁涂岳谷朴姜游沈", "于余范鍾郁涂岳谷朴姜游沈", strict=True))
_MIN_SURNAME_RATIO = 10  # the classifier has already weighed weaker evidence

# The flags of characters.
_SIMPLIFIED = 1  # only that script has it
_TRADITIONAL = 2
_AMBIGUOUS = 4  # it may stand for several Traditional characters
_IN_BOTH = 8

# The odds that a stretch was typed in Traditional, by the scripts that show at its two ends:
# neither, Simplified, Traditional (so Simplified shows elsewhere in the line), or both.
_TRADITIONAL_ODDS = np.exp([3.0, -5.0, 4.0, 0.0])


def find_simplified(lines: JoinedLines, codes: CodePoints) -> Bools:
    """Return for each line whether conversion to Traditional could change its code points."""
    flags = lines.collect(_load_flags().take(codes))
    is_unmarked: Bools = flags & (_TRADITIONAL | _AMBIGUOUS) == _AMBIGUOUS
    return is_unmarked | (flags & _SIMPLIFIED).astype(np.bool_)


def find_traditional(lines: JoinedLines, codes: CodePoints) -> Bools:
    """Return for each line whether conversion to Simplified could change its code points."""
    flags = lines.collect(_load_flags().take(codes))
    is_unmarked: Bools = flags & (_SIMPLIFIED | _IN_BOTH) == _IN_BOTH
    return is_unmarked | (flags & _TRADITIONAL).astype(np.bool_)


def to_simplified(lines: JoinedLines, chosen: Bools) -> CodePoints:
    """Return the code points with the chosen lines in Simplified, but for forms that few type."""
    codes = convert_lines_with_opencc(lines, chosen, "t2s")
    codes = np.where((codes >= EVERYDAY.start) & (codes < EVERYDAY.stop), codes, lines.codes)
    # Only the tables for Taiwan know where 著 is 着, and they harm other characters (么 to 幺).
    is_zhu = lines.codes == ord("著")
    if is_zhu.any():
        taiwan = convert_lines_with_opencc(lines, chosen & lines.collect(is_zhu), "tw2s")
        codes[is_zhu] = taiwan[is_zhu]
    return codes


def to_traditional(lines: JoinedLines, chosen: Bools) -> CodePoints:
    """Return the code points with the chosen lines in Traditional."""
    codes = load_script_tables().certain.take(lines.codes)
    flags = _load_flags().take(lines.codes)
    [positions] = ((flags & _AMBIGUOUS != 0) & lines.spread(chosen)).nonzero()
    if len(positions):
        codes[positions] = _choose_characters(lines, flags, positions)
    return codes


def _choose_characters(lines: JoinedLines, flags: Bytes, positions: Int64s) -> CodePoints:
    """Return the likeliest candidate of the ambiguous character at each position."""
    typed = lines.codes[positions]
    candidates, posteriors = _score_characters(lines, positions)

    # A Traditional writer types a stretch only by meaning every character of it as it stands.
    is_typed = candidates == typed[:, None]
    stretches, traditional_odds = _find_stretches(lines, flags, positions)
    np.multiply.at(traditional_odds, stretches, (posteriors * is_typed).sum(axis=1))
    posteriors += is_typed * traditional_odds[stretches, None]
    chosen: CodePoints = candidates[np.arange(len(positions)), posteriors.argmax(axis=1)]
    return chosen


def _score_characters(lines: JoinedLines, positions: Int64s) -> tuple[CodePoints, Float64s]:
    """Return the candidates [position, candidate] and their probabilities, padded with zeros."""
    table = load_script_tables()
    features = FEATURES.hash(extract_contexts(lines, positions, table.folding))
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


def _find_stretches(lines: JoinedLines, flags: Bytes, positions: Int64s) -> tuple[Int64s, Float64s]:
    """Return the stretch of each position, and each stretch's prior odds of being Traditional.

    A stretch starts with its line, and at each character that only one script has.
    """
    scripts = flags & (_SIMPLIFIED | _TRADITIONAL)
    is_edge = scripts != 0
    is_edge[lines.ends] = True
    is_edge[0] = True
    edges = is_edge.nonzero()[0]
    shown = scripts[edges]
    return edges.searchsorted(positions, "right") - 1, _TRADITIONAL_ODDS[shown[:-1] | shown[1:]]


@cache
def _load_flags() -> Bytes:
    """Return the flags of every code point."""
    table = load_script_tables()
    return make_flag_table(
        {
            _SIMPLIFIED: table.simplified,
            _TRADITIONAL: _traditional_only(),
            _AMBIGUOUS: table.ambiguous,
            _IN_BOTH: IN_BOTH_SCRIPTS,
        }
    )


def _traditional_only() -> frozenset[str]:
    """Return the characters that only Traditional has, less Simplified variants (温, 户)."""
    usual = load_usual_variants("traditional")
    in_simplified = load_usual_variants("simplified")
    signs = load_script_tables().traditional
    return signs | {char for char in usual if usual[char] in signs and char in in_simplified}
