"""Span rules for amounts that carry their own marks: $20, 5%, 2kg, 1/3, 10², 2:1, 21st."""

import re
import unicodedata

from lmforge.core.han import is_han
from lmforge.grammars.tables import list_written_forms
from lmforge.normalize.classes.patterns import NUMBER, any_of, compile_pattern
from lmforge.normalize.context import Line, SpanRule
from lmforge.normalize.spans import ENGLISH, Span, make_span

_AMOUNT = rf"(?P<amount>{NUMBER}(?:[-~]{NUMBER})?)"
_CLIPPED_SCALE = r"(?<=[1-9])(?<!\d{3})[百千萬万][1-9][千百]?(?![\d.萬万])"  # the 萬2 of $1萬2
_SCALE = rf"(?: ?(?P<scale>{_CLIPPED_SCALE}|{any_of(list_written_forms('scales'))})(?![a-z]))?"
_CURRENCY = rf"(?P<currency>{any_of(c for c in list_written_forms('currencies') if not is_han(c))})"
_NEAR_DIGIT = r"(?=[^\d ]{1,8} ?\d)"  # spares most words the list of currencies
_UNIT = rf"(?P<gap> ?)(?P<unit>{any_of(list_written_forms('units'))})(?:(?![a-z])|(?=x\d))"
_VULGAR = r"(?P<fraction>[¼-¾⅐-⅞])"
_MASKED = r"(?P<amount>[1-9]\d{0,3}x{1,4})(?![a-z]| ?\d)"
_POINTS = r"[1-9]\d{0,2}|0"

# The Han characters with which a scale or a unit after an amount may begin.
HAN_MARKS = "".join(
    form[0]
    for name in ("scales", "units")
    for form in sorted(list_written_forms(name))
    if is_han(form)
)

_AFTER_RANGE = frozenset("嘅的就都先才即")  # these open no team's name
_RECENT_YEAR = re.compile(r"(?:19|20)(?!00)\d\d")
_MEMORY_SIZES = {"16", "32", "64", "128", "256", "512"}


def _money(match: re.Match[str], line: Line) -> Span | None:
    """Classify an amount with a currency before or after it."""
    fields = {"scale": ""} | {name: value.lower() for name, value in match.groupdict("").items()}
    if match.start("currency") == match.start():
        if match[0][0].isalpha() and line.before(match.start()).is_glued_to_code:
            return None
        if "money" in line.after(match.end()).cues and not match[0][0].isalpha():
            return Span("silent", match["currency"], ENGLISH)  # $20蚊 names its currency once
    if match["currency"] == "¥" and "yuan" in line.before(match.start()).cues:
        fields["currency"] = "元"
    language = ENGLISH if line.is_english else line.locale.language
    has_cents = "." in fields["amount"] and not fields["scale"]
    is_modifier = language == ENGLISH and not has_cents and _precedes_noun(match, line)
    return make_span("money_modifier" if is_modifier else "money", match[0], language, **fields)


def _precedes_noun(match: re.Match[str], line: Line) -> bool:
    """Return True if an English amount describes the next word, so is singular: $20 bill."""
    after = line.after(match.end())
    return after.is_latin and after.spaced and "predicate" not in after.cues


def _masked(match: re.Match[str], line: Line) -> Span | None:
    """Classify an amount with x for its last digits, if it is a price or counts: $3xx, 2x歲."""
    currency = (match.groupdict().get("currency") or "").lower()
    after = line.after(match.end())
    is_counted = not after.spaced and after.cues & {"money", "age", "amount"}
    if line.is_english or line.follows_letters(match.start()) or not (currency or is_counted):
        return None
    if "money" in after.cues:
        currency = ""
    amount = match["amount"].lower()
    return make_span("masked", match[0], line.locale.language, amount=amount, currency=currency)


def _rating(match: re.Match[str], line: Line) -> Span | None:
    """Classify a rating such as 8.5/10, which Chinese says as a fraction."""
    language = line.language(*match.span())
    if language == ENGLISH or float(match["numerator"]) > int(match["denominator"]):
        return None
    return make_span("fraction", match[0], language, whole="", **match.groupdict())


def _percent(match: re.Match[str], line: Line) -> Span:
    """Classify a percentage, or a range of them."""
    return make_span("percent", match[0], line.language(*match.span()), **match.groupdict())


