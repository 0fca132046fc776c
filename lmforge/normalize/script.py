"""Simplified, Traditional and mixed text to the locale's script, character for character.

Converters that assume Simplified input turn 東涌 into 東湧. Here a character that both scripts have
changes only if its writer was probably typing Simplified at that point, and its neighbours prefer
another.
"""

import math
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from lmforge.core.locale import Locale
from lmforge.normalize.script_model import (
    Context,
    characters,
    is_everyday,
    probabilities,
    through_opencc,
)
from lmforge.normalize.script_stand_ins import replace_stand_ins
from lmforge.normalize.spelling import one_of, settle, usual_spellings

IN_BOTH_SCRIPTS = frozenset("乾瞭徵藉著")  # Simplified keeps these in a few words: 乾隆, 瞭望, 著名
_MOST_PASSES = 6  # real text needs three at most; the limit keeps time linear for any text

# The log odds that a stretch was typed in Simplified, by the scripts that show at its two ends.
_NEITHER, _SIMPLIFIED, _TRADITIONAL = 0, 1, 2
_SIMPLIFIED_ODDS = {
    _SIMPLIFIED: 5.0,
    _SIMPLIFIED | _TRADITIONAL: 0.0,
    _NEITHER: -3.0,
    _TRADITIONAL: -4.0,  # only if Simplified shows elsewhere in the line
}


def convert(text: str, locale: Locale) -> str:
    """The text in the locale's script and spelling, with stand-ins such as 呢d replaced.

    Everything else is untouched, and converting the result again changes nothing.
    """
    if text.isascii():
        return text
    may_change, to_script = _DIRECTIONS[locale.script]
    # One change can give the context for another (个o既d), so go on until none can follow.
    for _ in range(_MOST_PASSES):
        scripted = to_script(text) if may_change(text) else text
        converted = replace_stand_ins(settle(scripted, locale), locale)
        if converted == scripted and (converted == text or not may_change(converted)):
            break
        text = converted
    return converted


class _Finders(NamedTuple):
    """Patterns find a character several times faster than sets do."""

    simplified: re.Pattern[str]
    traditional: re.Pattern[str]
    ambiguous: re.Pattern[str]


@cache
def _finders() -> _Finders:
    groups = characters().simplified, _traditional_signs(), characters().ambiguous
    return _Finders(*(re.compile(one_of(group)) for group in groups))


def _may_be_simplified(text: str) -> bool:
    find = _finders()
    if find.simplified.search(text):
        return True
    return not find.traditional.search(text) and bool(find.ambiguous.search(text))


def _to_traditional(text: str) -> str:
    table = characters()
    converted = text.translate(table.certain)
    if not _finders().ambiguous.search(text):
        return converted

    chars = list(converted)
    context, advice = Context(text, table.folding), through_opencc(text, "s2t")
    for places, prior in _stretches(text):
        choices = []
        # A Traditional writer types these only by meaning every one of them as it stands.
        traditional_odds = math.exp(-prior)
        for at in places:
            features = [*context.features(at, at + 1), f"={advice[at]}"]
            chances = probabilities(text[at], features, table.candidates[text[at]])
            traditional_odds *= chances.get(text[at], 0.0)
            choices.append((at, chances))
        for at, chances in choices:
            chances[text[at]] = chances.get(text[at], 0.0) + traditional_odds
            chars[at] = max(chances, key=chances.__getitem__)
    return "".join(chars)


def _stretches(text: str) -> Iterator[tuple[list[int], float]]:
    """Places of ambiguous characters, with the log odds that they were typed as Simplified.

    Characters that only one script has cut the line into stretches.
    """
    table, traditional = characters(), _traditional_signs()
    places: list[int] = []
    opening = _NEITHER
    for at, char in enumerate(text):
        if char in table.simplified or char in traditional:
            closing = _TRADITIONAL if char in traditional else _SIMPLIFIED
            if places:
                yield places, _SIMPLIFIED_ODDS[opening | closing]
                places = []
            opening = closing
        if char in table.ambiguous:
            places.append(at)
    if places:
        yield places, _SIMPLIFIED_ODDS[opening]


@cache
def _traditional_signs() -> frozenset[str]:
    """The characters that only Traditional has, in any spelling but a Simplified one (温, 户)."""
    usual, in_simplified = usual_spellings("traditional"), usual_spellings("simplified")
    signs = characters().traditional
    return signs | {char for char in usual if usual[char] in signs and char in in_simplified}


def _may_be_traditional(text: str) -> bool:
    find = _finders()
    if find.traditional.search(text):
        return True
    return not IN_BOTH_SCRIPTS.isdisjoint(text) and not find.simplified.search(text)


def _to_simplified(text: str) -> str:
    chars = list(through_opencc(text, "t2s"))
    # Only the tables for Taiwan know where 著 is 着, and they harm other characters (么 to 幺).
    taiwan = through_opencc(text, "tw2s") if "著" in text else text
    for at, char in enumerate(text):
        if char == "著":
            chars[at] = taiwan[at]
        elif not is_everyday(chars[at]):
            chars[at] = char
    return "".join(chars)


_DIRECTIONS = {
    "traditional": (_may_be_simplified, _to_traditional),
    "simplified": (_may_be_traditional, _to_simplified),
}
