"""Readers for users' CTC posteriors, in .npy and .npz files, and for their token tables."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from lmforge.builds.graphs import Inventory, graph_tokens
from lmforge.core.errors import UserError, located
from lmforge.core.locale import Locale
from lmforge.decode.emissions import BLANK, Frames, check_posteriors, from_posteriors
from lmforge.graph.tokens.token_table import Recogniser, parse_added_tokens, parse_tokens
from lmforge.io.files import STANDARD_INPUT, Location, find_files, read_lines

TOKENS = "tokens"  # an array of this name in a .npz lists its columns
_MAX_EXTRA_TOKENS = 8  # such as <unk> and SIL, which a model may have beside a phone set's
_UNNAMED = re.compile(r"arr_\d+")  # np.savez numbers the arrays that it was given no names for


class Layout(NamedTuple):
    """The map from an acoustic model's output columns to the tokens of a graph.

    Attributes:
        inventory: What the graph is built over.
        names: The token of each column.
        columns: The column of each of the graph's tokens, blank first. A token that the model
            lacks has the column after the last.
        tag_columns: The columns of tags that are not spoken, which count as the blank.
    """

    inventory: Inventory
    names: Sequence[str]
    columns: Sequence[int]
    tag_columns: Sequence[int] = ()


class _Array(NamedTuple):
    """One array of the user's files: its utterance id, its name in errors, and its open file.

    The array that lists the tokens has no id.
    """

    id: str | None
    name: str
    file: IO[bytes]


def read_recogniser(
    tokens: Location, locale: Locale, bpe_model: Location | None = None
) -> Recogniser:
    """Read a CTC model's token table.

    Args:
        tokens: Its tokens.txt, vocab.json or plain list. A vocab.json is completed by any
            added_tokens.json beside it.
        locale: Picks the vocabulary, if the file has one for each language.
        bpe_model: Its SentencePiece model, if it has one.

    Returns:
        The token table.

    Raises:
        UserError: A file is malformed, or is of a model that has no CTC output.
    """
    added = None
    added_path = Path(tokens).parent / "added_tokens.json"
    if Path(tokens).name == "vocab.json" and added_path.is_file():
        added = parse_added_tokens("\n".join(read_lines(added_path)), str(added_path))
    table = parse_tokens(read_lines(tokens), str(tokens), locale, added)
    return replace(table, bpe_model=Path(bpe_model).read_bytes()) if bpe_model else table


def match_columns(table: Recogniser, patterns: Iterable[Location]) -> Recogniser:
    """Fit a token table to the width of the first array of posteriors.

    Args:
        table: The table as its file has it, which may leave out a last, blank column.
        patterns: The files, folders or globs of posteriors.

    Returns:
        The table with a token for each column, or unchanged if it cannot be fitted.

    Raises:
        UserError: The table leaves out the blank, and the blank is plainly not the last column.
    """
    for array in _open_arrays(patterns):
        if array.id is None:
            continue
        with _errors_named(array.name):
            shape, dtype = _read_header(array.file)
            fitted = table.with_columns(shape[-1]) if shape else table
            if fitted.blank != table.blank:
                check_posteriors(shape, dtype, len(fitted.tokens))
                array.file.seek(0)
                best_columns = npy.read_array(array.file, allow_pickle=False).argmax(axis=-1)
                if np.count_nonzero(best_columns == 0) > best_columns.size / 2:
                    raise UserError(
                        "the token list leaves out the blank, which seems to be the first column; "
                        "put <blk> first in the list"
                    )
        return fitted
    return table


def layout_of(inventory: Inventory, listed: Recogniser | None = None) -> Layout:
    """Map an acoustic model's columns to the tokens of a graph.

    Args:
        inventory: A phone set, or the model's own token table.
        listed: For a phone set, the model's own order of it. By default, the graph's order.

    Returns:
        The map.

    Raises:
        UserError: Too many of the listed tokens are not in the phone set.
    """
    if isinstance(inventory, Recogniser):
        columns = inventory.columns.tolist()
        return Layout(inventory, inventory.tokens, columns, inventory.tag_columns)
    tokens = graph_tokens(inventory)
    if listed is None:
        return Layout(inventory, tokens, range(len(tokens)))
    column_of = {token: column for column, token in enumerate(listed.tokens)}
    extra = sorted(column_of.keys() - {*tokens, listed.tokens[listed.blank]})
    if len(extra) > _MAX_EXTRA_TOKENS:
        raise UserError(
            f"these are not the units of the phone set {inventory.name}, "
            f"which lacks {' '.join(extra[:5])} and {len(extra) - 5:,} more"
        )
    absent = len(listed.tokens)
    columns = [listed.blank, *(column_of.get(token, absent) for token in tokens[1:])]
    return Layout(inventory, listed.tokens, columns)


def check_files(patterns: Iterable[Location], layout: Layout) -> list[str]:
    """Check the header of every array against a layout, without reading the posteriors.

    Args:
        patterns: The files, folders or globs of posteriors.
        layout: The columns that they should have.

    Returns:
        The utterance ids, in the order of the files.

    Raises:
        UserError: An array is damaged or does not fit, or two have the same id.
    """
    name_by_id: dict[str, str] = {}
    for array in _open_arrays(patterns):
        with _errors_named(array.name):
            if array.id is None:
                names = npy.read_array(array.file, allow_pickle=False).astype(str).tolist()
                _check_tokens(names, layout)
                continue
            check_posteriors(*_read_header(array.file), len(layout.names))
            if name_by_id.setdefault(array.id, array.name) != array.name:
                raise UserError(f"the id {array.id} is taken by {name_by_id[array.id]}; rename one")
    return list(name_by_id)


def read_frames(patterns: Iterable[Location], layout: Layout) -> Iterator[tuple[str, Frames]]:
    """Read posteriors that `check_files` has passed.

    Args:
        patterns: The files, folders or globs of posteriors.
        layout: Their columns.

    Yields:
        Each utterance's id and acoustic costs.

    Raises:
        UserError: An array is cut short, or has a frame that is not a distribution.
    """
    for array in _open_arrays(patterns):
        if array.id is not None:
            with _errors_named(array.name):
                posteriors = npy.read_array(array.file, allow_pickle=False)
                frames = from_posteriors(
                    posteriors, len(layout.names), layout.columns, layout.tag_columns
                )
            yield array.id, frames


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and the type of the array in a .npy file."""
    is_version_1 = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _open_arrays(patterns: Iterable[Location]) -> Iterator[_Array]:
    for path in _find_array_files(patterns):
        stem = Path(path).stem
        if Path(path).suffix.lower() == ".npy":
            with Path(path).open("rb") as file:
                yield _Array(_utterance_id(stem), path, file)
            continue
        with _errors_named(path), zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                key = stem + name.removeprefix("arr") if _UNNAMED.fullmatch(name) else name
                utterance_id = None if name == TOKENS else _utterance_id(key)
                with archive.open(member) as array:
                    yield _Array(utterance_id, f"{path}, array {name}", array)


