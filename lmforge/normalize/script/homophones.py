"""Restore the Cantonese characters that people type as everyday homophones: 既 for 嘅, 左 for 咗.

Each homophone has a logistic regression over its neighbours and the line's register, which
`tools/tables/homophones.py` learns. It sees every character in its typed form, so its answer does
not depend on which of the neighbours have been restored.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice, product

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.locale import Locale
from lmforge.normalize.batches import CodePoints, rewrite_where, to_code_points
from lmforge.normalize.script.classifier import (
    ABSENT,
    WEIGHT_UNIT,
    FeatureSet,
    group_by_character,
    load_classifier,
)
from lmforge.normalize.script.model import MARGIN, WINDOW, Folding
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
_CANTONESE_MARKER = re.compile("[唔佢冇咁噉睇咩喎㗎乜啲係喺咪啦喇囉仲俾畀搵諗瞓攞呀吖]")
_STANDARD_MARKER = re.compile("[的是這們了在]")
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
    return rewrite_where(texts, map(_load_open_homophones().search, texts), _restore)


def _restore(texts: list[str]) -> list[str]:
    """Return the texts with the homophones restored that their classifiers are sure of."""
    find = _load_open_homophones().finditer
    positions = [[match.start() for match in find(text)] for text in texts]
    places = [(line, position) for line, found in enumerate(positions) for position in found]
    margins = compute_margins(extract_contexts(texts, positions))
    changed: dict[int, list[str]] = {}
    for index in (margins > 0).nonzero()[0].tolist():
        line, position = places[index]
        meant = MEANT_BY_TYPED[texts[line][position]]
        is_doubtful = margins[index] <= _CAREFUL_WRITER_LOG_ODDS and meant in texts[line]
        if len(texts[line]) > 1 and not is_doubtful:
            if line not in changed:
                changed[line] = list(texts[line])
            changed[line][position] = meant
    return ["".join(changed[line]) if line in changed else text for line, text in enumerate(texts)]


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


def extract_contexts(texts: Iterable[str], positions: Iterable[Iterable[int]]) -> CodePoints:
    """Return the contexts of some characters of each text, in order.

    Args:
        texts: Whole lines.
        positions: For each line, the indices of homophones or of what they stand for.
    """
    contexts = []
    for text, indices in zip(texts, positions, strict=True):
        register = classify_register(text)
        folded = f"{MARGIN}{text.translate(_FOLDING)}{MARGIN}"
        for index in indices:
            is_paired = folded[index + WINDOW] == "既" and _SECOND_OF_PAIR.match(text, index + 1)
            window = folded[index : index + 2 * WINDOW + 1]
            after = index + WINDOW + 1
            clause, _, _ = folded[after : after + _MAX_CLAUSE_LENGTH].partition("_")
            pair = "又" if is_paired else ABSENT
            contexts.append(f"{window}{register}{pair}{clause[2:8]:_<6}{clause[-1:]:_<1}")
    return to_code_points("".join(contexts)).reshape(-1, FEATURES.width)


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
