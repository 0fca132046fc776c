"""Write results so that a failure or a kill leaves the earlier ones whole.

An output replaces only an earlier output of its own kind, and takes on its permissions.
"""

import ctypes
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import get_ident
from typing import BinaryIO, NamedTuple

from xopen import xopen

from lmforge.core.errors import UserError, option
from lmforge.core.locations import format_location, is_uri
from lmforge.io.files import STANDARD_INPUT, Location, find_files, open_binary

CONTENTS = ".lmforge"  # lists what lmforge put in a folder, and so what it may replace
_HEAD_BYTES = 1 << 16
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class FileKind(NamedTuple):
    """A kind of output file: its name in messages, and a pattern for a line near its start."""

    name: str
    signature: str


ARPA_FILE = FileKind("an ARPA model", r"\\data\\")
RULE_FILE = FileKind("a rule file", r"lmforge rules \d+")


@contextmanager
def atomic_write(
    path: Path, inputs: Iterable[Location] = (), kind: FileKind | None = None
) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` once it is whole.

    Args:
        path: Where it goes, or "-" for standard output. The extension chooses the compression.
        inputs: The files, folders and globs that the command reads.
        kind: What is written. Give it whenever the user chose the path.

    Raises:
        UserError: If `path` is a folder, an input, or a file of another kind.
    """
    _refuse_uri(path)
    path = Path("/dev/stdout" if str(path) == "-" else path)
    if path.is_dir():
        raise _make_refusal(path, "this is a folder;", "the name of a file")
    if path.exists() and (not path.is_file() or _is_descriptor(path)):
        with path.open("ab") as stream:
            yield stream
        return
    if path.exists() and any(map(path.samefile, _find_local_inputs(inputs))):
        raise _make_refusal(path, "this is also an input;", "another name")
    target = path.resolve()
    if kind:
        _check_kind(path, kind)
        _check_outside_outputs(target.parent, str(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{os.getpid()}-{get_ident()}.{path.name}")
    try:
        partial.touch(0o600 if target.exists() else 0o666)
        with xopen(partial, "wb", threads=0) as file:
            yield file
        _copy_permissions(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_directory(
    path: Path,
    mark: str,
    inputs: Iterable[Location] = (),
    later: Iterable[str] = (),
    *,
    is_part: bool = False,
) -> Iterator[Path]:
    """Make an empty folder that takes the place of `path` once it is filled.

    Whatever else the user keeps at the top of the old folder is carried over.

    Args:
        path: Where it goes.
        mark: A file that only this kind of output has, so that no other kind is replaced.
        inputs: The files, folders and globs that the command reads.
        later: Entries that lmforge may add afterwards, which go with the old folder.
        is_part: Whether this is a part of a larger output, as a build's graphs are.

    Raises:
        UserError: If `path` holds an input or another kind of output, is a part of another output,
            or is a folder that lmforge did not make.
    """
    _refuse_uri(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.partial")
    if not is_part:
        _check_outside_outputs(target, str(path))
    _list_replaceable(target, mark)
    target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(target.with_name(f".{target.name}.lock")):
        # Listed again, as another run may have come first.
        ours = _list_replaceable(target, mark) | set(later)
        for file in _find_local_inputs(inputs):
            if any(file.is_relative_to(target / name) for name in ours):
                raise _make_refusal(path, f"it holds the input {file.name};", "another folder")
        shutil.rmtree(partial, ignore_errors=True)  # left by a run that was killed
        partial.mkdir()
        try:
            # Now, so that the files are never more open than before, and inherit the same group.
            _copy_permissions(target, partial)
            partial.chmod(partial.stat().st_mode | stat.S_IRWXU)
            yield partial
            made = sorted({entry.name for entry in partial.iterdir()} | {CONTENTS, *later})
            (partial / CONTENTS).write_text("\n".join(made) + "\n", encoding="utf-8")
            if target.exists():
                entries = [*partial.rglob("*"), partial]
                _carry_over(target, partial, ours)
                for entry in entries:
                    _copy_permissions(target / entry.relative_to(partial), entry)
                _exchange(partial, target)
            else:
                partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _make_refusal(path: Location, problem: str, instead: str) -> UserError:
    """Return the error for an output that may not be written, and what to give instead."""
    return UserError(f"{problem} give " + option("output") + f" {instead}", path)


def _refuse_uri(path: Path) -> None:
    if is_uri(path):
        raise _make_refusal(format_location(path), "only a build can go to a URI;", "a path")


def _is_descriptor(path: Path) -> bool:
    """Return True for /dev/stdout and its like, which may lead to a file that the shell opened."""
    return str(path.parent) in ("/dev", "/dev/fd", "/proc/self/fd")


def _find_local_inputs(inputs: Iterable[Location]) -> list[Path]:
    files = find_files(location for location in inputs if not is_uri(location))
    return [Path(file).resolve() for file in files if file != STANDARD_INPUT]


def _check_kind(path: Path, kind: FileKind) -> None:
    """Refuse an existing file, unless it is blank or of this kind."""
    if not path.exists() or not path.stat().st_size:
        return
    with suppress(UserError), open_binary(path) as file:
        head = file.read(_HEAD_BYTES).decode("utf-8-sig", errors="replace")
        if not head.strip() or re.search(rf"^[ \t]*{kind.signature}\s*$", head, re.MULTILINE):
            return
    raise _make_refusal(path, f"this exists and is not {kind.name}; move it, or", "another name")


def _check_outside_outputs(target: Path, name: str) -> None:
    """Refuse a place in the parts of another output, which its next run would delete."""
    for folder in target.parents:
        part = target.relative_to(folder).parts[0]
        if part in _read_contents(folder):
            raise _make_refusal(
                name, f"{folder / part} belongs to another output;", "another place"
            )


def _read_contents(folder: Path) -> set[str]:
    """Return the names of the entries that lmforge made in a folder."""
    try:
        return set((folder / CONTENTS).read_text(encoding="utf-8").splitlines())
    except OSError:
        return set()


def _list_replaceable(folder: Path, mark: str) -> set[str]:
    """Return the entries that lmforge made in the folder, if it is this kind of output or new."""
    ours = _read_contents(folder)
    if ours and mark not in ours:
        raise _make_refusal(folder, "it holds another kind of output;", "another folder")
    if not ours and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise _make_refusal(folder, "lmforge did not make this;", "a new or empty folder")
    return ours


def _copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the owner, group, mode and access list of `old`, if that exists."""
    if not old.exists() or old.is_dir() != new.is_dir():
        return
    status = old.stat()
    with suppress(OSError):  # only root can give a file away, or to a group that it is not in
        os.chown(new, -1, status.st_gid)
        os.chown(new, status.st_uid, -1)
    written = new.stat()
    with suppress(PermissionError):  # some network and Windows file systems have no modes
        shutil.copystat(old, new)
        os.utime(new, ns=(written.st_atime_ns, written.st_mtime_ns))


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold a lock file. It lies beside the output, where every user and machine finds it."""
    from filelock import FileLock

    with FileLock(path):
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()  # filelock makes whoever waited on this file take a new one


def _carry_over(old: Path, new: Path, ours: set[str]) -> None:
    """Copy the entries that lmforge did not make from the old folder to the new one."""
    for entry in old.iterdir():
        if entry.name in ours:
            continue
        if (new / entry.name).exists():
            raise UserError("lmforge did not make this, and needs its name; move it", entry)
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, new / entry.name, symlinks=True)
        else:
            shutil.copy2(entry, new / entry.name, follow_symlinks=False)


def _exchange(new: Path, old: Path) -> None:
    """Swap two folders: in one step where the file system can, and otherwise by renaming."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if not rename or rename(_AT_FDCWD, bytes(new), _AT_FDCWD, bytes(old), _RENAME_EXCHANGE):
        aside = old.rename(old.with_name(f"{old.name}.before-{os.getpid()}"))
        new.rename(old)
        aside.rename(new)
