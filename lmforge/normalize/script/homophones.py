"""Restore the Cantonese characters that people type as everyday homophones: 既 for 嘅, 左 for 咗.

Each homophone has a logistic regression over its neighbours and the line's register, which
`tools/tables/homophones.py` learns. It sees every character in its typed form, so its answer does
not depend on which of the neighbours have been restored.
"""

import gzip
import re
from functools import cache
from itertools import islice, product

from lmforge.core.locale import Locale
from lmforge.normalize.script.model import WEIGHT_UNIT, Folding, parse_weights
from lmforge.normalize.script.variants import TABLES

LANGUAGE = "yue"
MEANT_BY_TYPED = dict(zip("既左野果地岩黎係", "嘅咗嘢嗰哋啱嚟喺", strict=True))

# The log odds, in nats, above which a homophone is restored. 係 needs more, since it is mostly
# meant as typed, and its two senses share many neighbours.
_MIN_LOG_ODDS = dict.fromkeys(MEANT_BY_TYPED, 1.2) | {"係": 4.0}
# A line with no other sign of Cantonese is often a name or a title, so more evidence is needed.
_UNMARKED_LINE_LOG_ODDS = 1.0
# A writer who types 嘅 elsewhere in the line seldom types 既 for it, so more evidence is needed.
_CAREFUL_WRITER_LOG_ODDS = 2.0

_MEANT = re.compile(f"[{''.join(MEANT_BY_TYPED.values())}]")
_TO_TYPED = str.maketrans({meant: typed for typed, meant in MEANT_BY_TYPED.items()})
_TO_MEANT = str.maketrans(MEANT_BY_TYPED)
_FOLDING = Folding(_TO_TYPED)
_CANTONESE_MARKER = re.compile("[唔佢冇咁噉睇咩喎㗎乜啲係喺咪啦喇囉仲俾畀搵諗瞓攞呀吖]")
_STANDARD_MARKER = re.compile("[的是這們了在]")
_SECOND_OF_PAIR = re.compile(r"\w{1,6}，?[又也亦]")  # 既…又 is "both…and"
_MAX_SPELLINGS = 64
_WINDOW = 3
_MARGIN = "_" * _WINDOW


def restore_homophones(text: str, locale: Locale) -> str:
    """Return the text with each homophone that stands for a Cantonese character replaced by it.

    我地食左野 becomes 我哋食咗嘢, while 既然, 左邊 and 結果 stay. So does a lone character.

    Args:
        text: Text in the locale's script. Its length does not change.
        locale: Only Cantonese text is changed.
    """
    if locale.language != LANGUAGE or len(text) == 1:
        return text
    pattern = _load_open_homophones()
    match = pattern.search(text)
    if not match:
        return text
    register = classify_register(text)
    already_meant = set(_MEANT.findall(text))
    characters = list(text)
    while match:
        typed = match[0]
        position = match.start()
        margin = compute_margin(typed, extract_features(text, position, register), register)
        if margin > (_CAREFUL_WRITER_LOG_ODDS if MEANT_BY_TYPED[typed] in already_meant else 0):
            characters[position] = MEANT_BY_TYPED[typed]
        match = pattern.search(text, position + 1)
    return "".join(characters)


def fold_homophones(text: str) -> str:
    """Return the text with 既 for 嘅 and so on, for matching that either spelling must satisfy."""
    return text.translate(_TO_TYPED)


def list_spellings(form: str) -> list[str]:
    """Return each spelling that restoring a short form's homophones may give, in any context."""
    choices = [typed + MEANT_BY_TYPED.get(typed, "") for typed in fold_homophones(form)]
    spellings = islice(map("".join, product(*choices)), _MAX_SPELLINGS)
    return list(dict.fromkeys([form, *spellings]))


def classify_register(text: str) -> str:
    """Return a feature for a line's register: how many signs of Cantonese and Standard it has."""
    cantonese = min(len(_CANTONESE_MARKER.findall(text)), 2)
    return f"{cantonese}s" if _STANDARD_MARKER.search(text) else f"{cantonese}c"


def extract_features(text: str, position: int, register: str) -> list[str]:
    """Return the n-gram features of the character at a position, which is written * in each.

    Args:
        text: The whole line.
        position: The index of a homophone, or of the character that it stands for.
        register: The line's, from `classify_register`.
    """
    window = _MARGIN[position:] + text[max(position - _WINDOW, 0) : position + _WINDOW + 1]
    left3, left2, left, typed, right, right2, right3, *_ = tuple(
        window.translate(_FOLDING) + _MARGIN
    )
    is_paired = typed == "既" and _SECOND_OF_PAIR.match(text, position + 1)
    return [
        "*",
        f"{register}…又" if is_paired else register,
        f"{left}*",
        f"{left2}{left}*",
        f"{left3}{left2}{left}*",
        f"*{right}",
        f"*{right}{right2}",
        f"*{right}{right2}{right3}",
        f"{left}*{right}",
        f"{left2}?*",
        f"*?{right2}",
    ]


def compute_margin(typed: str, features: list[str], register: str) -> float:
    """Return by how many nats a homophone's log odds of being a stand-in exceed their threshold."""
    log_odds = WEIGHT_UNIT * sum(filter(None, map(_load_weights(typed).get, features)))
    return log_odds - _MIN_LOG_ODDS[typed] - (_UNMARKED_LINE_LOG_ODDS if register[0] == "0" else 0)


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


@cache
def _load_weights(typed: str) -> dict[str, int]:
    """Return the weight of each feature of one homophone."""
    return parse_weights(_load_rows()[typed], int)


@cache
def _load_rows() -> dict[str, str]:
    """Return each homophone's row of weights, still unparsed."""
    text = gzip.decompress((TABLES / "homophone_weights.tsv.gz").read_bytes()).decode()
    return {line[0]: line[2:] for line in text.splitlines()}
