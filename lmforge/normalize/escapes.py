"""Decoding of the URL encoding and HTML entities that web servers leave in a log.

A log does not say whether it is encoded, so each line is judged by its own shape. Plain text such
as `50%off`, `c++`, `1+1` and the path of a link is left as it is.
"""

import html
import re
from html.entities import html5

MAX_LAYERS = 5  # of encoding, as when a proxy encodes a query that was encoded already

_ENTITY = re.compile(
    r"&(?:amp;)*(?P<name>[A-Za-z][A-Za-z0-9]{1,31};|#\d{1,7};|#[xX][0-9a-fA-F]{1,6};"
    r"|(?:amp|nbsp|quot)(?![A-Za-z=]))"
)

# No encoder escapes a letter or a digit, so the %30 of 減20%30蚊 is not an escape.
_BYTE = "%(?!3[0-9]|[46][1-9A-Fa-f]|[57][0-9Aa])[0-9A-Fa-f]{2}"
_CODE_UNIT = "%u[0-9A-Fa-f]{4}"  # as JavaScript's escape() writes
_ESCAPES = re.compile(f"(?:{_BYTE})+|{_CODE_UNIT}")
_FULLY_ENCODED = re.compile(f"(?:[!-$&-~]|{_BYTE}|{_CODE_UNIT})+")
_PERCENTAGE = re.compile(r"(?<![0-9A-Za-z])[0-9]{1,3}%[0-7][0-9A-Fa-f](?!%)")  # 首期10%25年
_LINK_TAIL = re.compile(r"((?<=[A-Za-z0-9]\.)[A-Za-z]{2,6}(?::[0-9]{2,5})?[/?#][^ ]*)")

# What form encoding makes of a query that needs no escape: words with + between them.
_FORM_WORDS = re.compile(r"(?=.*[A-Za-z])[A-Za-z0-9_.*~+-]+")
_PLUS_BETWEEN_WORDS = re.compile(r"(?<=[^+])\+(?=[^+])")
_PLUS_OUTSIDE_CPP = re.compile(r"(?<![A-Za-z])(?P<cpp>[Cc]\+\+)|\+")


def decode_escapes(line: str) -> str:
    """Return the text that a person typed, given a line that may be encoded, even several times.

    Args:
        line: One record of a log.

    Returns:
        The line without percent escapes, form encoding's `+` or HTML entities. Escapes that are
        not UTF-8 stay, and are never said.
    """
    for _ in range(MAX_LAYERS):
        decoded = line
        if "%" in line:
            decoded = _decode_percent_escapes(line)
        elif "+" in line and _FORM_WORDS.fullmatch(line):
            decoded = _PLUS_BETWEEN_WORDS.sub(" ", line)
        if decoded == line and "&" in line:
            decoded = _ENTITY.sub(_decode_entity, line)
        if decoded == line:
            break
        line = decoded
    return line


def _decode_percent_escapes(line: str) -> str:
    """Remove one layer of URL encoding, if the line shows any outside the paths of its links."""
    pieces = _LINK_TAIL.split(line)  # the tails of links are at the odd places
    outside_links = " ".join(pieces[::2])
    if _FULLY_ENCODED.fullmatch(line) and _has_escape(outside_links):
        if "%20" not in line:
            line = _PLUS_OUTSIDE_CPP.sub(lambda match: match["cpp"] or " ", line)
        return _ESCAPES.sub(_decode_escape, line)
    if _has_escape(_PERCENTAGE.sub(" ", outside_links)):
        pieces[::2] = [_ESCAPES.sub(_decode_escape, piece) for piece in pieces[::2]]
    return "".join(pieces)


def _has_escape(text: str) -> bool:
    """Return True if the text has a percent escape that can be decoded."""
    return any(_decode_escape(match) != match[0] for match in _ESCAPES.finditer(text))


def _decode_escape(match: re.Match[str]) -> str:
    """Return the text of a run of percent escapes, or the run itself if it is not UTF-8."""
    if match[0].startswith("%u"):
        return chr(int(match[0][2:], 16))
    try:
        return bytes.fromhex(match[0].replace("%", "")).decode("utf-8")
    except UnicodeDecodeError:
        return match[0]


def _decode_entity(match: re.Match[str]) -> str:
    """Return the character of an HTML entity. An unknown name, as in `R&D;`, is plain text."""
    name = match["name"]
    if name.startswith("#"):
        return html.unescape(f"&{name}")
    return html5.get(name, f"&{name}")
