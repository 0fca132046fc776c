"""Write results so that a failure or a kill leaves the earlier ones whole."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import get_ident
from typing import BinaryIO

from xopen import xopen

from lmforge.core.errors import located
from lmforge.corpus.files import STANDARD_INPUT, Location, find_files, is_uri

CONTENTS = ".lmforge"  # lists what lmforge put in a folder, and so what it may replace


def _local_inputs(inputs: Iterable[Location]) -> list[Path]:
    files = find_files(location for location in inputs if not is_uri(location))
    return [Path(file).resolve() for file in files if file != STANDARD_INPUT]


@contextmanager
def replacing_file(path: Path, inputs: Iterable[Location] = ()) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole, compressed as its extension says."""
    path = Path("/dev/stdout" if str(path) == "-" else path)
    if path.is_dir():
        raise located("this is a folder; give -o the name of a file", str(path))
    if path.exists() and (not path.is_file() or path.parts[:2] == ("/", "dev")):
        with path.open("ab") as stream:
            yield stream
        return
    if path.exists() and any(map(path.samefile, _local_inputs(inputs))):
        raise located("this is also an input; give -o another name", str(path))
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{os.getpid()}-{get_ident()}.{path.name}")
    try:
        with xopen(partial, "wb", threads=0) as file:
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def replacing_folder(
    path: Path, mark: str, inputs: Iterable[Location] = (), later: Iterable[str] = ()
) -> Iterator[Path]:
    """An empty folder that takes the place of `path` once it is filled.

    `mark` is a file that only this kind of output has, so that no other kind is replaced. Whatever
    else the user keeps at the top of the old folder is carried over. `later` names entries that
    lmforge may add afterwards, which go with the old folder.
    """
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.partial")
    _made_by_lmforge(target, mark)
    target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(target.with_name(f".{target.name}.lock")):
        ours = _made_by_lmforge(target, mark)  # again, as another run may have come first
        for file in _local_inputs(inputs):
            if any(file.is_relative_to(target / name) for name in ours):
                raise located(f"it holds the input {file.name}; give -o another folder", str(path))
        shutil.rmtree(partial, ignore_errors=True)  # left by a run that was killed
        partial.mkdir()
        try:
            yield partial
            made = sorted({entry.name for entry in partial.iterdir()} | {CONTENTS, *later})
            (partial / CONTENTS).write_text("\n".join(made) + "\n", encoding="utf-8")
            if target.exists():
                _carry_over(target, partial, ours)
                _exchange(partial, target)
            else:
                partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock lies beside the output, where every user and machine that writes there finds it."""
    from filelock import FileLock

    with FileLock(path):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()  # filelock makes whoever waited on this file take a new one


def _made_by_lmforge(folder: Path, mark: str) -> set[str]:
    if (folder / CONTENTS).is_file():
        ours = set((folder / CONTENTS).read_text(encoding="utf-8").splitlines())
        if mark not in ours:
            raise located("it holds another kind of output; give -o another folder", str(folder))
        return ours
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise located("lmforge did not make this; give -o a new or empty folder", str(folder))
    return set()


def _carry_over(old: Path, new: Path, ours: set[str]) -> None:
    for entry in old.iterdir():
        if entry.name in ours:
            continue
        if (new / entry.name).exists():
            raise located("lmforge did not make this, and needs its name; move it", str(entry))
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, new / entry.name, symlinks=True)
        else:
            shutil.copy2(entry, new / entry.name, follow_symlinks=False)


def _exchange(new: Path, old: Path) -> None:
    """Swap two folders: in one step where the file system can, and otherwise by renaming."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if not rename or rename(here, bytes(new), here, bytes(old), exchange):
        aside = old.rename(old.with_name(f"{old.name}.before-{os.getpid()}"))
        new.rename(old)
        aside.rename(new)
