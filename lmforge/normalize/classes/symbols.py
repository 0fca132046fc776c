"""Span rules for symbols. Most symbols are silent; these rules find the ones that are said."""

import re
import unicodedata

from lmforge.core.han import is_han
from lmforge.grammars.tables import list_written_forms
from lmforge.normalize.classes.patterns import any_of, compile_pattern
from lmforge.normalize.context import Line, SpanRule
from lmforge.normalize.spans import ENGLISH, Span, make_span, make_symbol_span

# The classes that can stand at the start of a range, or before "per".
_AMOUNT_CLASSES = frozenset(
    {"cardinal", "decimal", "quantity", "ordinal", "year", "money", "measure", "percent"}
    | {"time", "date", "day_and_month", "address", "discount", "fraction", "floor", "masked"}
)
_NUMBER_BEFORE = re.compile(r"(?<![\d.])(?<!\d-)(?P<value>\d[\d,]{0,15}(?:\.\d{1,6})?) ?$")
_NUMBER_AFTER = re.compile(
    r" ?(?:[A-Z]{0,3}[$¥€£] ?|-)?(?P<value>\d[\d,]{0,15}(?:\.\d{1,6})?)(?P<more>-\d)?"
)
_WEEKDAYS = re.compile(r"(?:星期|禮拜|礼拜|[週周])[一二三四五六] ?$")
_ARITHMETIC = {"×": "times", "*": "times", "x": "times", "X": "times", "ⅹ": "times", "÷": "divided"}
_ADDEND = re.compile(r" ?(?:\$|\d{1,3}(?![\dA-Za-z]))")
_SPREAD = re.compile(r" ?\d(?:\.\d{1,3})? ?[%厘]| ?\d\.\d")
_RATE_UNIT = any_of(
    list_written_forms("units") - set("'\"”") - {"''"} | list_written_forms("rates")
)
_ORDER_QUANTITY = re.compile(r"[×*] ?[1-9]\d?(?![\dA-Za-z.])|x ?[2-4](?=$|[,，、)）])")
_SURCHARGE = re.compile(r" ?(?:\$ ?\d|\d{1,3}蚊)")
_SUM = re.compile(r"[\d. +×*÷-]{1,20}=")


def _follows_amount(line: Line, start: int) -> bool:
    """Return True if an amount comes just before `start`, with at most its classifier between."""
    if line.last_kind not in _AMOUNT_CLASSES or start - line.last_end > 4:
        return False
    gap = line.text[line.last_end : start].strip()
    unit = line.after(line.last_end)
    return not gap or (gap == unit.word and bool(unit.cues & {"classifier", "label", "year"}))


def _dash(match: re.Match[str], line: Line) -> Span | None:
    """Classify a dash as "to" (3-5), a subtraction or a sign (-5). Those of a code are silent."""
    start, end = match.span()
    if _WEEKDAYS.search(line.text, max(0, start - 4), start):
        return make_symbol_span(match[0], "to", line.locale.language)
    if match[0] == "-" and _is_spread(match, line):
        return make_symbol_span("-", "less", line.language(start, end))
    right = _NUMBER_AFTER.match(line.text, end)
    if not right:
        return None
    if _follows_amount(line, start):
        language = line.spans[-1].language
        if match[0] == "-" and _SUM.match(line.text, end):
            return make_symbol_span(match[0], "less", language)
        left = _NUMBER_BEFORE.search(line.text, max(0, start - 24), start)
        is_dated = line.last_kind in ("time", "date", "day_and_month")
        if is_dated or "~" in match[0]:
            return make_symbol_span(match[0], "to", language)
        if right["more"] or (not left and line.character(start - 1).isdigit()):
            return None
        if left and "identifier" in line.before(left.start()).cues and len(right["value"]) > 2:
            return None
        is_years = (
            left
            and line.last_kind == "year"
            and len(right["value"]) == 2
            and left["value"][2:] < right["value"]
        )
        if not left or is_years or _value(left["value"]) < _value(right["value"]):
            return make_symbol_span(match[0], "to", language)
        return None
    return _minus(match, right, line) if match[0] == "-" else None


