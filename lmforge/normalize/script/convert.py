"""Simplified, Traditional and mixed text to the locale's script, character for character.

Converters that assume Simplified input turn 東涌 into 東湧. Here a character that both scripts have
changes only if its writer was probably typing Simplified at that point, and its neighbours prefer
another.
"""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from lmforge.core.locale import CMN_CN, Locale, get_locale
from lmforge.normalize.person_names import weigh_surname
from lmforge.normalize.script.homophones import restore_homophones
from lmforge.normalize.script.model import (
    Context,
    convert_with_opencc,
    is_everyday,
    load_script_tables,
    score_candidates,
)
from lmforge.normalize.script.stand_ins import list_stand_in_initials, replace_stand_ins
from lmforge.normalize.script.variants import canonicalize_variants, load_usual_variants, one_of
from lmforge.tokenize.word_list import load_shipped_words

IN_BOTH_SCRIPTS = frozenset("乾瞭徵藉著")  # Simplified keeps these in a few words: 乾隆, 瞭望, 著名
# The Traditional form of each ambiguous character as a surname.
_SURNAMES = dict(zip("于余范钟郁涂岳谷朴姜游沈", "于余范鍾郁涂岳谷朴姜游沈", strict=True))
_MIN_SURNAME_RATIO = 10  # the classifier has already weighed weaker evidence
_MAX_PASSES = 6  # real text needs three at most; the limit keeps time linear for any text

# The log odds that a stretch was typed in Simplified, by the scripts that show at its two ends.
_NEITHER = 0
_SIMPLIFIED = 1
_TRADITIONAL = 2
_SIMPLIFIED_ODDS = {
    _SIMPLIFIED: 5.0,
    _SIMPLIFIED | _TRADITIONAL: 0.0,
    _NEITHER: -3.0,
    _TRADITIONAL: -4.0,  # only if Simplified shows elsewhere in the line
}


def convert(text: str, locale: Locale, *, keep_homophones: bool = False) -> str:
    """Return the text in the locale's script and spelling, with stand-ins (呢d, 我地) replaced.

    Everything else is untouched, and converting the result again changes nothing.

    Args:
        text: Simplified, Traditional or mixed text.
        locale: Gives the script, the usual spellings and the stand-ins.
        keep_homophones: Leave 既, 左 and the like as typed, for text that is known to mean them.
    """
    if text.isascii() or not locale.uses_han:
        return text
    may_change, to_script = _DIRECTIONS[locale.script]
    may_be_respelled = _compile_respelling_test(locale.name).search
    # One change can give the context for another (个o既d), so go on until none can follow.
    for _ in range(_MAX_PASSES):
        scripted = to_script(text) if may_change(text) else text
        converted = scripted
        if may_be_respelled(scripted):
            converted = replace_stand_ins(canonicalize_variants(scripted, locale), locale)
        if not keep_homophones:
            converted = restore_homophones(converted, locale)
        if converted == scripted and (converted == text or not may_change(converted)):
            break
        text = converted
    return converted


def convert_each(texts: Sequence[str], locale: Locale) -> list[str]:
    """Return what `convert` does for each text."""
    return [convert(text, locale) for text in texts]


@cache
def _compile_respelling_test(locale_name: str) -> re.Pattern[str]:
    """Return a pattern for the variants and the first characters of stand-ins.

    It takes the locale's name, which hashes faster than the locale does.
    """
    locale = get_locale(locale_name)
    return re.compile(
        one_of({*load_usual_variants(locale.script), *list_stand_in_initials(locale)})
    )


class _ScriptPatterns(NamedTuple):
    """Patterns for the Simplified-only, Traditional-only and ambiguous characters.

    A pattern finds a character several times faster than a set does.
    """

    simplified: re.Pattern[str]
    traditional: re.Pattern[str]
    ambiguous: re.Pattern[str]


@cache
def _script_patterns() -> _ScriptPatterns:
    groups = load_script_tables().simplified, _traditional_only(), load_script_tables().ambiguous
    return _ScriptPatterns(*(re.compile(one_of(group)) for group in groups))


def _may_be_simplified(text: str) -> bool:
    """Return whether conversion to Traditional could change the text."""
    patterns = _script_patterns()
    if patterns.simplified.search(text):
        return True
    return not patterns.traditional.search(text) and bool(patterns.ambiguous.search(text))


