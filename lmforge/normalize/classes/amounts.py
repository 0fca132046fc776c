"""Amounts that carry their own marks: $20, 5%, 2kg, 1/3, 10², 2:1, 21st."""

import re
import unicodedata

from lmforge.core.han import is_han
from lmforge.grammars.tables import written_forms
from lmforge.normalize.classes.patterns import NUMBER, any_of, pattern
from lmforge.normalize.context import Line, Recogniser
from lmforge.normalize.spans import ENGLISH, Span, span

_AMOUNT = rf"(?P<amount>{NUMBER}(?:[-~]{NUMBER})?)"
_SCALE = rf"(?: ?(?P<scale>{any_of(written_forms('scales'))})(?![a-z]))?"
_CURRENCY = rf"(?P<currency>{any_of(c for c in written_forms('currencies') if not is_han(c))})"
_UNIT = rf"(?P<gap> ?)(?P<unit>{any_of(written_forms('units'))})(?:(?![a-z])|(?=x\d))"
_VULGAR = r"(?P<fraction>[¼-¾⅐-⅞])"
_GOALS = r"[1-9]\d{0,2}|0"

_MEMORY_SIZES = {"16", "32", "64", "128", "256", "512"}


def _money(found: re.Match[str], line: Line) -> Span | None:
    fields = {"scale": ""} | {name: value.lower() for name, value in found.groupdict("").items()}
    if found.start("currency") == found.start():
        if found[0][0].isalpha() and line.before(found.start()).is_glued_to_code:
            return None
        if "money" in line.after(found.end()).cues and not found[0][0].isalpha():
            return Span("silent", found["currency"], ENGLISH)  # $20蚊 names its currency once
    if found["currency"] == "¥" and "yuan" in line.before(found.start()).cues:
        fields["currency"] = "元"
    language = ENGLISH if line.is_english else line.locale.language
    return span("money", found[0], language, **fields)


def _percent(found: re.Match[str], line: Line) -> Span:
    return span("percent", found[0], line.language(*found.span()), **found.groupdict())


def _measure(found: re.Match[str], line: Line) -> Span | None:
    amount, unit = found["amount"], found["unit"]
    if line.follows_letters(found.start()) and line.last_kind != "symbol":
        return None  # the tail of a code, as in NB-4L
    is_many = line.character(found.end()) == "+" or line.mentions("money", *found.span())
    if unit.lower() in ("m", "w") and is_many and not line.is_english:  # 月薪2w
        return span("scaled", found[0], line.locale.language, amount=amount, scale=unit.lower())
    if unit == "'":  # 5'8"
        is_unit = len(amount) == 1 and line.character(found.end()).isdigit()
    elif unit in ('"', "”", "''"):
        is_unit = _is_inches(found, line)
    elif unit.isascii() and (len(unit) == 1 or unit.lower() == "in"):
        is_unit = _is_short_unit(found, line)
    else:
        is_unit = True
    if not is_unit:
        return None
    language = line.language(*found.span())
    return span("measure", found[0], language, amount=amount, unit=unit.lower())


def _is_inches(found: re.Match[str], line: Line) -> bool:
    """Not the end of a quotation."""
    earlier = line.text[max(0, found.start() - 60) : found.start()]
    opened = len(re.findall(r'(?<!\d)"', earlier)) + earlier.count("“") - earlier.count("”")
    return not (opened % 2 or found["gap"]) and len(found["amount"]) <= 5


def _is_short_unit(found: re.Match[str], line: Line) -> bool:
    """One letter is as often part of a name: 5G, 3M, 128g, iPhone 5v."""
    amount, unit = found["amount"], found["unit"]
    if found["gap"] or unit in "MHG" or line.character(found.end()).isdigit():
        return False
    if unit == "g" and (amount in _MEMORY_SIZES or line.mentions("network", *found.span())):
        return False
    is_network = unit == "g" and amount in ("4", "5") and not line.mentions("food", *found.span())
    return not (is_network or "brand" in line.before(found.start()).cues)


def _fraction(found: re.Match[str], line: Line) -> Span | None:
    numerator, denominator = re.split("[/⁄]", unicodedata.normalize("NFKC", found["fraction"]))
    top, bottom = int(numerator), int(denominator)
    if top >= bottom or (top > 9 and bottom % 10 and bottom % 16):  # 23/24 and 40/44 are lists
        return None
    fields = {"whole": found["whole"] or "", "numerator": numerator, "denominator": denominator}
    return span("fraction", found[0], line.language(*found.span()), **fields)


def _power(found: re.Match[str], line: Line) -> Span:
    exponent = unicodedata.normalize("NFKC", found["exponent"]).lstrip("^").replace("−", "-")
    language = line.language(*found.span())
    return span("power", found[0], language, base=found["base"], exponent=exponent)


def _ratio(found: re.Match[str], line: Line) -> Span:
    return span("score", found[0], line.language(*found.span()), **found.groupdict())


def _score(found: re.Match[str], line: Line) -> Span | None:
    """2-1 is a score if it cannot be a range, or if the line is about a match."""
    first, second = found["first"], found["second"]
    before, after = line.before(found.start()), line.after(found.end())
    if before.word == "-" or before.is_glued_to_code or after.is_glued_to_code:
        return None
    if after.cues & {"classifier", "label"} and "result" not in after.cues:
        return None
    between_teams = before.is_han and after.is_han and before.spaced and after.spaced
    is_falling = len(first) == len(second) == 1 and (first >= second or first == "0")
    if is_falling or (between_teams and len(first) == 1) or line.mentions("score", *found.span()):
        return _ratio(found, line)
    return None


def _english_ordinal(found: re.Match[str], line: Line) -> Span:
    return span("ordinal", found[0], ENGLISH, number=found["number"])


PRICE: Recogniser = (pattern(rf"{_CURRENCY} ?{_AMOUNT}{_SCALE}"), _money)
VULGAR_FRACTION: Recogniser = (pattern(rf"(?:(?P<whole>\d{{1,9}}) ?)?{_VULGAR}"), _fraction)

AMOUNTS: list[Recogniser] = [
    (pattern(rf"{_AMOUNT} ?(?P<sign>[%‰])"), _percent),
    (pattern(rf"{_AMOUNT}{_SCALE} ?{_CURRENCY}(?![a-z]| ?\d)"), _money),
    (pattern(r"(?P<amount>\d+\.\d\d?) ?(?P<currency>蚊)"), _money),
    VULGAR_FRACTION,
    (pattern(r"(?P<whole>\d\d?) (?P<fraction>1/[2348]|2/3|3/[48]|[57]/8)(?![\d/])"), _fraction),
    (pattern(r"(?<!\d/)(?P<whole>)(?P<fraction>[1-9]\d?/[1-9]\d{0,4})(?!\d|[/.]\d)"), _fraction),
    (pattern(rf"(?P<base>{NUMBER})(?P<exponent>⁻?[⁰¹²³⁴-⁹]+|\^-?\d+)"), _power),
    (pattern(r"(?P<number>\d+)(?:st|nd|rd|th)(?![a-z])"), _english_ordinal),
    (pattern(_AMOUNT + _UNIT), _measure),
    (pattern(r"(?P<first>\d{1,3}(?:\.\d+)?) ?[:：] ?(?P<second>\d+(?:\.\d+)?)"), _ratio),
    (pattern(rf"(?P<first>{_GOALS}) ?- ?(?P<second>{_GOALS})(?![-.]?\d| ?=)"), _score),
]
