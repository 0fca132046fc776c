"""Bare numbers, whose class shows only in the words around them: 2個, 第2, 968巴士, 2024."""

import re

from lmforge.normalize.context import Line, Neighbour, Recogniser
from lmforge.normalize.shapes import NUMBER
from lmforge.normalize.spans import ENGLISH, Span, span

_YEAR = re.compile(r"1[89]\d\d|20\d\d")
_ROUND = re.compile(r"[1-9]\d*00|[1-9]50")
# The far end of a range or a list, whose classifier serves this number too: 2至3個.
_FAR_END = re.compile(rf" ?[-~至到或、/] ?{NUMBER}")
_OPERATOR_AFTER = re.compile(r" ?[×*+=÷xX~] ?\d")
_OPERATOR_BEFORE = re.compile(r"\d ?[×*+=÷xX~] ?$")
_LETTERS_AFTER = re.compile(r"[A-Za-z]{1,2}(?![A-Za-z])")
_AIRLINE = re.compile(r"(?<![A-Za-z0-9])(?:CX|UO|HX|KA|CA|MU|CZ|MH|CI|BR|JL|NH|SQ|BA|UA|EK|QF) ?$")


def _number(found: re.Match[str], line: Line) -> Span:
    text, (start, end) = found[0], found.span()
    before, after = line.before(start), line.after(end)
    far_end = _FAR_END.match(line.text, end, end + 30)
    if far_end:
        after = line.after(far_end.end())
    elif after.spaced and not before.spaced and (before.is_han or before.is_latin):
        if not before.cues & {"amount", "ordinal", "month"} and len(after.word) == 1:
            after = after._replace(cues=frozenset())  # in 哪吒2 人物, the 2 goes with the title

    is_operand = bool(
        _OPERATOR_AFTER.match(line.text, end)
        or _OPERATOR_BEFORE.search(line.text, max(0, start - 4), start)
    )
    if not is_operand and (name := _in_a_name(text, start, end, before, after, line)):
        return name
    language = line.language(start, end)
    if language == ENGLISH:
        return _english(text, before, after, is_operand)
    in_range = far_end is not None or (line.last_kind == "symbol" and start - line.last_end <= 1)
    kind = _chinese_kind(text, before, after, is_operand or in_range, line, start)
    return span(kind, text, language, number=text)


def _in_a_name(
    text: str, start: int, end: int, before: Neighbour, after: Neighbour, line: Line
) -> Span | None:
    """A number that goes with Latin letters: A21, 269D, CX888, PS5, iPhone 15."""
    language = line.locale.language
    joined = line.character(start - 1) == "-" and line.before(start - 1).is_latin
    follows = (before.is_latin and not before.spaced and line.character(start - 1) != ".") or joined
    leads = after.is_latin and not after.spaced and line.character(end).isalpha()
    if len(text) <= 4 and (
        _AIRLINE.search(line.text, max(0, start - 3), start)
        or (follows and line.mentions("flight", start, end))
    ):
        return Span("flight", text, language)
    if not (follows or leads or "brand" in before.cues) or "english" in before.cues:
        return None
    if "," in text or ("amount" in after.cues and not after.spaced and len(before.word) != 1):
        return None  # iphone2個
    if _YEAR.fullmatch(text) and len(before.word) > 2 and "brand" not in before.cues:
        return None
    if letters := _LETTERS_AFTER.match(line.text, end):
        after = line.after(letters.end())
        if letters[0] in "kK" and len(text) > 1 and not follows:
            return Span("cardinal", text, line.language(start, letters.end()))
    if line.mentions("route", start, end):
        return Span("route", text, language)
    if "address" in after.cues and not line.is_english:
        return span("room" if "room" in after.cues else "address", text, language)
    if line.is_english and "brand" not in before.cues and not line.mentions_brand:
        language = ENGLISH
    return span("model", text, language, number=text)


