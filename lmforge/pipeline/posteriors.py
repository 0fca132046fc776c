"""Users' posteriors: a .npy file for each utterance, or .npz files of arrays named by id."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, NamedTuple

from numpy.lib import format as npy

from lmforge.core.errors import UserError, located
from lmforge.corpus.files import STANDARD_INPUT, Location, find_files
from lmforge.decode.frames import Frames, check_posteriors, from_posteriors
from lmforge.graph.recogniser import Recogniser
from lmforge.pipeline.graphs import Inventory, graph_tokens

TOKENS = "tokens"  # an array of this name in a .npz lists its columns
_EXTRA_TOKENS = 8  # such as <unk> and SIL, which a model may have beside a phone set's
_UNNAMED = re.compile(r"arr_\d+")


class Layout(NamedTuple):
    """The names of an acoustic model's columns, and the column of each of its graph's tokens."""

    inventory: Inventory
    names: Sequence[str]
    columns: Sequence[int]  # one past the last, for a token that the model lacks


def layout_of(inventory: Inventory, listed: Recogniser | None = None) -> Layout:
    """`listed` is a model's own numbering of a phone set."""
    tokens = graph_tokens(inventory)
    if isinstance(inventory, Recogniser):
        return Layout(inventory, inventory.tokens, inventory.columns.tolist())
    if listed is None:
        return Layout(inventory, tokens, range(len(tokens)))
    places = {token: place for place, token in enumerate(listed.tokens)}
    strange = sorted(places.keys() - {*tokens, listed.tokens[listed.blank]})
    if len(strange) > _EXTRA_TOKENS:
        raise UserError(
            f"these are not the units of the phone set {inventory.name}, "
            f"which lacks {' '.join(strange[:5])} and {len(strange) - 5:,} more"
        )
    columns = [listed.blank, *(places.get(token, len(listed.tokens)) for token in tokens[1:])]
    return Layout(inventory, listed.tokens, columns)


def check_files(patterns: Iterable[Location], layout: Layout) -> list[str]:
    """The utterances' ids, once every array's header is seen to fit the layout."""
    places: dict[str, str] = {}
    for key, place, file in _arrays(patterns):
        with _named(place):
            if key is None:
                _check_tokens(npy.read_array(file, allow_pickle=False).astype(str).tolist(), layout)
                continue
            first_version = npy.read_magic(file) == (1, 0)
            read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            check_posteriors(shape, dtype, len(layout.names))
            if places.setdefault(key, place) != place:
                raise UserError(f"the id {key} is taken by {places[key]}; rename one")
    return list(places)


def read_frames(patterns: Iterable[Location], layout: Layout) -> Iterator[tuple[str, Frames]]:
    """Each utterance's id and frames, from files that `check_files` has passed."""
    for key, place, file in _arrays(patterns):
        if key is not None:
            with _named(place):
                posteriors = npy.read_array(file, allow_pickle=False)
                frames = from_posteriors(posteriors, len(layout.names), layout.columns)
            yield key, frames


def _arrays(patterns: Iterable[Location]) -> Iterator[tuple[str | None, str, IO[bytes]]]:
    """Each array's id, which a list of tokens lacks, its name in errors, and its open file."""
    for path in _files(patterns):
        if Path(path).suffix.lower() == ".npy":
            with Path(path).open("rb") as file:
                yield _id(Path(path).stem), path, file
            continue
        with _named(path), zipfile.ZipFile(path) as archive:
            for member in archive.namelist():
                name = member.removesuffix(".npy")
                # np.savez numbers the arrays that it was given no names for.
                key = (
                    Path(path).stem + name.removeprefix("arr") if _UNNAMED.fullmatch(name) else name
                )
                with archive.open(member) as array:
                    yield None if name == TOKENS else _id(key), f"{path}, array {name}", array


def _id(name: str) -> str:
    return "_".join(name.split())


def _files(patterns: Iterable[Location]) -> list[str]:
    """A folder may hold other files too, such as the transcripts."""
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
    if listed[1:] != list(layout.names[1:]):  # blank goes by many names
        raise UserError(
            "its list of tokens is not the graph's; "
            "name the acoustic model's own inventory with --phones or --tokens"
        )


@contextmanager
def _named(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise located(str(error), name) from None
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error, TokenError) as error:
        problem = f"this is not a whole NumPy file of numbers ({error}); save it again"
        raise located(problem, name) from None