def _measure(match: re.Match[str], line: Line) -> Span | None:
    """Classify an amount with a unit, unless the letters are part of a name or a code."""
    amount = match["amount"]
    unit = match["unit"]
    if line.follows_letters(match.start()) and line.last_kind != "symbol":
        return None  # the tail of a code, as in NB-4L
    is_scaled = line.character(match.end()) == "+" or line.mentions("money", *match.span())
    if unit.lower() in ("m", "w") and is_scaled and not line.is_english:  # 月薪2w
        return make_span(
            "scaled", match[0], line.locale.language, amount=amount, scale=unit.lower()
        )
    if match["gap"] and line.is_english and _RECENT_YEAR.fullmatch(amount):  # 2009 sec football
        return None
    if unit == "'":  # 5'8"
        is_unit = len(amount) == 1 and line.character(match.end()).isdigit()
    elif unit in ('"', "”", "''"):
        is_unit = _is_inches(match, line)
    elif unit.isascii() and (len(unit) == 1 or unit.lower() == "in"):
        is_unit = _is_short_unit(match, line)
    else:
        is_unit = True
    if not is_unit:
        return None
    language = line.language(*match.span())
    is_plural = len(unit) > 2 and unit.lower().endswith("s")  # 30 lbs slimmer
    is_modifier = language == ENGLISH and not is_plural and _precedes_noun(match, line)
    kind = "measure_modifier" if is_modifier else "measure"
    return make_span(kind, match[0], language, amount=amount, unit=unit.lower())


def _is_inches(match: re.Match[str], line: Line) -> bool:
    """Return True if a quotation mark after a number means inches, and closes no quotation."""
    earlier = line.text[max(0, match.start() - 60) : match.start()]
    open_quotes = len(re.findall(r'(?<!\d)"', earlier)) + earlier.count("“") - earlier.count("”")
    return not (open_quotes % 2 or match["gap"]) and len(match["amount"]) <= 5


def _is_short_unit(match: re.Match[str], line: Line) -> bool:
    """Return True if a letter after a number is a unit, and not part of a name: 5G, 3M, 128g."""
    amount = match["amount"]
    unit = match["unit"]
    if match["gap"] or unit in "MHG" or line.character(match.end()).isdigit():
        return False
    is_name = amount.isdigit() and len(amount) not in (2, 3)
    if is_name and unit in "ghlm" and line.is_english:  # 3m tape, 4h club, aspire 8920g
        return any(line.mentions(topic, *match.span()) for topic in ("size", "food"))
    if unit == "g" and (amount in _MEMORY_SIZES or line.mentions("network", *match.span())):
        return False
    is_network = unit == "g" and amount in ("4", "5") and not line.mentions("food", *match.span())
    return not (is_network or "brand" in line.before(match.start()).cues)


def _fraction(match: re.Match[str], line: Line) -> Span | None:
    """Classify a proper fraction, with or without a whole number before it."""
    numerator, denominator = re.split("[/⁄]", unicodedata.normalize("NFKC", match["fraction"]))
    top = int(numerator)
    bottom = int(denominator)
    if top >= bottom or (top > 9 and bottom % 10 and bottom % 16):  # 23/24 and 40/44 are lists
        return None
    if line.character(match.end()) in "號号":  # so is 8/9號
        return None
    fields = {"whole": match["whole"] or "", "numerator": numerator, "denominator": denominator}
    return make_span("fraction", match[0], line.language(*match.span()), **fields)


def _power(match: re.Match[str], line: Line) -> Span:
    """Classify a number with an exponent: 10² or 10^2."""
    exponent = unicodedata.normalize("NFKC", match["exponent"]).lstrip("^").replace("−", "-")
    language = line.language(*match.span())
    return make_span("power", match[0], language, base=match["base"], exponent=exponent)


def _ratio(match: re.Match[str], line: Line) -> Span:
    """Classify two numbers as a ratio or a score, which are said alike."""
    return make_span("score", match[0], line.language(*match.span()), **match.groupdict())


def _score(match: re.Match[str], line: Line) -> Span | None:
    """Classify 2-1 as a score if it cannot be a range, or if the line is about a match."""
    first = match["first"]
    second = match["second"]
    before = line.before(match.start())
    after = line.after(match.end())
    if before.word == "-" or before.is_glued_to_code or after.is_glued_to_code:
        return None
    if after.cues & {"classifier", "label"} and "result" not in after.cues and before.word != "以":
        return None
    if "range" in after.cues:
        return None
    between_teams = _is_between_teams(match, line)
    is_nil = first == "0" and second != "9"  # 0-9 is the digits
    is_falling = len(first) == len(second) == 1 and (first >= second or is_nil)
    is_about_match = any(line.mentions(topic, *match.span()) for topic in ("score", "sport"))
    if is_falling or is_about_match or between_teams:
        return _ratio(match, line)
    return None


