"""Cut a line into spans, left to right, and give each a class and a language."""

import re
from string import ascii_letters, digits

from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.normalize.classes import amounts, codes, dates, latin, numbers, symbols, urls
from lmforge.normalize.classes.names import Names, listed_name
from lmforge.normalize.context import Cues, Line, Recogniser
from lmforge.normalize.spans import Span

# The characters at which something other than Han text or silence may start.
STARTS = rf"A-Za-z0-9$¥€£₩฿₹¼-¾⅐-⅞{symbols.NUMERALS}\-~—×*÷+=&@/#±%(.<\[αβγπの"

_NOT_HAN = re.compile(f"[^{HAN}]+")
_MAY_LINK = re.compile("[.:：]|//|www")


class _InOrder:
    """Recognisers, of which the first to accept wins."""

    def __init__(self, *recognisers: Recogniser) -> None:
        self.recognisers = recognisers
        # All the patterns as one, with a group for each, tell in one call which to try first.
        self.first = re.compile("|".join(f"({_uncaptured(p)})" for p, _ in recognisers), re.ASCII)
        assert self.first.groups == len(recognisers)

    def recognise(self, line: Line, at: int) -> Span | None:
        if not (first := self.first.match(line.text, at)):
            return None
        for pattern, classify in self.recognisers[(first.lastindex or 1) - 1 :]:
            if (match := pattern.match(line.text, at)) and (found := classify(match, line)):
                return found
        return None


def _uncaptured(pattern: re.Pattern[str]) -> str:
    """A pattern that matches wherever this one does, and has no groups if its own were named."""
    text = re.sub(r"\(\?P=\w+\)", ".", re.sub(r"\(\?P<\w+>", "(?:", pattern.pattern))
    return f"(?i:{text})" if pattern.flags & re.IGNORECASE else text


_LINKS = _InOrder(*urls.LINKS)
_AT_A_DIGIT = _InOrder(
    *dates.DATES, *dates.TIMES, *codes.CODES, *amounts.AMOUNTS, numbers.BARE_NUMBER
)
_AT_A_LETTER = _InOrder(amounts.PRICE, codes.FLOOR, symbols.MULTIPLIED, *latin.WORDS)
_AT_A_SYMBOL = _InOrder(
    amounts.PRICE,
    amounts.VULGAR_FRACTION,
    codes.PHONE,
    codes.EXCHANGE,
    urls.ESCAPES,
    urls.MARKUP,
    *symbols.SYMBOLS,
)
_AT = dict.fromkeys(digits, _AT_A_DIGIT) | dict.fromkeys(ascii_letters, _AT_A_LETTER)


class Classifier:
    def __init__(self, locale: Locale, exceptions: Names) -> None:
        self.locale = locale
        self.exceptions = exceptions
        self.cues = Cues(locale)
        self.start = re.compile(f"[{STARTS}{re.escape(''.join(exceptions.initials))}]")

    def spans(self, text: str) -> list[Span]:
        """The spans of cleaned text. What lies between them is silent."""
        line = Line(text, self.cues)
        may_link = _MAY_LINK.search(text)
        position = said = 0
        while start := self.start.search(text, position):
            at, first = start.start(), start[0]
            if at > said:
                self._add_han(line, text[said:at])
            found = (
                (first in self.exceptions.initials and self.exceptions.match(line, at))
                or (may_link and first.isalnum() and _LINKS.recognise(line, at))
                or listed_name(line, at)
                or _AT.get(first, _AT_A_SYMBOL).recognise(line, at)
            )
            if found:
                line.spans.append(found)
                position = said = line.last_end = at + len(found.text)
                line.last_kind = found.kind
            else:
                position, said = at + 1, at
        self._add_han(line, text[said:])
        return line.spans

    def _add_han(self, line: Line, text: str) -> None:
        if text and (han := _NOT_HAN.sub("", text)):
            line.spans.append(Span("han", han, self.locale.language))
