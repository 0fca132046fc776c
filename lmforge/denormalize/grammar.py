"""Compile a language's inverse grammar once, and keep it under a digest of its sources."""

import hashlib
import io
from contextlib import suppress
from functools import cache
from pathlib import Path

from lmforge.core.cache import open_cache_folder
from lmforge.core.digests import digest_code
from lmforge.core.errors import ArtifactError
from lmforge.core.locale import Locale
from lmforge.grammars.tables import FOLDER, Additions
from lmforge.graph.fst import Fst, read_fst
from lmforge.io.atomic import atomic_write
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.lexicon.tables import TABLES


@cache
def load_inverse_grammar(locale: Locale, additions: Additions = ()) -> Fst:
    """Return the transducer of `grammars.inverse.line.compile_line`, from the cache if it is there.

    Args:
        locale: Gives the language, and the dictionary.
        additions: What the user adds to the word lists.
    """
    dictionaries = sorted(Path(str(TABLES)).glob(f"{locale.romanization}_words.*"))
    sources = f"{[digest_code(path) for path in (FOLDER, *dictionaries)]} {additions!a}"
    name = f"{locale.language}-inverse-{hashlib.sha256(sources.encode()).hexdigest()[:20]}.fst"
    with (
        suppress(OSError, ArtifactError),
        (open_cache_folder("grammars") / name).open("rb") as file,
    ):
        return read_fst(file, name)

    from lmforge.grammars.inverse.line import compile_line  # slow to import

    dictionary = load_dictionary(locale).words
    compiled = compile_line(locale.language, dictionary, additions).write_to_string()
    with suppress(OSError), atomic_write(open_cache_folder("grammars") / name) as file:
        file.write(compiled)
    return read_fst(io.BytesIO(compiled), name)
