"""Run benchmarks, and put each one's table between its marks in docs/benchmarks.md."""

import argparse
import os
import re
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Bench, Row

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
TABLE = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def markdown(rows: list[Row]) -> str:
    lines = [("job", "lmforge", "beside", "ratio"), ("---",) * 4, *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def record(name: str, rows: list[Row]) -> None:
    def replaced(table: re.Match[str]) -> str:
        return f"<!-- {name} -->\n{markdown(rows)}<!-- end -->" if table[1] == name else table[0]

    PAGE.write_text(TABLE.sub(replaced, PAGE.read_text(encoding="utf-8")), encoding="utf-8")


def main() -> None:
    names = TABLE.findall(PAGE.read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("peers", type=Path)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(names)}; by default all")
    given = parser.parse_args()
    if unknown := set(given.only).difference(names):
        parser.error(f"there is no benchmark {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as work:
        os.environ["LMFORGE_DATA"] = str(given.data.resolve())
        os.environ["LMFORGE_CACHE"] = f"{work}/cache"  # so that no stage is found already done
        bench = Bench(given.data.resolve(), given.peers.resolve(), Path(work))
        for name in given.only or names:
            rows = []
            for row in import_module(f"benchmarks.{name}").run(bench):
                print(*row, sep=" | ", flush=True)
                rows.append(row)
            record(name, rows)


main()
