"""Stages as Parquet on any of Arrow's file systems, committed by a manifest and never renamed.

    NAME-DIGEST/_parts.json         the manifest, which is written last
    NAME-DIGEST/ATTEMPT/*.parquet   the parts

Each attempt at a stage has a folder of its own, and each part a random name. So no two writers
share a file, be they a task and its retry or two builds, and what no manifest lists is never read.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from lmforge.core.digests import PARTS_FILE, digest_file
from lmforge.engine.base import BATCH_ROWS, Part, map_each
from lmforge.engine.ops import split_batches
from lmforge.io.files import is_uri, open_file_system

PARTS = pa.schema({"name": pa.string(), "size": pa.int64(), "sha256": pa.string()})
MAX_PART_BYTES = 32 << 20  # a part is cut once it has this many, and is then one task's input
_MAX_ROW_GROUP_BYTES = 16 << 20
_PARQUET_OPTIONS = {"compression": "lz4", "use_dictionary": ["role"], "write_statistics": False}


class StoredStage(NamedTuple):
    """A committed stage: the path or URI of the folder that holds its parts, and those parts."""

    location: str
    parts: list[Part]


def begin_attempt(stage: str, private: bool) -> str:
    """Return a new folder for the parts of a stage.

    Args:
        stage: The stage's path or URI.
        private: Whether only this user may enter it, where it is a path.
    """
    attempt = f"{stage}/{uuid.uuid4().hex[:12]}"
    if private and not is_uri(stage):
        Path(stage).mkdir(mode=0o700, parents=True, exist_ok=True)
    system, path = open_file_system(attempt)
    system.create_dir(path)
    return attempt


def write_parts(attempt: str, schema: pa.Schema, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Write one task's rows in an attempt's folder, and yield a PARTS row for each new file."""
    system, folder = open_file_system(attempt)
    row_groups = _join_batches(batches)
    for first in row_groups:
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, schema, **_PARQUET_OPTIONS) as writer:
            for rows in chain([first], row_groups):
                writer.write_table(rows, len(rows))
                if sink.tell() >= MAX_PART_BYTES:
                    break
        content = sink.getvalue()
        name = f"part-{uuid.uuid4().hex}.parquet"
        with system.open_output_stream(f"{folder}/{name}") as file:
            file.write(content)
        digest = hashlib.sha256(content).hexdigest()
        yield pa.table([[name], [content.size], [digest]], schema=PARTS)


def _join_batches(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the rows again with small batches joined, since later steps pay for each batch."""
    waiting: list[pa.Table] = []
    rows = 0
    size = 0
    for batch in map_each(split_batches, batches):
        if waiting and (rows + len(batch) > BATCH_ROWS or size >= _MAX_ROW_GROUP_BYTES):
            yield pa.concat_tables(waiting)
            waiting = []
            rows = 0
            size = 0
        waiting.append(batch)
        rows += len(batch)
        size += batch.nbytes
    if waiting:
        yield pa.concat_tables(waiting)


def commit(attempt: str, written: Iterable[pa.Table]) -> StoredStage:
    """Make an attempt the stage, given the PARTS rows of the tasks that succeeded."""
    from pyarrow.fs import FileSelector

    system, folder = open_file_system(attempt)
    parts = [row for rows in written for row in rows.to_pylist()]
    listed = {part["name"] for part in parts}
    # Other programs read the whole folder, so what failed tasks left must go.
    for file in system.get_file_info(FileSelector(folder, allow_not_found=True)):
        if file.base_name not in listed:
            system.delete_file(file.path)
    stage, _, name = attempt.rpartition("/")
    write_json(f"{stage}/{PARTS_FILE}", {"attempt": name, "parts": parts})
    return StoredStage(attempt, [Part(f"{attempt}/{p['name']}", p["size"]) for p in parts])


def open_stage(stage: str) -> StoredStage | None:
    """Return the stage at a path or URI, or None if it is not committed or a part has changed.

    At a URI only sizes are compared. Such file systems keep checksums of their own, and a driver
    could not read a cluster's whole output.
    """
    try:
        manifest = json.loads(read_bytes(f"{stage}/{PARTS_FILE}"))
        attempt = f"{stage}/{manifest['attempt']}"
        sizes = {name: file.size for name, file in list_folder(attempt).items()}
        parts = []
        for listed in manifest["parts"]:
            part = Part(f"{attempt}/{listed['name']}", listed["size"])
            if sizes[listed["name"]] != part.size:
                return None
            if not is_uri(stage) and digest_file(Path(part.location)) != listed["sha256"]:
                return None
            parts.append(part)
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None
    return StoredStage(attempt, parts)


def read_parts(parts: Iterable[Part], schema: pa.Schema) -> Iterator[pa.Table]:
    """Yield the rows of some parts in batches, with only the schema's columns."""
    return _join_batches(rows for part in parts for rows in _read_row_groups(part, schema))


def _read_row_groups(part: Part, schema: pa.Schema) -> Iterator[pa.Table]:
    system, path = open_file_system(part.location)
    with system.open_input_file(path) as source:
        file = pq.ParquetFile(source)
        for group in range(file.num_row_groups):
            yield file.read_row_group(group, schema.names, use_threads=False).cast(schema)


def read_bytes(location: str) -> bytes:
    """Return all of a small file."""
    system, path = open_file_system(location)
    with system.open_input_stream(path) as file:
        return bytes(file.read())


def write_json(location: str, value: object) -> None:
    """Write a small JSON file. One that is cut short does not parse, and so counts as missing."""
    system, path = open_file_system(location)
    with system.open_output_stream(path) as file:
        file.write(json.dumps(value, indent=1).encode())


def list_folder(location: str) -> "dict[str, pa.fs.FileInfo]":
    """Return what a folder holds, by name. A missing folder holds nothing."""
    from pyarrow.fs import FileSelector

    system, path = open_file_system(location)
    entries = system.get_file_info(FileSelector(path, allow_not_found=True))
    return {entry.base_name: entry for entry in entries}


def delete_entries(folder: str, names: Sequence[str]) -> None:
    """Delete those of the named files and folders that a folder holds."""
    system, _ = open_file_system(folder)
    entries = list_folder(folder)
    for name in entries.keys() & names:
        delete = system.delete_file if entries[name].is_file else system.delete_dir
        with suppress(FileNotFoundError):  # another build has just done so
            delete(entries[name].path)
