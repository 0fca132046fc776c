"""Symbols. Most are silent; these are the places where a speaker would say one."""

import re
import unicodedata

from lmforge.normalize.context import Line, Recogniser
from lmforge.normalize.spans import ENGLISH, Span, span, symbol

# The classes that can stand at the start of a range, or before "per".
_AMOUNTS = frozenset(
    {"cardinal", "decimal", "quantity", "ordinal", "year", "money", "measure", "percent"}
    | {"time", "date", "day_and_month", "address", "discount", "fraction", "floor"}
)
_ENDS = re.compile(r"(?<![\d.])(?<!\d-)(\d[\d,]{0,15}(?:\.\d{1,6})?) ?$")
_STARTS = re.compile(r" ?(?:[A-Z]{0,3}[$¥€£] ?|-)?(\d[\d,]{0,15}(?:\.\d{1,6})?)(-\d)?")
_WEEKDAYS = re.compile(r"(?:星期|禮拜|礼拜|[週周])[一二三四五六] ?$")
_ARITHMETIC = {"×": "times", "*": "times", "x": "times", "X": "times", "ⅹ": "times", "÷": "divided"}
_ADDEND = re.compile(r" ?(?:\$|\d{1,3}(?![\dA-Za-z]))")
_SUM = re.compile(r"[\d. +×*÷-]{1,20}=")


def _follows_amount(line: Line, start: int) -> bool:
    """Whether a number comes just before, with at most its classifier between."""
    if line.last_kind not in _AMOUNTS or start - line.last_end > 4:
        return False
    gap, unit = line.text[line.last_end : start].strip(), line.after(line.last_end)
    return not gap or (gap == unit.word and bool(unit.cues & {"classifier", "label", "year"}))


def _dash(found: re.Match[str], line: Line) -> Span | None:
    """3-5 is a range and -5 is negative, but the dashes of a code are silent."""
    start, end = found.span()
    if _WEEKDAYS.search(line.text, max(0, start - 4), start):
        return symbol(found[0], "to", line.locale.language)
    if not (right := _STARTS.match(line.text, end)):
        return None
    if _follows_amount(line, start):
        language = line.spans[-1].language
        if found[0] == "-" and _SUM.match(line.text, end):
            return symbol(found[0], "less", language)
        left = _ENDS.search(line.text, max(0, start - 24), start)
        is_dated = line.last_kind in ("time", "date", "day_and_month")
        if is_dated or "~" in found[0]:
            return symbol(found[0], "to", language)
        if right[2] or (not left and line.character(start - 1).isdigit()):
            return None
        is_years = (
            left and line.last_kind == "year" and len(right[1]) == 2 and left[1][2:] < right[1]
        )
        if not left or is_years or _value(left[1]) < _value(right[1]):
            return symbol(found[0], "to", language)
        return None
    return _minus(found, right, line) if found[0] == "-" else None


def _minus(found: re.Match[str], number: re.Match[str], line: Line) -> Span | None:
    start, before = found.start(), line.before(found.start())
    if (
        not line.character(found.end()).isdigit()
        or before.word.isdigit()
        or before.is_glued_to_code
    ):
        return None
    language = line.language(start, number.end())
    if "temperature" in line.after(number.end()).cues:
        return symbol("-", "below_zero", language)
    opens = line.character(start - 1) in "\n (（=:：~" or "signed" in before.cues
    is_signed = opens or line.character(number.end()) == "%"
    is_year = len(number[1]) == 4 and number[1][:2] in ("19", "20")
    return symbol("-", "minus", language) if is_signed and not (is_year or number[2]) else None


def _value(number: str) -> float:
    return float(number.replace(",", ""))


def _operator(found: re.Match[str], line: Line) -> Span | None:
    after_code = (
        found[0] in "×*"
        and line.last_kind in ("model", "code", "power")
        and found.start() == line.last_end
    )
    if not (_follows_amount(line, found.start()) or after_code):
        return None
    if found[0].isalpha() and (line.last_kind == "year" or found.start() - line.last_end > 1):
        return None
    return symbol(found[0], _ARITHMETIC[found[0]], line.spans[-1].language)


