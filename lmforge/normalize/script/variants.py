"""Character variants, merged so that 裡 and 裏, or 説 and 說, share their counts.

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


def canonicalize_variants(text: str, locale: Locale) -> str:
    """Return the text with each variant character in the locale's usual spelling.

    The length of the text does not change.
    """
    usual, variant = _variant_table(locale.script)
    if not variant.search(text):
        return text
    return variant.sub(lambda match: usual[match[0]], text)


def load_usual_variants(script: str) -> dict[str, str]:
    """Return a map from each variant character to the spelling that replaces it.

    Args:
        script: "traditional" or "simplified". Any other has no variants.
    """
    usual: dict[str, str] = {}
    if script not in ("traditional", "simplified"):
        return usual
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
def _variant_table(script: str) -> tuple[dict[str, str], re.Pattern[str]]:
    """Return a script's map of variants, and a pattern that finds them."""
    usual = load_usual_variants(script)
    return usual, re.compile(_one_of(usual))


def _one_of(characters: Iterable[str]) -> str:
    """Return a fast regular expression that matches any one of these Han characters.

    `re` looks characters up to U+FFFF up in a bitmap, but tries the rest one by one. The pattern
    therefore consults the list of the rest only when it meets such a character.
    """
    listed = "".join(sorted(characters))
    common = "".join(char for char in listed if char <= _LAST_COMMON)
    rare = listed[len(common) :]
    return f"[{common}{_RARE}](?<![{_RARE}](?<![{rare}{_LAST_COMMON}]))"
