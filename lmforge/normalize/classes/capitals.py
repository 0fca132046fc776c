"""Tells letter sequences from words: DSE is spelled, and MIRROR is said as a word.

The lists in grammars/lists/capitals.tsv decide first, then CMUdict, then the letters' shape.
"""

import re
from functools import lru_cache
from string import ascii_lowercase

from lmforge.core.cmudict import load_cmudict
from lmforge.grammars.tables import read_word_sets

# Syllables that English, Pinyin or Hong Kong romanisation could say.
_CLUSTER = "[bcfgp][lr]|[dt][rw]|[cpstwz]h|[cst]hr|s[cklmnptw]|s[cpt]r|spl|[gk]w|k[nr]|wr|ts|ng"
_ONSET = f"(?:{_CLUSTER}|sq|[b-df-hj-np-tv-z])?"
_CODA = (
    r"(?:[lmnr]?(?:[cst]h|[bdfgkmnpstxz])|ck|ct|ft|pt|s[kpt]|xt|ff|ll|ss|tt|zz|ght|tch|[chlrvw])?s?"
)
_PRONOUNCEABLE = re.compile(rf"{_ONSET}[aeiouy]{{1,3}}(?:[^aeiouy]{{1,3}}[aeiouy]{{1,3}})*{_CODA}")
_ROMANIZED_SYLLABLE = re.compile(
    "(?:ch|ts|sh|kw|ng|[fhklmnpstwy])(?:a[iumnptk]?|ei|i[umnptk]?|o[intk]?|u[intke]?|[aeiou]ng|ek)"
    "|(?:ch|ts|sh|sz)e|tsz|a[pu]|o[ik]|uk"
)
_VOWEL = re.compile("[aeiouy]")
_LETTER_NAMES = (
    "EY,B IY,S IY,D IY,IY,EH F,JH IY,EY CH,AY,JH EY,K EY,EH L,EH M,EH N,OW,P IY,K Y UW,AA R,EH S,"
    "T IY,Y UW,V IY,D AH B AH L Y UW,EH K S,W AY,Z IY"
)
_PHONES_BY_LETTER = dict(zip(ascii_lowercase, _LETTER_NAMES.split(","), strict=True))


@lru_cache(maxsize=1 << 16)
def is_spelled(letters: str) -> bool:
    """Return True if the letters are said one by one.

    Args:
        letters: Latin letters. In lower case they need more evidence than in capitals.
    """
    word = letters.lower()
    lists = read_word_sets("capitals")
    if word in lists["word"]:
        return False
    if len(word) == 1 or word in lists["spelled"] or not _VOWEL.search(word):
        return True
    if not letters.isupper():
        return len(word) <= 4 and _is_always_spelled(word)
    if len(word) == 2 or word in lists["capitals"] or word in lists["shouted"]:
        return True
    if is_word(word):
        return _letter_phones(word) in load_cmudict()[word]
    return len(word) == 3 or (len(word) <= 8 and not _PRONOUNCEABLE.fullmatch(word))


def is_word(word: str) -> bool:
    """Return True if CMUdict has this lower-case word."""
    return word in load_cmudict()


def is_romanized_syllable(word: str) -> bool:
    """Return True for a short syllable of Hong Kong's place names that is no listed acronym."""
    lists = read_word_sets("capitals")
    is_listed = word in lists["spelled"] or word in lists["capitals"]
    return not is_listed and _ROMANIZED_SYLLABLE.fullmatch(word) is not None


def _is_always_spelled(word: str) -> bool:
    """Return True if a word has no pronunciation but the names of its letters."""
    if is_word(word):
        return load_cmudict()[word] == [_letter_phones(word)] and len(word) > 2
    return not _PRONOUNCEABLE.fullmatch(word)


def _letter_phones(word: str) -> str:
    """Return the phones of the word when it is spelled letter by letter."""
    return " ".join(_PHONES_BY_LETTER[letter] for letter in word)
