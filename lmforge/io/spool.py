"""Keep one run's intermediate values on disk, so that they need not fit in memory together."""

import pickle
import shutil
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from pathlib import Path
from threading import Lock
from typing import Any, Self

from lmforge.core.cache import open_expiring_folder


class Spool:
    """Lists of values by key, in a private scratch folder that is removed on leaving `with`.

    Threads may add at once. A list is read only when nothing more is being added to it.
    """

    def __init__(self) -> None:
        self._folder: Path | None = None  # made on first use
        self._files: dict[Hashable, tuple[Path, Lock]] = {}
        self._lock = Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)

    def add(self, key: Hashable, value: object) -> None:
        """Append a value to the key's list."""
        with self._lock:
            if not self._folder:
                self._folder = Path(tempfile.mkdtemp(dir=open_expiring_folder("scratch")))
            if key not in self._files:
                self._files[key] = self._folder / str(len(self._files)), Lock()
            path, lock = self._files[key]
        with lock, path.open("ab") as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)

    def extend(self, key: Hashable, values: Iterable[object]) -> None:
        """Append each value to the key's list."""
        for value in values:
            self.add(key, value)

    def read(self, key: Hashable) -> Iterator[Any]:
        """Yield the key's values, in the order in which they were added."""
        if key in self._files:
            with self._files[key][0].open("rb") as file:
                while file.peek(1):
                    yield pickle.load(file)

    def take(self, key: Hashable) -> Iterator[Any]:
        """Yield the key's values for the last time, and then free their space."""
        yield from self.read(key)
        if key in self._files:
            self._files[key][0].unlink()
