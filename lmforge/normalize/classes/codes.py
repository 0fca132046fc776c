"""Span rules for identifiers with a shape of their own: 2345 6789, 0005.HK, 16.3.1, 12/F."""

import re

from lmforge.normalize.classes.patterns import compile_pattern
from lmforge.normalize.context import Line, SpanRule
from lmforge.normalize.spans import Span, make_span, make_symbol_span

_PHONE = "|".join(
    [
        r"(?:(?:\+|\(\+?)(?:85[23]|86)\)?[ -]?|85[23][ -])\d{2,4}(?:[ -]?\d{3,4}){1,2}",
        r"(?<![^ (（])\+(?:85[23]|886|86)(?![\d%]| ?[-\d])",  # a country code alone
        r"[23]\d{3}[ -]\d{4}|18\d\d \d{3}",  # Hong Kong's landlines and hotlines
        r"\(?0\d{2,3}[-) ] ?\d{3,4}[ -]?\d{4}|[48]00[ -]\d{3,4}[ -]\d{3,4}",  # the mainland's
        r"(?:1[ -])?(?:\(\d{3}\) ?|\d{3}[ -])\d{3}[ -]\d{4}",  # North America's
    ]
)


def _phone(match: re.Match[str], line: Line) -> Span | None:
    """Classify a grouped phone number, unless it opens with a year or is a range of amounts."""
    is_years = re.fullmatch(r"20\d\d[ -]20\d\d", match[0])
    is_dated = line.is_english and re.fullmatch(r"20[0-2]\d \d{4}", match[0])  # 2005 1040 form
    is_range = re.fullmatch(r"\d\d00[ -]\d\d00", match[0]) and match[0][:4] < match[0][5:]
    is_amount = is_range or "amount" in line.after(match.end()).cues
    if is_years or ((is_amount or is_dated) and not line.mentions("phone", *match.span())):
        return None
    return Span("phone", match[0], line.language(*match.span()))


def _stock(match: re.Match[str], line: Line) -> Span:
    """Classify the number of a stock code such as 0005.HK."""
    return Span("stock", match[0], line.locale.language)


def _exchange(match: re.Match[str], line: Line) -> Span | None:
    """Classify the dot between a stock code and its exchange."""
    return make_symbol_span(".", "dot", line.locale.language) if line.last_kind == "stock" else None


def _version(match: re.Match[str], line: Line) -> Span:
    """Classify a version number with several dots."""
    return Span("version", match[0], line.language(*match.span()))


def _floor(match: re.Match[str], line: Line) -> Span | None:
    """Classify a floor such as 12/F, G/F or 3F, unless it is part of a code."""
    if line.follows_letters(match.start()) or line.character(match.start() - 1) == "第":
        return None
    if "/" not in match[0] and (not line.has_han or line.before(match.start()).is_latin):
        return None
    return make_span("floor", match[0], line.language(*match.span()), level=match["level"].lower())


PHONE: SpanRule = (compile_pattern(rf"(?:{_PHONE})(?![-.]?\d)"), _phone)
FLOOR: SpanRule = (compile_pattern(r"(?P<level>(?:[lu]?g|b)\d?|\d{1,3}) ?/ ?f(?![a-z])"), _floor)
EXCHANGE: SpanRule = (compile_pattern(r"(?<=\d)\.(?=[a-z]{2})"), _exchange)

CODES: list[SpanRule] = [
    PHONE,
    (compile_pattern(r"\d{4,6}(?=\.(?:hk|ss|sh|sz)(?![a-z]))"), _stock),
    (compile_pattern(r"\d{1,5}(?:\.\d{1,5}){2,5}(?!\d)"), _version),
    FLOOR,
    (re.compile(r"(?P<level>\d\d?)F(?![A-Za-z0-9])"), _floor),
]
