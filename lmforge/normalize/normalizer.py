"""Written form to spoken form: clean up, classify spans, then say each by its class's grammar."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from lmforge.core.drops import Dropped
from lmforge.core.han import HAN, join_words
from lmforge.core.locale import Locale
from lmforge.grammars.tables import alternatives
from lmforge.normalize.classes.names import users_names
from lmforge.normalize.classes.urls import host_parts
from lmforge.normalize.classify import Classifier
from lmforge.normalize.clean import CHINESE_PUNCTUATION, clean
from lmforge.normalize.foreign import is_foreign
from lmforge.normalize.personal import personal_data
from lmforge.normalize.script import convert
from lmforge.normalize.spans import Span
from lmforge.normalize.verbalize import PATHS, Choice, combine, shares, transduce

MAX_LENGTH = 100_000  # characters in a record
MAX_READINGS = 100
REMEMBERED_SPANS = 1 << 17

_SILENT = Dropped("nothing to say")
_MUTE = f' +,."“”{CHINESE_PUNCTUATION}'  # silent wherever there is only Han text
_ONLY_HAN = re.compile(f"[{HAN}{_MUTE}]*")
_MUTE_MARK = re.compile(f"[{_MUTE}]")
_LETTER = re.compile("[a-z](?:'s)?")


class Reading(NamedTuple):
    text: str
    weight: float


@dataclass(frozen=True)
class Normalizer:
    """Plain data, so it pickles small. Its tables are loaded when it is first used."""

    locale: Locale
    exceptions: tuple[tuple[str, str], ...] = ()  # written form, and how it is said
    url_words: tuple[tuple[str, int], ...] = ()  # from domains.log_words

    def __reduce__(self) -> tuple[Any, ...]:
        return Normalizer, (self.locale, self.exceptions, self.url_words)

    def written(self, line: str) -> str:
        """Clean text in the locale's script, which keeps its case, digits and punctuation."""
        return line if len(line) > MAX_LENGTH else convert(clean(line), self.locale)

    def screen(self, written: str) -> Dropped | None:
        """Why a whole record must stay out, if it must. Call this before splitting prose."""
        if len(written) > MAX_LENGTH:
            return Dropped("too long")
        return Dropped(kind) if (kind := personal_data(written)) else None

    def spans(self, written: str) -> list[Span]:
        return self._classifier.spans(written)

    def readings(self, written: str, n: int = 1) -> list[Reading] | Dropped:
        """Up to n ways to say screened text, the usual one first. Their weights sum to one."""
        parts = self._parts(written)
        if not isinstance(parts, list):
            return parts if isinstance(parts, Dropped) else [Reading(parts, 1.0)]
        choices = combine([self.say(span) for span in parts], n)
        return [Reading(*pair) for pair in shares(choices).items()] if choices[0].text else _SILENT

    def spoken(self, line: str) -> str | Dropped:
        """The usual reading of a raw line."""
        return self.spoken_each([line])[0]

    def spoken_each(self, lines: Iterable[str]) -> list[str | Dropped]:
        """`spoken` for many lines. Taking them a step at a time is kinder to the CPU's caches."""
        written = [self.written(line) for line in lines]
        parts = [self.screen(text) or self._parts(text) for text in written]
        return [self._usual(spans) if isinstance(spans, list) else spans for spans in parts]

    def say(self, span: Span) -> list[Choice]:
        """A span's readings, best first."""
        return [Choice(0.0, span.text)] if span.kind == "han" else self._remembered(span)

    @cached_property
    def _remembered(self) -> Callable[[Span], list[Choice]]:
        return lru_cache(REMEMBERED_SPANS)(self._verbalize)

    @cached_property
    def _classifier(self) -> Classifier:
        pairs = ((self.written(written), spoken) for written, spoken in self.exceptions)
        return Classifier(self.locale, users_names(pair for pair in pairs if pair[0]))

    def _parts(self, written: str) -> list[Span] | str | Dropped:
        """The spans to say or, for plain Han text, which is most text, the reading itself."""
        if _ONLY_HAN.fullmatch(written) and (
            not self.exceptions or self._classifier.exceptions.initials.isdisjoint(written)
        ):
            return _MUTE_MARK.sub("", written) or _SILENT
        if is_foreign(written) and is_foreign(self._less_exceptions(written)):
            return Dropped("other language")
        return self.spans(written)

    def _usual(self, spans: list[Span]) -> str | Dropped:
        said = (
            span.text if span.kind == "han" else self._remembered(span)[0].text for span in spans
        )
        return join_words([text for text in said if text]) or _SILENT

    def _less_exceptions(self, written: str) -> str:
        spans = self.spans(written) if self.exceptions else []
        for text in dict.fromkeys(span.text for span in spans if span.kind == "exception"):
            written = written.replace(text, " ")
        return written

    def _verbalize(self, span: Span) -> list[Choice]:
        match span.kind:
            case "silent":
                return [Choice(0.0, "")]
            case "word":
                return [Choice(0.0, span.text.lower())]
            case "letters":
                return [Choice(0.0, " ".join(_LETTER.findall(span.text.lower())))]
            case "url":
                return combine([self.say(part) for part in host_parts(span, self.url_words)], PATHS)
            case "name" | "exception":
                listed = alternatives(dict(span.fields)["spoken"])
                tidy = self._as_speech if span.kind == "exception" else str
                return [Choice(cost, tidy(text)) for text, cost in listed] or [Choice(0.0, "")]
        return transduce(span)

    def _as_speech(self, text: str) -> str:
        """A user's reading in spoken form. Its lower-case words are taken as they are given."""
        plain = _without_exceptions(self.locale)
        words = (
            span.text if span.text.islower() and span.text.isalpha() else plain.say(span)[0].text
            for span in plain.spans(plain.written(text))
        )
        return join_words(list(filter(None, words)))


@cache
def _without_exceptions(locale: Locale) -> Normalizer:
    return Normalizer(locale)
