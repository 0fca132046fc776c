"""Logs as databases, analytics tools and spreadsheets export them."""

import json
import random
from datetime import date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.core.read_options import ReadOptions
from lmforge.io import files
from lmforge.io.files import find_files
from lmforge.io.records import read_batches, read_file

ROWS = [("天氣", 40), ("999", 2)]
HITS = [{"_id": "a", "_source": {"query": text, "hits": count}} for text, count in ROWS]


def save(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    return path


def save_workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy hh:mm"}) as workbook:
        for title, rows in sheets.items():
            sheet = workbook.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def read(path, *columns, drops=None, **options):
    batches = read_batches([path], ReadOptions(*columns, **options), drops)
    return [(t, c / COUNT_SCALE) for b in batches for t, c in zip(b.lines(), b.counts, strict=True)]


def test_missing_values_are_dropped_and_counted(tmp_path):
    markers = ["NULL", "NaN", "\\N", "(not set)", "#N/A"]
    rows = "".join(f"{text},5\n" for text in [*markers, "null pointer"])
    drops = Drops()
    found = read(save(tmp_path / "log.csv", f"query,n\n{rows}"), "query", "n", drops=drops)
    assert (found, drops) == ([("null pointer", 5)], {"missing value": 5})


def test_a_plain_line_is_a_missing_value_only_in_a_log(tmp_path):
    path = save(tmp_path / "log.txt", "NULL\n天氣\n")
    [records] = read_file(str(path), ReadOptions(), usual_columns=True)
    assert records.problems == {0: "missing value"}
    assert read(path) == [("NULL", 1), ("天氣", 1)]


@pytest.mark.parametrize(
    ("first", "last", "totals"),
    [
        ("Total,42\n", "", 1),
        ("Grand total,900\n", "", 1),
        ("", "Total: Search terms,42\nTotal: Account,--\n", 2),
        ("Total,42\n", "總計,42\n", 2),
        ("", "(not set),58\nTotal,100\n", 1),
    ],
)
def test_totals_are_dropped_and_counted(tmp_path, first, last, totals):
    path = save(tmp_path / "log.csv", f"query,n\n{first}天氣,40\n999,2\n{last}")
    assert read(path, "query", "n", drops=(drops := Drops())) == ROWS
    assert drops["total row"] == totals


def test_a_last_total_that_is_not_the_sum_is_a_query(tmp_path):
    path = save(tmp_path / "log.csv", "query,n\n天氣,40\n999,2\nTotal,500\n")
    assert read(path, "query", "n") == [*ROWS, ("Total", 500)]


DISGUISED = {
    "JSON Lines": '{"user": "ann", "q": "天氣"}\n{"user": "bob", "q": "地圖"}\n',
    "a JSON array": json.dumps([{"user": "ann", "q": q} for q in ("天氣", "地圖")], indent=2),
    "CSV with a header": "user,q\nann,天氣\nbob,地圖\n",
    "CSV with a spaced header": "user, query\nann, 天氣\nbob, 地圖\n",
    "CSV with none": "10.0.0.1,天氣\n10.0.0.2,地圖\n10.0.0.3,新聞\n",
}


@pytest.mark.parametrize("name", ["search.log", "search.txt"])
@pytest.mark.parametrize("form", DISGUISED)
def test_a_table_under_a_text_extension_needs_its_column(tmp_path, name, form):
    path = save(tmp_path / name, DISGUISED[form])
    with pytest.raises(UserError, match="`column`"):
        read(path)
    assert [text.strip() for text, _ in read(path, 2)][:2] == ["天氣", "地圖"]
    assert len(read(path, format="text")) == len(DISGUISED[form].splitlines())


@pytest.mark.parametrize("line", ['10.0.0.1 - ann "GET /?q=天氣"', "2024-10-31 09:30:00|ann|天氣"])
def test_a_servers_log_is_not_text(tmp_path, line):
    with pytest.raises(UserError, match="times or IP addresses"):
        read(save(tmp_path / "access.log", f"{line}\n" * 3))


@pytest.mark.parametrize(
    "text",
    [
        "hello, world\nweather, today\nmaps, please\n",
        "月薪20,000\n月薪30,000\n月薪45,000\n",
        "March 1, 2024\nMay 2, 2024\nJune 3, 2024\n",
        "你好,早晨\n天氣,點呀\n食飯,未呀\n",
        "天氣\n日期,時間\n地圖\n新聞\n",
        "time, please\n天氣\n地圖\n",
        '["天氣"]\n[地圖]\n{新聞}\n',
        '{"a": 1} 係咩\n天氣\n地圖\n',
    ],
)
def test_text_with_commas_or_brackets_is_still_text(tmp_path, text):
    assert [line for line, _ in read(save(tmp_path / "log.txt", text))] == text.splitlines()


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(map(json.dumps, HITS)),
        json.dumps(HITS),
        json.dumps(HITS, indent=2, ensure_ascii=False),
        "[\n" + ",\n".join(map(json.dumps, HITS)) + "\n]\n",
        "[" + "\n,".join(map(json.dumps, HITS)) + "]\n",
        "\n".join(json.dumps(hit, indent=2) for hit in HITS),
        json.dumps({"took": 3, "hits": {"total": {"value": 2}, "hits": HITS}}),
    ],
    ids=["lines", "array", "indented", "array of lines", "leading commas", "stream", "response"],
)
def test_json_is_read_with_its_nested_fields(tmp_path, content):
    assert read(save(tmp_path / "log.json", content), "_source.query", "_source.hits") == ROWS


