"""Characters typed in pieces or by sound, where a keyboard lacked them: o既 for 嘅, d for 啲."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.normalize.script.model import Context, load_script_tables, score_candidates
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


def replace_stand_ins(text: str, locale: Locale) -> str:
    """Return the text with stand-ins, such as o既, replaced by the characters that they mean.

    Args:
        text: Text in the locale's script.
        locale: Only the stand-ins of its language are replaced.
    """
    pattern, rows = _load_stand_ins(locale.language)
    if not pattern.search(text):
        return text
    context = None

    def is_likely(typed: str, char: str, start: int, end: int) -> bool:
        """Return whether the classifier finds that text[start:end] means `char`."""
        nonlocal context
        context = context or Context(text, load_script_tables().folding)
        # People put spaces round a letter that they would not put round a character.
        if text[start - 1 : start] == " ":
            start -= 1
        if _SPACE_THEN_HAN.match(text, end):
            end += 1
        return any(
            score_candidates(typed, features(start, end), typed + char)[char] >= _MIN_PROBABILITY
            for features in (context.features, context.spoken_features)
        )

    def replace(match: re.Match[str]) -> str:
        """Return the character that a typed form means here, or else the form itself."""
        typed = match[0]
        start, end = match.span()
        after_number = typed[0] == "o" and text[start - 1 : start].isdigit()  # as in $38o既
        if typed[0].isascii() and not after_number and not _STARTS_ALONE.match(text, start):
            return match[0]
        if typed[-1].isascii() and not _ENDS_ALONE.match(text, end):
            return match[0]
        before = text[max(0, start - _MAX_LEFT_CONTEXT) : start]
        for row in rows[typed]:
            if re.search(row.before, before) and re.compile(row.after).match(text, end):
                holds = row.meant and (
                    not row.learned or is_likely(typed.lower(), row.meant, start, end)
                )
                return row.meant if holds else match[0]
        return match[0]

    return pattern.sub(replace, text)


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
