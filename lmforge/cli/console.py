"""Print results to standard output, and progress and summaries to standard error."""

import json
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TextIO

from rich.cells import cell_len

from lmforge.cli.flags import with_flags
from lmforge.core.drops import Drops, describe_drops
from lmforge.core.progress import watch_position

_MIN_SHOWN_SECONDS = 0.2
# A running step's lines in a log file come after this pause, which doubles up to the longest.
FIRST_LOG_SECONDS = 10.0
_MAX_LOG_SECONDS = 60.0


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
    """Show how far a step has come while it runs, and then its time if it took any.

    A terminal gets a spinner. A log file gets a line now and then.
    """
    start = time.perf_counter()

    def describe(progress: str = "") -> str:
        return f"{time.perf_counter() - start:6.1f} s  {description}{progress}"

    show = _spin if sys.stderr.isatty() else _log_now_and_then
    with watch_position() as position, show(lambda: describe(f"... {position}".rstrip())):
        yield
    if time.perf_counter() - start > _MIN_SHOWN_SECONDS:
        say(describe())


def _spin(describe: Callable[[], str]) -> AbstractContextManager[object]:
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")

    def render() -> Spinner:
        spinner.update(text=Text(describe()))
        return spinner

    return Live(console=Console(stderr=True), transient=True, get_renderable=render)


@contextmanager
def _log_now_and_then(describe: Callable[[], str]) -> Iterator[None]:
    finished = threading.Event()

    def log() -> None:
        pause = FIRST_LOG_SECONDS
        while not finished.wait(pause):
            say(describe())
            pause = min(2 * pause, _MAX_LOG_SECONDS)

    thread = threading.Thread(target=log, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def report_drops(drops: Drops) -> None:
    if drops.total():
        say(f"dropped {drops.total():,}: {describe_drops(drops)}")