def test_a_json_array_may_be_longer_than_a_line_or_a_block(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 50)
    monkeypatch.setattr(files, "MAX_LINE", 60)
    path = save(tmp_path / "log.json", json.dumps(HITS * 20, ensure_ascii=False))
    assert read(path, "_source.query", "_source.hits") == ROWS * 20


def test_a_json_array_that_is_cut_short_is_refused(tmp_path):
    with pytest.raises(UserError, match="not whole JSON"):
        read(save(tmp_path / "log.json", json.dumps(HITS)[:-9]), "_source.query")


def test_a_parquet_struct_is_read_by_its_fields(tmp_path):
    pq.write_table(pa.Table.from_pylist(HITS), path := tmp_path / "log.parquet")
    assert read(path, "_source.query", "_source.hits") == ROWS
    with pytest.raises(UserError, match=r"choose from 1 '_id', 2 '_source\.query'"):
        read(path, "_source")


def test_a_workbook_is_read_from_the_sheets_that_have_the_column(tmp_path):
    header = ["Query", "Clicks"]
    path = save_workbook(
        tmp_path / "log.xlsx",
        October=[["Top queries"], [], header, ["天氣", 40]],
        Countries=[["Country", "Clicks"], ["Hong Kong", 42]],
        November=[["Top queries"], [], header, [999, 2]],
    )
    assert read(path, "query", "clicks") == ROWS


def test_a_workbooks_dates_need_no_format(tmp_path):
    rows = [["query", "time"], ["天氣", datetime(2024, 10, 31, 0, 1)]]
    path = save_workbook(tmp_path / "log.xlsx", Log=rows)
    [records] = read_file(str(path), ReadOptions("query"), usual_columns=True)
    assert (*records.days, *records.seconds) == (date(2024, 10, 31).toordinal(), 60)


def test_sheets_that_differ_are_refused(tmp_path):
    path = save_workbook(tmp_path / "log.xlsx", Searches=[["天氣"]], Notes=[["ask Ann"]])
    with pytest.raises(UserError, match="'Searches', 'Notes' do not share a header"):
        read(path)


def test_sparks_csv_escapes_quotes_with_a_backslash(tmp_path):
    rng = random.Random(0)
    texts = ['x"' + "".join(rng.choices('天 ",\\', k=5)) for _ in range(300)]
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"') for text in texts)
    path = save(tmp_path / "part-0.csv", "".join(f'"{text}",2\n' for text in escaped))
    assert read(path, 1, 2) == [(text, 2) for text in texts]


def test_a_backslash_in_standard_csv_is_kept(tmp_path):
    path = save(tmp_path / "log.csv", '"C:\\","2"\n"a\\""b",3\n')
    assert read(path, 1, 2) == [("C:\\", 2), ('a\\"b', 3)]


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("pattern", ["", "/*/*.parquet", "/dt=2024-10-31"])
def test_a_delta_table_is_refused(tmp_path, scheme, pattern):
    save(tmp_path / "_delta_log/0.json")
    save(tmp_path / "dt=2024-10-31/part-0.snappy.parquet")
    with pytest.raises(UserError, match="Delta table include deleted rows"):
        find_files([f"{scheme}{tmp_path}{pattern}"])


def test_linked_folders_are_read_once(tmp_path):
    save(tmp_path / "archive/a.txt")
    save(tmp_path / "logs/dt=2/b.txt")
    for link, target in {"dt=1": "../archive", "latest": "dt=2", "up": ".."}.items():
        (tmp_path / "logs" / link).symlink_to(target)
    (tmp_path / "archive/back").symlink_to("../logs")
    expected = [f"{tmp_path}/logs/dt=1/a.txt", f"{tmp_path}/logs/dt=2/b.txt"]
    assert find_files([tmp_path / "logs"]) == expected


def test_a_broken_link_in_a_folder_is_refused(tmp_path):
    save(tmp_path / "a.txt")
    (tmp_path / "dt=1").symlink_to("unmounted")
    with pytest.raises(UserError, match="dt=1: this link leads nowhere"):
        find_files([tmp_path])


def test_a_folders_brackets_are_not_a_glob(tmp_path):
    wanted = save(tmp_path / "logs [2024]/in/a.txt")
    save(tmp_path / "logs 2/in/a.txt")
    assert find_files([tmp_path / "logs [2024]/in/*.txt"]) == [str(wanted)]


@pytest.mark.parametrize("pattern", ["*.txt", "*", "*/*.txt", "**/*.txt", "s?b", "sub/"])
def test_a_uri_matches_what_the_plain_path_does(tmp_path, pattern):
    for name in ("a.txt", "b.csv", "sub/c.txt", "sub/deep/d.txt"):
        save(tmp_path / name)
    plain = find_files([f"{tmp_path}/{pattern}"])
    assert find_files([f"file://{tmp_path}/{pattern}"]) == [f"file://{file}" for file in plain]
