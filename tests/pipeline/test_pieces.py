"""A large file that is read in pieces gives what it gives whole, and small ones share tasks."""

import gzip
import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lmforge.core.errors import InputError
from lmforge.engine.base import MAX_TASK_BYTES, pack_files
from lmforge.io import pieces
from lmforge.pipeline.hygiene import PARSED
from lmforge.pipeline.parse import SourceFile, list_source_files, parse_source
from tests.fixtures.samples import lines, queries

TEXTS = queries(6000, 1)
# Only the last dates show that the day comes first.
ROWS = [(f"{1 + n // 450}/10/2024", f"u{n}", text) for n, text in enumerate(TEXTS)]
QUOTED = [
    f'{day},{user},"{text}\n{day},x,""y""\nz"'
    if random.Random(n).random() < 0.01
    else f'{day},{user},"{text}"'
    for n, (day, user, text) in enumerate(ROWS)
]


def to_parquet(rows):
    file = io.BytesIO()
    table = pa.table(list(zip(*rows, strict=True)), names=["date", "user", "query"])
    pq.write_table(table, file, row_group_size=500, compression="none", use_dictionary=False)
    return file.getvalue()


QUERY = {"column": "query"}
CUT = {
    "log.txt": ("\ufeff" + "\r\n".join([*TEXTS, "", "NULL"]), {}),
    "big5.txt": (lines(TEXTS).encode("big5hkscs", "replace"), {"encoding": "big5-hkscs"}),
    "log.tsv": (lines(["A title", "date\tuser\tquery", *map("\t".join, ROWS), "ragged"]), QUERY),
    "bare.tsv": (lines(map("\t".join, ROWS)), {"column": 3, "user_column": 2}),
    "log.csv": (lines(["date,user,query", *QUOTED]), QUERY),
    "log.parquet": (to_parquet(ROWS), QUERY),
}
WHOLE = {
    "log.txt.gz": (gzip.compress(lines(TEXTS).encode(), 0), {}),
    "utf16.txt": (lines(TEXTS).encode("utf-16"), {}),
    "counts.tsv": (lines([*(f"{t}\t1" for t in TEXTS), "Total\t6000"]), {"count_column": 2}),
}


def parse(stages, made):
    source = made.sources["log"]
    parts = parse_source(stages, "log", source, list_source_files(source)).parts
    rows = stages.engine.read(parts, PARSED).collect()
    keys = ["role", "text", "user", "day"]
    summed = rows.group_by(keys).aggregate([("count", "sum"), ("records", "sum")])
    return len(parts), summed.sort_by([(key, "ascending") for key in keys])


def use_small_pieces(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 24_000)
    monkeypatch.setattr(pieces, "OPENING_BYTES", 12_000)


@pytest.mark.parametrize("name", [*CUT, *WHOLE])
def test_pieces_give_the_whole_files_records(stages, recipe, monkeypatch, name):
    content, options = (CUT | WHOLE)[name]
    made = recipe({name: content}, sources={"log": {"path": name, **options}})
    _, whole = parse(stages, made)
    use_small_pieces(monkeypatch)
    count, joined = parse(stages, made)
    assert (count > 2) == (name in CUT)
    assert joined == whole


@pytest.mark.parametrize(("name", "line"), [("log.tsv", 5002), ("log.parquet", 5001)])
def test_an_error_in_a_piece_names_the_files_own_line(stages, recipe, monkeypatch, name, line):
    rows = [("2024-10-01" if n != 5000 else "soon", "u", text) for n, text in enumerate(TEXTS)]
    table = lines(["date\tuser\tquery", *map("\t".join, rows)])
    source = {"path": name, "date_column": "date", **QUERY}
    made = recipe({"log.tsv": table, "log.parquet": to_parquet(rows)}, sources={"log": source})
    use_small_pieces(monkeypatch)
    with pytest.raises(InputError, match=f"{name}, line {line}: .*soon"):
        parse_source(stages, "log", made.sources["log"], [SourceFile(*made.sources["log"].path, 0)])


def test_files_are_packed_into_even_tasks():
    assert list(map(len, pack_files(range(64), [1 << 20] * 64, 8))) == [8] * 8
    assert len(pack_files(range(20), [100] * 20, 8)) == 1
    sizes = random.Random(0).choices(range(MAX_TASK_BYTES // 4), k=1000)
    packs = pack_files(sizes, sizes, 8)
    assert [size for pack in packs for size in pack] == sizes
    assert max(map(sum, packs)) < 1.25 * MAX_TASK_BYTES
