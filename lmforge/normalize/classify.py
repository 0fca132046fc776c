"""Cut a line into spans, left to right, and give each a class and a language."""

import re
from string import ascii_letters, digits

from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.normalize.classes import amounts, codes, dates, latin, numbers, symbols, urls
from lmforge.normalize.context import Line, Recogniser
from lmforge.normalize.classes.names import Names, listed_name
from lmforge.normalize.spans import Span

# The characters at which something other than Han text or silence may start.
STARTS = rf"A-Za-z0-9$¥€£₩฿₹¼-¾⅐-⅞{symbols.NUMERALS}\-~—×*÷+=&@/#±%(.<\[αβγπの"

_NOT_HAN = re.compile(f"[^{HAN}]+")

# What to try at each kind of character, in order: the first to accept wins.
_FROM_A_DIGIT = [*dates.DATES, *dates.TIMES, *codes.CODES, *amounts.AMOUNTS, numbers.BARE_NUMBER]
_FROM_A_LETTER = [amounts.PRICE, codes.FLOOR, symbols.MULTIPLIED, *latin.WORDS]
_FROM_A_SYMBOL = [
    amounts.PRICE,
    amounts.VULGAR_FRACTION,
    codes.PHONE,
    codes.EXCHANGE,
    urls.ESCAPES,
    urls.MARKUP,
    *symbols.SYMBOLS,
]
_RECOGNISERS = dict.fromkeys(digits, _FROM_A_DIGIT) | dict.fromkeys(ascii_letters, _FROM_A_LETTER)


class Classifier:
    def __init__(self, locale: Locale, exceptions: Names) -> None:
        self.locale = locale
        self.exceptions = exceptions
        self.start = re.compile(f"[{STARTS}{re.escape(''.join(exceptions.lengths))}]")

    def spans(self, text: str) -> list[Span]:
        """The spans of cleaned text. What lies between them is silent."""
        line = Line(text, self.locale)
        may_link = any(mark in text for mark in (".", ":", "：", "//", "www"))
        position = 0
        while start := self.start.search(text, position):
            at = start.start()
            self._add_han(line, text[position:at])
            found = (
                self.exceptions.match(line, at)
                or (may_link and _recognise(urls.LINKS, line, at))
                or listed_name(line, at)
                or _recognise(_RECOGNISERS.get(start[0], _FROM_A_SYMBOL), line, at)
            )
            if found:
                line.spans.append(found)
                position = line.last_end = at + len(found.text)
                line.last_kind = found.kind
            else:
                self._add_han(line, start[0])
                position = at + 1
        self._add_han(line, text[position:])
        return line.spans

    def _add_han(self, line: Line, text: str) -> None:
        if han := _NOT_HAN.sub("", text):
            line.spans.append(Span("han", han, self.locale.language))


def _recognise(recognisers: list[Recogniser], line: Line, at: int) -> Span | None:
    for pattern, classify in recognisers:
        if (match := pattern.match(line.text, at)) and (found := classify(match, line)):
            return found
    return None