def _plus(found: re.Match[str], line: Line) -> Span | None:
    """Some logs write + for a space, so it is said only in a sum, or at the end of a name."""
    start, end = found.span()
    may_add = line.last_kind != "year" and _follows_amount(line, start)
    if may_add and (_ADDEND.match(line.text, end) or _SUM.match(line.text, end)):
        return symbol("+", "plus", line.spans[-1].language)
    if line.last_end != start or line.character(end) not in "\n )）":
        return None
    if line.last_kind in _AMOUNTS:
        return symbol("+", "or_more", line.spans[-1].language)
    return symbol("+", "plus", ENGLISH) if line.last_kind in ("model", "letters", "word") else None


def _equals(found: re.Match[str], line: Line) -> Span | None:
    start, end = found.span()
    if line.last_kind in _AMOUNTS | {"power"} and start - line.last_end <= 3:
        return symbol("=", "equals", line.language(start, end))
    return None


def _between_words(found: re.Match[str], line: Line) -> Span | None:
    before, after = line.before(found.start()), line.after(found.end())
    if not (before.word.isalnum() and after.word.isalnum()):
        return None
    language = line.locale.language if before.is_han and after.is_han else ENGLISH
    return symbol(found[0], "and" if found[0] == "&" else "at", language)


def _slash(found: re.Match[str], line: Line) -> Span | None:
    """$238/位 is a price for each, and 2023/24 a stretch of years."""
    start, end = found.span()
    if not _follows_amount(line, start):
        return None
    after = line.after(end)
    if line.last_kind == "year" and re.match(r"(?:20)?\d\d(?!\d)", line.text[end : end + 5]):
        return symbol("/", "to", line.spans[-1].language)
    if "unit_of_time" in after.cues:
        return symbol("/", "per", ENGLISH)
    if after.word == "月":
        return symbol("/", "each", line.locale.language)
    return symbol("/", "per", line.locale.language) if "classifier" in after.cues else None


def _hash(found: re.Match[str], line: Line) -> Span | None:
    return symbol("#", "number", ENGLISH) if line.is_english else None


def _plus_or_minus(found: re.Match[str], line: Line) -> Span:
    return symbol("±", "plus_or_minus", line.language(*found.span()))


def _numeral(found: re.Match[str], line: Line) -> Span | None:
    """①, the ₂ of H₂O, Ⅳ: each is a number of its own, whatever stands beside it."""
    value = unicodedata.numeric(found[0][0], -1.0)
    if value < 0 or not value.is_integer():
        return None
    plain = unicodedata.normalize("NFKC", found[0])
    number = plain if plain.isdigit() else str(int(value))
    return span("numeral", found[0], line.language(*found.span()), number=number)


MULTIPLIED: Recogniser = (re.compile(r"[×*xXⅹ÷](?= ?\d)"), _operator)
NUMERALS = "²³¹⁰⁴-⁹₀-₉Ⅰ-ⅿ①-⒛⓪-⓿❶-➓㉑-㉟㊱-㊿〡-〩"

SYMBOLS: list[Recogniser] = [
    (re.compile(r"[-~—]{1,2}"), _dash),
    MULTIPLIED,
    (re.compile(r"\+"), _plus),
    (re.compile(r"(?<!=)=(?!=)"), _equals),
    (re.compile(r"&|(?<=[A-Za-z])@(?=[A-Za-z])"), _between_words),
    (re.compile(r"/"), _slash),
    (re.compile(r"#(?=\d)"), _hash),
    (re.compile(r"±(?= ?\d)"), _plus_or_minus),
    (re.compile(f"[²³¹⁰⁴-⁹]+|[₀-₉]+|[{NUMERALS}]"), _numeral),
]
