"""Stages as Parquet on any of Arrow's file systems, committed by a manifest and never renamed.

    NAME-DIGEST/_parts.json         the manifest, which is written last
    NAME-DIGEST/ATTEMPT/*.parquet   the parts

Each attempt at a stage has a folder of its own, and each part a random name. So no two writers
share a file, be they a task and its retry or two builds, and what no manifest lists is never read.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from lmforge.core.digests import PARTS_FILE, digest_file
from lmforge.core.locations import is_uri
from lmforge.engine.base import MAX_TASK_BYTES, Part
from lmforge.engine.ops import join_batches
from lmforge.io.stores import (
    delete_entries,
    list_folder,
    make_folder,
    open_file_system,
    read_bytes,
    write_bytes,
    write_json,
)

PARTS = pa.schema(
    {"name": pa.string(), "size": pa.int64(), "sha256": pa.string(), "shard": pa.int32()}
)
_PARQUET_OPTIONS = {"compression": "lz4", "use_dictionary": ["role"], "write_statistics": False}


class StoredStage(NamedTuple):
    """A committed stage: the path or URI of the folder that holds its parts, and those parts."""

    location: str
    parts: list[Part]


def begin_folder(location: str, private: bool) -> str:
    """Make a folder, and return its URI or its absolute path.

    Args:
        location: A path or URI.
        private: Whether only this user may enter it, where it is a path.
    """
    if is_uri(location):
        make_folder(location)
        return location
    Path(location).mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
    return str(Path(location).absolute())


def begin_attempt(stage: str, private: bool) -> str:
    """Return a new folder for the parts of a stage. The arguments are as for `begin_folder`."""
    return begin_folder(f"{begin_folder(stage, private)}/{uuid.uuid4().hex[:12]}", private)


def write_parts(
    attempt: str, schema: pa.Schema, batches: Iterable[pa.Table], shard: int | None = None
) -> Iterator[pa.Table]:
    """Write one task's rows in an attempt's folder, and yield a PARTS row for each new file."""
    row_groups = join_batches(batches)
    for first in row_groups:
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(sink, schema, **_PARQUET_OPTIONS) as writer:
            for rows in chain([first], row_groups):
                writer.write_table(rows, len(rows))
                if sink.tell() >= MAX_TASK_BYTES:
                    break
        content = sink.getvalue()
        name = f"part-{uuid.uuid4().hex}.parquet"
        write_bytes(f"{attempt}/{name}", content)
        digest = hashlib.sha256(content).hexdigest()
        yield pa.table([[name], [content.size], [digest], [shard]], schema=PARTS)


def write_shards(
    attempt: str, schema: pa.Schema, batches: Iterable[pa.Table]
) -> Iterator[pa.Table]:
    """Write batches that each hold one shard, as `write_parts` does, in parts that do so too."""
    for shard, its_batches in groupby(batches, lambda rows: rows["shard"][0].as_py()):
        yield from write_parts(attempt, schema, its_batches, shard)


def commit(attempt: str, written: Iterable[pa.Table]) -> StoredStage:
    """Make an attempt the stage, given the PARTS rows of the tasks that succeeded."""
    parts = [row for rows in written for row in rows.to_pylist()]
    # Other programs read the whole folder, so what failed tasks left must go.
    delete_entries(attempt, list_folder(attempt).keys() - {part["name"] for part in parts})
    stage, _, name = attempt.rpartition("/")
    write_json(f"{stage}/{PARTS_FILE}", {"attempt": name, "parts": parts})
    return StoredStage(
        attempt, [Part(f"{attempt}/{p['name']}", p["size"], p["shard"]) for p in parts]
    )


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
            part = Part(f"{attempt}/{listed['name']}", listed["size"], listed.get("shard"))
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
    return join_batches(rows for part in parts for rows in _read_row_groups(part, schema))


def _read_row_groups(part: Part, schema: pa.Schema) -> Iterator[pa.Table]:
    system, path = open_file_system(part.location)
    with system.open_input_file(path) as source:
        file = pq.ParquetFile(source)
        for group in range(file.num_row_groups):
            yield file.read_row_group(group, schema.names, use_threads=False).cast(schema)
