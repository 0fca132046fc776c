"""Text normalisation: written form to spoken form.

A line is cleaned and screened, cut into spans of semiotic classes, and each span is verbalised by
its class's grammar. The result is screened again, since a number may show only when it is said.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

from lmforge.core.drops import Dropped
from lmforge.core.errors import InputError
from lmforge.core.han import HAN, join_words
from lmforge.core.locale import Locale
from lmforge.grammars.tables import Additions
from lmforge.io.files import Location
from lmforge.io.side_tables import Cells, Schema, parse_rows, read_table
from lmforge.normalize.batches import rewrite_where, search_lines
from lmforge.normalize.classes.names import make_exception_matcher
from lmforge.normalize.classify import Classifier
from lmforge.normalize.clean import CHINESE_PUNCTUATION, clean, clean_each
from lmforge.normalize.foreign import is_foreign
from lmforge.normalize.personal import find_personal_data, index_personal_data
from lmforge.normalize.script.convert import convert, convert_each
from lmforge.normalize.spans import Span
from lmforge.normalize.verbalize import (
    Choice,
    Verbalizer,
    combine,
    compute_reading_weights,
)

MAX_LENGTH = 100_000  # characters in a record
MAX_READINGS = 100

_TOO_LONG = Dropped("too long")
_SILENT = Dropped("nothing to say")
_MUTE = f' +,."“”{CHINESE_PUNCTUATION}'  # silent wherever there is only Han text
_NOT_PLAIN_HAN = re.compile(f"[^{HAN}]|^$")
_MAY_BE_SAID = re.compile(f"[^{HAN}{_MUTE}]")
_MUTE_MARK = re.compile(f"[{_MUTE}]")


class Verbalization(NamedTuple):
    """One way to say a line, with its share of the line's weight, from 0 to 1."""

    text: str
    weight: float


