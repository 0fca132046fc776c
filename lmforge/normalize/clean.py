"""Character clean-up: folds width, accents and invisible characters, and changes no number.

Plain NFKC would turn 10² into 102 and 3½ into 31⁄2, so such characters are left for the grammars.
Case and Chinese punctuation stay too: later steps judge capitals and split sentences by them.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache, partial

from lmforge.core.han import is_han
from lmforge.normalize.batches import rewrite_where
from lmforge.normalize.escapes import decode_escapes

CHINESE_PUNCTUATION = "，。、！？；：（）「」『』《》〈〉【】…"

_USUAL = f"\u3400-\u4dbf\u4e00-\u9fff{CHINESE_PUNCTUATION}"
_UNUSUAL = re.compile(f"[^ -~{_USUAL}]")
_MAY_CHANGE = re.compile(f"[^!-$'-*,-~{_USUAL}]")  # also a space, or the %, & or + of an escape
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # as `grep --color` leaves in a log

# What Unicode's decompositions miss, or get wrong for speech.
_OVERRIDES = {
    **dict.fromkeys("’‘ʼ´′", "'"),
    **dict.fromkeys("‐‑‒–−﹣", "-"),
    **dict.fromkeys("〜∼", "~"),
    **dict.fromkeys("✕✖✘╳⨯", "×"),
    **dict.fromkeys("™℠\u20e3\u3164\uffa0", " "),  # U+20E3 parts keycap digits; two blank letters
    **dict(zip("øØłŁđĐðıħ", "oOlLdDdih", strict=True)),
    "ß": "ss",
    "æ": "ae",
    "Æ": "Ae",
    "œ": "oe",
    "Œ": "Oe",
    "þ": "th",
    "Þ": "Th",
    "″": '"',
    "⁄": "/",
    "∕": "/",
    "∶": ":",
    "º": "°",
    "˚": "°",
    "№": "No.",
    "㎡": "m²",
    "㎠": "cm²",
    "㎢": "km²",
    "㎥": "m³",
    "㎤": "cm³",
    "⁻": "⁻",
}


def clean(line: str) -> str:
    """Return the line with its escapes decoded, its characters folded and its spaces tidied."""
    if "%" in line or "&" in line or "+" in line:
        line = decode_escapes(line)
    if "\x1b" in line:
        line = _TERMINAL_COLOUR.sub("", line)
    return " ".join(_UNUSUAL.sub(_fold_match, line).split())


def clean_each(lines: Sequence[str]) -> list[str]:
    """Return what `clean` does for each line."""
    return rewrite_where(lines, map(_MAY_CHANGE.search, lines), partial(map, clean))


def _fold_match(match: re.Match[str]) -> str:
    return _fold(match[0])


@cache
def _fold(character: str) -> str:
    """Return the plain equivalent of one character, which may be empty or several characters."""
    category = unicodedata.category(character)
    if character in _OVERRIDES:
        return _OVERRIDES[character]
    if category in ("Cf", "Mn", "Me"):
        return ""
    if category in ("Cc", "Cs"):
        return " "
    if category == "Nd":
        return str(unicodedata.digit(character))
    compatible = unicodedata.normalize("NFKC", character)
    if category in ("No", "Nl") and not any(map(is_han, compatible)):
        return character
    if any(map(str.isdigit, compatible)):  # such as ㋀, whose 1 must not join a number beside it
        return f" {compatible} "
    decomposed = unicodedata.normalize("NFD", compatible)
    unaccented = "".join(
        _OVERRIDES.get(part, part) for part in decomposed if not unicodedata.combining(part)
    )
    return unaccented if unaccented.isascii() and category != "Sm" else compatible
