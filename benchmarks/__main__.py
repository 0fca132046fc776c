"""Run benchmarks, and put each one's table between its marks in docs/benchmarks.md."""

import argparse
import os
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Bench
from tools.doc_tables import ROOT, TABLE, update_doc_table

PAGE = ROOT / "docs/benchmarks.md"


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
            rows = import_module(f"benchmarks.{name}").run(bench)
            update_doc_table(name, ("job", "lmforge", "beside", "ratio"), rows, PAGE)


main()