def _utterance_id(name: str) -> str:
    return "_".join(name.split())


def _find_array_files(patterns: Iterable[Location]) -> list[str]:
    """Return the .npy and .npz files, passing over others in a folder, such as transcripts."""
    files: list[str] = []
    for pattern in patterns:
        arrays = [f for f in find_files([pattern]) if Path(f).suffix.lower() in (".npy", ".npz")]
        if not arrays:
            problem = (
                "expected posteriors in .npy or .npz files; for lines of text, add --syllables"
            )
            raise located(problem, STANDARD_INPUT if str(pattern) == "-" else str(pattern))
        files += arrays
    return list(dict.fromkeys(files))


def _check_tokens(listed: list[str], layout: Layout) -> None:
    """Check a .npz file's own list of columns, in which the blank may have any name, or none."""
    blank = layout.columns[BLANK]
    expected = [*layout.names[:blank], *layout.names[blank + 1 :]]
    if expected not in (listed, listed[:blank] + listed[blank + 1 :]):
        raise UserError(
            "its list of tokens is not the graph's; "
            "name the acoustic model's own inventory with --phones or --tokens"
        )


@contextmanager
def _errors_named(name: str) -> Iterator[None]:
    """Turn a failure to read an array into an error that names it."""
    try:
        yield
    except UserError as error:
        raise located(str(error), name) from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, TokenError) as error:
        problem = f"this is not a whole NumPy file of numbers ({error}); save it again"
        raise located(problem, name) from None
