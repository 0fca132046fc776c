"""A build's search graphs, each made when it is first needed and kept in graphs/<inventory>/."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from lmforge.builds.folder import LEXICON, MODEL, BuildDir
from lmforge.core.cache import open_cache_folder
from lmforge.core.digests import digest_file, is_intact, write_manifest
from lmforge.core.errors import UserError
from lmforge.graph.lexicon_fst import LabeledLexicon
from lmforge.graph.lg import SearchGraph, compile_graph
from lmforge.graph.storage import load_graph, save_graphs, save_lines
from lmforge.graph.tokens.inventory import (
    Inventory,
    TokenLexicon,
    get_graph_name,
    get_graph_tokens,
    map_to_phones,
    map_to_tokens,
)
from lmforge.io.atomic import atomic_directory
from lmforge.lexicon.lexicon import Lexicon
from lmforge.lexicon.phones import PhoneSet
from lmforge.ngram.model import NgramModel

T = TypeVar("T")

_VERSION = 2  # of the graphs' layout. Raise it, and every build makes its graphs again.
_STAMP = "source.sha256"


def token_lexicon_for(build: BuildDir, inventory: Inventory) -> TokenLexicon:
    """Return the build's lexicon over a phone set, or over a recogniser's own tokens.

    In a recogniser's tokens a word is spelled, and so needs no pronunciation.

    Raises:
        UserError: The SentencePiece model is damaged, or is not this recogniser's.
    """
    lexicon = build.lexicon()
    if isinstance(inventory, PhoneSet):
        return map_to_phones(lexicon, inventory)
    words = sorted({*lexicon.missing, *(entry.word for entry in lexicon.entries)})
    return map_to_tokens(words, build.locale, inventory)


def write_graphs(folder: Path, model: NgramModel, lexicon: Lexicon, inventory: PhoneSet) -> None:
    """Compile and save the graphs of a new build.

    Args:
        folder: The build's folder, which has lm.arpa and lexicon.txt already.
        model: The model of that lm.arpa.
        lexicon: The lexicon of that lexicon.txt.
        inventory: The phone set of the graphs.
    """
    place = folder / "graphs" / get_graph_name(inventory)
    make = partial(_make_graph, model, map_to_phones(lexicon, inventory))
    _save_graph_folder(place, _compute_stamp(folder, _describe(inventory)), make)


def load_or_compile_graph(build: BuildDir, inventory: Inventory) -> SearchGraph:
    """Return the build's LG over an inventory, and compile it if no stored one is sound.

    Raises:
        UserError: The build is damaged, or none of its words can be written in the inventory.
    """
    return load_or_make(
        build,
        get_graph_name(inventory),
        _describe(inventory),
        partial(load_graph, tokens=get_graph_tokens(inventory)),
        lambda folder: _make_graph(build.model(), token_lexicon_for(build, inventory), folder),
    )


def load_or_make(
    build: BuildDir,
    name: str,
    sources: tuple[object, ...],
    load: Callable[[Path], T],
    make: Callable[[Path | None], T],
) -> T:
    """Return one of a build's graphs, and make it if no stored one is sound.

    A stored graph is unsound if it is damaged, or if the model or the lexicon has been edited. If
    the build cannot be written to, the new graph is kept in the user's cache, or failing that,
    not at all.

    Args:
        build: The build.
        name: The graph's folder under graphs/.
        sources: What it is made from, beside the model and the lexicon.
        load: Reads it from a folder.
        make: Makes it, and saves it in the empty folder that it is given, if any.
    """
    with build.reading(MODEL):
        stamp = _compute_stamp(build.path, sources)
    places = [build.path / "graphs" / name]
    with suppress(OSError):
        places.append(open_cache_folder("graphs") / stamp)
    for place in places:
        with suppress(OSError, UnicodeError, UserError):
            is_current = (place / _STAMP).read_text(encoding="ascii").strip() == stamp
            if is_current and is_intact(place, allow_extra=True):
                return load(place)
    for place in places:
        with suppress(OSError):
            return _save_graph_folder(place, stamp, make)
    return make(None)


def measure_graph_megabytes(build: BuildDir) -> float:
    """Return the size of the LG that was made with the build, in MB."""
    path = build.file(f"graphs/{get_graph_name(build.phones)}/LG.fst")
    return round(path.stat().st_size / 1e6, 2)


def _make_graph(model: NgramModel, token_lexicon: TokenLexicon, folder: Path | None) -> SearchGraph:
    labeled_lexicon = LabeledLexicon.of(
        token_lexicon.lexicon, model.vocabulary, token_lexicon.tokens, token_lexicon.silence
    ).disambiguated()
    if folder is None:
        return compile_graph(model, labeled_lexicon, token_lexicon.oov_loop)
    graph = save_graphs(folder, model, labeled_lexicon, token_lexicon.oov_loop)
    missing = set(model.vocabulary.ordinary_words).difference(graph.words)
    save_lines(folder / "missing.txt", sorted(missing))
    return graph


def _save_graph_folder(place: Path, stamp: str, make: Callable[[Path], T]) -> T:
    with atomic_directory(place, _STAMP, is_part=True) as folder:
        graph = make(folder)
        save_lines(folder / _STAMP, [stamp])
        write_manifest(folder)
    return graph


def _describe(inventory: Inventory) -> tuple[object, ...]:
    return inventory, get_graph_tokens(inventory)


def _compute_stamp(folder: Path, sources: tuple[object, ...]) -> str:
    """Return a digest of all that a graph is made from, which is the same on any machine."""
    digest = hashlib.sha256(ascii((_VERSION, *sources)).encode())
    for name in (MODEL, LEXICON):
        digest.update(digest_file(folder / name).encode())
    return digest.hexdigest()
