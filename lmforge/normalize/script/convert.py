"""Simplified, Traditional and mixed text to the locale's script and spelling."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import compress, count
from operator import ne

from lmforge.core.locale import Locale, get_locale
from lmforge.normalize.batches import rewrite_where
from lmforge.normalize.script.homophones import restore_homophones_each
from lmforge.normalize.script.model import convert_with_opencc, is_everyday
from lmforge.normalize.script.stand_ins import list_stand_in_initials, replace_stand_ins
from lmforge.normalize.script.traditional import (
    compile_script_patterns,
    find_simplified,
    to_traditional,
)
from lmforge.normalize.script.variants import canonicalize_variants, load_usual_variants, one_of

IN_BOTH_SCRIPTS = frozenset("乾瞭徵藉著")  # Simplified keeps these in a few words: 乾隆, 瞭望, 著名
_MAX_PASSES = 6  # real text needs three at most; the limit keeps time linear for any text


def convert(text: str, locale: Locale, *, keep_homophones: bool = False) -> str:
    """Return the text in the locale's script and spelling, with stand-ins (呢d, 我地) replaced.

    Everything else is untouched, and converting the result again changes nothing.

    Args:
        text: Simplified, Traditional or mixed text.
        locale: Gives the script, the usual spellings and the stand-ins.
        keep_homophones: Leave 既, 左 and the like as typed, for text that is known to mean them.
    """
    if text.isascii():
        return text
    return convert_each([text], locale, keep_homophones=keep_homophones)[0]


def convert_each(
    texts: Sequence[str], locale: Locale, *, keep_homophones: bool = False
) -> list[str]:
    """Return what `convert` does for each text, many times faster than a loop would."""
    if not locale.uses_han:
        return list(texts)
    find_other_script, to_script = _DIRECTIONS[locale.script]
    may_be_respelled = _compile_respelling_test(locale.name).search

    def respell(texts: list[str]) -> list[str]:
        return replace_stand_ins([canonicalize_variants(text, locale) for text in texts], locale)

    def convert_until_stable(texts: Sequence[str], passes: int) -> list[str]:
        scripted = rewrite_where(texts, find_other_script(texts), to_script)
        converted = rewrite_where(scripted, map(may_be_respelled, scripted), respell)
        if not keep_homophones:
            converted = restore_homophones_each(converted, locale)
        # One change can give the context for another (个o既d), so go on until none can follow.
        changed = list(compress(count(), map(ne, converted, texts)))
        may_change = find_other_script([converted[index] for index in changed])
        unsettled = [
            index
            for index, is_open in zip(changed, may_change, strict=True)
            if is_open or converted[index] != scripted[index]
        ]
        if unsettled and passes > 1:
            again = convert_until_stable([converted[index] for index in unsettled], passes - 1)
            for index, text in zip(unsettled, again, strict=True):
                converted[index] = text
        return converted

    return convert_until_stable(texts, _MAX_PASSES)


@cache
def _compile_respelling_test(locale_name: str) -> re.Pattern[str]:
    """Return a pattern for the variants and the first characters of stand-ins.

    It takes the locale's name, which hashes faster than the locale does.
    """
    locale = get_locale(locale_name)
    return re.compile(
        one_of({*load_usual_variants(locale.script), *list_stand_in_initials(locale)})
    )


def _find_traditional(texts: Sequence[str]) -> list[object]:
    """Return a truth value for each text: whether conversion to Simplified could change it."""
    simplified, traditional, _ = (pattern.search for pattern in compile_script_patterns())
    return [
        traditional(text) or not (IN_BOTH_SCRIPTS.isdisjoint(text) or simplified(text))
        for text in texts
    ]


def _to_simplified(texts: Sequence[str]) -> list[str]:
    """Return the texts in Simplified, but for forms that keyboards lack."""
    return [_simplify(text) for text in texts]


def _simplify(text: str) -> str:
    """Return one text in Simplified."""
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
    "traditional": (find_simplified, to_traditional),
    "simplified": (_find_traditional, _to_simplified),
}
