import bz2
import csv
import gzip
import io
import json
import lzma
import random
from datetime import date
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.core.read_options import ReadOptions
from lmforge.io import files, records
from lmforge.io.records import read_batches, read_records

ROWS = [("天氣", 1234), ('27" mon', 3), ("a, b; c", 2), ("深水埗 𨋢", 7)]
TSV = 'query\tcount\n天氣\t1234\n27" mon\t3\na, b; c\t2\n深水埗 𨋢\t7\n'
CSV = 'query,count\n天氣,1234\n"27"" mon",3\n"a, b; c",2\n深水埗 𨋢,7\n'
SEMICOLONS = 'query;count\n天氣;1,234\n"27"" mon";3\n"a, b; c";2\n深水埗 𨋢;7\n'
JSONL = "".join(json.dumps({"Query": query, "count": count}) + "\n" for query, count in ROWS)
NAMED = {"column": "query", "count_column": "count"}
NUMBERED = {"column": 1, "count_column": "2"}


@pytest.fixture
def read(tmp_path):
    def read(name, content, drops=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return pairs(read_batches([tmp_path / name], ReadOptions(**options), drops))

    return read


def pairs(batches):
    return [(t, c / COUNT_SCALE) for b in batches for t, c in zip(b.lines(), b.counts, strict=True)]


AS_SAVED = {
    "clean.tsv": TSV,
    "clean.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "unicode-text.txt": TSV.encode("utf-16"),
    "big-endian.tsv": ("\ufeff" + TSV).encode("utf-16-be"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "mac.csv": CSV.replace("\n", "\r"),
    "unended.tsv": TSV.rstrip(),
    "quoted.tsv": TSV.replace('27" mon', '"27"" mon"').replace("天氣", '"天氣"'),
    "semicolons.csv": SEMICOLONS,
    "sep.csv": "sep=;\n" + SEMICOLONS,
    "tabs.csv": TSV,
    "blank-rows.csv": "\n" + CSV.replace("\n", "\n,\n\n"),
    "title.tsv": "Top queries, October\n\n" + TSV,
    "padded-title.csv": "Top queries,\n,\n" + CSV,
    "empty-columns.csv": CSV.replace("\n", ",,\n"),
    "case.tsv": TSV.replace("query\tcount", " Query \tCOUNT"),
    "thousands.csv": CSV.replace("1234", '"1,234"'),
    "spaced.tsv": TSV.replace("1234", " 1\u202f234 "),
    "floats.tsv": TSV.replace("1234", "1.234E+03").replace("\t3", "\t3.0"),
    "wide-digits.tsv": TSV.replace("1234", "１２３４"),
    "joined.tsv": TSV.replace("a, b", "\ufeffquery\tcount\na, b"),
    "LOUD.TSV.GZ": gzip.compress(TSV.encode()),
    "log.csv.bz2": bz2.compress(CSV.encode()),
    "log.jsonl.xz": lzma.compress(JSONL.encode()),
    "log.tsv.zst": pa.compress(TSV.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("columns", [NAMED, NUMBERED], ids=["named", "numbered"])
@pytest.mark.parametrize("name", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, name, columns):
    assert read(name, AS_SAVED[name], **columns) == ROWS


@pytest.mark.parametrize(("label", "codec"), [("big5-hkscs", "big5hkscs"), ("gbk", "gb18030")])
def test_legacy_encodings_keep_hong_kongs_characters(read, label, codec):
    assert read("log.tsv", TSV.encode(codec), encoding=label, **NAMED) == ROWS


def test_parquet_reads_like_text(read):
    file = io.BytesIO()
    pq.write_table(pa.table(list(zip(*ROWS, strict=True)), ["query", "count"]), file)
    assert read("log.parquet", file.getvalue(), **NAMED) == ROWS
    assert read("log.parquet.gz", gzip.compress(file.getvalue()), **NAMED) == ROWS


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
def test_whatever_a_csv_writer_quotes_comes_back(read, delimiter):
    rng = random.Random(0)
    rows = [("x" + "".join(rng.choices('天a ",;', k=6)), rng.randint(1, 9)) for _ in range(500)]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("query", "count"), *rows])
    assert read("log.csv", file.getvalue(), **NAMED) == rows


@pytest.mark.parametrize("name", ["log.tsv", "log.csv"])
def test_stray_quotes_do_not_merge_rows(read, name):
    rows = [('"open', 1), ("between", 2), ('close"', 3), ('"a" b', 4), ('"last', 5)]
    text = "".join(f"{query}{',' if 'csv' in name else chr(9)}{n}\n" for query, n in rows)
    assert read(name, text, **NUMBERED) == rows


def test_a_quoted_cell_may_span_lines(read):
    assert read("log.csv", 'query,count\n"a\nb",2\nc,1\n', **NAMED) == [("a b", 2), ("c", 1)]


@pytest.mark.parametrize("block", [7, 900, 1 << 20])
def test_quoted_rows_and_their_line_numbers_survive_block_boundaries(tmp_path, monkeypatch, block):
    monkeypatch.setattr(files, "_BLOCK", block)
    rng = random.Random(0)
    texts = [rng.choice(["天氣", "a,b", "one\ntwo\nthree", '5" tv', "plain"]) for _ in range(250)]
    with (tmp_path / "log.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows((text, 1) for text in texts)
    [found] = read_records([tmp_path / "log.csv"], ReadOptions(**NUMBERED))
    assert found.batch.lines() == [text.replace("\n", " ") for text in texts]
    assert list(found.lines) == [*accumulate((t.count("\n") + 1 for t in texts[:-1]), initial=1)]


def test_a_single_column_needs_no_option(read):
    assert read("log.csv", "Query\n天氣\n") == [("天氣", 1)]
    assert read("log.csv", "天氣\n999\n") == [("天氣", 1), ("999", 1)]


def test_any_heading_is_known_by_the_counts_below_it(read):
    assert read("log.tsv", "搜尋\t次數\n天氣\t3\n", **NUMBERED) == [("天氣", 3)]


def test_only_line_feeds_end_plain_lines(read):
    assert read("log.txt", "a\rb\u2028c\x85d\0\r\ne") == [("a\rb\u2028c\x85d\0", 1), ("e", 1)]


def test_a_mac_export_may_have_line_feeds_in_its_cells(read):
    text = 'query,n\r"a\nb",2\rc,3\r'
    clean = read("unix.csv", text.replace("\r", "\n"), column="query")
    assert len(clean) == 2
    assert read("mac.csv", text, column="query") == clean


def test_lines_survive_block_boundaries(read, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK", 17)
    assert read("log.tsv", TSV.replace("\n", "\r\n"), **NAMED) == ROWS


def test_a_few_bad_lines_are_counted_drops(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_LINE", 20)
    drops = Drops()
    bad = b"\xff\xfe\xfd\t1\nno count\na\tb\t3\n\t4\nnever\t0\n" + b"x" * 21 + b"\t1\n"
    assert read("log.tsv", (TSV * 3).encode() + bad, drops, **NAMED) == ROWS * 3
    assert drops == {
        "undecodable": 1,
        "ragged row": 2,
        "blank": 1,
        "count of zero": 1,
        "too long": 1,
    }


def test_broken_json_lines_are_counted_drops(read):
    drops = Drops()
    bad = '{"Query": "cut\n{"count": 1}\n{"Query": "\\ud83d", "count": 1}\n'
    assert read("log.jsonl", JSONL + bad, drops, **NAMED) == ROWS
    assert drops == {"ragged row": 2, "undecodable": 1}


REFUSALS = [
    ("log.tsv", TSV, {}, "columns 1 'query', 2 'count'; name the text with `column`"),
    ("log.tsv", TSV, {"column": "qeury"}, "no column 'qeury'; choose from 1 'query'"),
    ("log.tsv", TSV, {"column": 3}, "no column 3"),
    ("log.tsv", "q\tQ\na\tb\n", {"column": "q"}, "several columns"),
    ("log.tsv", TSV.replace("\t3", "\t1.2K"), NAMED, "log.tsv, line 3: '1.2K' is not a count"),
    ("log.tsv", TSV.replace("\t3", "\t-3"), NAMED, "line 3: '-3' is not a count"),
    ("log.tsv", TSV.replace("\t3", "\t1e30"), NAMED, "line 3: a count may be"),
    ("log.tsv", TSV.replace("1234", "1.234"), NAMED, "line 2: the count 1.234 is ambiguous"),
    ("log.tsv", TSV + "a\n" * 9, NAMED, "line 6: most rows do not have"),
    ("log.txt", "天氣\t5\n地圖\t2\n", {}, "`count_column`"),
    ("log.txt", "1\t天氣\n2\t地圖\n3\t新聞\n", {}, "choose one with `column`"),
    ("log.txt", "\\data\\\nngram 1=3\n", {}, "this is an ARPA model"),
    ("log.txt", ("map\n" * 9 + "天氣\n地圖\n").encode("big5"), {}, "line 10: this is not utf-8"),
    ("log.txt", "weather\nmaps\n".encode("utf-16-le"), {}, "utf-16le"),
    ("log.txt", "a", {"encoding": "klingon"}, "no encoding 'klingon'"),
    ("log.txt", "a", {"format": "xml"}, "no format 'xml'"),
    ("log.txt.gz", gzip.compress(TSV.encode())[:-9], {}, "cut short"),
    ("log.txt.gz", gzip.compress(TSV.encode())[:12] + b"\xff" * 99, {}, "damaged"),
    ("log.txt.zst", pa.compress(b"a\n", "zstd", asbytes=True)[:4] + b"\xff" * 99, {}, "damaged"),
    ("log.parquet", TSV, {}, "not a whole Parquet file"),
    ("log.json", '[\n{"query": 1},\n]', {}, "not whole JSON"),
    ("log.xlsx", "PK", {}, "not a whole workbook"),
    ("log.zip", "PK", {}, "save it as CSV"),
    ("log.tsv", "a\t01/02/2024\n", {"column": 1, "date_column": 2}, "line 1: .* date_format"),
]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"), REFUSALS, ids=range(len(REFUSALS))
)
def test_a_refusal_names_the_cause(read, name, content, options, message):
    with pytest.raises(UserError, match=message):
        read(name, content, **options)


def test_other_fractions_show_that_a_point_is_decimal(read):
    assert read("log.tsv", "a\t1.234\nb\t0.5\n", **NUMBERED) == [("a", 1.234), ("b", 0.5)]


def test_dates_come_in_the_usual_layouts(tmp_path):
    days = ["2024-10-01", "2024/10/1 09:30", "20241001", "2024年10月1日", "1727784000"]
    (tmp_path / "log.tsv").write_text("".join(f"a\t{day}\n" for day in days), encoding="utf-8")
    [found] = read_records([tmp_path / "log.tsv"], ReadOptions(1, date_column=2))
    assert list(found.days) == [date(2024, 10, 1).toordinal()] * len(days)


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("pattern", ["logs", "logs/*/*.txt"])
def test_folders_and_globs_give_their_files_in_order(tmp_path, scheme, pattern):
    for name in ("b/2.txt", "a/1.txt", "a/_SUCCESS", "a/.1.txt.crc"):
        (tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "logs" / name).write_text(name)
    found = pairs(read_batches([f"{scheme}{tmp_path}/{pattern}"] * 2))
    assert found == [("a/1.txt", 1), ("b/2.txt", 1)]
    with pytest.raises(UserError, match="no such file"):
        files.find_files([f"{scheme}{tmp_path}/*.csv"])


def test_the_real_search_log_reads_by_its_third_column(data):
    drops = Drops()
    options = ReadOptions(column=3, format="tsv")
    found = pairs(read_batches([data / "queries/sogou_raw.log"], options, drops))
    assert (len(found), drops) == (2000, {})
    assert all(text.startswith("[") and text.endswith("]") for text, _ in found)


@pytest.mark.parametrize(("last", "kept"), [("Total,42", 2), ("總計,42", 2), ("total,3", 3)])
def test_a_spreadsheets_total_is_not_a_query(tmp_path, last, kept):
    (path := tmp_path / "log.csv").write_text(f"query,n\n天氣,40\n地圖,2\n{last}\n", "utf-8")
    [batch] = read_batches([path], ReadOptions("query", "n"))
    assert len(batch) == kept
