"""Span classification: cuts a line into spans, and gives each a semiotic class and a language."""

import re
from string import ascii_letters, digits

from lmforge.core.han import HAN
from lmforge.core.locale import Locale
from lmforge.grammars.tables import Additions
from lmforge.normalize.classes import amounts, codes, dates, latin, numbers, symbols, urls
from lmforge.normalize.classes.added import list_added_initials, make_added_rules
from lmforge.normalize.classes.names import NameMatcher, confirm_listed_name, load_listed_names
from lmforge.normalize.context import Cues, Line, SpanRule
from lmforge.normalize.spans import Span

# The characters at which something other than Han text or silence may start.
_SPAN_INITIALS = rf"A-Za-z0-9$¥€£₩฿₹¼-¾⅐-⅞{symbols.NUMERALS}\-~—×*÷+=&@/#±%(.<\[αβγπの"

_NOT_HAN = re.compile(f"[^{HAN}]+")
_MAY_LINK = re.compile("[.:：]|//|www")


class _RuleList:
    """An ordered list of span rules, of which the first to accept wins."""

    def __init__(self, *rules: SpanRule) -> None:
        self.rules = rules
        # All the patterns as one tell in one call which to try first. An empty group closes each:
        # one that enclosed it would slow every attempt that fails.
        groups = (f"(?:{_without_groups(pattern)})()" for pattern, _ in rules)
        self.any_pattern = re.compile("|".join(groups), re.ASCII)
        assert self.any_pattern.groups == len(rules)

    def match(self, line: Line, start: int) -> Span | None:
        """Return the span that the first accepting rule finds at `start`, or None."""
        first = self.any_pattern.match(line.text, start)
        if not first:
            return None
        rules = self.rules[(first.lastindex or 1) - 1 :]
        for pattern, classify in rules:
            is_matched = pattern is rules[0][0] and not pattern.groups  # so `first` will serve
            match = first if is_matched else pattern.match(line.text, start)
            if match and (span := classify(match, line)):
                return span
        return None


def _without_groups(pattern: re.Pattern[str]) -> str:
    """Return a pattern that matches wherever this one does, but without its named groups."""
    text = re.sub(r"\(\?P<\w+>", "(?:", pattern.pattern)
    text = re.sub(r"\(\?P=\w+\)", ".", text)
    return f"(?i:{text})" if pattern.flags & re.IGNORECASE else text


_LINK_RULES = _RuleList(*urls.LINKS)
_DIGIT_RULES = _RuleList(
    *dates.DATES, *dates.TIMES, *codes.CODES, *amounts.AMOUNTS, numbers.BARE_NUMBER
)
_LETTER_RULES = _RuleList(
    amounts.MASKED_PRICE, amounts.PRICE, codes.FLOOR, symbols.MULTIPLIED, *latin.WORDS
)
_SYMBOL_RULES = _RuleList(
    amounts.MASKED_PRICE,
    amounts.PRICE,
    amounts.VULGAR_FRACTION,
    codes.PHONE,
    codes.EXCHANGE,
    urls.ESCAPES,
    urls.MARKUP,
    *symbols.SYMBOLS,
)
# Most numbers are short, and stand before a Han word that is no scale or unit, or at the end.
# No other rule takes such a number, so their patterns need not be tried.
_PLAIN_NUMBER = re.compile(rf"\d{{1,4}}(?= ?(?![{amounts.HAN_MARKS}])[{HAN}]|\Z)", re.ASCII)
_RULES_BY_INITIAL = dict.fromkeys(digits, _DIGIT_RULES) | dict.fromkeys(
    ascii_letters, _LETTER_RULES
)


def _match_rules(line: Line, start: int) -> Span | None:
    """Return the span that the rules for the character at `start` find, or None."""
    rules = _RULES_BY_INITIAL.get(line.text[start], _SYMBOL_RULES)
    if rules is _DIGIT_RULES and (plain := _PLAIN_NUMBER.match(line.text, start)):
        _, classify = numbers.BARE_NUMBER
        return classify(plain, line)
    return rules.match(line, start)


class Classifier:
    """Cuts lines into classified spans, from left to right.

    At each place it tries the user's exceptions, links, the user's additions, listed names, and
    then the rules for the character that stands there.
    """

    def __init__(self, locale: Locale, exceptions: NameMatcher, additions: Additions = ()) -> None:
        self.locale = locale
        self.exceptions = exceptions
        self.names = load_listed_names(locale.language)
        self.cues = Cues(locale, additions)
        added_rules = make_added_rules(additions)
        self.added_rules = _RuleList(*added_rules) if added_rules else None
        initials = exceptions.initials | list_added_initials(additions)
        self.span_start = re.compile(f"[{_SPAN_INITIALS}{re.escape(''.join(initials))}]")

    def spans(self, text: str) -> list[Span]:
        """Return the spans of cleaned text, in order. What lies between them is silent."""
        line = Line(text, self.cues)
        may_link = _MAY_LINK.search(text)
        position = 0  # where the search for a span goes on
        han_start = 0  # where the text that is in no span yet begins
        while candidate := self.span_start.search(text, position):
            start = candidate.start()
            initial = candidate[0]
            if start > han_start:
                self._add_han(line, text[han_start:start])
            span = (
                (initial in self.exceptions.initials and self.exceptions.match(line, start))
                or (may_link and initial.isalnum() and _LINK_RULES.match(line, start))
                or (self.added_rules and self.added_rules.match(line, start))
                or (
                    (name := self.names.match(line, start))
                    and confirm_listed_name(name, line, start)
                )
                or _match_rules(line, start)
            )
            if span:
                position = start + len(span.text)
                han_start = position
                line.spans.append(span)
                line.last_end = position
                line.last_kind = span.semiotic_class
            else:
                position = start + 1
                han_start = start
        if han_start < len(text):
            self._add_han(line, text[han_start:])
        return line.spans

    def _add_han(self, line: Line, text: str) -> None:
        """Add the Han characters of the text to the line as one span, if there are any."""
        han = text != " " and _NOT_HAN.sub("", text)
        if han:
            line.spans.append(Span("han", han, self.locale.language))
