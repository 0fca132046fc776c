"""Characters typed in pieces or by sound, where a keyboard lacked them: o既 for 嘅, d for 啲."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import compress, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.normalize.batches import JoinedLines
from lmforge.normalize.script.model import (
    FEATURES,
    describe_lines,
    extract_letter_contexts,
    load_script_tables,
    score_candidates,
)
from lmforge.normalize.script.variants import TABLES

# Not inside a word, a code or an address, nor among spelled letters such as `d s e`.
_STARTS_ALONE = re.compile(
    r"(?<![A-Za-zÀ-ɏ0-9@#&_'/\\=-])(?<![A-Za-z0-9]\.)(?<!\b[A-Za-z] )", re.ASCII
)
_ENDS_ALONE = re.compile(
    rf"(?![A-Za-zÀ-ɏ0-9@#&+_'/\\=-]|[.:][A-Za-z0-9]| (?!o[{HAN}])[A-Za-z]\b)", re.ASCII
)
_SPACE_THEN_HAN = re.compile(f" [{HAN}]")
_MIN_PROBABILITY = 0.75  # a missed 啲 costs less than a lost letter
_MAX_LEFT_CONTEXT = 8


class StandIn(NamedTuple):
    """A rule for a typed form: the character that it means, and the context in which it does."""

    meant: str  # empty where the row says that this is no stand-in
    before: str  # patterns, compiled only when needed
    after: str
    learned: bool


class _Occurrence(NamedTuple):
    """A typed form that a rule takes for a stand-in."""

    line: int
    match: re.Match[str]
    rule: StandIn


def replace_stand_ins(texts: Sequence[str], locale: Locale) -> list[str]:
    """Return the texts with stand-ins, such as o既, replaced by the characters that they mean.

    Args:
        texts: Texts in the locale's script.
        locale: Only the stand-ins of its language are replaced.
    """
    pattern, rules = _load_stand_ins(locale.language)
    found = [
        _Occurrence(line, match, rule)
        for line, text in enumerate(texts)
        if not text.isascii()
        for match in pattern.finditer(text)
        if (rule := _find_rule(match, rules[match[0]]))
    ]
    doubtful = [occurrence for occurrence in found if occurrence.rule.learned]
    letters = set(_list_letters(doubtful)) if doubtful else set()
    replaced = list(texts)
    for line, occurrences in groupby(found, key=attrgetter("line")):
        pieces = []
        position = 0
        for occurrence in occurrences:
            if occurrence not in letters:
                pieces += [texts[line][position : occurrence.match.start()], occurrence.rule.meant]
                position = occurrence.match.end()
        replaced[line] = "".join(pieces) + texts[line][position:]
    return replaced


def _find_rule(match: re.Match[str], rules: list[StandIn]) -> StandIn | None:
    """Return the first rule that fits a typed form, or None if the form is no stand-in there."""
    text = match.string
    typed = match[0]
    start, end = match.span()
    after_number = typed[0] == "o" and text[start - 1 : start].isdigit()  # as in $38o既
    if typed[0].isascii() and not after_number and not _STARTS_ALONE.match(text, start):
        return None
    if typed[-1].isascii() and not _ENDS_ALONE.match(text, end):
        return None
    before = text[max(0, start - _MAX_LEFT_CONTEXT) : start]
    for rule in rules:
        if re.search(rule.before, before) and re.compile(rule.after).match(text, end):
            return rule if rule.meant else None
    return None


def _list_letters(occurrences: list[_Occurrence]) -> list[_Occurrence]:
    """Return the occurrences of d that the classifier takes for the letter itself."""
    folding = load_script_tables().folding
    neighbors = []
    for _, match, _ in occurrences:
        start, end = match.span()
        # People put spaces round a letter that they would not put round a character.
        if match.string[start - 1 : start] == " ":
            start -= 1
        if _SPACE_THEN_HAN.match(match.string, end):
            end += 1
        neighbors.append(extract_letter_contexts(match.string, start, end, folding))
    texts = {line: match.string for line, match, _ in occurrences}
    descriptions = dict(zip(texts, describe_lines(JoinedLines([*texts.values()])), strict=True))
    endings = np.repeat([descriptions[occurrence.line] for occurrence in occurrences], 2, axis=0)
    contexts = np.hstack([np.concatenate(neighbors), endings])
    probabilities = score_candidates("d", FEATURES.hash(contexts))[:, 1]
    is_letter = probabilities.reshape(len(occurrences), -1).max(axis=1) < _MIN_PROBABILITY
    return list(compress(occurrences, is_letter))


def list_stand_in_initials(locale: Locale) -> set[str]:
    """Return the characters with which the locale's stand-ins begin."""
    _, rows = _load_stand_ins(locale.language)
    return {typed[0] for typed in rows}


@cache
def _load_stand_ins(language: str) -> tuple[re.Pattern[str], dict[str, list[StandIn]]]:
    """Return a pattern for a language's typed forms, and the rules of each form in order."""
    rows = defaultdict(list)
    for line in (TABLES / "stand_ins.tsv").read_text(encoding="utf-8").splitlines():
        if line.startswith(f"{language}\t"):
            cells = f"{line}\t\t".replace("H", f"[{HAN}]").split("\t")
            _, forms, meant, before, after, *_ = cells
            row = StandIn(meant.strip("?-"), f"(?:{before})\\Z", after, meant.endswith("?"))
            for typed in forms.split():
                rows[typed].append(row)
    return re.compile("|".join(sorted(rows, key=len, reverse=True)) or "(?!)"), dict(rows)
