"""Numbers whose class shows in their shape: 25/12/2024, 3:30pm, $20, 5%, 2kg, 12/F."""

import re
import unicodedata
from collections.abc import Iterable

from lmforge.grammars.tables import rows
from lmforge.normalize.context import Line, Recogniser
from lmforge.normalize.spans import ENGLISH, Span, span


def _any_of(words: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(words, key=lambda word: (-len(word), word))))


def _written(name: str) -> list[str]:
    return [word for row in rows(name) for word in row["written"].split()]


# Spaces group thousands (2 000) only where the next group could not be a number of its own.
NUMBER = (
    r"(?:[1-9]\d{0,2}(?:(?:,\d{3}){1,5}|(?: \d{3}){0,4} (?:0\d\d|\d00)"
    r"|(?: \d{3}){1,5}(?= ?[個个名人宗元億萬間項次戶份位張]))(?!\d)|\d+)(?:\.\d+)?"
)
_AMOUNT = rf"(?P<amount>{NUMBER}(?:[-~]{NUMBER})?)"
_SCALE = rf"(?: ?(?P<scale>{_any_of(_written('scales'))})(?![a-z]))?"
_CURRENCY = rf"(?P<currency>{_any_of(set(_written('currencies')) - {'蚊'})})"
_UNIT = rf"(?P<gap> ?)(?P<unit>{_any_of(_written('units'))})(?:(?![a-z])|(?=x\d))"
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])"
_DATE_END = r"(?!\d|[-/.]\d)(?:[日號号](?![本期]))?"
_HALF = r"(?: ?(?P<half>[ap])\.?m(?![a-z]))"

_USUAL_DENOMINATORS = {2, 3, 4, 5, 6, 7, 8, 9, 10, 16, 32}
_MEMORY_SIZES = {"16", "32", "64", "128", "256", "512"}


def _date(found: re.Match[str], line: Line) -> Span:
    fields = {"day": "", **found.groupdict("")}
    fields.pop("mark", None)
    return span("date", found[0], line.language(*found.span()), **fields)


def _packed_date(found: re.Match[str], line: Line) -> Span | None:
    """20241225, which starts like a landline."""
    return None if line.mentions("phone", *found.span()) else _date(found, line)


def _time(found: re.Match[str], line: Line) -> Span | None:
    half = (found["half"] or "").lower()
    if not half and line.mentions("score", *found.span()):
        return None
    clock = found["clock"].replace(".", ":").replace("：", ":")
    language = line.language(*found.span())
    return span("time", found[0], language, clock=clock, half=half and half + "m")


def _phone(found: re.Match[str], line: Line) -> Span | None:
    is_years = re.fullmatch(r"20\d\d[ -]20\d\d", found[0])
    is_range = re.fullmatch(r"\d\d00[ -]\d\d00", found[0]) and found[0][:4] < found[0][5:]
    if is_years or "amount" in line.after(found.end()).cues:
        return None
    if is_range and not line.mentions("phone", *found.span()):
        return None
    return Span("phone", found[0], line.language(*found.span()))


def _version(found: re.Match[str], line: Line) -> Span:
    is_model = "brand" in line.before(found.start()).cues
    language = line.locale.language if is_model else line.language(*found.span())
    return Span("version", found[0], language)


def _money(found: re.Match[str], line: Line) -> Span | None:
    fields = {name: value.lower() for name, value in found.groupdict("").items()}
    after = line.after(found.end())
    if "money" in after.cues and found.start("currency") == found.start():
        return Span("silent", found["currency"], ENGLISH)  # $20蚊 says it once
    if fields["currency"][-1].isalpha() and line.character(found.start() - 1).isdigit():
        return None
    language = line.language(*found.span()) if fields["scale"].isascii() else line.locale.language
    return span("money", found[0], language, **{"scale": "", **fields})


def _small_change(found: re.Match[str], line: Line) -> Span:
    return span("money", found[0], line.locale.language, scale="", **found.groupdict())


def _percent(found: re.Match[str], line: Line) -> Span:
    return span("percent", found[0], line.language(*found.span()), **found.groupdict())


