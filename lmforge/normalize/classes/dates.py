"""Span rules for dates and times: 25/12/2024, 2024-10-01, 25/12, 3:30pm, 1980s."""

import re

from lmforge.normalize.classes.patterns import STREET_AHEAD, compile_pattern
from lmforge.normalize.context import Line, SpanRule
from lmforge.normalize.spans import ENGLISH, Span, make_span

_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])"
_MARK = r"(?P<mark>[-/.])"
_END = r"(?!\d|[-/.]\d(?!\d{3}[-/.]))(?:[日號号](?![本期]))?"
_HALF = r"(?: ?(?P<half>[ap])\.?m(?![a-z]))"
# Some logs have a space for each apostrophe. In an address the s is south.
_PLURAL = rf"(?:'?s|(?<=19\d0) s(?!{STREET_AHEAD}))"

_USUAL_DENOMINATORS = {2, 3, 4, 5, 6, 7, 8, 9, 10, 16}


def _date(match: re.Match[str], line: Line) -> Span:
    """Classify a date whose pattern has named its year, month and day."""
    fields = {name: match.groupdict().get(name, "") for name in ("year", "month", "day")}
    return make_span("date", match[0], line.language(*match.span()), **fields)


def _month_first_date(match: re.Match[str], line: Line) -> Span | None:
    """Classify 3/4/2024 as a day in March, if the locale writes the month first."""
    is_version = match["mark"] == "." and len(match["year"]) == 2
    return _date(match, line) if line.locale.month_first and not is_version else None


def _packed_date(match: re.Match[str], line: Line) -> Span | None:
    """Classify 20241225 as a date, unless the context makes it a landline or a code."""
    is_code = line.follows_letters(match.start()) or line.mentions("phone", *match.span())
    return None if is_code else _date(match, line)


def _day_and_month(match: re.Match[str], line: Line) -> Span | None:
    """Classify 25/12 as a date. 1/3 is left for a fraction, unless the line is about days."""
    first = match["first"]
    second = match["second"]
    left = int(first)
    right = int(second)
    after = line.after(match.end())
    language = line.language(*match.span())
    if min(left, right) > 12 or ("classifier" in after.cues and not after.spaced):
        return None
    is_dated = line.joined_to(match.start()) == "date" or line.mentions("date", *match.span())
    is_padded = first.startswith("0") or second.startswith("0")
    if match[0][-1] in "號号" and not is_padded:
        is_two_days = right == left + 1 and not is_dated  # 8/9號 is the 8th and 9th
        if is_two_days or "street" in line.before(match.start()).cues:
            return None
    if not (is_dated or is_padded or match[0][-1] in "日號号"):
        if "event" in after.cues and language != ENGLISH and left <= 12:
            return Span("event", match[0], language)
        is_full_marks = left == right and right in (5, 10)
        takes_any_denominator = line.is_english and not line.locale.month_first
        is_fraction = left < right and (right in _USUAL_DENOMINATORS or takes_any_denominator)
        if is_full_marks or is_fraction:
            return None
    if max(left, right) <= 12:  # each language has its own order
        return make_span("day_and_month", match[0], language, first=first, second=second)
    month, day = sorted((first, second), key=int)
    return make_span("date", match[0], language, year="", month=month, day=day)


def _time(match: re.Match[str], line: Line) -> Span | None:
    """Classify a time of day, unless the line is about a match and it could be a score."""
    half = match["half"].lower() + "m" if match["half"] else ""
    is_padded = match["clock"].startswith("0") or match["clock"][-2:] in ("00", "30")
    if not (half or is_padded) and _is_about_score(match, line):
        return None
    if "day_part" in line.before(match.start()).cues:
        half = ""
    clock = re.sub("[.：]", ":", match["clock"])
    return make_span("time", match[0], line.language(*match.span()), clock=clock, half=half)


