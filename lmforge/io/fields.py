"""The cells of a table: counts, totals and missing values, as people write them."""

import re
import unicodedata
from decimal import Decimal

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.errors import InputError
from lmforge.io.files import UNDECODABLE

MAX_COUNT = 10**12
TOTAL_TOLERANCE = 0.02  # how far a total may be from its rows' sum, as they may have been rounded
# What databases, spreadsheets and analytics tools write for a missing value.
NULL_MARKERS = frozenset(
    (
        *r"NULL null (null) \N NaN nan None <NA> N/A undefined".split(),
        *"#N/A #NAME? #REF! #VALUE! #DIV/0!".split(),
        *("(not set)", "(not provided)", "(other)"),
    )
)

_SURROGATE = re.compile("[\ud800-\udfff]")
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|[總总合][計计數数])([:：][\d\s,.]*)?")
_NUMERIC = re.compile(r"\s*\d[\d\s,.:/'TZ+-]*")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,' ’_])\d{3}(\1\d{3})*(\.\d+)?")
_NUMBER = re.compile(r"\+?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_THOUSANDS_OR_FRACTION = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def is_numeric(cell: str) -> bool:
    """Return whether the cell is a number, a date, a time or an IP address."""
    return bool(_NUMERIC.fullmatch(cell))


def shows_fraction(cell: str) -> bool:
    """Return whether the cell shows that its column's point is a decimal point."""
    cell = cell.strip()
    return "." in cell and bool(_NUMBER.fullmatch(cell)) and not _is_ambiguous(cell)


def _is_ambiguous(cell: str) -> bool:
    return bool(_THOUSANDS_OR_FRACTION.fullmatch(cell))


def parse_number(cell: str, has_fractions: bool) -> Decimal:
    """Return a count as people write it, such as 1,234 or 1.2e3.

    Args:
        cell: The count.
        has_fractions: Other cells show that 1.234 is a fraction, and not thousands.

    Raises:
        InputError: The cell is not a count, is ambiguous, or is over MAX_COUNT.
    """
    text = unicodedata.normalize("NFKC", cell).strip()
    if _is_ambiguous(text) and not has_fractions:
        whole = text.replace(".", "")
        raise InputError(f"the count {text} is ambiguous; write {whole} or {text}0")
    grouped = _GROUPED.fullmatch(text)
    if grouped:
        text = text.replace(grouped[1], "")
    if not _NUMBER.fullmatch(text):
        problem = f"{cell[:30]!r} is not a count such as 12 or 1,234"
        raise InputError(f"{problem}; mend it, or check which column holds the counts")
    count = Decimal(text)
    if count > MAX_COUNT:
        raise InputError(f"a count may be {MAX_COUNT:,} at most; check which column holds them")
    return count


def parse_count(cell: str, has_fractions: bool) -> int:
    """Return `parse_number`'s count in fixed point."""
    return round(parse_number(cell, has_fractions) * COUNT_SCALE)


def is_total_label(cell: str) -> bool:
    """Return whether the cell is what a spreadsheet calls its row of sums."""
    return bool(_TOTAL.fullmatch(cell.strip()))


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
