"""Digests of code, and the manifests that show whether stored files are as they were written.

A manifest maps each part's path, relative to its folder, to the SHA-256 of its bytes. It holds no
times, so it survives a copy. Builds and their graphs have one.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from lmforge.core.cache import open_cache_folder, open_expiring_folder
from lmforge.core.threads import map_in_parallel

PARTS_FILE = "_parts.json"  # readers of Parquet skip names that start with an underscore
MIN_REMEMBERED_BYTES = 1 << 20  # a smaller file is quicker to read than to look up


def digest_code(path: Path) -> str:
    """Return a digest of a module, or of the code and tables in a package and its subfolders."""
    files = [path] if path.is_file() else list_files(path)
    digest = hashlib.sha256()
    for file in files:
        digest.update(file.relative_to(path).as_posix().encode())
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def digest_file(path: Path) -> str:
    """Return a file's SHA-256.

    A large file is read once on each machine. Its digest is then kept in the user's cache, under
    the file's inode, size and times, so any write to the file makes it be read again.
    """
    status = path.stat()
    if status.st_size < MIN_REMEMBERED_BYTES:
        return _read_digest(path)
    try:
        folder = open_cache_folder("digests")
    except OSError:
        return _read_digest(path)
    place = f"{status.st_dev}-{status.st_ino}"
    state = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
    record = folder / f"{place}-{state}"
    with suppress(OSError, ValueError):
        return str(json.loads(record.read_bytes()))
    digest = _read_digest(path)
    with suppress(OSError):
        record.write_text(json.dumps(digest), encoding="ascii")  # a partial write will not parse
    return digest


def is_part(name: str) -> bool:
    """Return False for hidden files and markers such as _SUCCESS, which no manifest lists."""
    return not name.startswith((".", "_"))


def digest_parts(folder: Path) -> dict[str, str]:
    """Return the manifest of a folder as it is now."""
    files = [file for file in list_files(folder) if is_part(file.name)]
    names = [file.relative_to(folder).as_posix() for file in files]
    return dict(zip(names, map_in_parallel(digest_file, files), strict=True))


def find_changed(folder: Path, manifest: Mapping[str, str], names: Iterable[str]) -> list[str]:
    """Return those of the named parts that are missing, or that differ from the manifest."""
    return [
        name
        for name in names
        if not (folder / name).is_file() or digest_file(folder / name) != manifest[name]
    ]


def write_manifest(folder: Path) -> None:
    """Record a finished folder's parts, in a file beside them."""
    (folder / PARTS_FILE).write_text(json.dumps(digest_parts(folder), indent=1), encoding="ascii")
    # New parts are what adds to the remembered digests, so the old ones are cleared here.
    with suppress(OSError):
        open_expiring_folder("digests")


def is_intact(folder: Path, *, allow_extra: bool = False) -> bool:
    """Return True if the folder has a manifest, and holds the very parts that it lists.

    Args:
        folder: A folder that was given to `write_manifest`. It need not exist.
        allow_extra: Whether it may hold other files too.
    """
    try:
        manifest = dict(json.loads((folder / PARTS_FILE).read_bytes()))
        if allow_extra:
            return not find_changed(folder, manifest, manifest)
        return manifest == digest_parts(folder)
    except (OSError, ValueError, TypeError):
        return False


def _read_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_files(folder: Path) -> list[Path]:
    """Return the files at any depth, sorted, without hidden ones and Python's caches."""
    files: list[Path] = []
    # In a checkout, grammars/ and rules/ are links, which Path.rglob would not follow.
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__" and name[0] != "."]
        files += (Path(parent, name) for name in names if name[0] != ".")
    return sorted(files)
