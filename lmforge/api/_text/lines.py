"""What the text commands share: one line out for each record in."""

from collections.abc import Callable, Iterable, Iterator

from lmforge.core.batch import format_count
from lmforge.core.drops import Dropped, Drops
from lmforge.core.read_options import ReadOptions
from lmforge.io.files import Location
from lmforge.io.records import read_records


def iterate_records(
    paths: Iterable[Location] | None, options: ReadOptions, drops: Drops | None = None
) -> Iterator[tuple[str, int | None]]:
    """Each record's text, empty if it is unusable, and its fixed-point count if it has one."""
    counted = options.count_column is not None
    for chunk in read_records(paths, options):
        if drops is not None:
            drops.update(chunk.problems.values())
        pairs = zip(chunk.batch.lines(), chunk.batch.counts.tolist(), strict=True)
        for index, (text, count) in enumerate(pairs):
            yield "" if index in chunk.problems else text, count if counted else None


def rewrite_records(
    paths: Iterable[Location] | None,
    options: ReadOptions,
    function: Callable[[str], str | Dropped],
    drops: Drops | None = None,
) -> Iterator[str]:
    """Each record through the function: empty if dropped, then a tab and any count."""
    for text, count in iterate_records(paths, options, drops):
        result = function(text) if text else ""
        if isinstance(result, Dropped):
            if drops is not None:
                drops[result.reason] += 1
            result = ""
        yield result if count is None else f"{result}\t{format_count(count)}"
