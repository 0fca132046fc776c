"""Counts and missing values, as people and spreadsheets write them."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from lmforge.core.batch import ONE
from lmforge.corpus.files import UNDECODABLE
from lmforge.corpus.times import parse_day as parse_day

MAX_COUNT = 10**12
# What databases, spreadsheets and analytics tools write for a missing value.
NULL_MARKERS = frozenset(
    (
        *r"NULL null (null) \N NaN nan None <NA> N/A undefined".split(),
        *"#N/A #NAME? #REF! #VALUE! #DIV/0!".split(),
        *("(not set)", "(not provided)", "(other)"),
    )
)

_SURROGATE = re.compile("[\ud800-\udfff]")
_NUMERIC = re.compile(r"\s*\d[\d\s,.:/'TZ+-]*")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,' ’_])\d{3}(\1\d{3})*(\.\d+)?")
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def is_numeric(cell: str) -> bool:
    """Return whether the cell is a number, a date, a time or an IP address."""
    return bool(_NUMERIC.fullmatch(cell))


def shows_fraction(cell: str) -> bool:
    """Whether the cell shows that its column's point is a decimal point."""
    cell = cell.strip()
    return "." in cell and bool(_NUMBER.fullmatch(cell)) and not _is_ambiguous(cell)


def _is_ambiguous(cell: str) -> bool:
    return bool(_THOUSANDS_OR_FRACTION.fullmatch(cell))


@lru_cache(maxsize=1 << 14)
def parse_count(cell: str, has_fractions: bool) -> int:
    """The count in fixed point. A ValueError says what is wrong with it."""
    text = unicodedata.normalize("NFKC", cell).strip()
    if _is_ambiguous(text) and not has_fractions:
        whole = text.replace(".", "")
        raise ValueError(f"the count {text} is ambiguous; write {whole} or {text}0")
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if not _NUMBER.fullmatch(text):
        raise ValueError(
            f"{cell[:30]!r} is not a count such as 12 or 1,234; mend it, or check --count-column"
        )
    if (count := Decimal(text)) > MAX_COUNT:
        raise ValueError(f"a count may be {MAX_COUNT:,} at most; check --count-column")
    return round(count * ONE)


def format_cell(value: object) -> str | None:
    """Return a value of JSON, Parquet or a workbook as text, or None if it is a list or object."""
    if isinstance(value, str):
        return value if value.isprintable() else _SURROGATE.sub(UNDECODABLE, value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | Decimal):
        text = str(value).removesuffix(".0")
        return text + "0" if _is_ambiguous(text) else text  # so that 1.234 is not thousands
    if isinstance(value, dict | list):
        return None
    return "" if value is None else str(value)
