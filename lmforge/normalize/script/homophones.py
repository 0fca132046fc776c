"""Restore the Cantonese characters that people type as everyday homophones: 既 for 嘅, 左 for 咗.

Each homophone has a logistic regression over its neighbours and the line's register, which
`tools/tables/homophones.py` learns. It sees every character in its typed form, so its answer does
not depend on which of the neighbours have been restored.
"""

import re
from collections.abc import Sequence
from functools import cache
from itertools import islice, product

import numpy as np

from lmforge.core.arrays import Bytes, Float64s, Int64s
from lmforge.core.locale import Locale
from lmforge.normalize.batches import CodePoints, JoinedLines, make_flag_table, to_code_points
from lmforge.normalize.script.classifier import (
    ABSENT,
    WEIGHT_UNIT,
    FeatureSet,
    group_by_character,
    load_classifier,
)
from lmforge.normalize.script.model import WINDOW, Folding
from lmforge.normalize.script.variants import TABLES

LANGUAGE = "yue"
MEANT_BY_TYPED = dict(zip("既左野果地岩黎係", "嘅咗嘢嗰哋啱嚟喺", strict=True))

# The log odds, in nats, above which a homophone is restored. 係 needs more, since it is mostly
# meant as typed, and its two senses share many neighbours.
MIN_LOG_ODDS = dict.fromkeys(MEANT_BY_TYPED, 1.2) | {"係": 3.5}
# A line with no other sign of Cantonese is often a name or a title, so more evidence is needed.
_UNMARKED_LINE_LOG_ODDS = 1.0
# A writer who types 嘅 elsewhere in the line seldom types 既 for it, so more evidence is needed.
_CAREFUL_WRITER_LOG_ODDS = 2.0

_TO_TYPED = str.maketrans({meant: typed for typed, meant in MEANT_BY_TYPED.items()})
_TO_MEANT = str.maketrans(MEANT_BY_TYPED)
_FOLDING = Folding(_TO_TYPED)
_CANTONESE = 1
_STANDARD = 2
_REGISTER_SIGNS = {
    _CANTONESE: "唔佢冇咁噉睇咩喎㗎乜啲係喺咪啦喇囉仲俾畀搵諗瞓攞呀吖",
    _STANDARD: "的是這們了在",
}
_SECOND_OF_PAIR = re.compile(r"\w{1,6}，?[又也亦]")  # 既…又 is "both…and"
_MAX_SPELLINGS = 64

# A context is the homophone between its neighbours (columns 0 to 6), its line's register (7, 8), 又
# if it opens the pair 既…又 (9), the third to eighth characters after it in its clause (10 to 15),
# and the clause's last character (16).
NEAR_TEMPLATES = (
    *("*", "{7}{8}{9}", "{2}*", "{1}{2}*", "{0}{1}{2}*", "*{4}", "*{4}{5}", "*{4}{5}{6}"),
    *("{2}*{4}", "{1}?*", "*?{5}"),
)
# Only 係 has weights for these: the 度 or 入面 that shows a place may come well after it.
_FAR_TEMPLATES = ("*??{6}", *(f"*~{{{column}}}" for column in range(10, 16)), "{16}$")
FEATURES = FeatureSet(17, NEAR_TEMPLATES + _FAR_TEMPLATES)
_MAX_CLAUSE_LENGTH = 12
_SIGNS_COLUMN = 7
_BREAK = ord("_")  # what a space, a mark or the edge of a line is folded to


def restore_homophones(text: str, locale: Locale) -> str:
    """Return the text with each homophone that stands for a Cantonese character replaced by it.

    我地食左野 becomes 我哋食咗嘢, while 既然, 左邊 and 結果 stay. So does a lone character.

    Args:
        text: Text in the locale's script. Its length does not change.
        locale: Only Cantonese text is changed.
    """
    return restore_homophones_each([text], locale)[0]


def restore_homophones_each(texts: Sequence[str], locale: Locale) -> list[str]:
    """Return what `restore_homophones` does for each text."""
    if locale.language != LANGUAGE:
        return list(texts)
    lines = JoinedLines(texts)
    found = [match.start() for match in _load_open_homophones().finditer(lines.text)]
    if not found:
        return list(texts)
    positions = np.array(found)
    margins = compute_margins(extract_contexts(lines, positions))
    positions = positions[margins > 0]
    columns = positions, lines.find_lines(positions), margins[margins > 0]
    codes = lines.codes.copy()
    for position, index, margin in zip(*(column.tolist() for column in columns), strict=True):
        meant = MEANT_BY_TYPED[lines.text[position]]
        is_doubtful = margin <= _CAREFUL_WRITER_LOG_ODDS and meant in texts[index]
        if len(texts[index]) > 1 and not is_doubtful:
            codes[position] = ord(meant)
    return lines.split(codes)


