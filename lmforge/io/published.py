"""Folders at a URI, which are replaced as a whole although a store has no rename.

    URI/_current.json   names the current version, with each file's SHA-256; it is written last
    URI/VERSION/...     the folder's files, which never change

So a writer that is killed leaves the earlier version current, and a reader never mixes two.
"""

import hashlib
import json
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from lmforge.core.cache import open_expiring_folder
from lmforge.core.digests import digest_file
from lmforge.core.errors import ArtifactError, UserError, option
from lmforge.core.locations import Location, format_location, is_uri
from lmforge.core.threads import map_in_parallel
from lmforge.io.stores import (
    check_bucket,
    delete_entries,
    explain_store_errors,
    list_folder,
    make_folder,
    open_file_system,
    open_output,
    read_bytes,
    write_json,
)

CURRENT = "_current.json"
_VERSION = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{8}")
_MAX_UPLOAD_TIME = timedelta(days=1)  # an older version that is not current was abandoned
_BLOCK = 8 << 20


class Published(NamedTuple):
    """A version of the folder at a URI, and the SHA-256 of each of its files."""

    uri: str
    version: str
    sha256: dict[str, str]

    def fetch(self) -> Path:
        """Return a copy in the user's cache. It is downloaded once.

        Raises:
            ArtifactError: A file is missing or has changed.
        """
        cache = open_expiring_folder("fetched")
        copy = cache / hashlib.sha256(f"{self.uri}/{self.version}".encode()).hexdigest()[:20]
        if not copy.exists():
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                partial = Path(scratch, "folder")
                self.download(partial)
                with suppress(OSError):  # another process has just fetched it
                    partial.rename(copy)
        return copy

    def download(self, folder: Path) -> None:
        """Copy the files into a local folder."""

        def copy(name: str) -> None:
            location = f"{self.uri}/{self.version}/{name}"
            system, path = open_file_system(location)
            target = folder / name
            target.parent.mkdir(parents=True, exist_ok=True)
            with (
                explain_store_errors(location),
                suppress(FileNotFoundError),
                system.open_input_file(path) as source,
                target.open("wb") as file,
            ):
                shutil.copyfileobj(source, file, _BLOCK)
            if not target.exists() or digest_file(target) != self.sha256[name]:
                problem = "this is missing or damaged; unless it was just replaced, build it again"
                raise ArtifactError(problem, location)

        map_in_parallel(copy, self.sha256)


def find_published(location: Location) -> Published | None:
    """Return the current version of the folder at a URI, or None if it has none."""
    uri = format_location(location).rstrip("/")
    check_bucket(uri)
    try:
        current = json.loads(read_bytes(f"{uri}/{CURRENT}"))
        found = Published(uri, current["version"], dict(current["sha256"]))
        stays_inside = not any(Path(n).is_absolute() or ".." in Path(n).parts for n in found.sha256)
        return found if stays_inside and _VERSION.fullmatch(found.version) else None
    except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError):
        return None


def fetch_if_published(location: Location) -> Location:
    """Return a local copy of the folder at a URI. Any other location is returned as it is."""
    found = find_published(location) if is_uri(location) else None
    return found.fetch() if found else location


def publish(folder: Path, location: Location) -> Published:
    """Make a local folder the current version at a URI, and delete the one that it replaces."""
    uri = format_location(location).rstrip("/")
    version = f"{_format_time(datetime.now(UTC))}-{uuid.uuid4().hex[:8]}"

    def upload(name: str) -> str:
        make_folder(f"{uri}/{version}/{name}".rpartition("/")[0])
        with (folder / name).open("rb") as source, open_output(f"{uri}/{version}/{name}") as file:
            shutil.copyfileobj(source, file, _BLOCK)
        return digest_file(folder / name)

    names = sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())
    digests = dict(zip(names, map_in_parallel(upload, names), strict=True))
    earlier = find_published(uri)
    write_json(f"{uri}/{CURRENT}", {"version": version, "sha256": digests})
    oldest = _format_time(datetime.now(UTC) - _MAX_UPLOAD_TIME)
    stale = {name for name in list_folder(uri) if _VERSION.fullmatch(name) and name < oldest}
    delete_entries(uri, (stale | {earlier.version} if earlier else stale) - {version})
    return Published(uri, version, digests)


@contextmanager
def open_output_folder(output: Location) -> Iterator[Path]:
    """Yield a local path for an output folder. For a URI, that is a copy to publish on success.

    Raises:
        UserError: The URI cannot be written to, or holds something else.
    """
    if not is_uri(output):
        yield Path(output)
        return
    uri = format_location(output).rstrip("/")
    earlier = find_published(uri)
    if not earlier and any(n != CURRENT and not _VERSION.fullmatch(n) for n in list_folder(uri)):
        problem = "lmforge did not make this; give " + option("output") + " a new or empty folder"
        raise UserError(problem, uri)
    _check_writable(uri)
    with tempfile.TemporaryDirectory(dir=open_expiring_folder("scratch")) as scratch:
        folder = Path(scratch, "output")
        if earlier:
            try:
                earlier.download(folder)
            except ArtifactError:  # making it again is the remedy, so damage must not stop that
                shutil.rmtree(folder)
        yield folder
        publish(folder, uri)


def _check_writable(uri: str) -> None:
    """Fail now, and not after the long work, if the keys may only read."""
    name = f"{_format_time(datetime.now(UTC))}-{uuid.uuid4().hex[:8]}"
    make_folder(uri)
    write_json(f"{uri}/{name}", None)
    delete_entries(uri, [name])


def _format_time(time: datetime) -> str:
    return f"{time:%Y%m%dT%H%M%SZ}"