def _english(text: str, before: Neighbour, after: Neighbour, is_operand: bool) -> Span:
    if "." in text:
        kind = "decimal"
    elif not text.isdigit() or is_operand or after.cues & {"english", "money"}:
        kind = "cardinal"
    elif len(text) <= 2 and 0 < int(text) <= 31 and "month" in before.cues | after.cues:
        kind = "ordinal"
    elif before.cues & {"phone", "stock"} and len(text) > 2:
        kind = "digits"
    elif len(text) == 4 and "1100" <= text < "2100" and (text[2:] != "00" or text >= "1900"):
        kind = "year"
    elif before.cues & {"room", "route"} or (len(text) > 3 and not _ROUND.fullmatch(text)):
        kind = "code"
    else:
        kind = "cardinal"
    return span(kind, text, ENGLISH, number=text)


def _chinese_kind(
    text: str, before: Neighbour, after: Neighbour, is_amount: bool, line: Line, start: int
) -> str:
    if "discount" in after.cues and len(text) <= 4:
        return "discount"
    if "event" in after.cues and _is_known_by_digits(text, after):
        return "event"
    if not text.isdigit():
        return "decimal" if "." in text else "cardinal"
    if "ordinal" in before.cues or (len(text) <= 2 and _is_part_of_date(text, before, after)):
        return "ordinal"
    if _is_year(text, before, after):
        return "year"
    if "generation" in after.cues and len(text) == 2 and text[1] in "05" and not after.spaced:
        return "generation"
    if code := _kind_of_code(text, before, after, line, start):
        return code
    if "label" in after.cues:
        return "address" if "address" in after.cues else "cardinal"
    if "classifier" in after.cues or "duration" in after.cues:
        return "quantity"
    if len(text) <= 2 or _ROUND.fullmatch(text):
        return "cardinal"
    if len(text) <= 6 and (is_amount or "amount" in before.cues):
        return "cardinal"
    return "phone" if len(text) in (8, 11) else "code"


def _is_known_by_digits(text: str, after: Neighbour) -> bool:
    """A month and a day, or a unit's number. 10大學 and 2024假期 are neither."""
    if "." in text:
        return re.fullmatch(r"(?:1[0-2]|[1-9])\.[0-3]?\d", text) is not None
    return len(text) == 3 or (len(text) == 2 and "0" not in text and text > "19")


def _is_part_of_date(text: str, before: Neighbour, after: Neighbour) -> bool:
    if "month" in before.cues and before.is_han:
        return "date" in after.cues or "classifier" not in after.cues
    return "date" in after.cues and (text.startswith("0") or "classifier" not in after.cues)


def _is_year(text: str, before: Neighbour, after: Neighbour) -> bool:
    says_year = "year" in after.cues or "duration" in after.cues
    if len(text) == 2:
        if "short_year" in after.cues and (text > "12" or text.startswith("0")):
            return after.word != "款" or text < "27"
        is_round = text[1] in "05" and text != "95"
        return after.word == "年" and (text < "10" or (text > "60" and not is_round))
    if says_year and _ROUND.fullmatch(text) and "era" not in before.cues:
        is_span = "duration" in after.cues or "amount" in before.cues
        return "1400" <= text <= "2100" and len(text) == 4 and not is_span
    if len(text) == 3:
        return says_year and (
            "era" in before.cues or (text > "200" and "duration" not in after.cues)
        )
    if len(text) == 4 and says_year:
        return text < "2200" or "era" in before.cues
    is_counted = "amount" in after.cues and not after.spaced
    return (
        bool(_YEAR.fullmatch(text))
        and not (is_counted or text.endswith("00"))
        and not (before.cues & {"phone", "stock"} or after.cues & {"phone", "stock", "room"})
    )


def _kind_of_code(
    text: str, before: Neighbour, after: Neighbour, line: Line, start: int
) -> str | None:
    """Routes, phone numbers, stock codes and rooms, which are said digit by digit."""
    near = (start, start + len(text))
    if "room" in after.cues | before.cues and len(text) >= 3:
        return "room"
    if "route" in after.cues:
        return "route"
    if "classifier" in after.cues:
        return None
    if len(text) >= 3 and "phone" in before.cues | after.cues:
        return "phone"
    if len(text) <= 4 and ("route" in before.cues or line.mentions("route", *near)):
        return "route"
    if len(text) >= 3 and "stock" in before.cues | after.cues:
        return "stock"
    if text.startswith("0") and len(text) > 1:
        return "stock" if line.mentions("stock", *near) else "digits"
    return None


BARE_NUMBER: Recogniser = (re.compile(NUMBER), _number)