def fold_homophones(text: str) -> str:
    """Return the text with 既 for 嘅 and so on, for matching that either spelling must satisfy."""
    return text.translate(_TO_TYPED)


def list_spellings(form: str) -> list[str]:
    """Return each spelling that restoring a short form's homophones may give, in any context."""
    choices = [typed + MEANT_BY_TYPED.get(typed, "") for typed in fold_homophones(form)]
    spellings = islice(map("".join, product(*choices)), _MAX_SPELLINGS)
    return list(dict.fromkeys([form, *spellings]))


def has_cantonese_sign(text: str) -> bool:
    """Return True if the text has a character that marks spoken Cantonese, such as 唔 or 佢."""
    return any(map(_REGISTER_SIGNS[_CANTONESE].__contains__, text))


def extract_contexts(lines: JoinedLines, positions: Int64s) -> CodePoints:
    """Return the context of the homophone, or of what it stands for, at each position."""
    offsets = np.arange(-WINDOW, _MAX_CLAUSE_LENGTH + 1)
    around = _FOLDING.fold(lines.codes.take(positions[:, None] + offsets, mode="clip"))
    after = around[:, WINDOW + 1 :]
    is_in_clause = np.logical_and.accumulate(after != _BREAK, axis=1)
    clauses = np.where(is_in_clause, after, _BREAK)
    last = np.maximum(is_in_clause.sum(axis=1, keepdims=True) - 1, 0)

    pairs = np.full((len(positions), 1), ord(ABSENT), np.uint32)
    [rows] = (around[:, WINDOW] == ord("既")).nonzero()
    for row, position in zip(rows.tolist(), positions[rows].tolist(), strict=True):
        if _SECOND_OF_PAIR.match(lines.text, position + 1):
            pairs[row] = ord("又")
    columns = [
        around[:, : 2 * WINDOW + 1],
        _classify_registers(lines)[lines.find_lines(positions)],
        pairs,
        clauses[:, 2:8],
        np.take_along_axis(clauses, last, axis=1),
    ]
    return np.concatenate(columns, axis=1)


def _classify_registers(lines: JoinedLines) -> CodePoints:
    """Return two characters for each line, which describe its register.

    The first counts its signs of Cantonese, up to 2. The second is s if it has a sign of Standard
    Chinese, and otherwise c.
    """
    signs = _load_register_signs().take(lines.codes)
    num_cantonese = np.add.reduceat(signs & _CANTONESE, lines.starts, dtype=np.uint32)
    counts = to_code_points("012").take(num_cantonese, mode="clip")
    standards = to_code_points("cs").take(lines.collect(signs == _STANDARD))
    return np.column_stack([counts, standards])


@cache
def _load_register_signs() -> Bytes:
    """Return for each code point the flag of the register that it is a sign of, if any."""
    return make_flag_table(_REGISTER_SIGNS)


def compute_margins(contexts: CodePoints) -> Float64s:
    """Return by how many nats each homophone's log odds of being a stand-in pass its threshold."""
    features = FEATURES.hash(contexts)
    margins = np.empty(len(contexts))
    for typed, rows in group_by_character(contexts[:, WINDOW]):
        [log_odds] = load_classifier("homophone", typed).score(features[rows])
        margins[rows] = WEIGHT_UNIT * log_odds - MIN_LOG_ODDS[typed]
    margins[contexts[:, _SIGNS_COLUMN] == ord("0")] -= _UNMARKED_LINE_LOG_ODDS
    return margins


@cache
def _load_open_homophones() -> re.Pattern[str]:
    """Return a pattern for the homophones that no neighbour settles, as 如 settles 如果."""
    lines = (TABLES / "homophone_neighbors.tsv").read_text(encoding="utf-8").splitlines()
    conditions = []
    for typed, *sides in (line.split("\t") for line in lines if not line.startswith("#")):
        # The lists hold typed forms, and must match the restored ones too.
        left, right = (side + side.translate(_TO_MEANT) for side in sides)
        conditions.append(f"(?<={typed})(?<![{left}\0]{typed})(?![{right}\0])")
    return re.compile(f"[{''.join(MEANT_BY_TYPED)}](?:{'|'.join(conditions)})")