def _to_traditional(text: str) -> str:
    """Return the text in Traditional, choosing each ambiguous character by its context."""
    table = load_script_tables()
    converted = text.translate(table.certain)
    if not _script_patterns().ambiguous.search(text):
        return converted

    chars = list(converted)
    context = Context(text, table.folding)
    opencc_text = convert_with_opencc(text, "s2t")
    for positions, simplified_log_odds in _ambiguous_runs(text):
        choices = []
        # A Traditional writer types these only by meaning every one of them as it stands.
        traditional_odds = math.exp(-simplified_log_odds)
        for position in positions:
            typed = text[position]
            features = context.features(position, position + 1)
            features.append(f"={opencc_text[position]}")
            posterior = score_candidates(typed, features, table.candidates[typed])
            if typed in _SURNAMES:
                posterior = _favor_surname(posterior, text, position)
            traditional_odds *= posterior.get(typed, 0.0)
            choices.append((position, posterior))
        for position, posterior in choices:
            posterior[text[position]] = posterior.get(text[position], 0.0) + traditional_odds
            chars[position] = max(posterior, key=posterior.__getitem__)
    return "".join(chars)


def _favor_surname(posterior: dict[str, float], text: str, position: int) -> dict[str, float]:
    """Return a character's posterior, updated by the evidence that it opens a name (于先生)."""
    ratio = weigh_surname(text, position)
    if ratio < _MIN_SURNAME_RATIO or _ends_word(text, position):
        return posterior
    surname = _SURNAMES[text[position]]
    weights = posterior | {surname: posterior.get(surname, 0.0) * ratio}
    total = sum(weights.values())
    return {char: weight / total for char, weight in weights.items()}


def _ends_word(text: str, position: int) -> bool:
    """Return whether a character makes a word with the one before it, as 于 does in 对于先生."""
    pair = text[position - 1 : position + 1].translate(load_script_tables().folding)
    return position > 0 and pair in load_shipped_words(CMN_CN.language)


def _ambiguous_runs(text: str) -> Iterator[tuple[list[int], float]]:
    """Yield the positions of each stretch's ambiguous characters, and its log odds of Simplified.

    Characters that only one script has cut the line into stretches.
    """
    roles = _load_roles()
    positions: list[int] = []
    left_script = _NEITHER
    for position, char in enumerate(text):
        if char not in roles:
            continue
        script, is_ambiguous = roles[char]
        if script != _NEITHER:
            if positions:
                yield positions, _SIMPLIFIED_ODDS[left_script | script]
                positions = []
            left_script = script
        if is_ambiguous:
            positions.append(position)
    if positions:
        yield positions, _SIMPLIFIED_ODDS[left_script]


@cache
def _load_roles() -> dict[str, tuple[int, bool]]:
    """Return the script that each telling character shows, and whether it is ambiguous."""
    table = load_script_tables()
    scripts = dict.fromkeys(table.ambiguous, _NEITHER)
    scripts |= dict.fromkeys(table.simplified, _SIMPLIFIED)
    scripts |= dict.fromkeys(_traditional_only(), _TRADITIONAL)
    return {char: (script, char in table.ambiguous) for char, script in scripts.items()}


@cache
def _traditional_only() -> frozenset[str]:
    """Return the characters that only Traditional has, less Simplified variants (温, 户)."""
    usual = load_usual_variants("traditional")
    in_simplified = load_usual_variants("simplified")
    signs = load_script_tables().traditional
    return signs | {char for char in usual if usual[char] in signs and char in in_simplified}


def _may_be_traditional(text: str) -> bool:
    """Return whether conversion to Simplified could change the text."""
    patterns = _script_patterns()
    if patterns.traditional.search(text):
        return True
    return not IN_BOTH_SCRIPTS.isdisjoint(text) and not patterns.simplified.search(text)


def _to_simplified(text: str) -> str:
    """Return the text in Simplified, but for forms that keyboards lack."""
    chars = list(convert_with_opencc(text, "t2s"))
    # Only the tables for Taiwan know where 著 is 着, and they harm other characters (么 to 幺).
    taiwan = convert_with_opencc(text, "tw2s") if "著" in text else text
    for position, char in enumerate(text):
        if char == "著":
            chars[position] = taiwan[position]
        elif not is_everyday(chars[position]):
            chars[position] = char
    return "".join(chars)


_DIRECTIONS = {
    "traditional": (_may_be_simplified, _to_traditional),
    "simplified": (_may_be_traditional, _to_simplified),
}