def _measure(found: re.Match[str], line: Line) -> Span | None:
    amount, unit = found["amount"], found["unit"]
    before = line.before(found.start())
    if line.character(found.start() - 1).isalpha() and before.is_latin and before.word != "x":
        return None  # the tail of a code, as in A12V
    if unit in ('"', "”", "''"):
        opening = line.text[max(0, found.start() - 60) : found.start()]
        quotes = len(re.findall(r'(?<!\d)"', opening)) + opening.count("“") - opening.count("”")
        if quotes % 2 or found["gap"] or len(amount) > 5:
            return None
    elif len(unit) == 1 and unit.isascii():
        if found["gap"] or "brand" in before.cues or unit in "MHG" or amount.startswith("00"):
            return None
        if line.character(found.end()).isdigit():
            return None
        is_network = amount in ("2", "3", "4", "5") or line.mentions("network", *found.span())
        if unit == "g" and (is_network or amount in _MEMORY_SIZES):
            return None
    elif unit.lower() == "in" and (found["gap"] or line.character(found.end()).isdigit()):
        return None
    language = line.language(*found.span())
    return span("measure", found[0], language, amount=amount, unit=unit.lower())


def _floor(found: re.Match[str], line: Line) -> Span | None:
    if "/" not in found[0] and (not line.has_han or line.before(found.start()).is_latin):
        return None
    return span("floor", found[0], line.language(*found.span()), level=found["level"].lower())


def _slashed(found: re.Match[str], line: Line) -> Span | None:
    """1/3 is a fraction, and 25/12 a date."""
    first, second = found["first"], found["second"]
    a, b = int(first), int(second)
    language = line.language(*found.span())
    is_counted = "classifier" in line.after(found.end()).cues
    padded = first.startswith("0") or second.startswith("0")
    is_fraction = 0 < a < b and not padded
    if 0 < min(a, b) <= 12 and max(a, b) <= 31 and not is_counted:
        is_usual = is_fraction and (b in _USUAL_DENOMINATORS or line.is_english)
        if "event" in line.after(found.end()).cues and language != ENGLISH and not padded:
            return Span("event", found[0], language)
        if line.mentions("date", *found.span()) or not (is_usual or a == b):
            if max(a, b) <= 12:
                return span("day_and_month", found[0], language, first=first, second=second)
            month, day = sorted((first, second), key=int)
            return span("date", found[0], language, year="", month=month, day=day)
    if is_fraction and (a < 10 or b > a + 1):
        return span("fraction", found[0], language, whole="", numerator=first, denominator=second)
    return None


def _mixed_fraction(found: re.Match[str], line: Line) -> Span:
    plain = unicodedata.normalize("NFKC", found["fraction"])
    numerator, denominator = re.split("[/⁄]", plain)
    fields = {"whole": found["whole"] or "", "numerator": numerator, "denominator": denominator}
    return span("fraction", found[0], line.language(*found.span()), **fields)


def _power(found: re.Match[str], line: Line) -> Span:
    exponent = unicodedata.normalize("NFKC", found["exponent"]).lstrip("^").replace("−", "-")
    language = line.language(*found.span())
    return span("power", found[0], language, base=found["base"], exponent=exponent)


def _pair(found: re.Match[str], line: Line) -> Span | None:
    """2:1 is a score or a ratio. 2-1 is one if it cannot be a range, or the line is about a match."""
    first, second = found["first"], found["second"]
    if found["mark"] == "-":
        before, after = line.before(found.start()), line.after(found.end())
        if before.word == "-" or (before.is_latin and not before.spaced) or len(found[0]) > 9:
            return None
        between_teams = before.is_han and after.is_han and before.spaced and after.spaced
        falling = len(first) == len(second) == 1 and (first >= second or first == "0")
        if not after.spaced and (after.is_latin or after.cues - {"other"}):
            if after.word not in ("勝", "負", "胜", "负", "大", "連", "连"):
                return None
        elif not (falling or between_teams or line.mentions("score", *found.span())):
            return None
    return span("score", found[0], line.language(*found.span()), first=first, second=second)


def _english_ordinal(found: re.Match[str], line: Line) -> Span:
    return span("ordinal", found[0], ENGLISH, number=found["number"])


def _decade(found: re.Match[str], line: Line) -> Span | None:
    if line.is_english or len(found["number"]) == 4 or line.text == found[0]:
        return span("decade", found[0], ENGLISH, number=found["number"])
    return None


def _listed(found: re.Match[str], line: Line) -> Span | None:
    """A stock code with its exchange: 0005.HK."""
    return Span("stock", found[0], line.locale.language)


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE | re.ASCII)


