"""A build's search graphs, each made when it is first needed and kept in graphs/<inventory>/."""

import hashlib
from contextlib import suppress
from pathlib import Path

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

_VERSION = 2  # of the graphs' layout. Raise it, and every build makes its graphs again.
_STAMP = "source.sha256"


def token_lexicon_for(build: BuildDir, inventory: Inventory) -> TokenLexicon:
    """The build's words in the inventory's tokens. A recogniser's need no reading."""
    lexicon = build.lexicon()
    if isinstance(inventory, PhoneSet):
        return map_to_phones(lexicon, inventory)
    words = sorted({*lexicon.missing, *(entry.word for entry in lexicon.entries)})
    return map_to_tokens(words, build.locale, inventory)


def write_graphs(
    folder: Path, model: NgramModel, lexicon: Lexicon, inventory: PhoneSet
) -> SearchGraph:
    """For a new build, whose lm.arpa and lexicon.txt are already in `folder`."""
    place = folder / "graphs" / get_graph_name(inventory)
    return _save(place, _stamp(folder, inventory), model, map_to_phones(lexicon, inventory))


def load_or_compile_graph(build: BuildDir, inventory: Inventory) -> SearchGraph:
    """A graph that is missing, damaged or older than an edit of the lexicon is made again.

    If the build cannot be written to, the graph is kept in the user's cache, or failing that,
    only in memory.
    """
    with build.reading(MODEL):
        stamp = _stamp(build.path, inventory)
    places = [build.path / "graphs" / get_graph_name(inventory)]
    with suppress(OSError):
        places.append(open_cache_folder("graphs") / stamp)
    for place in places:
        with suppress(OSError, UnicodeError, UserError):
            is_current = (place / _STAMP).read_text(encoding="ascii").strip() == stamp
            if is_current and is_intact(place, allow_extra=True):
                return load_graph(place, get_graph_tokens(inventory))
    model, token_lexicon = build.model(), token_lexicon_for(build, inventory)
    for place in places:
        with suppress(OSError):
            return _save(place, stamp, model, token_lexicon)
    return compile_graph(model, _spellings(model, token_lexicon), token_lexicon.oov_loop)


def measure_graph_megabytes(build: BuildDir) -> float:
    """The size of the LG that is made with the build."""
    return round(
        build.file(f"graphs/{get_graph_name(build.phones)}/LG.fst").stat().st_size / 1e6, 2
    )


def _spellings(model: NgramModel, token_lexicon: TokenLexicon) -> LabeledLexicon:
    labeled_lexicon = LabeledLexicon.of(
        token_lexicon.lexicon, model.vocabulary, token_lexicon.tokens, token_lexicon.silence
    )
    return labeled_lexicon.disambiguated()


def _save(place: Path, stamp: str, model: NgramModel, token_lexicon: TokenLexicon) -> SearchGraph:
    labeled_lexicon = _spellings(model, token_lexicon)
    with atomic_directory(place, _STAMP, is_part=True) as folder:
        graph = save_graphs(folder, model, labeled_lexicon, token_lexicon.oov_loop)
        save_lines(
            folder / "missing.txt", sorted({*model.vocabulary.ordinary_words} - {*graph.words})
        )
        save_lines(folder / _STAMP, [stamp])
        write_manifest(folder)
    return graph


def _stamp(folder: Path, inventory: Inventory) -> str:
    """By content, so that it survives a move to another machine."""
    digest = hashlib.sha256(ascii((_VERSION, inventory, get_graph_tokens(inventory))).encode())
    for name in (MODEL, LEXICON):
        digest.update(digest_file(folder / name).encode())
    return digest.hexdigest()
