"""Where compiled grammars, finished stages and speech features are kept between runs."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

KEPT_DAYS = 14


def cache_folder(name: str) -> Path:
    """A folder under $LMFORGE_CACHE or the user's cache. It is private: stages hold raw queries."""
    root = Path(os.environ.get("LMFORGE_CACHE") or user_cache_path("lmforge"))
    root.mkdir(parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name


def expiring_folder(name: str) -> Path:
    """The same, cleared of the entries that have not been touched lately."""
    for entry in (folder := cache_folder(name)).iterdir():
        with suppress(FileNotFoundError):  # another run has just renamed or removed it
            if time.time() - entry.stat().st_mtime > KEPT_DAYS * 86_400:
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    return folder
