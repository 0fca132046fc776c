"""Detection of text in other languages, by its script."""

import re

import regex

from lmforge.core.han import HAN

# Beyond ASCII, Han and the common punctuation: a quick test that spares most lines the slow one.
_UNUSUAL = re.compile(f"[^ -~{HAN}\u2000-\u206f\u3000-\u3020\uff01-\uff20]")
_LETTER = r"[[\p{L}\p{Mc}]--[\p{Han}\p{Latin}\p{Common}のμπαβγΩω]]"
# A letter on its own is a face, as in (ﾟДﾟ), unless it is the kana of a Japanese word.
_FOREIGN = regex.compile(
    rf"{_LETTER}[ー]?{_LETTER}|\p{{Han}}[\p{{Hiragana}}--の]|[\p{{Hiragana}}--の]\p{{Han}}|\p{{Hangul}}\b(?<=[가-힣])",
    regex.VERSION1,
)


def is_foreign(text: str) -> bool:
    """Return True if the text has a word in a script other than Han or Latin."""
    if text.isascii() or not _UNUSUAL.search(text):
        return False
    return _FOREIGN.search(text) is not None
