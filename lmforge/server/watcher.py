"""Keep the newest sound version of a build folder in memory."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from lmforge.server.served_build import ServedBuild

POLL_SECONDS = 1.0

logger = logging.getLogger(__name__)

_Signature = frozenset[tuple[str, int, int, int]]


class BuildWatcher:
    """Loads a build, and loads it again in the background when its folder changes.

    Attributes:
        current: The build to use. A request that holds an older one finishes with that.
    """

    def __init__(self, folder: Path, load: Callable[[Path], ServedBuild]) -> None:
        self._folder = folder
        self._load = load
        self._tried = _compute_signature(folder)
        self.current = load(folder)

    @contextmanager
    def watch(self) -> Iterator[None]:
        """Follow the folder for the length of the block."""
        stop = Event()
        Thread(target=self._poll, args=[stop], daemon=True).start()
        try:
            yield
        finally:
            stop.set()

    def _poll(self, stop: Event) -> None:
        previous = self._tried
        while not stop.wait(POLL_SECONDS):
            signature = _compute_signature(self._folder)
            is_settled = signature == previous  # or it is still being copied
            if is_settled and signature != self._tried:
                self._tried = signature
                self._reload()
            previous = signature

    def _reload(self) -> None:
        try:
            self.current = self._load(self._folder)
        except Exception as error:  # whatever is wrong with the new build, the old one works
            logger.warning(f"still serving the earlier build: {error}")
        else:
            logger.info(f"{self._folder} changed, and is now served")


def _compute_signature(folder: Path) -> _Signature:
    """Return what identifies each file of a build, but for the graphs, which loading may add."""
    files = set()
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != "graphs"]
        for name in names:
            with suppress(OSError):
                status = Path(parent, name).stat()
                files.add((name, status.st_ino, status.st_size, status.st_mtime_ns))
    return frozenset(files)
