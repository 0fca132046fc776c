"""Where compiled grammars and finished stages are kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """A folder under $LMFORGE_CACHE or the user's cache. It is private: stages hold raw queries."""
    root = Path(os.environ.get("LMFORGE_CACHE") or user_cache_path("lmforge"))
    root.mkdir(parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name
