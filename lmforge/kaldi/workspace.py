"""The finished steps of training, which are kept in the user's cache so that a run can resume."""

import hashlib
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from lmforge.core.cache import open_expiring_folder
from lmforge.core.digests import PARTS_FILE, digest_code, is_intact, write_manifest
from lmforge.core.progress import Progress, silent
from lmforge.core.threads import THREADS
from lmforge.io.atomic import atomic_directory
from lmforge.kaldi.commands import Runner

_TRAINING_MODULES = "archives corpus features lang likelihood mmi train vtln"


@dataclass(frozen=True)
class Workspace:
    """A folder with a subfolder for each step, named by a digest of all that it was made from."""

    jobs: int = THREADS
    progress: Progress = silent
    root: Path = field(default_factory=lambda: open_expiring_folder("gmm"))

    def run_step(self, description: str, make: Callable[[Runner], None], *sources: object) -> Path:
        """Run a step unless it is done already, and return its path from any other step's folder.

        Args:
            description: What it does, for progress.
            make: Fills the runner's folder. What it puts in the subfolder `tmp` is not kept.
            sources: All else that decides the result, with a `repr` that tells it.
        """
        key = repr((_digest_training_code(), self.jobs, description, sources))
        place = self.root / hashlib.sha256(key.encode()).hexdigest()[:24]
        if is_intact(place):
            os.utime(place)
        else:
            shutil.rmtree(place, ignore_errors=True)
            with (
                self.progress(description),
                atomic_directory(place, PARTS_FILE, is_part=True) as new,
            ):
                (new / "tmp").mkdir()
                make(Runner(new, self.jobs))
                shutil.rmtree(new / "tmp")
                write_manifest(new)
        return Path("..", place.name)

    def locate(self, path: Path | str) -> Path:
        """Return the whole path of a file that is named from a step's folder."""
        return self.root / Path(path).relative_to("..")


@cache
def _digest_training_code() -> list[str]:
    folder = Path(__file__).parent
    return [digest_code(folder / f"{name}.py") for name in _TRAINING_MODULES.split()]