def _is_spread(match: re.Match[str], line: Line) -> bool:
    """Return True if the sign joins a base rate to a percentage: P-2.25%, H+1.3%."""
    return bool(_SPREAD.match(line.text, match.end())) and "rate" in line.before(match.start()).cues


def _minus(match: re.Match[str], number: re.Match[str], line: Line) -> Span | None:
    """Classify a dash as the sign of the number that follows, if the context allows one."""
    start = match.start()
    before = line.before(start)
    if (
        not line.character(match.end()).isdigit()
        or before.word.isdigit()
        or before.is_glued_to_code
    ):
        return None
    language = line.language(start, number.end())
    if "temperature" in line.after(number.end()).cues:
        return make_symbol_span("-", "below_zero", language)
    opens = line.character(start - 1) in "\n (（=:：~" or "signed" in before.cues
    is_signed = opens or line.character(number.end()) == "%"
    is_year = len(number["value"]) == 4 and number["value"][:2] in ("19", "20")
    return (
        make_symbol_span("-", "minus", language)
        if is_signed and not (is_year or number["more"])
        else None
    )


def _value(number: str) -> float:
    """Return the value of a number that may have commas."""
    return float(number.replace(",", ""))


def _operator(match: re.Match[str], line: Line) -> Span | None:
    """Classify a sign of multiplication or division after a number."""
    if _is_order_quantity(match, line):
        return make_symbol_span(match[0], "times", line.locale.language)
    after_code = (
        match[0] in "×*"
        and line.last_kind in ("model", "code", "power")
        and match.start() == line.last_end
    )
    if not (_follows_amount(line, match.start()) or after_code):
        return None
    if match[0].isalpha() and (line.last_kind == "year" or match.start() - line.last_end > 1):
        return None
    return make_symbol_span(match[0], _ARITHMETIC[match[0]], line.spans[-1].language)


def _is_order_quantity(match: re.Match[str], line: Line) -> bool:
    """Return True if the sign tells how many of a thing, as on a bill: 魚蛋x2.

    A capital X, or more text after the number, is as often a model: 寶馬X5, 佳能x7電池.
    """
    follows_han = is_han(line.character(match.start() - 1))
    return follows_han and bool(_ORDER_QUANTITY.match(line.text, match.start()))


def _plus(match: re.Match[str], line: Line) -> Span | None:
    """Classify a + in a sum or surcharge, or after a name or amount. Elsewhere it is a space."""
    start, end = match.span()
    may_add = line.last_kind != "year" and _follows_amount(line, start)
    if may_add and (_ADDEND.match(line.text, end) or _SUM.match(line.text, end)):
        return make_symbol_span("+", "plus", line.spans[-1].language)
    if _is_spread(match, line) or (line.has_han and _SURCHARGE.match(line.text, end)):
        return make_symbol_span("+", "plus", line.language(start, end))
    follows_round_number = (
        line.last_kind in ("cardinal", "quantity") and line.text[start - 1] == "0"
    )
    after = line.after(end)
    if follows_round_number and "classifier" in after.cues and not after.spaced:
        return make_symbol_span("+", "odd", line.spans[-1].language)  # 100+個
    if line.last_end != start or line.character(end) not in "\n )）":
        return None
    if line.last_kind in _AMOUNT_CLASSES:
        return make_symbol_span("+", "or_more", line.spans[-1].language)
    return (
        make_symbol_span("+", "plus", ENGLISH)
        if line.last_kind in ("model", "letters", "word")
        else None
    )


def _equals(match: re.Match[str], line: Line) -> Span | None:
    """Classify an equals sign after an amount."""
    start, end = match.span()
    if line.last_kind in _AMOUNT_CLASSES | {"power"} and start - line.last_end <= 3:
        return make_symbol_span("=", "equals", line.language(start, end))
    return None


def _between_words(match: re.Match[str], line: Line) -> Span | None:
    """Classify an & or @ between two words."""
    before = line.before(match.start())
    after = line.after(match.end())
    if not (before.word.isalnum() and after.word.isalnum()):
        return None
    language = line.locale.language if before.is_han and after.is_han else ENGLISH
    return make_symbol_span(match[0], "and" if match[0] == "&" else "at", language)


