"""What the text commands share: one line out for each record in."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import NamedTuple

from lmforge.api._text.function import BATCH_SIZE, TextFunction
from lmforge.core.batch import format_count
from lmforge.core.drops import Drops
from lmforge.core.errors import InputError
from lmforge.core.locations import is_uri
from lmforge.core.read_options import ReadOptions
from lmforge.io.files import Location, match_files
from lmforge.io.records import read_records

Paths = Iterable[Location] | Location | None


class TextRecord(NamedTuple):
    """A record's text, empty if it is unusable, and its fixed-point count if it has one."""

    text: str
    counted: int | None


@dataclass(frozen=True)
class TextBatch:
    """Records by column: their texts, and their counts if they have any."""

    texts: list[str]
    counts: list[int] | None

    def __iter__(self) -> Iterator[TextRecord]:
        return map(TextRecord, self.texts, self.counts or repeat(None))


def read_text_batches(
    paths: Paths, options: ReadOptions, drops: Drops | None, for_strings: str
) -> Iterator[TextBatch]:
    """Return an iterator over the files' records in batches, counting unusable ones in `drops`.

    Raises:
        InputError: At once, if a string names no file. It may have been meant as text, so the
            message names the function `for_strings`.
    """
    return _read_batches(list_locations(paths, for_strings), options, drops)


def list_locations(paths: Paths, for_strings: str) -> list[Location]:
    """Return the paths as a list, or refuse them as `read_text_batches` does."""
    locations = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    for location in locations:
        if isinstance(location, str) and not is_uri(location) and not match_files(location):
            remedy = f"check the path, or, if this is the text itself, call api.{for_strings}"
            raise InputError(f"there is no such file; {remedy}", location[:200])
    return locations


def read_text_records(
    paths: Paths, options: ReadOptions, drops: Drops | None, for_strings: str
) -> Iterator[TextRecord]:
    """Return an iterator over the files' records, which `read_text_batches` reads."""
    return chain.from_iterable(read_text_batches(paths, options, drops, for_strings))


def _read_batches(
    paths: list[Location], options: ReadOptions, drops: Drops | None
) -> Iterator[TextBatch]:
    has_counts = options.count_column is not None
    for chunk in read_records(paths, options):
        if drops is not None:
            drops.update(chunk.problems.values())
        texts = chunk.batch.lines()
        for index in chunk.problems:
            texts[index] = ""
        for start in range(0, len(texts), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            yield TextBatch(texts[rows], chunk.batch.counts[rows].tolist() if has_counts else None)


def rewrite_records(
    batches: Iterable[TextBatch], function: TextFunction, drops: Drops | None
) -> Iterator[str]:
    """Return a line for each record: its result, empty if it is dropped, and any tab and count."""

    def rewrite(batch: TextBatch) -> Iterable[str]:
        results = iter(function.map(filter(None, batch.texts), drops))
        lines = [text and (next(results) or "") for text in batch.texts]
        if batch.counts is None:
            return lines
        return map("{}\t{}".format, lines, map(format_count, batch.counts))

    return chain.from_iterable(map(rewrite, batches))
