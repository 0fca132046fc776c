"""Characters typed in pieces or by sound, where a keyboard lacked them: o既 for 嘅, d for 啲."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.normalize.script_model import Context, characters, probabilities
from lmforge.normalize.spelling import TABLES

# Not inside a word, a code or an address, nor among spelled letters such as `d s e`.
_STARTS_ALONE = re.compile(
    r"(?<![A-Za-zÀ-ɏ0-9@#&_'/\\=-])(?<![A-Za-z0-9]\.)(?<!\b[A-Za-z] )", re.ASCII
)
_ENDS_ALONE = re.compile(
    rf"(?![A-Za-zÀ-ɏ0-9@#&+_'/\\=-]|[.:][A-Za-z0-9]| (?!o[{HAN}])[A-Za-z]\b)", re.ASCII
)
_SPACE_THEN_HAN = re.compile(f" [{HAN}]")
_SURE_ENOUGH = 0.75  # a missed 啲 costs less than a lost letter
_WIDEST_CONDITION = 8


class StandIn(NamedTuple):
    meant: str  # empty where the row says that this is no stand-in
    before: str  # patterns, compiled only when needed
    after: str
    learned: bool


def replace_stand_ins(text: str, locale: Locale) -> str:
    """The text with the stand-ins of the locale's language as characters."""
    pattern, rows = _stand_ins(locale.language)
    if not pattern.search(text):
        return text
    context = None

    def is_likely(typed: str, char: str, start: int, end: int) -> bool:
        nonlocal context
        context = context or Context(text, characters().folding)
        # People put spaces round a letter that they would not put round a character.
        start -= text[start - 1 : start] == " "
        end += bool(_SPACE_THEN_HAN.match(text, end))
        return any(
            probabilities(typed, features(start, end), typed + char)[char] >= _SURE_ENOUGH
            for features in (context.features, context.heard_features)
        )

    def meant(match: re.Match[str]) -> str:
        typed, (start, end) = match[0], match.span()
        after_number = typed[0] == "o" and text[start - 1 : start].isdigit()  # as in $38o既
        if typed[0].isascii() and not after_number and not _STARTS_ALONE.match(text, start):
            return match[0]
        if typed[-1].isascii() and not _ENDS_ALONE.match(text, end):
            return match[0]
        before = text[max(0, start - _WIDEST_CONDITION) : start]
        for row in rows[typed]:
            if re.search(row.before, before) and re.compile(row.after).match(text, end):
                holds = row.meant and (
                    not row.learned or is_likely(typed.lower(), row.meant, start, end)
                )
                return row.meant if holds else match[0]
        return match[0]

    return pattern.sub(meant, text)


@cache
def _stand_ins(language: str) -> tuple[re.Pattern[str], dict[str, list[StandIn]]]:
    """A pattern for the typed forms, and the rows of each. The table's header gives its columns."""
    rows = defaultdict(list)
    for line in (TABLES / "stand_ins.tsv").read_text(encoding="utf-8").splitlines():
        if line.startswith(f"{language}\t"):
            _, forms, meant, before, after, *_ = f"{line}\t\t".replace("H", f"[{HAN}]").split("\t")
            row = StandIn(meant.strip("?-"), f"(?:{before})\\Z", after, meant.endswith("?"))
            for typed in forms.split():
                rows[typed].append(row)
    return re.compile("|".join(sorted(rows, key=len, reverse=True)) or "(?!)"), dict(rows)