@dataclass(frozen=True)
class Normalizer:
    """A text normaliser for one locale.

    It pickles as its fields alone. Grammars and tables are loaded on first use.

    Attributes:
        locale: The language and script of the spoken form.
        exceptions: The user's own readings, as pairs of a written and a spoken form.
        url_words: A log's words and their counts, from `select_log_words`, which help to split
            domain names.
        additions: What the user adds to the grammars' word lists, from `read_additions`.
    """

    locale: Locale
    exceptions: tuple[tuple[str, str], ...] = ()
    url_words: tuple[tuple[str, int], ...] = ()
    additions: Additions = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Normalizer, (self.locale, self.exceptions, self.url_words, self.additions)

    def written(self, line: str) -> str:
        """Return a raw line's written form: decoded, cleaned, and in the locale's script.

        Case, digits and punctuation stay. A line over `MAX_LENGTH` characters is returned as it
        is, for `screen` to refuse.
        """
        return self.written_each([line])[0]

    def written_each(self, lines: Sequence[str]) -> list[str]:
        """Return the written form of each raw line."""
        if max(map(len, lines), default=0) > MAX_LENGTH:
            fits = [len(line) <= MAX_LENGTH for line in lines]
            return rewrite_where(lines, fits, self.written_each)
        return convert_each(clean_each(lines), self.locale)

    def screen(self, written: str) -> Dropped | None:
        """Return the reason to drop a record that is too long or has personal data, else None.

        Args:
            written: The record's written form, from `written`.
        """
        if len(written) > MAX_LENGTH:
            return _TOO_LONG
        return _screen_personal_data(written, self.locale)

    def screen_each(self, written: Sequence[str]) -> list[Dropped | None]:
        """Return what `screen` does for each written form."""
        refusals = self._index_refusals(written)
        return list(map(refusals.get, range(len(written))))

    def spans(self, written: str) -> list[Span]:
        """Return the classified spans of a written form, in order. Silent marks are left out."""
        return self._classifier.spans(written)

    def readings(
        self, written: str, n: int = 1, *, keep_personal: bool = False
    ) -> list[Verbalization] | Dropped:
        """Return up to n weighted ways to say a written form, the usual one first.

        Args:
            written: A written form that has passed `screen`.
            n: The most readings to return.
            keep_personal: Do not screen the spoken form. This is for transcripts that are
                scored or aligned, and never for text that a model learns from.

        Returns:
            Readings whose weights sum to one. `Dropped` if the text is in another language, has
            nothing to say, or shows personal data in its usual reading.
        """
        plain = self._say_without_spans(written)
        if isinstance(plain, Dropped):
            return plain
        if plain:
            readings = [Verbalization(plain, 1.0)]
        else:
            choices = combine([self.say(span) for span in self.spans(written)], n)
            readings = [
                Verbalization(text, weight)
                for text, weight in compute_reading_weights(choices).items()
            ]
        if not readings[0].text:
            return _SILENT
        if keep_personal:
            return readings
        return _screen_personal_data(readings[0].text, self.locale) or readings

    def spoken(self, line: str) -> str | Dropped:
        """Return the usual spoken form of a raw line, or `Dropped` with the reason it has none."""
        return self.spoken_each([line])[0]

    def spoken_each(self, lines: Iterable[str]) -> list[str | Dropped]:
        """Return the usual spoken form of each raw line, or `Dropped` with the reason it has none.

        This is many times faster than `spoken` in a loop, given thousands of lines.
        """
        written = self.written_each(list(lines))
        refusals = self._index_refusals(written)
        for index in refusals:
            written[index] = ""
        spoken = self.verbalize_each(written)
        for index, refusal in refusals.items():
            spoken[index] = refusal
        return spoken

    def verbalize_each(self, written: Sequence[str]) -> list[str | Dropped]:
        """Return the usual reading of each written form that has passed `screen`, or its drop."""
        indices: Sequence[int] = range(len(written))
        if self.locale.uses_han and not self.exceptions:
            # Most lines are only Han characters, and are their own spoken form.
            indices = search_lines(_NOT_PLAIN_HAN, written)
        said = self._say_each([written[index] for index in indices])
        spoken: list[str | Dropped] = list(written)
        for index, text in zip(indices, said, strict=True):
            spoken[index] = text
        return spoken

    def say(self, span: Span) -> list[Choice]:
        """Return the verbalisations of one span, best first. There is always at least one."""
        return self._verbalizer.say(span)

    @cached_property
    def _verbalizer(self) -> Verbalizer:
        """The verbaliser of spans, with its cache."""
        return Verbalizer(self.url_words, self.additions, self._normalize_exception)

    @cached_property
    def _classifier(self) -> Classifier:
        """The span classifier, with the user's exceptions in written form."""
        forms = self.written_each([form for form, _ in self.exceptions])
        pairs = zip(forms, (spoken for _, spoken in self.exceptions), strict=True)
        exceptions = make_exception_matcher((form, spoken) for form, spoken in pairs if form)
        return Classifier(self.locale, exceptions, self.additions)

    def _index_refusals(self, written: Sequence[str]) -> dict[int, Dropped]:
        """Return the reason to drop each written form that fails `screen`, by its index."""
        if max(map(len, written), default=0) > MAX_LENGTH:
            refusals = enumerate(map(self.screen, written))
            return {index: refusal for index, refusal in refusals if refusal}
        kinds = index_personal_data(written, self.locale)
        return {index: Dropped(kind) for index, kind in kinds.items()}

    def _say_each(self, written: list[str]) -> list[str | Dropped]:
        """Return the usual reading of each written form, screened again, or its drop."""
        plain = list(map(self._say_without_spans, written))
        others = (text for text, found in zip(written, plain, strict=True) if found is None)
        joined = iter(self._verbalizer.join_best(map(self.spans, others)))
        said = [(next(joined) or _SILENT) if found is None else found for found in plain]
        texts = [text if isinstance(text, str) else "" for text in said]
        for index, kind in index_personal_data(texts, self.locale).items():
            said[index] = Dropped(kind)
        return said

    def _say_without_spans(self, written: str) -> str | Dropped | None:
        """Return a text's spoken form or its drop, or None if that takes its spans."""
        if (
            self.locale.uses_han
            and not _MAY_BE_SAID.search(written)
            and (not self.exceptions or self._classifier.exceptions.initials.isdisjoint(written))
        ):
            return _MUTE_MARK.sub("", written) or _SILENT
        if is_foreign(written, self.locale) and is_foreign(
            self._remove_exceptions(written), self.locale
        ):
            return Dropped("other language")
        return None

    def _remove_exceptions(self, written: str) -> str:
        """Return the text with a space for each form that the user has given a reading."""
        spans = self.spans(written) if self.exceptions else []
        for text in dict.fromkeys(
            span.text for span in spans if span.semiotic_class == "exception"
        ):
            written = written.replace(text, " ")
        return written

    def _normalize_exception(self, reading: str) -> str:
        """Return a user's reading in spoken form. Its lower-case words and homophones are kept."""
        plain = _plain_normalizer(self.locale)
        written = convert(clean(reading), self.locale, keep_homophones=True)
        words = (
            span.text if span.text.islower() and span.text.isalpha() else plain.say(span)[0].text
            for span in plain.spans(written)
        )
        return join_words([word for word in words if word])


def _screen_personal_data(text: str, locale: Locale) -> Dropped | None:
    """Return the reason to drop written or spoken form that has personal data, else None."""
    kind = find_personal_data(text, locale)
    return Dropped(kind) if kind else None


@cache
def _plain_normalizer(locale: Locale) -> Normalizer:
    """Return the locale's shared normaliser with no exceptions."""
    return Normalizer(locale)


def read_exceptions(path: Location, encoding: str = "utf-8") -> tuple[tuple[str, str], ...]:
    """Return written forms, each with how it is said.

    Raises:
        InputError: Some rows are not such a pair.
    """
    layout = "expected two columns: a written form, and how it is said"

    def place(cells: list[str]) -> Cells:
        pair = cells if len(cells) > 1 else re.split(r"\s*[,;，](?!\d{3})\s*", cells[0])
        return {"written": pair[0], "spoken": pair[1]} if len(pair) == 2 else {}

    def parse(cells: Cells) -> tuple[str, str]:
        if not (cells.get("written") and cells.get("spoken")):
            raise InputError(layout)
        return cells["written"], cells["spoken"]

    schema = Schema(
        layout,
        required={
            "written": "written_form from text word term 寫法 写法 原文",
            "spoken": "spoken_form to said reading 讀法 读法",
        },
        place=place,
        comments=("# ",),
    )
    return tuple(pair for _, pair in parse_rows(read_table(path, schema, encoding), parse, path))
