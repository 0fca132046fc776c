"""Read users' CTC posteriors from .npy and .npz files."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from lmforge.core.errors import InputError, UserError, option
from lmforge.decode.columns import ColumnMap
from lmforge.decode.emissions import BLANK, NAME_THE_INVENTORY, Emissions, check_posteriors
from lmforge.graph.tokens.token_table import TokenTable
from lmforge.io.files import STANDARD_INPUT, Location, find_files

TOKENS = "tokens"  # an array of this name in a .npz lists its columns
_UNNAMED = re.compile(r"arr_\d+")  # np.savez numbers the arrays that it was given no names for


class _Array(NamedTuple):
    """One array of the user's files: a .npy file, or a member of a .npz.

    Attributes:
        id: Its utterance id. The array that lists the tokens has none.
        name: What errors call it.
        path: The file that holds it.
        member: Its name in the archive, if that file is a .npz.
    """

    id: str | None
    name: str
    path: str
    member: str | None


def match_columns(table: TokenTable, patterns: Iterable[Location]) -> TokenTable:
    """Fit a token table to the width of the first array of posteriors.

    Args:
        table: The table as its file has it, which may leave out a last, blank column.
        patterns: The files, folders or globs of posteriors.

    Returns:
        The table with a token for each column, or unchanged if it cannot be fitted.

    Raises:
        InputError: The table leaves out the blank, and the blank is plainly not the last column.
    """
    for array, file in _open_arrays(patterns):
        if array.id is None:
            continue
        with _name_errors(array.name):
            shape, dtype = _read_header(file)
            fitted = table.with_columns(shape[-1]) if shape else table
            if fitted.blank != table.blank:
                check_posteriors(shape, dtype, len(fitted.tokens))
                file.seek(0)
                best_columns = npy.read_array(file, allow_pickle=False).argmax(axis=-1)
                if np.count_nonzero(best_columns == 0) > best_columns.size / 2:
                    raise InputError(
                        "the token list leaves out the blank, which seems to be the first column; "
                        "put <blk> first in the list"
                    )
        return fitted
    return table


def index_posteriors(
    patterns: Iterable[Location], column_map: ColumnMap
) -> dict[str, Callable[[], Emissions]]:
    """List the arrays of posteriors, checking each one's header without reading the rest.

    Args:
        patterns: The files, folders or globs of posteriors.
        column_map: The columns that they should have.

    Returns:
        For each utterance id, in the order of the files, a function that reads its emissions. It
        raises an InputError if the array is cut short, or has a frame that is not a distribution.

    Raises:
        InputError: An array is damaged or does not fit, or two have the same id.
    """

    @lru_cache(maxsize=1)  # opening an archive reads its whole directory
    def open_archive(path: str, _process: int) -> zipfile.ZipFile:
        return zipfile.ZipFile(path)  # forks must not share its file's position

    def read(array: _Array) -> Emissions:
        with (
            _name_errors(array.name),
            open_archive(array.path, os.getpid()).open(array.member)
            if array.member
            else Path(array.path).open("rb") as file,
        ):
            return column_map.make_emissions(npy.read_array(file, allow_pickle=False))

    arrays: dict[str, _Array] = {}
    for array, file in _open_arrays(patterns):
        with _name_errors(array.name):
            if array.id is None:
                names = npy.read_array(file, allow_pickle=False).astype(str).tolist()
                _check_tokens(names, column_map)
                continue
            check_posteriors(*_read_header(file), len(column_map.names))
            first = arrays.setdefault(array.id, array)
            if first.name != array.name:
                raise InputError(f"the id {array.id} is taken by {first.name}; rename one")
    return {key: partial(read, array) for key, array in arrays.items()}


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and the type of the array in a .npy file."""
    is_version_1 = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _open_arrays(patterns: Iterable[Location]) -> Iterator[tuple[_Array, IO[bytes]]]:
    """Yield each array with its bytes, which stay open until the next is asked for."""
    for path in _find_array_files(patterns):
        stem = Path(path).stem
        if Path(path).suffix.lower() == ".npy":
            with Path(path).open("rb") as file:
                yield _Array(_make_id(stem), path, path, None), file
            continue
        with _name_errors(path), zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                key = stem + name.removeprefix("arr") if _UNNAMED.fullmatch(name) else name
                utterance_id = None if name == TOKENS else _make_id(key)
                with archive.open(member) as file:
                    yield _Array(utterance_id, f"{path}, array {name}", path, member), file


def _make_id(name: str) -> str:
    return "_".join(name.split())


def _find_array_files(patterns: Iterable[Location]) -> list[str]:
    """Return the .npy and .npz files, passing over others in a folder, such as transcripts."""
    files: list[str] = []
    for pattern in patterns:
        arrays = [f for f in find_files([pattern]) if Path(f).suffix.lower() in (".npy", ".npz")]
        if not arrays:
            problem = "expected posteriors in .npy or .npz files; for lines of text, use " + option(
                "decode_syllables"
            )
            raise InputError(problem, STANDARD_INPUT if str(pattern) == "-" else str(pattern))
        files += arrays
    return list(dict.fromkeys(files))


def _check_tokens(listed: list[str], column_map: ColumnMap) -> None:
    """Check a .npz file's own list of columns, in which the blank may have any name, or none."""
    blank = column_map.columns[BLANK]
    expected = [*column_map.names[:blank], *column_map.names[blank + 1 :]]
    if expected not in (listed, listed[:blank] + listed[blank + 1 :]):
        raise InputError("its list of tokens is not the graph's; " + NAME_THE_INVENTORY)


@contextmanager
def _name_errors(name: str) -> Iterator[None]:
    """Turn a failure to read an array into an error that names it."""
    try:
        yield
    except UserError as error:
        raise error.at(name) from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, TokenError) as error:
        problem = f"this is not a whole NumPy file of numbers ({error}); save it again"
        raise InputError(problem, name) from None
