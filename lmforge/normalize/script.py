"""Simplified, Traditional and mixed text to the locale's script, character for character.

Converters that assume Simplified input turn 東涌 into 東湧. Here a character that both scripts have
changes only if its writer was probably typing Simplified at that point, and its neighbours prefer
another.
"""

import math
from collections.abc import Iterator
from functools import cache

from lmforge.core.locale import Locale
from lmforge.normalize.script_model import (
    Context,
    characters,
    is_everyday,
    probabilities,
    through_opencc,
)
from lmforge.normalize.script_stand_ins import replace_stand_ins
from lmforge.normalize.spelling import settle, usual_spellings

IN_BOTH_SCRIPTS = "乾瞭徵藉著"  # Simplified keeps these in a few words: 乾隆, 瞭望, 著名

# The log odds that a stretch was typed in Simplified, by the scripts that show at its two ends.
_SIMPLIFIED_ODDS = {
    frozenset({"simplified"}): 5.0,
    frozenset({"simplified", "traditional"}): 0.0,
    frozenset(): -3.0,
    frozenset({"traditional"}): -4.0,  # only if Simplified shows elsewhere in the line
}


def convert(text: str, locale: Locale) -> str:
    """The text in the locale's script and spelling, with stand-ins such as 呢d replaced.

    Everything else is untouched, and converting the result again changes nothing.
    """
    if text.isascii():
        return text
    to_script = {"traditional": _to_traditional, "simplified": _to_simplified}[locale.script]
    # One change can give the context for another (个o既d), so go on until nothing changes.
    while True:
        converted = replace_stand_ins(settle(to_script(text), locale), locale)
        if converted == text:
            return text
        text = converted


def _to_traditional(text: str) -> str:
    table = characters()
    if table.simplified.isdisjoint(text) and (
        not _traditional_signs().isdisjoint(text) or table.candidates.keys().isdisjoint(text)
    ):
        return text

    chars = list(text)
    context, advice = None, ""
    for places, prior in _simplified_stretches(text):
        choices = {}
        for at in places:
            if len(candidates := table.candidates[text[at]]) == 1:
                chars[at] = candidates
                continue
            if context is None:
                context, advice = Context(text, table.folding), through_opencc(text, "s2t")
            chances = probabilities(text[at], [*context.features(at, at + 1), f"={advice[at]}"])
            choices[at] = dict(zip(candidates, chances, strict=True))
        for at, char in _choose(text, choices, prior):
            chars[at] = char
    return "".join(chars)


def _simplified_stretches(text: str) -> Iterator[tuple[list[int], float]]:
    """Places of characters that may need converting, with the log odds that they are Simplified.

    Characters that only one script has cut the line into stretches.
    """
    table, traditional = characters(), _traditional_signs()
    certain, places, opening = [], [], set[str]()
    for at, char in enumerate(text):
        if char in table.simplified:
            certain.append(at)
            script = "simplified"
        elif char in traditional:
            script = "traditional"
        else:
            if char in table.candidates:
                places.append(at)
            continue
        if places:
            yield places, _SIMPLIFIED_ODDS[frozenset({*opening, script})]
        places, opening = [], {script}
    yield places, _SIMPLIFIED_ODDS[frozenset(opening)]
    yield certain, math.inf


def _choose(
    text: str, choices: dict[int, dict[str, float]], prior: float
) -> Iterator[tuple[int, str]]:
    """The likeliest character at each place of a stretch, given its candidates' probabilities."""
    # A Traditional writer types these characters only by meaning every one of them as it stands.
    as_typed = math.prod(chances.get(text[at], 0.0) for at, chances in choices.items())
    traditional_odds = as_typed * math.exp(-prior)
    for at, chances in choices.items():
        if text[at] in chances:
            chances[text[at]] += traditional_odds
        yield at, max(chances, key=chances.__getitem__)


@cache
def _traditional_signs() -> frozenset[str]:
    """The characters that only Traditional has, in any spelling but a Simplified one (温, 户)."""
    usual, in_simplified = usual_spellings("traditional"), usual_spellings("simplified")
    signs = characters().traditional
    return signs | {char for char in usual if usual[char] in signs and char in in_simplified}


def _to_simplified(text: str) -> str:
    if _traditional_signs().isdisjoint(text) and not (
        any(char in text for char in IN_BOTH_SCRIPTS) and characters().simplified.isdisjoint(text)
    ):
        return text
    chars = list(through_opencc(text, "t2s"))
    # Only the tables for Taiwan know where 著 is 着, and they harm other characters (么 to 幺).
    taiwan = through_opencc(text, "tw2s") if "著" in text else text
    for at, char in enumerate(text):
        if char == "著":
            chars[at] = taiwan[at]
        elif not is_everyday(chars[at]):
            chars[at] = char
    return "".join(chars)
