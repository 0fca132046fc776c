"""The text normalisation API: written form to spoken form."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from lmforge.api._text.function import TextFunction
from lmforge.api._text.lines import (
    Paths,
    TextBatch,
    read_text_batches,
    rewrite_records,
)
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import UserError, option
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.files import Location
from lmforge.normalize.additions import read_additions
from lmforge.normalize.clean import clean_each
from lmforge.normalize.normalizer import MAX_READINGS, Normalizer, read_exceptions
from lmforge.normalize.script.convert import convert_each


class TextNormalizer(TextFunction):
    """A function from a raw string to its usual spoken form, or to None if it is dropped.

    Personal data, other languages and text with nothing to say are dropped.

    Args:
        locale: "yue-HK", "cmn-CN" or "en-US".
        exceptions: A table of written forms and the user's own readings of them.
        additions: A folder of additions to the grammars' word lists.
        script_only: Convert the script, and change nothing else.

    Raises:
        UserError: If the locale is unknown, or the exceptions or additions cannot be read.
    """

    def __init__(
        self,
        locale: str = DEFAULT_LOCALE,
        *,
        exceptions: Location | None = None,
        additions: Location | None = None,
        script_only: bool = False,
    ) -> None:
        self._normalizer = normalizer(locale, exceptions, additions)
        self._script_only = script_only

    def _rewrite(self, texts: list[str]) -> Sequence[str | Dropped]:
        if not self._script_only:
            return self._normalizer.spoken_each(texts)
        refusals = self._normalizer.screen_each(clean_each(texts))
        converted = convert_each(texts, self._normalizer.locale)
        return [refusal or text for refusal, text in zip(refusals, converted, strict=True)]


_load_normalizer = cache(TextNormalizer)


def normalize_text(text: str | None, locale: str = DEFAULT_LOCALE) -> str | None:
    """Return a string's usual spoken form, or None if it is dropped: `$20 飯盒` is 二十蚊飯盒.

    `TextNormalizer` has more options, and is faster on many strings.
    """
    return _load_normalizer(locale)(text)


def normalizer(
    locale: str = DEFAULT_LOCALE,
    exceptions: Location | None = None,
    additions: Location | None = None,
) -> Normalizer:
    """Return the normaliser itself, which gives spans, weighted readings and reasons for drops.

    Args:
        locale: "yue-HK", "cmn-CN" or "en-US".
        exceptions: A TSV or CSV file of written forms and the user's own readings of them.
        additions: A folder of additions to the grammars' word lists.

    Raises:
        UserError: If the locale is unknown, or the exceptions or additions cannot be read.
    """
    listed = read_exceptions(exceptions) if exceptions else ()
    chosen = get_locale(locale)
    return Normalizer(chosen, listed, additions=read_additions(additions, chosen))


def normalize(
    paths: Paths,
    locale: str = DEFAULT_LOCALE,
    *,
    options: ReadOptions = PLAIN,
    exceptions: Location | None = None,
    additions: Location | None = None,
    script_only: bool = False,
    drops: Drops | None = None,
) -> Iterator[str]:
    """Return an iterator over the usual spoken form of each record in the files.

    Args:
        paths: The files, or None for standard input.
        locale: "yue-HK", "cmn-CN" or "en-US".
        options: How to read the files: their format, encoding and columns.
        exceptions: A TSV or CSV file of written forms and the user's own readings of them.
        additions: A folder of additions to the grammars' word lists.
        script_only: Convert the script, and change nothing else.
        drops: A counter to which dropped records are added, by reason.

    Returns:
        One line for each record, which is empty if the record was dropped. If the records have
        counts, a tab and the count follow.

    Raises:
        UserError: If the locale is unknown, or a file cannot be read.
    """
    function = TextNormalizer(
        locale, exceptions=exceptions, additions=additions, script_only=script_only
    )
    batches = read_text_batches(paths, options, drops, "normalize_text")
    return rewrite_records(batches, function, drops)


def explain(
    paths: Paths,
    locale: str = DEFAULT_LOCALE,
    *,
    options: ReadOptions = PLAIN,
    exceptions: Location | None = None,
    additions: Location | None = None,
    readings: int = 1,
    drops: Drops | None = None,
) -> Iterator[dict[str, Any]]:
    """Return an iterator over the weighted readings and classified spans of each record.

    Args:
        paths: The files, or None for standard input.
        locale: "yue-HK", "cmn-CN" or "en-US".
        options: How to read the files: their format, encoding and columns.
        exceptions: A TSV or CSV file of written forms and the user's own readings of them.
        additions: A folder of additions to the grammars' word lists.
        readings: The most readings to give for a record, from 1 to 100.
        drops: A counter to which dropped records are added, by reason.

    Returns:
        Dictionaries with `written`, `spoken`, `readings` and `spans`, and `count` if the record
        has one. A dropped record has an empty `spoken` and its reason in `dropped`, but no text.

    Raises:
        UserError: If the locale is unknown, `readings` is out of range, or a file cannot be read.
    """
    if not 1 <= readings <= MAX_READINGS:
        raise UserError(option("readings") + f" must be from 1 to {MAX_READINGS}")
    batches = read_text_batches(paths, options, drops, "normalize_text")
    return _explain_records(normalizer(locale, exceptions, additions), batches, readings, drops)


def _explain_records(
    text_normalizer: Normalizer, batches: Iterable[TextBatch], readings: int, drops: Drops | None
) -> Iterator[dict[str, Any]]:
    records = (
        record
        for batch in batches
        for record in zip(batch, text_normalizer.written_each(batch.texts), strict=True)
    )
    for (text, count), written in records:
        explanation = _explain_record(text_normalizer, written, readings)
        if not text:
            explanation["dropped"] = "empty or unreadable"
        elif drops is not None and "dropped" in explanation:
            drops[explanation["dropped"]] += 1
        if count is not None:
            is_whole = count % COUNT_SCALE == 0
            explanation["count"] = count // COUNT_SCALE if is_whole else count / COUNT_SCALE
        yield explanation


def _explain_record(text_normalizer: Normalizer, written: str, n: int) -> dict[str, Any]:
    """Return the explanation of one record's written form, with up to n readings."""
    readings = text_normalizer.screen(written) or text_normalizer.readings(written, n)
    if isinstance(readings, Dropped):
        return {"spoken": "", "dropped": readings.reason}
    return {
        "written": written,
        "spoken": readings[0].text,
        "readings": [reading._asdict() for reading in readings],
        "spans": [
            {
                "class": span.semiotic_class,
                "language": span.language,
                "written": span.text,
                "spoken": text_normalizer.say(span)[0].text,
            }
            for span in text_normalizer.spans(written)
        ],
    }
