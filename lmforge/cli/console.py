"""Print results to standard output, and progress and summaries to standard error."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TextIO

from rich.cells import cell_len

from lmforge.cli.flags import with_flags
from lmforge.core.drops import Drops, describe_drops

_MIN_SHOWN_SECONDS = 0.2


def print_lines(lines: Iterable[str]) -> None:
    sys.stdout.writelines(f"{line}\n" for line in lines)


def print_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False))


def print_nbest(key: str, hypotheses: Iterable[tuple[str, float, float]]) -> None:
    """Print a line for each hypothesis: `key-rank`, its text and its confidence."""
    ranked = enumerate(hypotheses, 1)
    print_lines(f"{key}-{rank}\t{text}\t{confidence:.4f}" for rank, (text, confidence, _) in ranked)


def format_number(value: float | None, digits: int = 1) -> str:
    """Return the number with thousands separators, or a dash for None."""
    return "-" if value is None else f"{value:,.{digits}f}"


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO | None = None
) -> None:
    """Print aligned columns, numbers to the right. Nothing is wrapped or cut, for pipes' sake."""
    table = [list(headers), *([str(cell) for cell in row] for row in rows)]
    columns = list(zip(*table, strict=True))
    widths = [max(map(cell_len, column)) for column in columns]
    numeric = [all(cell[:1] in "0123456789+-" for cell in column[1:]) for column in columns]
    for row in table:
        cells = []
        for cell, width, right in zip(row, widths, numeric, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if right else cell + padding)
        print("  ".join(cells).rstrip(), file=file)


def say(text: str) -> None:
    """Print a line to standard error, with flags for any options that it names."""
    print(with_flags(text), file=sys.stderr, flush=True)


@contextmanager
def step(description: str) -> Iterator[None]:
    """Show a spinner on a terminal while a step runs, and then its time if it took any."""
    from rich.console import Console
    from rich.text import Text

    start = time.perf_counter()
    spinning = sys.stderr.isatty()
    with Console(stderr=True).status(Text(description)) if spinning else nullcontext():
        yield
    seconds = time.perf_counter() - start
    if seconds > _MIN_SHOWN_SECONDS:
        say(f"{seconds:6.1f} s  {description}")


def report_drops(drops: Drops) -> None:
    if drops.total():
        say(f"dropped {drops.total():,}: {describe_drops(drops)}")
