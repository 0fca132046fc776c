"""Find users' files, and open them as bytes or as lines."""

import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import chain, takewhile
from pathlib import Path
from typing import BinaryIO, cast

import webencodings
from xopen import xopen

from lmforge.core.errors import UserError, located
from lmforge.corpus.delimited import SAMPLE, find_delimiter, split_line

Location = str | Path  # a path, or a URI such as s3://bucket/logs
STANDARD_INPUT = "standard input"
COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
MAX_LINE = 16_000_000  # characters
UNDECODABLE = "\ufffd"
_BLOCK = 1 << 20
# xopen picks among several decompressors, whose errors have no base class in common.
_DECOMPRESSOR = re.compile(
    r"^<class '[\w.]*(EOFError|zlib|gzip|isal|lzma|zstd)|^<class 'OSError'> Invalid data", re.I
)


def is_uri(location: Location) -> bool:
    return "://" in str(location)


def find_files(patterns: Iterable[Location]) -> list[str]:
    """The files that paths, folders and globs stand for, each once."""
    found: dict[str, str] = {}
    for pattern in map(str, patterns):
        if pattern == "-":
            files = [STANDARD_INPUT]
        else:
            files = _remote_files(pattern) if is_uri(pattern) else _local_files(pattern)
        if not files:
            raise located("there is no such file; check the path", pattern)
        found |= {os.path.realpath(file): file for file in files}
    return list(found.values())


def _local_files(pattern: str) -> list[str]:
    literal = Path(os.path.expanduser(pattern))  # noqa: PTH111
    matches = [literal] if literal.exists() else glob.glob(str(literal), recursive=True)  # noqa: PTH207
    files: list[Path] = []
    for match in sorted(map(Path, matches)):
        if not match.is_dir():
            files.append(match)
            continue
        inside = sorted(path for path in match.rglob("*") if path.is_file())
        files += (path for path in inside if _is_data(path.relative_to(match)))
    return list(map(str, files))


def _remote_files(pattern: str) -> list[str]:
    from pyarrow import fs

    root = "/".join(takewhile(lambda part: not glob.has_magic(part), pattern.split("/")))
    system, path = fs.FileSystem.from_uri(root)
    if system.get_file_info(path).is_file:
        return [root]
    listed = system.get_file_info(fs.FileSelector(path, allow_not_found=True, recursive=True))
    inside = sorted(Path(info.path).relative_to(path) for info in listed if info.is_file)
    files = (f"{root.rstrip('/')}/{name}" for name in inside if _is_data(name))
    wanted = (pattern, pattern.rstrip("/") + "/*")
    return [file for file in files if any(fnmatchcase(file, each) for each in wanted)]


def _is_data(relative: Path) -> bool:
    """Not hidden, and not a marker such as Spark's _SUCCESS."""
    return not any(part.startswith((".", "_")) for part in relative.parts)


def extension(location: Location) -> str:
    """The extension that tells the format: `.tsv` for `log.TSV.gz`."""
    path = Path(str(location).lower())
    return (path.with_suffix("") if path.suffix in COMPRESSED else path).suffix


def _open_raw(location: Location) -> BinaryIO:
    if location == STANDARD_INPUT:
        return open(sys.stdin.fileno(), "rb", closefd=False)
    if is_uri(location):
        from pyarrow import fs

        system, path = fs.FileSystem.from_uri(str(location))
        return cast(BinaryIO, system.open_input_file(path))
    return Path(location).open("rb")


@contextmanager
def open_binary(location: Location) -> Iterator[BinaryIO]:
    """The file's bytes, decompressed."""
    try:
        with _open_raw(location) as raw, xopen(raw, "rb", threads=0) as file:
            yield file
    except Exception as error:
        if not _DECOMPRESSOR.search(f"{type(error)} {error}"):
            raise
        problem = f"the compressed file is cut short or damaged ({error}); copy it again"
        raise located(problem, str(location)) from None


def _encoding(label: str) -> webencodings.Encoding:
    if (encoding := webencodings.lookup(label)) is None:
        raise UserError(f"there is no encoding {label!r}; try utf-8, big5-hkscs or gb18030")
    # Python's gbk lacks characters that files so labelled do hold.
    return webencodings.lookup("gb18030") if encoding.name == "gbk" else encoding


def text_blocks(location: Location, encoding: str) -> Iterator[str]:
    """The file about a megabyte at a time, as whole lines with LF between them.

    Bytes that do not decode become UNDECODABLE. A line past MAX_LINE is cut a little beyond it, so
    it takes bounded memory and still shows as too long.
    """
    with open_binary(location) as file:
        typed = location == STANDARD_INPUT and sys.stdin.isatty()
        blocks = iter(file.readline if typed else lambda: file.read(_BLOCK), b"")
        pieces, _ = webencodings.iter_decode(blocks, _encoding(encoding))
        first = next(pieces, "")
        # A lone CR ends lines in an old Mac's export, but is only noise in any other file.
        newline = "\r" if "\r" in first and "\n" not in first else "\n"
        rest = ""
        for piece in chain([first], pieces):
            lines, ended, after = piece.rpartition(newline)
            if ended:
                text, rest = rest + lines, after
                if "\r" in text:
                    text = text.replace("\r\n", "\n").replace(newline, "\n").removesuffix("\r")
                yield text
            elif len(rest) <= MAX_LINE:
                rest += piece
        if rest:
            yield rest.removesuffix("\r")


def text_lines(location: Location, encoding: str) -> Iterator[str]:
    for block in text_blocks(location, encoding):
        yield from block.split("\n")


def read_lines(location: Location, encoding: str = "utf-8") -> Iterator[str]:
    """Every line of a file in which none may be lost, such as a word list or a rule file."""
    for number, line in enumerate(text_lines(location, encoding), 1):
        if UNDECODABLE in line:
            raise located(f"this is not {encoding}; save the file as UTF-8", str(location), number)
        if len(line) > MAX_LINE:
            raise located(f"lines may have {MAX_LINE:,} characters", str(location), number)
        yield line


def read_rows(location: Location, encoding: str = "utf-8") -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row of a small table, less empty cells at its end."""
    lines = list(read_lines(location, encoding))
    delimiter = find_delimiter(lines[:SAMPLE]) if extension(location) == ".csv" else "\t"
    for number, line in enumerate(lines, 1):
        cells = [cell.strip() for cell in split_line(line, delimiter)]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells
