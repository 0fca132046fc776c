"""Written form to spoken form, for files."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from lmforge.api.lines import records, rewrite
from lmforge.core.batch import ONE, format_count
from lmforge.core.drops import Dropped, Drops
from lmforge.core.errors import UserError
from lmforge.core.locale import DEFAULT_LOCALE, locale_named
from lmforge.core.reading import PLAIN, ReadOptions
from lmforge.corpus.files import Location
from lmforge.normalize.clean import clean
from lmforge.normalize.normalizer import MAX_READINGS, Normalizer
from lmforge.normalize.script import convert
from lmforge.pipeline.tables import read_exceptions

_CHUNK = 2000  # records


def normalizer(locale: str = DEFAULT_LOCALE, exceptions: Location | None = None) -> Normalizer:
    """A normaliser for text in memory: `normalizer().spoken("$20 飯盒")` is 二十蚊飯盒."""
    listed = read_exceptions(exceptions) if exceptions else ()
    return Normalizer(locale_named(locale), listed)


def normalize(
    paths: Iterable[Location] | None,
    locale: str = DEFAULT_LOCALE,
    *,
    options: ReadOptions = PLAIN,
    exceptions: Location | None = None,
    script_only: bool = False,
    drops: Drops | None = None,
) -> Iterator[str]:
    """A line for each record: its usual reading, or with `script_only` just its script changed.

    A dropped record gives an empty line, and is counted in `drops`.
    """
    fitted = normalizer(locale, exceptions)

    def in_script(line: str) -> str | Dropped:
        return fitted.screen(clean(line)) or convert(line, fitted.locale)

    if script_only:
        return rewrite(paths, options, in_script, drops)
    return _spoken(fitted, records(paths, options, drops), Drops() if drops is None else drops)


def _spoken(
    fitted: Normalizer, pending: Iterator[tuple[str, int | None]], drops: Drops
) -> Iterator[str]:
    while chunk := list(islice(pending, _CHUNK)):
        results = fitted.spoken_each(text for text, _ in chunk)
        for (text, count), result in zip(chunk, results, strict=True):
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
    """For each record, its weighted readings and classified spans; if dropped, only the reason."""
    if not 1 <= readings <= MAX_READINGS:
        raise UserError(f"--readings must be from 1 to {MAX_READINGS}")
    fitted = normalizer(locale, exceptions)
    for text, count in records(paths, options, drops):
        explained = _explained(fitted, text, readings)
        if text and drops is not None and "dropped" in explained:
            drops[explained["dropped"]] += 1
        if count is not None:
            explained["count"] = count / ONE if count % ONE else count // ONE
        yield explained


def _explained(fitted: Normalizer, text: str, n: int) -> dict[str, Any]:
    written = fitted.written(text)
    readings = fitted.screen(written) or fitted.readings(written, n)
    if isinstance(readings, Dropped):
        return {"spoken": "", "dropped": readings.reason if text else "empty or unreadable"}
    return {
        "written": written,
        "spoken": readings[0].text,
        "readings": [reading._asdict() for reading in readings],
        "spans": [
            {
                "class": span.kind,
                "language": span.language,
                "written": span.text,
                "spoken": fitted.say(span)[0].text,
            }
            for span in fitted.spans(written)
        ],
    }
