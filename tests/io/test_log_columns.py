import json
from datetime import date, datetime
from math import nan

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from lmforge.core.errors import UserError
from lmforge.core.read_options import ReadOptions
from lmforge.io import tables
from lmforge.io.records import read_file
from lmforge.io.times import parse_times

DAY = date(2024, 10, 31).toordinal()
HALF_PAST_NINE = 9.5 * 3600


def read_log(path, content=None, **options):
    if content is not None:
        path.write_text(content, encoding="utf-8")
    [records] = read_file(str(path), ReadOptions("query", **options), usual_columns=True)
    return records


@pytest.mark.parametrize(
    ("cell", "day", "seconds"),
    [
        ("2024-10-31", DAY, nan),
        ("2024-10-31T09:30:01.25+08:00", DAY, HALF_PAST_NINE + 1.25),
        ("2024/10/31 9:30", DAY, HALF_PAST_NINE),
        ("2024/10/31 9:30:00 PM", DAY, HALF_PAST_NINE + 12 * 3600),
        ("2024年10月31日 上午12:00:05", DAY, 5),
        ("２０２４１０３１", DAY, nan),
        ("2024103109", DAY, nan),
        ("20241031093000", DAY, HALF_PAST_NINE),
        ("1730367000", DAY, HALF_PAST_NINE),
        ("1730367000500", DAY, HALF_PAST_NINE + 0.5),
        ("1730367000.500000", DAY, HALF_PAST_NINE + 0.5),
        ("[31/Oct/2024:09:30:00 +0800]", DAY, HALF_PAST_NINE),
        ("October 31, 2024", DAY, nan),
        ("00:00:01", 0, 1),
        ("31/10/2024 09:30", 0, HALF_PAST_NINE),
        ("2024-02-30", 0, nan),
        ("2024-13-01", 0, nan),
        ("125", 0, nan),
        ("", 0, nan),
    ],
)
def test_timestamps_give_a_day_and_a_time_of_day(cell, day, seconds):
    days, times = parse_times(["2024-01-01 00:00", cell])
    assert (days[1], times[1]) == pytest.approx((day, seconds), nan_ok=True, abs=1e-6)


@pytest.mark.parametrize(
    "content",
    [
        "session_id,userId,query,@timestamp\ns,ann,天氣,2024-10-31T09:30:00Z\ns,NULL,地圖,soon\n",
        "Date,Time,User ID,query\n2024-10-31,09:30:00,ann,天氣\n,,,地圖\n",
        "query,用戶,時間\n天氣,ann,2024/10/31 9:30\n地圖\n",
    ],
)
def test_user_and_time_columns_are_found_by_their_headings(tmp_path, content):
    records = read_log(tmp_path / "log.csv", content)
    assert (records.users.to_pylist(), list(records.days)) == (["ann", ""], [DAY, 0])
    assert not records.problems
    assert records.seconds == pytest.approx([HALF_PAST_NINE, nan], nan_ok=True)


def test_they_are_found_in_json_and_parquet(tmp_path):
    row = {"query": "天氣", "uid": 7, "ts": datetime(2024, 10, 31, 9, 30)}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "log.parquet")
    (tmp_path / "log.jsonl").write_text(json.dumps(row, default=str))
    for name in ("log.parquet", "log.jsonl"):
        records = read_log(tmp_path / name)
        assert records.users.to_pylist() == ["7"]
        assert (*records.days, *records.seconds) == (DAY, HALF_PAST_NINE)


def test_a_count_of_users_is_not_a_user(tmp_path):
    records = read_log(tmp_path / "log.csv", "query,users\n天氣,5\n")
    assert records.users is records.days is records.seconds is None


@pytest.mark.parametrize("options", [{}, {"date_column": "time"}])
def test_bare_times_give_seconds_and_no_days(tmp_path, options):
    records = read_log(tmp_path / "log.csv", "time,query\n00:00:01,天氣\n", **options)
    assert records.days is None
    assert records.seconds == [1]


def test_a_named_date_column_must_hold_dates(tmp_path):
    with pytest.raises(UserError, match="line 3: 'soon' is not a date"):
        read_log(tmp_path / "log.csv", "t,query\n2024-10-31,天氣\nsoon,地圖\n", date_column="t")


@pytest.mark.parametrize("options", [{}, {"date_column": "time"}])
@pytest.mark.parametrize(
    "cells",
    [("1/11/2024", "31/10/2024"), ("11/1/2024", "10/31/2024"), ("01.11.2024", "31.10.2024")],
)
def test_a_columns_own_dates_settle_the_order_of_day_and_month(tmp_path, cells, options):
    rows = "".join(f"{cell} 09:30,天氣\n" for cell in cells)
    records = read_log(tmp_path / "log.csv", f"time,query\n{rows}", **options)
    assert (*records.days, *records.seconds) == (DAY + 1, DAY, HALF_PAST_NINE, HALF_PAST_NINE)


@pytest.mark.parametrize("cells", [("01/11/2024", "02/11/2024"), ("31/10/2024", "10/31/2024")])
def test_dates_that_fit_both_orders_or_neither_give_no_days(tmp_path, cells):
    rows = "".join(f"{cell},天氣\n" for cell in cells)
    assert read_log(tmp_path / "log.csv", f"time,query\n{rows}").days is None


@pytest.mark.parametrize("options", [{}, {"date_column": 1}])
@pytest.mark.parametrize("heading", ["time", "date"])
def test_a_spreadsheets_serial_numbers_are_dates(tmp_path, heading, options):
    content = f"{heading},query\n45596.3958333333,天氣\n45597,地圖\n"
    records = read_log(tmp_path / "log.csv", content, **options)
    assert list(records.days) == [DAY, DAY + 1]
    assert records.seconds == pytest.approx([HALF_PAST_NINE, nan], nan_ok=True)


def test_durations_are_not_serial_dates(tmp_path):
    assert read_log(tmp_path / "log.csv", "time,query\n45596,天氣\n120,地圖\n").days is None


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Hong_Kong", "+08:00"])
def test_a_parquet_timestamp_is_read_in_its_own_zone(tmp_path, zone):
    times = pa.array([datetime(2024, 10, 31, 9, 30), None], pa.timestamp("ns"))
    times = pc.assume_timezone(times, zone) if zone else times
    queries = pa.array(["天氣", None]).dictionary_encode()
    pq.write_table(pa.table({"query": queries, "ts": times}), tmp_path / "log.parquet")
    records = read_log(tmp_path / "log.parquet")
    assert (*records.days, records.seconds[0]) == (DAY, 0, HALF_PAST_NINE)
    assert (records.batch.lines(), records.problems) == (["天氣", ""], {1: "blank"})


def test_a_late_row_settles_the_order_of_earlier_ones(tmp_path):
    rows = "01/10/2024,天氣\n" * 2 * tables.CHUNK_ROWS + "31/10/2024,天氣\n"
    (tmp_path / "log.csv").write_text(f"time,query\n{rows}", "utf-8")
    first, last = read_file(str(tmp_path / "log.csv"), ReadOptions("query"), usual_columns=True)
    assert (set(first.days), last.days[-1]) == ({DAY - 30}, DAY)
