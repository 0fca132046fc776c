"""Parse columns of dates and timestamps."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from enum import Enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Days = NDArray[np.int64]  # proleptic Gregorian ordinals; 0 where there is no date
Seconds = NDArray[np.float64]  # since midnight; NaN where there is no time of day


class DateLayout(Enum):
    """A way to write dates that only a whole column can show."""

    # The orders of a date that ends in its year, as rewrites that put the year first.
    DAY_FIRST = r"\3-\2-\1"
    MONTH_FIRST = r"\3-\1-\2"
    SERIAL = "serial"  # a spreadsheet's count of days, such as 45596.375


SECONDS_PER_DAY = 86_400
_SERIAL_EPOCH = date(1899, 12, 30).toordinal()
_MIN_SERIAL_DAY = date(2000, 1, 1).toordinal()
_MIN_SERIAL_SHARE = 0.9  # of a column's cells; fewer are more likely durations or ids
_SERIAL = r"^(?P<whole>\d{5})(?P<fraction>\.\d+)?$"
_EPOCH = date(1970, 1, 1).toordinal()
_DATE = r"^(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)(?:\D|$)"
_YEAR_LAST = r"^(?P<first>\d\d?)[-/.](?P<second>\d\d?)[-/.](?P<year>\d{4})"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_DAY_THEN_NAME = r"^\[?(?:\w+, )?(\d\d?)[ /-]([A-Za-z]{3})[a-z]*[ /-](\d{4})"
_NAME_THEN_DAY = r"^(?:\w+, )?([A-Za-z]{3})[a-z]* (\d\d?),? (\d{4})"
_CLOCK = (
    r"(?i)(?:^|[\sT日:_])(?P<before>[上下]午)? ?(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<after>[ap]m)?"
)
# Ten digits that start with 20 are a date and an hour: as a Unix time they would be after 2033.
_COMPACT = (
    r"^(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
    r"(?:[T_ -]?(?P<hour>\d\d)(?:(?P<minute>\d\d)(?P<second>\d\d)?)?)?\b"
)
_UNIX = r"^(?P<whole>[01]\d{9})(?:(?P<finer>(?:\d{3}){1,3})|\.(?P<fraction>\d+))?$"
_HOUR_DIRECTIVE = re.compile("%[HIXc]")


def parse_times(
    cells: pa.Array | Sequence[str],
    date_format: str | None = None,
    layout: DateLayout | None = None,
) -> tuple[Days, Seconds]:
    """Return the day and the time of day of each cell.

    Unix times are taken in UTC, and other times as they are written, whatever their zone.

    Args:
        cells: Dates, times of day, or both.
        date_format: A `strptime` layout that replaces the usual ones.
        layout: From `list_date_layouts`. Without it, neither 01/02/2024 nor 45596 gives a day.
    """
    encoded = pa.array(cells, pa.string()).dictionary_encode()
    text = _clean(encoded.dictionary)
    days, seconds = _parse_formatted(text, date_format) if date_format else _parse(text, layout)
    places = np.asarray(encoded.indices)
    return days[places], seconds[places]


def _parse(text: pa.StringArray, layout: DateLayout | None) -> tuple[Days, Seconds]:
    parsers = [_parse_punctuated, _parse_unix, _parse_compact, _parse_month_name]
    if layout is DateLayout.SERIAL:
        parsers.insert(0, _parse_serial)
    elif layout:
        text = pc.replace_substring_regex(text, _YEAR_LAST, layout.value)
    days = np.zeros(len(text), np.int64)
    seconds = np.full(len(text), np.nan)
    for parse in parsers:
        pending = np.flatnonzero(days == 0)
        if not pending.size:
            break
        days[pending], parsed = parse(text.take(pending))
        seconds[pending] = np.where(np.isnan(parsed), seconds[pending], parsed)
    return days, seconds


def list_date_layouts(columns: Sequence[pa.Array]) -> list[DateLayout]:
    """Return the layouts that the first column with such dates fits, if there is one.

    31/10/2024 leaves only DAY_FIRST, and 01/02/2024 leaves MONTH_FIRST too.
    """
    for cells in columns:
        text = _clean(cells.cast(pa.string()))
        dates = pc.extract_regex(text, _YEAR_LAST).drop_null()
        if len(dates):
            months = {DateLayout.DAY_FIRST: "second", DateLayout.MONTH_FIRST: "first"}
            return [key for key in months if _get_numbers(dates, months[key]).max() <= len(_MONTHS)]
        days, _ = _parse_serial(text.filter(pc.not_equal(text, "")))
        is_recent = (days >= _MIN_SERIAL_DAY) & (days <= date.today().toordinal() + 1)
        if len(days) and is_recent.mean() >= _MIN_SERIAL_SHARE:
            return [DateLayout.SERIAL]
    return []


def parse_day(cell: str, date_format: str | None = None) -> int:
    """Return the ordinal of one date.

    Raises:
        ValueError: The cell is not a date.
    """
    [day], _ = parse_times([cell], date_format)
    if not day:
        raise ValueError(describe_bad_date(cell, date_format))
    return int(day)


def describe_bad_date(cell: str, date_format: str | None) -> str:
    """Return the message for a cell that should have been a date."""
    return (
        f"{cell[:30]!r} is not a date like {date_format or '2024-10-31'}; "
        'mend it, or give its layout, such as date_format = "%d/%m/%Y"'
    )


def _clean(cells: pa.StringArray) -> pa.StringArray:
    return pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC"))


def _parse_formatted(text: pa.StringArray, date_format: str) -> tuple[Days, Seconds]:
    days = np.zeros(len(text), np.int64)
    seconds = np.full(len(days), np.nan)
    has_time = _HOUR_DIRECTIVE.search(date_format)
    for index, cell in enumerate(text.to_pylist()):
        with suppress(ValueError):
            moment = datetime.strptime(cell, date_format)
            days[index] = moment.toordinal()
            if has_time:
                midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
                seconds[index] = (moment - midnight).total_seconds()
    return days, seconds


def _parse_serial(text: pa.StringArray) -> tuple[Days, Seconds]:
    groups = pc.extract_regex(text, _SERIAL)
    days = np.nan_to_num(_get_numbers(groups, "whole") + _SERIAL_EPOCH).astype(np.int64)
    return days, np.round(_get_numbers(groups, "fraction") * SECONDS_PER_DAY, 3)


def _parse_punctuated(text: pa.StringArray) -> tuple[Days, Seconds]:
    clock = pc.extract_regex(text, _CLOCK)
    hours = _get_numbers(clock, "hour")
    half = pc.binary_join_element_wise(clock.field("before"), clock.field("after"), "")
    has_half = np.asarray(pc.not_equal(half, ""))
    if has_half.any():
        is_afternoon = np.asarray(pc.match_substring_regex(half, "[Pp下]"))
        hours = np.where(has_half, hours % 12 + np.where(is_afternoon, 12, 0), hours)
    return _to_days(pc.extract_regex(text, _DATE)), _to_seconds(hours, clock)


def _parse_compact(text: pa.StringArray) -> tuple[Days, Seconds]:
    groups = pc.extract_regex(text, _COMPACT)
    days = _to_days(groups)
    return days, np.where(days > 0, _to_seconds(_get_numbers(groups, "hour"), groups), np.nan)


def _parse_month_name(text: pa.StringArray) -> tuple[Days, Seconds]:
    text = pc.replace_substring_regex(text, _DAY_THEN_NAME, DateLayout.DAY_FIRST.value)
    text = pc.replace_substring_regex(text, _NAME_THEN_DAY, DateLayout.MONTH_FIRST.value)
    text = pc.utf8_lower(text)
    for number, month in enumerate(_MONTHS, 1):
        text = pc.replace_substring(text, f"-{month}-", f"-{number}-")
    return _to_days(pc.extract_regex(text, _DATE)), np.full(len(text), np.nan)


def _parse_unix(text: pa.StringArray) -> tuple[Days, Seconds]:
    groups = pc.extract_regex(text, _UNIX)
    days, seconds = np.divmod(_get_numbers(groups, "whole"), SECONDS_PER_DAY)
    fraction = pc.binary_join_element_wise(
        "0.", groups.field("finer"), groups.field("fraction"), ""
    )
    ordinals = np.nan_to_num(days + _EPOCH).astype(np.int64)
    return ordinals, seconds + np.asarray(fraction.cast(pa.float64()))


def _get_numbers(groups: pa.StructArray, name: str) -> NDArray[np.float64]:
    """Return a regex group's values, with NaN where it did not match."""
    digits = groups.field(name)
    return np.asarray(pc.if_else(pc.equal(digits, ""), "nan", digits).cast(pa.float64()))


def _to_days(groups: pa.StructArray) -> Days:
    year, month, day = (
        np.nan_to_num(_get_numbers(groups, name)).astype(np.int64)
        for name in ("year", "month", "day")
    )
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1)
    is_valid = (year > 0) & (month >= 1) & (month <= 12) & (dates.astype(months.dtype) == months)
    return np.where(is_valid, dates.astype(np.int64) + _EPOCH, 0)


def _to_seconds(hours: NDArray[np.float64], groups: pa.StructArray) -> Seconds:
    """Return NaN for an hour with no minutes, which is too coarse to order queries by."""
    minutes = _get_numbers(groups, "minute")
    seconds = hours * 3600 + minutes * 60 + np.nan_to_num(_get_numbers(groups, "second"))
    return np.where((hours < 24) & (minutes < 60), seconds, np.nan)
