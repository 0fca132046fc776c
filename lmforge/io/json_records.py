"""Read the records of JSON Lines, of a JSON array, or of an array inside a JSON object."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import ijson

from lmforge.core.errors import InputError
from lmforge.io.fields import format_cell
from lmforge.io.files import split_lines
from lmforge.io.rows import Columns, to_blocks

BARE_STRING = "text"  # the field of a record that is only a string
MAX_DEPTH = 20  # of the fields that can be named

_OPENING = re.compile(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*"[^"]*"\s*,')
_HUGE_NUMBER = re.compile(rb"([0-9]{1000})[0-9]+")

FieldPath = tuple[str, ...]
Select = Callable[[Sequence[int]], Iterator[Columns]]


def is_json(lines: Sequence[str]) -> bool:
    """Return whether a file's first lines are JSON, and not text that has some brackets."""
    if 2 * sum(isinstance(_parse_line(line), dict) for line in lines) > len(lines):
        return True
    text = "\n".join(lines)
    if not _OPENING.match(text):
        return False
    try:
        ijson.parse_coro(ijson.sendable_list(), multiple_values=True).send(_encode(text))
    except ijson.JSONError:
        return False
    return True


def open_json(
    name: str, head: Sequence[str], pieces: Iterator[str], sample: int | None
) -> tuple[list[str], Select]:
    """Return the names of the first records' fields, and a function that yields some of them.

    Args:
        name: The file's name, for messages.
        head: Its first lines.
        pieces: All of its text.
        sample: How many records tell the fields, or None for all.

    Raises:
        UserError: The file is not JSON, or its records are neither objects nor strings.
    """
    lines = [line for line in head if line.strip()]
    if not lines:
        return [], lambda _: iter(())
    records: Iterator[tuple[int, object]]
    if _is_json_lines(lines):
        numbered = enumerate(split_lines(pieces), 1)
        records = ((number, _parse_line(line)) for number, line in numbered if line.strip())
    else:
        records = enumerate(_parse_document(name, _find_records("\n".join(lines)), pieces), 1)
    records = ((n, {BARE_STRING: r} if isinstance(r, str) else r) for n, r in records)
    first = list(islice(records, sample))
    paths = list(dict.fromkeys(path for _, record in first for path in _list_paths(record)))
    if first and not paths:
        raise InputError("its records are not JSON objects or strings", name, first[0][0])

    def select(indices: Sequence[int]) -> Iterator[Columns]:
        wanted = [paths[index] for index in indices]
        numbered = chain(first, records)
        for rows in to_blocks((n, [_get_cell(r, path) for path in wanted]) for n, r in numbered):
            yield Columns(rows.lines, [rows.get_column(index) for index in range(len(wanted))])

    return [format_cell(".".join(path)) or "" for path in paths], select


def _is_json_lines(lines: Sequence[str]) -> bool:
    """Return whether each line is a record of its own, and not a part of one document."""
    has_record = any(_parse_line(line) is not None for line in lines if not line[0].isspace())
    return len(lines) > 1 and has_record and not lines[0].rstrip().endswith(("[", "{", "},", '",'))


def _parse_line(line: str) -> object:
    try:
        return json.loads(line.lstrip("\ufeff"), strict=False)
    except (ValueError, RecursionError):
        return None


def _encode(text: str) -> bytes:
    """Return text as ijson takes it. It crashes on more digits than Python's `int` allows."""
    return _HUGE_NUMBER.sub(rb"\1", text.encode())


def _find_records(start: str) -> str:
    """Return ijson's prefix for the records: the top array, an array inside one object, or ""."""
    events = ijson.sendable_list()
    with suppress(ijson.JSONError):
        ijson.parse_coro(events, multiple_values=True).send(_encode(start))
    if events and events[0][1] == "start_array":
        return "item"
    objects = [prefix for prefix, event, _ in events if event == "start_map"]
    listed = [prefix for prefix in objects if prefix.endswith(".item")]
    if objects.count("") > 1 or not listed:
        return ""
    # An export may list its columns or links before its rows, which are the longest such array.
    arrays = [prefix for prefix in listed if prefix.count(".item") == 1]
    return str(max(dict.fromkeys(arrays or listed), key=arrays.count))


def _parse_document(name: str, prefix: str, pieces: Iterator[str]) -> Iterator[object]:
    records = ijson.sendable_list()
    parser = ijson.items_coro(records, prefix, multiple_values=True)
    try:
        for piece in filter(None, pieces):
            parser.send(_encode(piece))
            yield from records
            records.clear()
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        cause = re.split(r"\n|\\n", str(error))[0].removeprefix("b'")[:80]
        raise InputError(f"this is not whole JSON ({cause}); export it again", name) from None
    yield from records


def _list_paths(record: object, above: FieldPath = ()) -> Iterator[FieldPath]:
    if isinstance(record, dict) and len(above) < MAX_DEPTH:
        for key, value in record.items():
            yield from _list_paths(value, (*above, key))
    elif above:
        yield above


def _get_cell(record: object, path: FieldPath) -> str | None:
    for key in path:
        if not isinstance(record, dict) or key not in record:
            return None
        record = record[key]
    return format_cell(record)