def _is_between_teams(match: re.Match[str], line: Line) -> bool:
    """Return True if two numbers stand between Han words that could name teams: 曼聯1-2曼城."""
    before = line.before(match.start())
    after = line.after(match.end())
    if not (before.is_han and after.is_han) or after.word in _AFTER_RANGE:
        return False
    if before.spaced and after.spaced:
        return len(match["first"]) == 1 or int(match["first"]) > int(match["second"])
    is_football_score = len(match[0]) == 3 and match["second"] <= "5"
    follows_name = is_han(line.character(match.start() - 2)) or before.word == "以"
    return is_football_score and follows_name and not before.cues and after.cues <= {"other"}


def _english_ordinal(match: re.Match[str], line: Line) -> Span:
    """Classify an ordinal with an English suffix: 21st."""
    return make_span("ordinal", match[0], ENGLISH, number=match["number"])


MASKED_PRICE: SpanRule = (compile_pattern(rf"{_NEAR_DIGIT}{_CURRENCY} ?{_MASKED}"), _masked)
PRICE: SpanRule = (compile_pattern(rf"{_NEAR_DIGIT}{_CURRENCY} ?{_AMOUNT}{_SCALE}"), _money)
VULGAR_FRACTION: SpanRule = (compile_pattern(rf"(?:(?P<whole>\d{{1,9}}) ?)?{_VULGAR}"), _fraction)

AMOUNTS: list[SpanRule] = [
    (compile_pattern(_MASKED), _masked),
    (
        compile_pattern(
            r"(?<!/)(?P<numerator>\d\.\d\d?) ?/ ?(?P<denominator>5|10)(?![./]?\d|[a-z])"
        ),
        _rating,
    ),
    (compile_pattern(rf"{_AMOUNT} ?(?P<sign>[%‰])"), _percent),
    (compile_pattern(rf"{_AMOUNT}{_SCALE} ?{_CURRENCY}(?![a-z]| ?\d)"), _money),
    (compile_pattern(r"(?P<amount>\d+\.\d\d?) ?(?P<currency>蚊)"), _money),
    VULGAR_FRACTION,
    (
        compile_pattern(r"(?P<whole>\d\d?) (?P<fraction>1/[2348]|2/3|3/[48]|[57]/8)(?![\d/])"),
        _fraction,
    ),
    (
        compile_pattern(r"(?<!\d/)(?P<whole>)(?P<fraction>[1-9]\d?/[1-9]\d{0,4})(?!\d|[/.]\d)"),
        _fraction,
    ),
    (compile_pattern(rf"(?P<base>{NUMBER})(?P<exponent>⁻?[⁰¹²³⁴-⁹]+|\^-?\d+)"), _power),
    (compile_pattern(r"(?P<number>\d+)(?:st|nd|rd|th)(?![a-z])"), _english_ordinal),
    (compile_pattern(_AMOUNT + _UNIT), _measure),
    (compile_pattern(r"(?P<first>\d{1,3}(?:\.\d+)?) ?[:：] ?(?P<second>\d+(?:\.\d+)?)"), _ratio),
    (compile_pattern(rf"(?P<first>{_POINTS}) ?- ?(?P<second>{_POINTS})(?![-.]?\d| ?=)"), _score),
]


def make_unit_rule(units: frozenset[str]) -> SpanRule:
    """Return the rule for an amount with one of a user's own units."""
    return compile_pattern(rf"{_AMOUNT}(?P<gap> ?)(?P<unit>{any_of(units)})(?![a-z²³])"), _measure


def make_currency_rules(currencies: frozenset[str]) -> list[SpanRule]:
    """Return the rules for an amount after or before one of a user's own currencies."""
    currency = f"(?P<currency>{any_of(currencies)})"
    return [
        (compile_pattern(rf"{currency} ?{_AMOUNT}{_SCALE}"), _money),
        (compile_pattern(rf"{_AMOUNT}{_SCALE} ?{currency}(?![a-z]| ?\d)"), _money),
    ]
