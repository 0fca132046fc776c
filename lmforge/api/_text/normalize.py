"""The text normalisation API: written form to spoken form."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from lmforge.api._text.lines import iterate_records, rewrite_records
from lmforge.core.batch import COUNT_SCALE, format_count
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import UserError
from lmforge.core.locale import DEFAULT_LOCALE, get_locale
from lmforge.core.read_options import PLAIN, ReadOptions
from lmforge.io.files import Location
from lmforge.normalize.clean import clean
from lmforge.normalize.normalizer import MAX_READINGS, Normalizer, read_exceptions
from lmforge.normalize.script.convert import convert

_BATCH_SIZE = 2000  # records


def normalizer(locale: str = DEFAULT_LOCALE, exceptions: Location | None = None) -> Normalizer:
    """Return a normaliser for text in memory: `normalizer().spoken("$20 飯盒")` is 二十蚊飯盒.

    Args:
        locale: "yue-HK" or "cmn-CN".
        exceptions: A TSV or CSV file of written forms and the user's own readings of them.

    Raises:
        UserError: If the locale is unknown, or the exceptions cannot be read.
    """
    listed = read_exceptions(exceptions) if exceptions else ()
    return Normalizer(get_locale(locale), listed)


def normalize(
    paths: Iterable[Location] | None,
    locale: str = DEFAULT_LOCALE,
    *,
    options: ReadOptions = PLAIN,
    exceptions: Location | None = None,
    script_only: bool = False,
    drops: Drops | None = None,
) -> Iterator[str]:
    """Return an iterator over the usual spoken form of each record in the files.

    Args:
        paths: The files, or None for standard input.
        locale: "yue-HK" or "cmn-CN".
        options: How to read the files: their format, encoding and columns.
        exceptions: A TSV or CSV file of written forms and the user's own readings of them.
        script_only: Convert the script, and change nothing else.
        drops: A counter to which dropped records are added, by reason.

    Returns:
        One line for each record, which is empty if the record was dropped. If the records have
        counts, a tab and the count follow.

    Raises:
        UserError: If the locale is unknown, or a file cannot be read.
    """
    text_normalizer = normalizer(locale, exceptions)

    def convert_script(line: str) -> str | Dropped:
        return text_normalizer.screen(clean(line)) or convert(line, text_normalizer.locale)

    if script_only:
        return rewrite_records(paths, options, convert_script, drops)
    return _normalize_records(
        text_normalizer, iterate_records(paths, options, drops), Drops() if drops is None else drops
    )


def _normalize_records(
    text_normalizer: Normalizer, pending: Iterator[tuple[str, int | None]], drops: Drops
) -> Iterator[str]:
    """Yield the output line for each record, normalising them in batches."""
    while batch := list(islice(pending, _BATCH_SIZE)):
        results = text_normalizer.spoken_each(text for text, _ in batch)
        for (text, count), result in zip(batch, results, strict=True):
            if isinstance(result, Dropped):
                if text:
                    drops[result.reason] += 1
                result = ""
            yield result if count is None else f"{result}\t{format_count(count)}"


def explain(
    paths: Iterable[Location] | None,
    locale: str = DEFAULT_LOCALE,
    *,
    options: ReadOptions = PLAIN,
    exceptions: Location | None = None,
    readings: int = 1,
    drops: Drops | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield the weighted readings and classified spans of each record in the files.

    Args:
        paths: The files, or None for standard input.
        locale: "yue-HK" or "cmn-CN".
        options: How to read the files: their format, encoding and columns.
        exceptions: A TSV or CSV file of written forms and the user's own readings of them.
        readings: The most readings to give for a record, from 1 to 100.
        drops: A counter to which dropped records are added, by reason.

    Yields:
        A dictionary with `written`, `spoken`, `readings` and `spans`, and `count` if the record
        has one. A dropped record has an empty `spoken` and its reason in `dropped`, but no text.

    Raises:
        UserError: If the locale is unknown, `readings` is out of range, or a file cannot be read.
    """
    if not 1 <= readings <= MAX_READINGS:
        raise UserError(f"--readings must be from 1 to {MAX_READINGS}")
    text_normalizer = normalizer(locale, exceptions)
    for text, count in iterate_records(paths, options, drops):
        explanation = _explain_record(text_normalizer, text, readings)
        if text and drops is not None and "dropped" in explanation:
            drops[explanation["dropped"]] += 1
        if count is not None:
            is_whole = count % COUNT_SCALE == 0
            explanation["count"] = count // COUNT_SCALE if is_whole else count / COUNT_SCALE
        yield explanation


def _explain_record(text_normalizer: Normalizer, text: str, n: int) -> dict[str, Any]:
    """Return one record's explanation, with up to n readings."""
    written = text_normalizer.written(text)
    readings = text_normalizer.screen(written) or text_normalizer.readings(written, n)
    if isinstance(readings, Dropped):
        return {"spoken": "", "dropped": readings.reason if text else "empty or unreadable"}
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
