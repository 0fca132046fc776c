"""Find users' files, and open them as bytes or as lines."""

import errno
import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import chain, takewhile
from pathlib import Path
from typing import BinaryIO, cast

import webencodings
from xopen import xopen

from lmforge.core.errors import InputError, UserError, wrong_encoding
from lmforge.core.locations import Location as Location
from lmforge.core.locations import format_location, is_uri
from lmforge.io.pieces import Piece
from lmforge.io.stores import check_bucket, explain_store_errors, open_file_system

STANDARD_INPUT = "standard input"
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
MAX_LINE = 16_000_000  # characters
LINE_TOO_LONG = f"a line is over the limit of {MAX_LINE:,} characters; put each record on its own"
UNDECODABLE = "\ufffd"
_BLOCK = 1 << 20
_HIDDEN = (".", "_", "~$")  # as are Spark's _SUCCESS and Excel's lock files
_TABLE_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}
_LONE_CR = re.compile(r"\r(?![\r\n])")
_LINE_END = re.compile(r"\r\n?|\n")
# xopen picks among several decompressors, whose errors have no base class in common.
_DECOMPRESSOR = re.compile(
    r"^<class '[\w.]*(EOFError|zlib|gzip|isal|lzma|zstd)|^<class 'OSError'> Invalid data", re.I
)


def find_files(patterns: Iterable[Location]) -> list[str]:
    """Return the files that paths, folders and globs stand for, each once.

    Raises:
        UserError: A pattern matches nothing, or files that are not safe to read as they lie.
    """
    found: dict[str, str] = {}
    for pattern in map(format_location, patterns):
        files = match_files(pattern)
        if not files:
            problem = (
                "this folder has no files" if Path(pattern).is_dir() else "there is no such file"
            )
            raise InputError(f"{problem}; check the path", pattern)
        _refuse_versioned_tables(files)
        found |= {os.path.realpath(file): file for file in files}
    return list(found.values())


def match_files(pattern: str) -> list[str]:
    """Return the files that one path, folder, glob or URI stands for, which may be none."""
    if pattern == "-":
        return [STANDARD_INPUT]
    return _find_remote(pattern) if is_uri(pattern) else _find_local(pattern)


def _find_local(pattern: str) -> list[str]:
    path = Path(os.path.expanduser(pattern))  # noqa: PTH111
    # The part that exists is no glob, even in a folder called "logs [2024]".
    root = next((part for part in (path, *path.parents) if _exists(part)), path)
    rest = str(path.relative_to(root))
    matches = [rest] if root == path else glob.glob(rest, root_dir=root, recursive=True)  # noqa: PTH207
    files: list[Path] = []
    for match in sorted(root / name for name in matches):
        files += _walk(match, [match.resolve()]) if match.is_dir() else [match]
    return list(map(str, files))


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return False


def _walk(folder: Path, roots: list[Path]) -> Iterator[Path]:
    """Yield the files under a folder, following links that lead outside the `roots` so far."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(_HIDDEN):
            continue
        if not path.exists():
            raise InputError("this link leads nowhere; mend or remove it", path)
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _walk(path, roots)
        elif path.is_dir():
            target = path.resolve()
            if not any(target.is_relative_to(r) or r.is_relative_to(target) for r in roots):
                yield from _walk(path, [*roots, target])


def _find_remote(pattern: str) -> list[str]:
    from pyarrow.fs import FileSelector

    parts = pattern.rstrip("/").split("/")
    literal = list(takewhile(lambda part: not glob.has_magic(part), parts))
    root = "/".join(literal)
    check_bucket(root)
    system, path = open_file_system(root)
    if system.get_file_info(path).is_file:
        return [root]
    listed = system.get_file_info(FileSelector(path, allow_not_found=True, recursive=True))
    inside = sorted(Path(info.path).relative_to(path) for info in listed if info.is_file)
    visible = (name for name in inside if not any(p.startswith(_HIDDEN) for p in name.parts))
    return [f"{root}/{name}" for name in visible if _matches(name.parts, parts[len(literal) :])]


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Return whether a glob matches the path, or a folder that holds it."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _refuse_versioned_tables(files: list[str]) -> None:
    """Refuse the files of a table that keeps its deleted and replaced rows beside the live ones."""
    parts = [file for file in files if get_extension(file) == ".parquet"]
    if not parts:
        return
    system, path = open_file_system(parts[0])
    # A table's log lies just above its partitions, which are called key=value.
    folder = next(parent for parent in Path(path).parents if "=" not in parent.name)
    for log, kind in _TABLE_LOGS.items():
        if system.get_file_info(f"{folder}/{log}").type.name == "Directory":
            problem = f"the files of a {kind} table include deleted rows"
            raise InputError(f"{problem}; export the table as plain Parquet", folder)


def get_extension(location: Location) -> str:
    """Return the extension that tells the format: `.tsv` for `log.TSV.gz`."""
    path = Path(str(location).lower())
    return (path.with_suffix("") if path.suffix in COMPRESSED else path).suffix


def _open_raw(location: Location) -> BinaryIO:
    if location == STANDARD_INPUT:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if is_uri(location):
        with explain_store_errors(location):
            system, path = open_file_system(location)
            return cast(BinaryIO, system.open_input_file(path))
    return Path(location).open("rb")


@contextmanager
def open_binary(location: Location) -> Iterator[BinaryIO]:
    """Open the file's bytes, decompressed."""
    try:
        with _open_raw(location) as raw, xopen(raw, "rb", threads=0) as file:
            yield file
    except Exception as error:
        if not _DECOMPRESSOR.search(f"{type(error)} {error}"):
            raise
        problem = f"the compressed file is cut short or damaged ({error}); copy it again"
        raise InputError(problem, location) from None


