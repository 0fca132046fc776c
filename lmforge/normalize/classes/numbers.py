"""The span rule for bare numbers, whose class shows only in their context: 2個, 第2, 968巴士."""

import re
from typing import NamedTuple

from lmforge.core.han import is_han
from lmforge.normalize.classes.capitals import is_word
from lmforge.normalize.classes.patterns import NUMBER
from lmforge.normalize.context import AdjacentWord, Line, SpanRule
from lmforge.normalize.spans import ENGLISH, Span, make_span

_YEAR = re.compile(r"1[89]\d\d|20\d\d")
_ROUND = re.compile(r"[1-9]\d*00|[1-9]50")
# The other end of a range or a list, whose classifier serves this number too: 2至3個.
_RANGE_END = re.compile(rf" ?(?P<mark>[-~至到或、/]|(?<=(?<!\d)\d),) ?(?P<number>{NUMBER})")
_OPERATOR_AFTER = re.compile(r" ?[×*=÷xX] ?\d|\+\d{1,3}(?!\d)")
# 1萬2 is one amount, but 600萬2房 is a price and two rooms.
_HIGHER_PLACE = re.compile(
    r"(?:(?<![\d.])\d?[1-9]|[一二兩两三四五六七八九]|(?<![\d十百千]))[百千萬万億亿]$|[12]米$"
)
_SERVICE_NUMBERS = frozenset({"211", "311", "411", "511", "811", "911"})
_LETTERS = re.compile(r"[A-Za-z]{1,2}(?![A-Za-z])")
_AIRLINE = re.compile(r"(?<![A-Za-z0-9])(?:CX|UO|HX|KA|CA|MU|CZ|MH|CI|BR|JL|NH|SQ|BA|UA|EK|QF) ?$")


class Number(NamedTuple):
    """A bare number with its context.

    Attributes:
        after: The word after the number or, if it opens a range or a list, after the other end.
        joined_to: The class of the number that a range or a sum joins it to.
        is_amount: Whether it is an end of a range, or is being added or multiplied.
    """

    text: str
    start: int
    end: int
    line: Line
    before: AdjacentWord
    after: AdjacentWord
    joined_to: str | None
    is_amount: bool

    def near(self, topic: str) -> bool:
        """Return True if a word of the topic is within a dozen characters."""
        return self.line.mentions(topic, self.start, self.end)

    def beside(self, cue: str) -> bool:
        """Return True if the word on either side has this cue label."""
        return cue in self.before.cues or cue in self.after.cues


def _number(match: re.Match[str], line: Line) -> Span:
    """Classify a bare number. This rule never declines."""
    number = _with_context(match, line)
    if name := _alphanumeric_span(number):
        return name
    language = line.language(number.start, number.end)
    kind = _english_class(number) if language == ENGLISH else _chinese_class(number)
    return Span(kind, number.text, language, (("number", number.text),))


def _with_context(match: re.Match[str], line: Line) -> Number:
    """Return the matched number with the neighbours that bear on its class."""
    text = match[0]
    start, end = match.span()
    before = line.before(start)
    after = line.after(end)
    joined_to = line.joined_to(start)
    is_amount = joined_to is not None or bool(_OPERATOR_AFTER.match(line.text, end))
    range_end = _RANGE_END.match(line.text, end, end + 30)
    if range_end and (
        range_end["mark"] != "-"
        or (len(text), text) < (len(range_end["number"]), range_end["number"])
    ):
        after = line.after(range_end.end())
        is_amount |= range_end["mark"] in "-~至到" and not line.follows_letters(start)
    elif after.spaced and not before.spaced and len(after.word) == 1 and not before.cues:
        # The space ties the number to what came before: 哪吒2 場次, or it stands alone: 2318 成交.
        is_alone = start == 0 and len(text) > 2 and not after.cues & {"amount", "year", "label"}
        if before.word.isalpha() or is_alone:
            after = after._replace(cues=frozenset())
    return Number(text, start, end, line, before, after, joined_to, is_amount)


def _alphanumeric_span(number: Number) -> Span | None:
    """Return the span of a number that goes with Latin letters (A21, CX888, iPhone 15), or None."""
    text, start, end, line, before, after, _, is_amount = number
    follows = line.follows_letters(start)
    leads = after.is_glued_to_code and line.character(end).isascii()
    if not (before.is_latin or follows or leads):
        return None
    language = ENGLISH if line.is_english else line.locale.language
    is_flight = _AIRLINE.search(line.text, max(0, start - 3), start) or (
        follows and number.near("flight")
    )
    if is_flight and len(text) <= 4 and not line.is_english:
        return Span("flight", text, language)
    is_branded = "brand" in before.cues and not line.is_english
    if not (follows or leads or is_branded) or is_amount or "english" in before.cues or "," in text:
        return None
    if "amount" in after.cues and not after.spaced and len(before.word) > 2:
        return None  # iphone2個
    if _YEAR.fullmatch(text) and not is_branded and max(len(before.word), len(after.word)) > 2:
        return None  # DSE2024
    if letters := _LETTERS.match(line.text, end):
        is_size = letters[0] in "gGM" and len(text) == 3  # 128G, 100M
        if (is_size or (letters[0] in "kK" and len(text) > 1)) and not (
            follows or number.near("route")
        ):
            return Span("cardinal", text, language)
        after = line.after(letters.end())
    if language != ENGLISH and not is_branded:
        if number.near("route"):
            return Span("route", text, language)
        if "address" in after.cues:
            return Span("room" if "room" in after.cues else "address", text, language)
    return make_span("model", text, language, number=text)


def _english_class(number: Number) -> str:
    """Return the class of a number that is said in English."""
    text = number.text
    before = number.before
    after = number.after
    if "." in text:
        is_section = re.fullmatch(r"[1-9]\d{2,3}\.\d+", text) and not _counts_in_english(number)
        return "code" if is_section else "decimal"  # cfr 1910.120
    if not text.isdigit() or after.cues & {"english", "money"}:
        return "cardinal"
    is_day = len(text) <= 2 and 0 < int(text) <= 31
    if is_day and (number.beside("month") or number.joined_to == "ordinal"):
        return "ordinal"
    if len(text) > 2 and (before.cues & {"phone", "stock"} or text in _SERVICE_NUMBERS):
        return "digits"
    if len(text) == 4 and "1100" <= text < "2100" and (text[2:] != "00" or text >= "1900"):
        return "year"
    if number.is_amount:
        return "cardinal"
    is_round = _ROUND.fullmatch(text)
    if before.cues & {"room", "route", "brand"} or (len(text) > 3 and not is_round):
        return "code"
    # In queries, most numbers of three or four digits name a form, a road, a house or a model.
    return "code" if len(text) in (3, 4) and not _counts_in_english(number) else "cardinal"


def _counts_in_english(number: Number) -> bool:
    """Return True if a word beside an English number makes it an amount: top 250, 101 dogs."""
    after = number.after
    is_plural = after.word.endswith("s") and not after.word.endswith("ss") and is_word(after.word)
    is_counted = is_plural or bool(after.cues & {"counted", "english", "money"})
    return number.is_amount or "amount" in number.before.cues or is_counted


def _chinese_class(number: Number) -> str:
    """Return the class of a number that is said in Cantonese or Mandarin."""
    text = number.text
    before = number.before
    after = number.after
    if "discount" in after.cues and len(text) <= 4:
        return "discount"
    if "event" in after.cues and _is_event(number):
        return "event"
    if not text.isdigit():
        return "decimal" if "." in text else "quantity"
    if _is_clipped_amount(number):
        return "cardinal"
    if _is_ordinal(number):
        return "ordinal"
    if _is_year(number):
        return "year"
    if "generation" in after.cues and len(text) == 2 and text[1] in "05":
        return "generation"
    if code := _identifier_class(number):
        return code
    if "label" in after.cues and not ("countable" in after.cues and "count" in before.cues):
        return "address" if "address" in after.cues else "cardinal"
    if after.cues & {"classifier", "duration", "countable"} or _counts_next_word(number):
        return "quantity"
    if len(text) <= 2 or _ROUND.fullmatch(text):
        return "cardinal"
    is_amount = number.is_amount or "amount" in before.cues or "approximate" in after.cues
    if len(text) <= 6 and is_amount:
        return "cardinal"
    return "phone" if len(text) == 8 else "code"


def _counts_next_word(number: Number) -> bool:
    """Return True if a 2 counts a noun with no classifier, as in 2兄弟, but not 2合1 or 哪吒2."""
    if number.text != "2":
        return False
    opens = not number.before.word.isalnum() or "amount" in number.before.cues
    goes_on = number.after.is_han and not number.after.spaced and not number.after.cues
    is_paired = number.line.character(number.end + 1).isdigit()
    return opens and goes_on and not is_paired


def _is_clipped_amount(number: Number) -> bool:
    """Return True if a digit is the next place of an amount, whose power is left out: 1萬2蚊.

    It counts nothing, so 2 is 二: 一萬兩蚊 would be 10,002 dollars.
    """
    if len(number.text) != 1:
        return False
    line = number.line.text
    higher = _HIGHER_PLACE.search(line, max(0, number.start - 4), number.start)
    if not higher or line[number.end : number.end + 1] in ("千", "百"):
        return False
    return not (higher[0][-1] in "億亿" and number.after.word[:1] in ("萬", "万"))


def _is_event(number: Number) -> bool:
    """Return True if the number before an event names it by its digits: 38婦女節, not 10大學."""
    text = number.text
    if "." in text:
        return re.fullmatch(r"(?:1[0-2]|[1-9])\.[0-3]?\d", text) is not None
    if "month" in number.before.cues or "ordinal" in number.before.cues:
        return False
    return len(text) == 3 or (len(text) == 2 and "0" not in text and text > "19")


def _is_ordinal(number: Number) -> bool:
    """Return True if the number follows 第, or is the day or month of a date."""
    before = number.before.cues
    after = number.after.cues
    if "ordinal" in before or number.joined_to == "ordinal":
        return True
    if len(number.text) > 2:
        return False
    if "month" in before and number.before.is_han:
        return "date" in after or "classifier" not in after
    return "date" in after and (number.text.startswith("0") or "classifier" not in after)


def _is_year(number: Number) -> bool:
    """Return True if the number is a calendar year, and not an amount or a length of time."""
    text = number.text
    before = number.before
    after = number.after
    if len(text) == 2:
        return _is_short_year(number)
    if len(text) not in (3, 4):
        return False
    says_year = bool(after.cues & {"year", "duration"})
    is_duration = "duration" in after.cues or "about" in before.cues
    if says_year and "era" in before.cues:
        return not _ROUND.fullmatch(text)
    if len(text) == 3:
        return says_year and text > "200" and not (is_duration or _ROUND.fullmatch(text))
    if _OPERATOR_AFTER.match(number.line.text, number.end):
        return False
    if says_year:
        if text.endswith("00"):
            return "1400" <= text <= "2100" and not is_duration
        return text < "2200"
    is_counted = "amount" in after.cues and not after.spaced
    is_code = any(map(number.beside, ("phone", "stock", "room")))
    is_round = text.endswith("00") and not _ends_title(number)
    return bool(_YEAR.fullmatch(text)) and not (is_counted or is_code or is_round)


def _ends_title(number: Number) -> bool:
    """Return True if a modern year closes a Han title, where it is no amount: 拳皇2000."""
    line = number.line
    before = number.before
    follows_title = before.is_han and is_han(line.character(number.start - 2))
    is_last = not (line.character(number.end).isalnum() or number.after.cues or number.is_amount)
    return (
        number.text >= "1900" and follows_title and is_last and not (before.cues or before.spaced)
    )


def _is_short_year(number: Number) -> bool:
    """Return True if two digits are a year: 97年 and 06年 are, but 30年 is three decades.

    A round number is a year only at the start of a line, as in the title 90年恐怖片.
    """
    text = number.text
    before = number.before
    after = number.after
    if number.joined_to == "year":
        return True
    if "short_year" in after.cues:
        return after.word != "款" or (text < "27" and text not in ("10", "20"))
    if after.word != "年" or before.cues & {"about", "era"} or number.near("term"):
        return False
    month_follows = re.match(r"年\d\d?月", number.line.text[number.end : number.end + 4])
    if month_follows or text < "10":
        return True
    is_round = text[1] == "0" or text == "75"
    opens_title = text >= "80" and not before.word
    return text > "60" and (not is_round or opens_title)


def _identifier_class(number: Number) -> str | None:
    """Return the class of a route, phone number, stock code or room, or None if it is none."""
    text = number.text
    before = number.before
    after = number.after
    if len(text) >= 3 and number.beside("room"):
        return "room"
    if "route" in after.cues:
        return "route"
    if len(text) == 3 and after.word in ("台", "臺") and number.near("television"):
        return "digits"
    if "classifier" in after.cues:
        return None
    if len(text) >= 3 and number.beside("phone"):
        return "phone"
    if len(text) <= 4 and ("route" in before.cues or number.near("route")):
        return "route"
    is_padded = text.startswith("0") and len(text) > 1
    could_be_listed = is_padded or (len(text) >= 4 and "amount" not in before.cues)
    if (len(text) >= 3 and number.beside("stock")) or (could_be_listed and number.near("stock")):
        return "stock"
    is_height = (
        len(text) == 2 and number.line.text[max(0, number.start - 2) : number.start] == "1米"
    )
    return "digits" if is_padded or is_height else None


BARE_NUMBER: SpanRule = (re.compile(NUMBER), _number)
