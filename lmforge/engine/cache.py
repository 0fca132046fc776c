"""The stage cache: finished stages as Parquet, keyed by a digest of their code and inputs."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, TypeVar, cast

import pyarrow as pa

from lmforge.core.cache import open_expiring_folder
from lmforge.core.digests import digest_code
from lmforge.core.errors import ArtifactError
from lmforge.core.progress import Progress, silent
from lmforge.engine.base import Dataset, Engine
from lmforge.engine.ops import make_table
from lmforge.io.files import is_uri, open_file_system

T = TypeVar("T")

_JSON = pa.schema({"json": pa.string()})
ALWAYS_DIGESTED = ("core", "engine", "pipeline", "recipe")
LIBRARIES = (
    *("numpy", "opencc", "pocketsphinx", "pyarrow", "pycantonese", "pynini", "regex"),
    *("sentencepiece", "tldextract"),
)


class CachedDataset(NamedTuple):
    """A finished stage: its key, the folder or URI that holds it, and its rows."""

    key: str
    location: str
    data: Dataset


@dataclass(frozen=True)
class StageCache:
    """An engine, the folder in which its work is kept, and the seconds that each step has taken."""

    engine: Engine
    folder: str
    shown: Progress = silent
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def driver_folder(self) -> Path:
        """The local folder for results that only the driver writes and reads."""
        return Path(open_default_folder() if is_uri(self.folder) else self.folder)

    @contextmanager
    def progress(self, description: str) -> Iterator[None]:
        """Show a step while it runs, and record its seconds."""
        start = time.perf_counter()
        with self.shown(description):
            yield
        self.seconds[description] = round(time.perf_counter() - start, 2)

    def run(
        self, name: str, description: str, key: str, schema: pa.Schema, make: Callable[[], Dataset]
    ) -> CachedDataset:
        """Return the stage with this key, computing it only if no earlier run left it whole.

        Args:
            name: The start of its folder's name.
            description: What to show meanwhile, or "" for nothing.
            key: From `make_stage_key`.
            schema: That of its rows.
            make: Returns the dataset to save.

        Raises:
            ArtifactError: Something else changed the folder while it was written.
        """
        location = f"{self.folder.rstrip('/')}/{name}-{key[:20]}"
        data = self.engine.load(location, schema)
        if data is None:
            with self.progress(description) if description else nullcontext():
                make().save(location)
            data = self.engine.load(location, schema)
            if data is None:
                raise ArtifactError(
                    "this changed while it was written; run the command again", location
                )
        elif not is_uri(location):
            os.utime(location)  # so that it does not expire
        return CachedDataset(key, location, data)

    def cached_value(self, name: str, key: str, make: Callable[[], T], description: str = "") -> T:
        """Return the value of a stage whose result is small, and is kept as JSON."""

        def make_dataset() -> Dataset:
            text = json.dumps(make(), ensure_ascii=False)
            return self.engine.distribute(make_table(_JSON, [(text,)]))

        stage = self.run(name, description, key, _JSON, make_dataset)
        return cast(T, json.loads(stage.data.collect()["json"][0].as_py()))


def open_default_folder() -> str:
    """Return the work folder in the user's cache, cleared of expired stages."""
    return str(open_expiring_folder("stages"))


def make_stage_key(packages: Iterable[str | ModuleType], *inputs: object) -> str:
    """Return the key of a stage: a digest of the code that makes it, and of its inputs.

    Args:
        packages: The packages or modules that the stage runs, as objects or by their names within
            lmforge. Those in `ALWAYS_DIGESTED` always count.
        inputs: Values whose repr shows all that matters of them.

    Raises:
        ModuleNotFoundError: If a name is that of no package or module.
    """
    names = []
    for package in (*ALWAYS_DIGESTED, *packages):
        names.append(f"lmforge.{package}" if isinstance(package, str) else package.__name__)
    code = [digest_package(name) for name in sorted(set(names))]
    return hashlib.sha256(repr((code, get_library_versions(), inputs)).encode()).hexdigest()


def get_library_versions() -> dict[str, str]:
    """Return the version of each library that can change a stage's result."""
    return {name: _get_version(name) for name in LIBRARIES}


@cache
def _get_version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:  # the n-gram commands run without Pynini
        return ""


@cache
def digest_package(name: str) -> str:
    """Return a digest of the code and tables of a package or module, given its full name."""
    spec = find_spec(name)
    # A package that has moved can leave a folder of caches behind. Such a folder has no origin.
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"there is no package {name} to digest", name=name)
    source = Path(spec.origin)
    return digest_code(source.parent if spec.submodule_search_locations else source)


class FileIdentity(NamedTuple):
    """A file's size and times, which stand for its content, as logs are too large to digest."""

    location: str
    size: int
    times: tuple[int, ...]


def identify_file(location: str) -> FileIdentity:
    """Return the identity of the file at a path or URI."""
    if is_uri(location):
        system, path = open_file_system(location)
        info = system.get_file_info(path)
        return FileIdentity(location, info.size, (info.mtime_ns,))
    status = Path(location).stat()
    return FileIdentity(location, status.st_size, (status.st_mtime_ns, status.st_ctime_ns))