_PHONE = (
    r"(?:(?:\+|\(\+?)(?:85[23]|86)\)?[ -]?|85[23][ -])\d{2,4}(?:[ -]?\d{3,4}){1,2}(?!\d)"
    r"|(?:[23]\d{3}[ -]\d{4}|\(?0\d{2,3}[-) ] ?\d{4}[ -]?\d{3,4}"  # landlines
    r"|(?:1[ -])?(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4}|[48]00[ -]\d{3,4}[ -]\d{3,4})(?![-.]?\d)"
)
_VULGAR = r"(?P<fraction>[¼-¾⅐-⅞])"

PHONE: Recogniser = (_pattern(_PHONE), _phone)
MONEY: Recogniser = (_pattern(rf"{_CURRENCY} ?{_AMOUNT}{_SCALE}"), _money)
FLOOR: Recogniser = (_pattern(r"(?P<level>(?:[lu]?g|b)\d?|\d{1,3}) ?/ ?f(?![a-z])"), _floor)
VULGAR_FRACTION: Recogniser = (_pattern(rf"(?P<whole>){_VULGAR}"), _mixed_fraction)

# In order: the first to accept wins.
FROM_A_DIGIT: list[Recogniser] = [
    (_pattern(rf"{_YEAR}(?P<mark>[-/.]){_MONTH}(?P=mark){_DAY}{_DATE_END}"), _date),
    (_pattern(rf"{_DAY}(?P<mark>[-/.]){_MONTH}(?P=mark){_YEAR}{_DATE_END}"), _date),
    (_pattern(rf"{_MONTH}(?P<mark>[-/.]){_DAY}(?P=mark){_YEAR}{_DATE_END}"), _date),
    (_pattern(rf"(?=\d\d?/\d\d?/){_DAY}/{_MONTH}/(?P<year>\d\d){_DATE_END}"), _date),
    (
        _pattern(
            rf"(?=\d{{8}}(?!\d))(?=19[4-9]|20[0-3]){_YEAR}(?=\d{{4}})(?P<month>0[1-9]|1[0-2]){_DAY}(?!\d)"
        ),
        _packed_date,
    ),
    (_pattern(rf"{_MONTH}/{_YEAR}(?!\d|[-/.]\d)"), _date),
    (_pattern(rf"(?P<clock>(?:[01]?\d|2[0-4])(?:[:：][0-5]\d){{1,2}})(?![\d%]){_HALF}?"), _time),
    (_pattern(rf"(?P<clock>(?:0?[1-9]|1[0-2])(?:\.[0-5]\d)?){_HALF}"), _time),
    PHONE,
    (_pattern(r"\d{4,6}(?=\.(?:hk|ss|sh|sz)(?![a-z]))"), _listed),
    (_pattern(r"\d{1,5}(?:\.\d{1,5}){2,5}(?!\d)"), _version),
    (_pattern(rf"{_AMOUNT} ?(?P<sign>[%‰])"), _percent),
    (_pattern(rf"{_AMOUNT}{_SCALE} ?{_CURRENCY}(?![a-z]| ?\d)"), _money),
    (_pattern(r"(?P<amount>\d+\.\d\d?) ?(?P<currency>蚊)"), _small_change),
    (_pattern(rf"(?:(?P<whole>\d+) ?){_VULGAR}"), _mixed_fraction),
    (
        _pattern(r"(?P<whole>\d\d?) (?P<fraction>1/[2348]|2/3|3/[48]|[57]/8)(?![\d/])"),
        _mixed_fraction,
    ),
    FLOOR,
    (re.compile(r"(?P<level>\d\d?)F(?![A-Za-z0-9])"), _floor),
    (_pattern(r"(?<![\d.]/)(?P<first>\d{1,3})/(?P<second>\d{1,4})(?!\d|[/.]\d)"), _slashed),
    (_pattern(rf"(?P<base>{NUMBER})(?P<exponent>⁻?[⁰¹²³⁴-⁹]+|\^-?\d+)"), _power),
    (_pattern(r"(?P<number>\d+)(?:st|nd|rd|th)(?![a-z])"), _english_ordinal),
    (_pattern(r"(?P<number>(?:1\d|20)\d0|[2-9]0)'?s(?![a-z])"), _decade),
    (_pattern(_AMOUNT + _UNIT), _measure),
    (_pattern(r"(?P<first>\d+(?:\.\d+)?) ?(?P<mark>[:：]) ?(?P<second>\d+(?:\.\d+)?)"), _pair),
    (
        _pattern(r"(?P<first>[1-9]\d{0,2}|0) ?(?P<mark>-) ?(?P<second>[1-9]\d{0,2}|0)(?![-.]?\d)"),
        _pair,
    ),
]
