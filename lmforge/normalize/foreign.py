"""Detection of text in other languages, by its script."""

import re

import regex

from lmforge.core.han import HAN
from lmforge.core.locale import Locale

# Beyond ASCII, Han and the common punctuation: a quick test that spares most lines the slow one.
_UNUSUAL = re.compile(f"[^ -~{HAN}\u2000-\u206f\u3000-\u3020\uff01-\uff20]")
_HAN = re.compile(f"[{HAN}]")
_LETTER = r"[[\p{L}\p{Mc}]--[\p{Han}\p{Latin}\p{Common}のμπαβγΩω]]"
# A letter on its own is a face, as in (ﾟДﾟ), unless it is the kana of a Japanese word.
_FOREIGN = regex.compile(
    rf"{_LETTER}[ー]?{_LETTER}|\p{{Han}}[\p{{Hiragana}}--の]|[\p{{Hiragana}}--の]\p{{Han}}|\p{{Hangul}}\b(?<=[가-힣])",
    regex.VERSION1,
)


def is_foreign(text: str, locale: Locale) -> bool:
    """Return True if the text has a word in a script other than Latin and the locale's own."""
    if text.isascii():
        return False
    if not locale.uses_han and _HAN.search(text):
        return True
    return bool(_UNUSUAL.search(text) and _FOREIGN.search(text))
