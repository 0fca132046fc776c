"""How well spoken form comes back as it was typed, for docs/written.md.

Usage: python -m experiments.written_form DATA
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

from experiments.text_accuracy import format_percent, read_column
from lmforge import api
from lmforge.core.han import HAN
from tools.doc_tables import ROOT, update_doc_table, write_lines

WORK = ROOT / "build/written-form"
NUMERALS = "一二三四五六七八九十"


def strip_marks(text: str | None) -> str:
    return "".join(filter(str.isalnum, text or "")).lower()


def measure(data: Path) -> Iterator[tuple[str, ...]]:
    write_lines(WORK / "log.txt", read_column(data / "queries/hk_trends_train.tsv"))
    write_lines(WORK / "log.toml", ["[sources.log]", 'path = "log.txt"', "public = true"])
    api.build(WORK / "log.toml", WORK / "log")
    writers = api.TextDenormalizer(), api.TextDenormalizer(build=WORK / "log")
    convert = api.TextNormalizer(script_only=True)

    def score(what: str, typed: list[str]) -> tuple[str, ...]:
        spoken = api.TextNormalizer().map(typed)
        rates = []
        for writer in writers:
            pairs = zip(typed, writer.map(spoken), strict=True)
            same = sum(strip_marks(before) == strip_marks(after) for before, after in pairs)
            rates.append(format_percent(same, len(typed)))
        return f"{len(typed):,} {what}", *rates

    for kind, name in (("logged", "train.tsv"), ("later", "test.txt")):
        distinct = sorted(set(read_column(data / f"queries/hk_trends_{name}")))
        queries = list(filter(None, convert.map(distinct)))
        yield score(f"{kind} queries with digits", [q for q in queries if re.search(r"\d", q)])

    lists = [data / "gold/hk_streets.tsv", *(data / "names").iterdir()]
    cells = (cell for path in lists for cell in read_column(path))
    runs = sorted({run for cell in cells for run in re.findall(f"[{HAN}]{{3,}}", cell)})
    names = [
        name
        for name in filter(None, convert.map(runs))
        if re.search(f"[{NUMERALS}百千萬]", name)
        and not re.search(f"[{NUMERALS}][期號座巷里街]", name)
    ]
    yield score("place names with a numeral that numbers no phase, block or street", names)


def main(folder: str) -> None:
    header = ["come back the same", "grammar alone", "with the build"]
    rows = list(measure(Path(folder).resolve()))
    update_doc_table("written-form", header, rows, ROOT / "docs/written.md")


if __name__ == "__main__":
    main(*sys.argv[1:])
