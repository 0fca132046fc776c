"""Dates and times: 25/12/2024, 2024-10-01, 25/12, 3:30pm, 1980s."""

import re

from lmforge.normalize.classes.patterns import pattern
from lmforge.normalize.context import Line, Recogniser
from lmforge.normalize.spans import ENGLISH, Span, span

_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_MONTH = r"(?P<month>1[0-2]|0?[1-9])"
_DAY = r"(?P<day>3[01]|[12]\d|0?[1-9])"
_MARK = r"(?P<mark>[-/.])"
_END = r"(?!\d|[-/.]\d(?!\d{3}[-/.]))(?:[日號号](?![本期]))?"
_HALF = r"(?: ?(?P<half>[ap])\.?m(?![a-z]))"

_USUAL_DENOMINATORS = {2, 3, 4, 5, 6, 7, 8, 9, 10, 16}


def _date(found: re.Match[str], line: Line) -> Span:
    fields = {name: found.groupdict().get(name, "") for name in ("year", "month", "day")}
    return span("date", found[0], line.language(*found.span()), **fields)


def _packed_date(found: re.Match[str], line: Line) -> Span | None:
    """20241225, which starts like a landline."""
    is_code = line.follows_letters(found.start()) or line.mentions("phone", *found.span())
    return None if is_code else _date(found, line)


def _day_and_month(found: re.Match[str], line: Line) -> Span | None:
    """25/12 is a date. 1/3 is a fraction, unless the line is about days."""
    first, second = found["first"], found["second"]
    a, b = int(first), int(second)
    after, language = line.after(found.end()), line.language(*found.span())
    if min(a, b) > 12 or ("classifier" in after.cues and not after.spaced):
        return None
    is_dated = line.joined_to(found.start()) == "date" or line.mentions("date", *found.span())
    if not (is_dated or "0" in (first[0], second[0]) or found[0][-1] in "日號号"):
        if "event" in after.cues and language != ENGLISH and a <= 12:
            return Span("event", found[0], language)
        if a == b in (5, 10) or (a < b and (b in _USUAL_DENOMINATORS or line.is_english)):
            return None
    if max(a, b) <= 12:  # each language has its own order
        return span("day_and_month", found[0], language, first=first, second=second)
    month, day = sorted((first, second), key=int)
    return span("date", found[0], language, year="", month=month, day=day)


def _time(found: re.Match[str], line: Line) -> Span | None:
    half = found["half"].lower() + "m" if found["half"] else ""
    is_padded = found["clock"].startswith("0") or found["clock"][-2:] in ("00", "30")
    if not (half or is_padded) and line.mentions("score", *found.span()):
        return None
    if "day_part" in line.before(found.start()).cues:
        half = ""
    clock = re.sub("[.：]", ":", found["clock"])
    return span("time", found[0], line.language(*found.span()), clock=clock, half=half)


def _first_hour(found: re.Match[str], line: Line) -> Span:
    """The 6 of 6-8pm."""
    return span("time", found[0], line.language(*found.span()), clock=found[0], half="")


def _decade(found: re.Match[str], line: Line) -> Span | None:
    before = line.before(found.start())
    if "brand" in before.cues or (before.is_latin and not before.spaced):
        return None
    return span("decade", found[0], ENGLISH, number=found["number"])


DATES: list[Recogniser] = [
    (pattern(rf"{_YEAR}{_MARK}{_MONTH}(?P=mark){_DAY}{_END}"), _date),
    (pattern(rf"{_DAY}{_MARK}{_MONTH}(?P=mark){_YEAR}{_END}"), _date),
    (pattern(rf"{_MONTH}{_MARK}{_DAY}(?P=mark){_YEAR}{_END}"), _date),
    (pattern(rf"{_DAY}/{_MONTH}/(?P<year>\d\d){_END}"), _date),
    (pattern(rf"{_MONTH}/{_YEAR}(?!\d|[-/.]\d)"), _date),
    (
        pattern(
            rf"(?=19[4-9]|20[0-3]){_YEAR}(?=\d{{4}}(?!\d))(?=0|1[0-2]){_MONTH}(?=\d\d(?!\d)){_DAY}(?!\d)"
        ),
        _packed_date,
    ),
    (
        pattern(
            r"(?<!\d/)(?P<first>3[01]|[12]\d|0?[1-9])/(?P<second>3[01]|[12]\d|0?[1-9])(?!\d|[/.]\d)(?:[日號号](?![本期]))?"
        ),
        _day_and_month,
    ),
    (pattern(r"(?P<number>(?:1[5-9]|20)\d0|[2-9]0)'?s(?![a-z\d])"), _decade),
]
TIMES: list[Recogniser] = [
    (pattern(rf"(?P<clock>(?:[01]?\d|2[0-4])(?:[:：][0-5]\d){{1,2}})(?![\d%]){_HALF}?"), _time),
    (pattern(rf"(?P<clock>(?:0?[1-9]|1[0-2])(?:\.[0-5]\d)?){_HALF}"), _time),
    (pattern(rf"(?:1[0-2]|[1-9])(?= ?[-~] ?\d\d?(?::\d\d)?{_HALF})"), _first_hour),
]