def _is_about_score(match: re.Match[str], line: Line) -> bool:
    """Return True if the words near the match tell of a result, or of a sport and not its hours."""
    if line.mentions("score", *match.span()):
        return True
    return line.mentions("sport", *match.span()) and not line.mentions("schedule", *match.span())


def _season(match: re.Match[str], line: Line) -> Span | None:
    """Classify the first of two short years in a row as a year: 24/25球季, 英超 23-24."""
    if (int(match[0]) + 1) % 100 != int(match["next"]):
        return None
    after = line.after(match.end("next"))
    is_league = not after.cues & {"classifier", "label"} and line.mentions("sport", *match.span())
    if "season" in after.cues or is_league:
        return Span("year", match[0], line.language(*match.span()))
    return None


def _dotted_day(match: re.Match[str], line: Line) -> Span | None:
    """Classify 12.25 as a date if the next word names a day, as 聖誕 does."""
    if "day_name" not in line.after(match.end()).cues or line.before(match.start()).is_latin:
        return None
    return _date(match, line)


def _first_hour(match: re.Match[str], line: Line) -> Span:
    """Classify the start of a range of hours, such as the 6 of 6-8pm."""
    return make_span("time", match[0], line.language(*match.span()), clock=match[0], half="")


def _decade(match: re.Match[str], line: Line) -> Span | None:
    """Classify an English decade such as 1980s, unless it is a model's name."""
    before = line.before(match.start())
    if "brand" in before.cues or (before.is_latin and not before.spaced):
        return None
    return make_span("decade", match[0], ENGLISH, number=match["number"])


DATES: list[SpanRule] = [
    (compile_pattern(r"(?<![-/.])\d\d(?=[-/](?P<next>\d\d)(?![-/.]?\d))"), _season),
    (compile_pattern(rf"{_YEAR}{_MARK}{_MONTH}(?P=mark){_DAY}{_END}"), _date),
    (
        compile_pattern(rf"{_MONTH}{_MARK}{_DAY}(?P=mark)(?P<year>(?:1[89]|2[01])?\d\d){_END}"),
        _month_first_date,
    ),
    (compile_pattern(rf"{_DAY}{_MARK}{_MONTH}(?P=mark){_YEAR}{_END}"), _date),
    (compile_pattern(rf"{_MONTH}{_MARK}{_DAY}(?P=mark){_YEAR}{_END}"), _date),
    (compile_pattern(rf"{_DAY}/{_MONTH}/(?P<year>\d\d){_END}"), _date),
    (compile_pattern(rf"{_MONTH}/{_YEAR}(?!\d|[-/.]\d)"), _date),
    (
        compile_pattern(
            rf"(?=19[4-9]|20[0-3]){_YEAR}(?=\d{{4}}(?!\d))(?=0|1[0-2]){_MONTH}(?=\d\d(?!\d)){_DAY}(?!\d)"
        ),
        _packed_date,
    ),
    (
        compile_pattern(
            r"(?<!\d/)(?P<first>3[01]|[12]\d|0?[1-9])/(?P<second>3[01]|[12]\d|0?[1-9])(?!\d|[/.]\d)(?:[日號号](?![本期]))?"
        ),
        _day_and_month,
    ),
    (compile_pattern(rf"{_MONTH}\.{_DAY}(?= ?[^ -~])"), _dotted_day),
    (compile_pattern(rf"(?P<number>(?:1[5-9]|20)\d0|[2-9]0){_PLURAL}(?![a-z\d])"), _decade),
]
TIMES: list[SpanRule] = [
    (
        compile_pattern(rf"(?P<clock>(?:[01]?\d|2[0-4])(?:[:：][0-5]\d){{1,2}})(?![\d%]){_HALF}?"),
        _time,
    ),
    (compile_pattern(rf"(?P<clock>(?:0?[1-9]|1[0-2])(?:\.[0-5]\d)?){_HALF}"), _time),
    (compile_pattern(rf"(?:1[0-2]|[1-9])(?= ?[-~] ?\d\d?(?::\d\d)?{_HALF})"), _first_hour),
]
