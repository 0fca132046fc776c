"""Where compiled grammars, finished stages and speech features are kept between runs."""

import os
import shutil
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

KEPT_SECONDS = 14 * 86_400


def open_cache_folder(name: str) -> Path:
    """Return a folder in the cache, which only this user can read, as stages hold raw queries.

    The cache is $LMFORGE_CACHE, or else the user's cache folder. Where that cannot be written to,
    as in a container with a read-only home, it is a private folder among the temporary files.

    Raises:
        OSError: If there is nowhere to make the folder.
    """
    chosen = os.environ.get("LMFORGE_CACHE")
    if chosen:
        return _make_folder(Path(chosen).absolute(), name)
    with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home at all
        folder = _make_folder(user_cache_path("lmforge"), name)
        if os.access(folder, os.W_OK):
            return folder
    return _make_folder(_make_temporary_root(), name)


def open_expiring_folder(name: str) -> Path:
    """Return a folder in the cache, cleared of the entries that have not been touched lately."""
    folder = open_cache_folder(name)
    for entry in folder.iterdir():
        with suppress(FileNotFoundError):  # another run has just renamed or removed it
            if time.time() - entry.stat().st_mtime <= KEPT_SECONDS:
                continue
            if entry.is_dir():
                shutil.rmtree(entry)
            else:
                entry.unlink()
    return folder


def _make_folder(root: Path, name: str) -> Path:
    root.mkdir(parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name


def _make_temporary_root() -> Path:
    root = Path(tempfile.gettempdir(), f"lmforge-cache-{os.getuid()}")
    root.mkdir(mode=0o700, exist_ok=True)
    # Anyone could have made this name first, and compiled kernels are loaded from it.
    status = root.lstat()
    is_private = status.st_uid == os.getuid() and not status.st_mode & 0o077
    if not (stat.S_ISDIR(status.st_mode) and is_private):
        raise PermissionError(f"{root} is not private; set LMFORGE_CACHE to a folder of your own")
    return root