def _look_up_encoding(label: str) -> webencodings.Encoding:
    encoding = webencodings.lookup(label)
    if encoding is None:
        raise UserError(f"there is no encoding {label!r}; try utf-8, big5-hkscs or gb18030")
    # Python's gbk lacks characters that files so labelled do hold.
    return webencodings.lookup("gb18030") if encoding.name == "gbk" else encoding


def decode_file(location: Location, encoding: str, lossy: bool = True) -> Iterator[str]:
    """Yield the file's text, about a megabyte at a time.

    Args:
        location: A path, a URI, a Piece or STANDARD_INPUT.
        encoding: A web label. A byte-order mark overrides it.
        lossy: Let a few bytes that do not decode become UNDECODABLE.

    Raises:
        UserError: The file is not in this encoding.
    """
    with location.open_lines() if isinstance(location, Piece) else open_binary(location) as file:
        is_terminal = location == STANDARD_INPUT and sys.stdin.isatty()
        blocks = iter(file.readline if is_terminal else lambda: file.read(_BLOCK), b"")
        pieces, _ = webencodings.iter_decode(blocks, _look_up_encoding(encoding))
        yield from _check_encoding(pieces, str(location), encoding, lossy)


def _check_encoding(pieces: Iterable[str], name: str, encoding: str, lossy: bool) -> Iterator[str]:
    """Pass the text on, unless so many lines are damaged that the encoding must be wrong."""
    lines = non_ascii = damaged = first_damaged = 0
    for piece in pieces:
        start = "" if lines else piece[:4096]
        if start.count("\0") > 4 + len(start) / 4:  # UTF-16 with no byte-order mark
            raise wrong_encoding(name, encoding, 1, likely="utf-16le")
        if UNDECODABLE not in piece:
            count = piece.count("\n")
            lines += count
            non_ascii += 0 if piece.isascii() else count
        else:
            split = _LINE_END.split(piece.removesuffix("\n"))
            bad = [n for n, line in enumerate(split, lines + 1) if UNDECODABLE in line]
            first_damaged = first_damaged or bad[0]
            damaged += len(bad)
            lines += len(split)
            non_ascii += sum(not line.isascii() for line in split)
            # English decodes in any encoding, so it must not hide the loss of all the Chinese.
            if not lossy or damaged > min(lines / 2, max(non_ascii / 2, lines / 20, 1)):
                raise wrong_encoding(name, encoding, first_damaged)
        yield piece


def join_blocks(pieces: Iterator[str]) -> Iterator[str]:
    """Yield decoded text as blocks of whole lines, with LF between them.

    A line past MAX_LINE is cut a little beyond it, so it takes bounded memory and still shows as
    too long.
    """
    first = next(pieces, "")
    # A lone CR ends lines in an old Mac's export, whose cells may hold LF. Elsewhere it is noise.
    is_mac = "\r" in first and len(_LONE_CR.findall(first)) > first.count("\n")
    newline = "\r" if is_mac else "\n"
    rest = ""
    for piece in chain([first], pieces):
        lines, ended, after = piece.rpartition(newline)
        if ended:
            text = rest + lines
            rest = after
            if "\r" in text:
                text = text.replace("\r\n", "\n").replace(newline, "\n").removesuffix("\r")
            yield text
        elif len(rest) <= MAX_LINE:
            rest += piece
    if rest:
        yield rest.removesuffix("\r")


def split_lines(pieces: Iterator[str]) -> Iterator[str]:
    """Yield the lines of decoded text."""
    for block in join_blocks(pieces):
        yield from block.split("\n")


def read_lines(location: Location, encoding: str = "utf-8") -> Iterator[str]:
    """Yield every line of a file in which none may be lost, such as a rule file.

    Raises:
        UserError: A line cannot be decoded, or is too long.
    """
    for number, line in enumerate(split_lines(decode_file(location, encoding, lossy=False)), 1):
        if len(line) > MAX_LINE:
            raise InputError(LINE_TOO_LONG, location, number)
        yield line
