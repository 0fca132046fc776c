"""One spelling for each character, so that 裡 and 裏, or 説 and 說, share their counts.

The Traditional spelling is the one that Hong Kong people type, which is often not the one in the
government's list of glyphs. Spellings that tell names apart (邨, 栢, 蔴) are not merged.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from lmforge.core.locale import Locale

TABLES = files("lmforge.normalize") / "data"
_COMPATIBILITY_IDEOGRAPHS = (*range(0xF900, 0xFB00), *range(0x2F800, 0x2FA20))
_LAST_COMMON = "\uffff"
_RARE = "\U00020000-\U0003ffff"


def settle(text: str, locale: Locale) -> str:
    """The text with each character in its usual spelling. Its length does not change."""
    usual, variant = _settler(locale.script)
    if not variant.search(text):
        return text
    return variant.sub(lambda match: usual[match[0]], text)


def usual_spellings(script: str) -> dict[str, str]:
    """Each variant, and the spelling that replaces it in this script."""
    usual: dict[str, str] = {}
    for line in (TABLES / "spellings.tsv").read_text(encoding="utf-8").splitlines():
        if not line.startswith("#"):
            traditional, simplified, variants = line.split("\t")
            chosen = {"traditional": traditional, "simplified": simplified}[script]
            usual |= {variant: chosen for variant in variants if variant != chosen}
    for duplicate in map(chr, _COMPATIBILITY_IDEOGRAPHS):
        if (unified := unicodedata.normalize("NFC", duplicate)) != duplicate:
            usual[duplicate] = usual.get(unified, unified)
    return usual


@cache
def _settler(script: str) -> tuple[dict[str, str], re.Pattern[str]]:
    usual = usual_spellings(script)
    return usual, re.compile(one_of(usual))


def one_of(characters: Iterable[str]) -> str:
    """A pattern for any of these Han characters.

    `re` finds common ones in a bitmap, but tries those beyond U+FFFF one by one. So it is sent
    through that list only at a character that is rare.
    """
    listed = "".join(sorted(characters))
    common = "".join(char for char in listed if char <= _LAST_COMMON)
    return f"[{common}{_RARE}](?<![{_RARE}](?<![{listed[len(common) :]}{_LAST_COMMON}]))"
