"""The keys of stages: digests of the code that a stage runs, and of its inputs."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from lmforge.core.digests import digest_code, list_files
from lmforge.core.locations import is_uri
from lmforge.io.stores import open_file_system

LIBRARIES = (
    *("numpy", "opencc", "pocketsphinx", "pyarrow", "pycantonese", "pynini", "regex"),
    *("sentencepiece", "tldextract"),
)
_PACKAGE = Path(__file__).parents[1]
# A module is named in an import, and a package in quotes where its tables are opened.
_NAMED_MODULE = re.compile(rb'(?:from |import |")(lmforge(?:\.\w+)+)')
_OPENS_OWN_FOLDER = re.compile(rb"Path\(__file__\)\.parent\b")


def make_stage_key(module: str, *inputs: object) -> str:
    """Return the key of a stage: a digest of the code that makes it, and of its inputs.

    Args:
        module: The full name of the module that makes the stage, which is usually `__name__`.
            All that it imports from lmforge counts too, at any depth, with the tables that they
            open.
        inputs: Values whose repr shows all that matters of them, and earlier stages' keys.

    Raises:
        ModuleNotFoundError: If lmforge has no such module.
    """
    identity = _digest_with_imports(module), get_library_versions(), inputs
    return hashlib.sha256(repr(identity).encode()).hexdigest()


def list_dependencies(module: str) -> list[Path]:
    """Return the sorted files of lmforge that a module can run or read, with its own."""
    pending = _find_files(module)
    if not pending:
        raise ModuleNotFoundError(f"there is no module {module} to digest", name=module)
    found: set[Path] = set()
    while pending:
        file = pending.pop()
        if file not in found:
            found.add(file)
            pending += _inspect(file).used
    return sorted(found)


@cache
def _digest_with_imports(module: str) -> str:
    digests = b"".join(_inspect(file).digest for file in list_dependencies(module))
    return hashlib.sha256(digests).hexdigest()


class _CodeFile(NamedTuple):
    digest: bytes  # of its name and its bytes
    used: tuple[Path, ...]


@cache
def _inspect(file: Path) -> _CodeFile:
    content = file.read_bytes()
    digest = hashlib.sha256(file.name.encode() + content).digest()
    return _CodeFile(digest, tuple(_list_used(file, content)) if file.suffix == ".py" else ())


def _list_used(file: Path, source: bytes) -> Iterator[Path]:
    for name in set(_NAMED_MODULE.findall(source)):
        yield from _find_files(name.decode())
    if _OPENS_OWN_FOLDER.search(source):
        yield from list_files(file.parent)


def _find_files(name: str) -> list[Path]:
    """Return the file of a module, or all the files of a package. Any other name has none."""
    path = _PACKAGE.parent.joinpath(*name.split("."))
    module = path.with_suffix(".py")
    return [module] if module.is_file() else list_files(path)


def digest_installation() -> str:
    """Return a digest of every file of lmforge."""
    return digest_code(_PACKAGE)


def get_library_versions() -> dict[str, str]:
    """Return the version of each library that can change a stage's result."""
    return {name: _get_version(name) for name in LIBRARIES}


@cache
def _get_version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:  # the n-gram commands run without Pynini
        return ""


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
