"""A build's search graphs, each made when it is first needed and kept in graphs/<inventory>/."""

import hashlib
from contextlib import suppress
from pathlib import Path

from lmforge.builds.folder import LEXICON, MODEL, Build
from lmforge.core.cache import cache_folder
from lmforge.core.digests import digest_file, is_intact, write_manifest
from lmforge.core.errors import UserError
from lmforge.graph.lexicon_fst import Spellings
from lmforge.graph.lg import SearchGraph, compile_graph
from lmforge.graph.storage import load_graph, save_graphs, save_lines
from lmforge.graph.tokens.inventory import (
    Inventory,
    Spelled,
    graph_name,
    graph_tokens,
    in_phones,
    in_tokens,
)
from lmforge.io.atomic import replacing_folder
from lmforge.lexicon.lexicon import Lexicon
from lmforge.lexicon.phones import PhoneSet
from lmforge.ngram.model import Model

_VERSION = 2  # of the graphs' layout. Raise it, and every build makes its graphs again.
_STAMP = "source.sha256"


def spelled_for(build: Build, inventory: Inventory) -> Spelled:
    """The build's words in the inventory's tokens. A recogniser's need no reading."""
    lexicon = build.lexicon()
    if isinstance(inventory, PhoneSet):
        return in_phones(lexicon, inventory)
    words = sorted({*lexicon.missing, *(entry.word for entry in lexicon.entries)})
    return in_tokens(words, build.locale, inventory)


def write_graphs(folder: Path, model: Model, lexicon: Lexicon, inventory: PhoneSet) -> SearchGraph:
    """For a new build, whose lm.arpa and lexicon.txt are already in `folder`."""
    place = folder / "graphs" / graph_name(inventory)
    return _save(place, _stamp(folder, inventory), model, in_phones(lexicon, inventory))


def graph_for(build: Build, inventory: Inventory) -> SearchGraph:
    """A graph that is missing, damaged or older than an edit of the lexicon is made again.

    If the build cannot be written to, the graph is kept in the user's cache, or failing that,
    only in memory.
    """
    with build.reading(MODEL):
        stamp = _stamp(build.path, inventory)
    places = [build.path / "graphs" / graph_name(inventory)]
    with suppress(OSError):
        places.append(cache_folder("graphs") / stamp)
    for place in places:
        with suppress(OSError, UnicodeError, UserError):
            is_current = (place / _STAMP).read_text(encoding="ascii").strip() == stamp
            if is_current and is_intact(place, allow_extra=True):
                return load_graph(place, graph_tokens(inventory))
    model, spelled = build.model(), spelled_for(build, inventory)
    for place in places:
        with suppress(OSError):
            return _save(place, stamp, model, spelled)
    return compile_graph(model, _spellings(model, spelled), spelled.speller)


def graph_megabytes(build: Build) -> float:
    """The size of the LG that is made with the build."""
    return round(build.file(f"graphs/{graph_name(build.phones)}/LG.fst").stat().st_size / 1e6, 2)


def _spellings(model: Model, spelled: Spelled) -> Spellings:
    spellings = Spellings.of(spelled.lexicon, model.vocabulary, spelled.tokens, spelled.silence)
    return spellings.disambiguated()


def _save(place: Path, stamp: str, model: Model, spelled: Spelled) -> SearchGraph:
    spellings = _spellings(model, spelled)
    with replacing_folder(place, _STAMP, is_part=True) as folder:
        graph = save_graphs(folder, model, spellings, spelled.speller)
        save_lines(
            folder / "missing.txt", sorted({*model.vocabulary.ordinary_words} - {*graph.words})
        )
        save_lines(folder / _STAMP, [stamp])
        write_manifest(folder)
    return graph


def _stamp(folder: Path, inventory: Inventory) -> str:
    """By content, so that it survives a move to another machine."""
    digest = hashlib.sha256(ascii((_VERSION, inventory, graph_tokens(inventory))).encode())
    for name in (MODEL, LEXICON):
        digest.update(digest_file(folder / name).encode())
    return digest.hexdigest()
