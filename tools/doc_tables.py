"""What experiments and benchmarks share: the public data's files, and tables in the docs."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from lmforge.io.files import read_lines

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "docs/results.md"
TABLE = re.compile(r"<!-- ([\w-]+) -->\n.*?<!-- end -->", re.DOTALL)


def read_nonempty_lines(path: Path) -> list[str]:
    return [line for line in read_lines(path) if line]


def write_lines(path: Path, texts: Iterable[str]) -> None:
    """Write the lines, unless the file holds them already: its cached stages then stay valid."""
    content = "".join(f"{text}\n" for text in texts).encode()
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def update_doc_table(
    name: str, headers: Sequence[str], rows: Iterable[Sequence[object]], page: Path = RESULTS
) -> None:
    """Print a table, and put it between the marks of that name in the page."""
    cells = [headers, ["---"] * len(headers), *rows]
    table = "".join(f"| {' | '.join(map(str, row))} |\n" for row in cells)
    print(f"\n{name}\n{table}", flush=True)
    text = page.read_text(encoding="utf-8")
    [old] = (found[0] for found in TABLE.finditer(text) if found[1] == name)
    page.write_text(text.replace(old, f"<!-- {name} -->\n{table}<!-- end -->"), encoding="utf-8")
