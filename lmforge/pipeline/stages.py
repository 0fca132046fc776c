"""Finished stages, kept as Parquet and named by all that went into them."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import pyarrow as pa

import lmforge
from lmforge.core.cache import expiring_folder
from lmforge.core.progress import Progress, silent
from lmforge.corpus.files import is_uri
from lmforge.pipeline.engine import Data, Engine, table

T = TypeVar("T")

_JSON = pa.schema({"json": pa.string()})
LIBRARIES = (
    *("numpy", "opencc", "pocketsphinx", "pyarrow", "pycantonese", "pynini", "regex"),
    *("sentencepiece", "tldextract"),
)


class Stage(NamedTuple):
    key: str
    location: str
    data: Data


@dataclass(frozen=True)
class Stages:
    """An engine, the folder in which its work is kept, and the seconds that each step has taken."""

    engine: Engine
    folder: str
    shown: Progress = silent
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def driver_folder(self) -> Path:
        """For results that the driver makes, and only it reads."""
        return Path(default_folder() if is_uri(self.folder) else self.folder)

    @contextmanager
    def progress(self, description: str) -> Iterator[None]:
        start = time.perf_counter()
        with self.shown(description):
            yield
        self.seconds[description] = round(time.perf_counter() - start, 2)

    def run(
        self, name: str, description: str, key: str, schema: pa.Schema, make: Callable[[], Data]
    ) -> Stage:
        """The stage with this key, made only if no earlier run finished it."""
        location = f"{self.folder.rstrip('/')}/{name}-{key[:20]}"
        if (data := self.engine.load(location, schema)) is None:
            with self.progress(description) if description else nullcontext():
                make().save(location)
            data = self.engine.load(location, schema)
            assert data is not None
        elif not is_uri(location):
            os.utime(location)  # so that it does not expire
        return Stage(key, location, data)

    def small(self, name: str, key: str, make: Callable[[], T], description: str = "") -> T:
        """A stage whose result is a little plain data, which is kept as JSON."""

        def as_data() -> Data:
            return self.engine.distribute(table(_JSON, [(json.dumps(make(), ensure_ascii=False),)]))

        stage = self.run(name, description, key, _JSON, as_data)
        return cast(T, json.loads(stage.data.collect()["json"][0].as_py()))


def default_folder() -> str:
    return str(expiring_folder("stages"))


def stage_key(packages: Iterable[str], *inputs: object) -> str:
    """A digest of these packages' code and tables, and of inputs whose repr is their value."""
    code = [package_digest(name) for name in ("core", "pipeline", *packages)]
    return hashlib.sha256(repr((code, library_versions(), inputs)).encode()).hexdigest()


def library_versions() -> dict[str, str]:
    return {name: _version(name) for name in LIBRARIES}


@cache
def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:  # the n-gram commands run without Pynini
        return ""


@cache
def package_digest(name: str) -> str:
    digest = hashlib.sha256()
    for path in sorted((Path(lmforge.__file__).parent / name).rglob("*")):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()


class Identity(NamedTuple):
    """What changes when a file does. Logs are too large to read just to learn that."""

    location: str
    size: int
    times: tuple[int, ...]


def file_identity(location: str) -> Identity:
    if is_uri(location):
        from pyarrow import fs

        system, path = fs.FileSystem.from_uri(location)
        info = system.get_file_info(path)
        return Identity(location, info.size, (info.mtime_ns,))
    status = Path(location).stat()
    return Identity(location, status.st_size, (status.st_mtime_ns, status.st_ctime_ns))
