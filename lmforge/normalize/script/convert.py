"""Simplified, Traditional and mixed text to the locale's script and spelling."""

from collections.abc import Sequence
from functools import cache, partial
from operator import ne, or_

from lmforge.core.arrays import Bytes
from lmforge.core.locale import Locale
from lmforge.normalize.batches import JoinedLines, make_flag_table, rewrite_where
from lmforge.normalize.script.directions import (
    find_simplified,
    find_traditional,
    to_simplified,
    to_traditional,
)
from lmforge.normalize.script.homophones import MEANT_BY_TYPED, restore_homophones_each
from lmforge.normalize.script.stand_ins import list_stand_in_initials, replace_stand_ins
from lmforge.normalize.script.variants import canonicalize_variants, load_usual_variants

_MAX_PASSES = 6  # real text needs three at most; the limit keeps time linear for any text
_MAX_BATCH_LENGTH = 500_000  # characters, which bounds the memory of the arrays
_RESPELLED = 1  # the flag of a variant, or of a character that may open a stand-in
_HOMOPHONE = 2
_DIRECTIONS = {
    "traditional": (find_simplified, to_traditional),
    "simplified": (find_traditional, to_simplified),
}


def convert(text: str, locale: Locale, *, keep_homophones: bool = False) -> str:
    """Return the text in the locale's script and spelling, with stand-ins (呢d, 我地) replaced.

    Everything else is untouched, and converting the result again changes nothing.

    Args:
        text: Simplified, Traditional or mixed text.
        locale: Gives the script, the usual spellings and the stand-ins.
        keep_homophones: Leave 既, 左 and the like as typed, for text that is known to mean them.
    """
    return convert_each([text], locale, keep_homophones=keep_homophones)[0]


def convert_each(
    texts: Sequence[str], locale: Locale, *, keep_homophones: bool = False
) -> list[str]:
    """Return what `convert` does for each text, many times faster than a loop would."""
    if not locale.uses_han or all(map(str.isascii, texts)):
        return list(texts)
    half = len(texts) // 2
    if half and sum(map(len, texts)) > _MAX_BATCH_LENGTH:
        convert_half = partial(convert_each, locale=locale, keep_homophones=keep_homophones)
        return convert_half(texts[:half]) + convert_half(texts[half:])
    return _convert(texts, locale, keep_homophones, _MAX_PASSES)


def _convert(texts: Sequence[str], locale: Locale, keep_homophones: bool, passes: int) -> list[str]:
    """Return the texts after as many passes as each needs, up to a limit."""
    find_other_script, to_script = _DIRECTIONS[locale.script]
    lines = JoinedLines(texts)
    codes = lines.codes
    scripted = texts
    is_open = find_other_script(lines, codes)
    if is_open.any():
        codes = to_script(lines, is_open)
        scripted = lines.split(codes)
        is_open = lines.find_changed(codes) & find_other_script(lines, codes)

    flags = lines.collect(_load_flags(locale).take(codes))
    respell = partial(_respell, locale=locale)
    converted = rewrite_where(scripted, (flags & _RESPELLED).tolist(), respell)
    if not keep_homophones:
        restore = partial(restore_homophones_each, locale=locale)
        converted = rewrite_where(converted, flags.tolist(), restore)  # respelling may make one
    if passes == 1:
        return converted
    # One change can give the context for another (个o既d), so go on until none can follow.
    is_unsettled = map(or_, is_open.tolist(), map(ne, converted, scripted))
    again = partial(_convert, locale=locale, keep_homophones=keep_homophones, passes=passes - 1)
    return rewrite_where(converted, is_unsettled, again)


def _respell(texts: list[str], locale: Locale) -> list[str]:
    """Return the texts with the usual variants, and with stand-ins such as o既 replaced."""
    return replace_stand_ins([canonicalize_variants(text, locale) for text in texts], locale)


@cache
def _load_flags(locale: Locale) -> Bytes:
    """Return the flags of every code point."""
    respelled = [*load_usual_variants(locale.script), *list_stand_in_initials(locale)]
    return make_flag_table({_RESPELLED: respelled, _HOMOPHONE: MEANT_BY_TYPED})
