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

# Short cuts: most numbers run straight into Han text, and most words are in lower case and too
# long to be anything else. Only the last recogniser of their list could match these.
_PLAIN = re.compile(rf"\d{{1,7}}(?=(?![千百萬万億亿])[{HAN}，。、）]|$)|[A-Za-z][a-z]{{4}}")
_MAY_LINK = re.compile("[.:：]|//|www")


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
            recognisers = _RECOGNISERS.get(first, _FROM_A_SYMBOL)
            found = (
                (first in self.exceptions.initials and self.exceptions.match(line, at))
                or (may_link and first.isalnum() and _recognise(urls.LINKS, line, at))
                or listed_name(line, at)
                or _recognise(recognisers[-1:] if _PLAIN.match(text, at) else recognisers, line, at)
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
        if han := _NOT_HAN.sub("", text):
            line.spans.append(Span("han", han, self.locale.language))


def _recognise(recognisers: list[Recogniser], line: Line, at: int) -> Span | None:
    for pattern, classify in recognisers:
        if (match := pattern.match(line.text, at)) and (found := classify(match, line)):
            return found
    return None