def _slash(match: re.Match[str], line: Line) -> Span | None:
    """Classify a slash after an amount as "per" ($238/位) or, between years, "to" (2023/24)."""
    start, end = match.span()
    if not _follows_amount(line, start):
        return None
    after = line.after(end)
    if line.last_kind == "year" and re.match(r"(?:20)?\d\d(?!\d)", line.text[end : end + 5]):
        return make_symbol_span("/", "to", line.spans[-1].language)
    if "unit_of_time" in after.cues:
        return make_symbol_span("/", "per", ENGLISH)
    if after.word == "月":
        return make_symbol_span("/", "each", line.locale.language)
    return (
        make_symbol_span("/", "per", line.locale.language) if "classifier" in after.cues else None
    )


def _rate(match: re.Match[str], line: Line) -> Span | None:
    """Classify a slash and an abbreviated unit after an amount: $60/hr, 10mg/kg."""
    if not _follows_amount(line, match.start()):
        return None
    has_unit = line.last_kind in ("money", "measure", "percent") or line.last_end < match.start()
    is_size = match["unit"] in ("S", "M") or line.after(match.end()).word in ("size", "碼")
    if is_size or not has_unit:  # $35/M is a drink's size, and 12/L a code
        return None
    return make_span("rate", match[0], line.spans[-1].language, unit=match["unit"].lower())


def _stars(match: re.Match[str], line: Line) -> Span:
    """Classify the stars of a grade or a hotel: 5**, 4*."""
    name = "star" if match[0] == "*" else "two_stars"
    return make_symbol_span(match[0], name, line.spans[-1].language if line.spans else ENGLISH)


def _hash(match: re.Match[str], line: Line) -> Span | None:
    """Classify a # before a number, which only English says."""
    return make_symbol_span("#", "number", ENGLISH) if line.is_english else None


def _plus_or_minus(match: re.Match[str], line: Line) -> Span:
    """Classify a ± before a number."""
    return make_symbol_span("±", "plus_or_minus", line.language(*match.span()))


def _numeral(match: re.Match[str], line: Line) -> Span | None:
    """Classify a numeral character (①, Ⅳ, the ₂ of H₂O) as a number of its own."""
    value = unicodedata.numeric(match[0][0], -1.0)
    if value < 0 or not value.is_integer():
        return None
    plain = unicodedata.normalize("NFKC", match[0])
    number = plain if plain.isdigit() else str(int(value))
    return make_span("numeral", match[0], line.language(*match.span()), number=number)


MULTIPLIED: SpanRule = (re.compile(r"[×*xXⅹ÷](?= ?\d)"), _operator)
NUMERALS = "²³¹⁰⁴-⁹₀-₉Ⅰ-ⅿ①-⒛⓪-⓿❶-➓㉑-㉟㊱-㊿〡-〩"

SYMBOLS: list[SpanRule] = [
    (re.compile(r"[-~—]{1,2}"), _dash),
    MULTIPLIED,
    (re.compile(r"(?<=[3-7])(?<![\dA-Za-z.*-][3-7])\*\*?(?![*A-Za-z]| ?[\d(（$])"), _stars),
    (re.compile(r"\+"), _plus),
    (re.compile(r"(?<!=)=(?!=)"), _equals),
    (re.compile(r"&|(?<=[A-Za-z])@(?=[A-Za-z])"), _between_words),
    (compile_pattern(rf"/ ?(?P<unit>{_RATE_UNIT})(?![a-z\d])"), _rate),
    (re.compile(r"/"), _slash),
    (re.compile(r"#(?=\d)"), _hash),
    (re.compile(r"±(?= ?\d)"), _plus_or_minus),
    (re.compile(f"[²³¹⁰⁴-⁹]+|[₀-₉]+|[{NUMERALS}]"), _numeral),
]


def make_rate_rule(units: frozenset[str]) -> SpanRule:
    """Return the rule for a slash and one of a user's own units."""
    return compile_pattern(rf"/ ?(?P<unit>{any_of(units)})(?![a-z\d])"), _rate
