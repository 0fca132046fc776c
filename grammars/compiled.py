"""Compile a language's grammar once, and keep it under a digest of its sources."""

import hashlib
import json
import tempfile
import zipfile
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path

import pynini

from lmforge.core.cache import open_cache_folder
from lmforge.core.digests import digest_code
from lmforge.grammars.common import ADDITIONS, EXTENSIBLE_LISTS, ClassGrammar
from lmforge.grammars.tables import FOLDER, Additions

MODULES = {"yue": "cantonese", "cmn": "mandarin", "en": "english"}


@cache
def load_grammar(language: str, additions: Additions = ()) -> dict[str, ClassGrammar]:
    """Return the rule for each class of span. With nowhere to keep them, they are compiled anew.

    Args:
        language: A key of `MODULES`.
        additions: What the user adds to the word lists.
    """
    readings = tuple(
        added
        for added in additions
        if added.list_name in EXTENSIBLE_LISTS and added.column.startswith(language)
    )
    name = f"{language}-{_digest(readings)}.zip"
    with suppress(OSError, zipfile.BadZipFile):
        return _load(open_cache_folder("grammars") / name)
    module = import_module(f"{__package__}.{MODULES[language]}")
    token = ADDITIONS.set(readings)
    try:
        unoptimized = module.rules()
    finally:
        ADDITIONS.reset(token)
    rules = {
        kind: ClassGrammar(rule.transducer.copy().optimize().arcsort("ilabel"), rule.layout)
        for kind, rule in unoptimized.items()
    }
    with suppress(OSError):
        _save(rules, open_cache_folder("grammars") / name)
    return rules


def _digest(additions: Additions) -> str:
    sources = f"{pynini.__version__} {digest_code(FOLDER)} {additions!a}"
    return hashlib.sha256(sources.encode()).hexdigest()[:20]


def _save(rules: dict[str, ClassGrammar], path: Path) -> None:
    # Several processes may compile at once, so each writes a file of its own and renames it.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder) / path.name
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr("layouts", json.dumps({name: r.layout for name, r in rules.items()}))
            for name, rule in rules.items():
                archive.writestr(name, rule.transducer.write_to_string())
        draft.replace(path)


def _load(path: Path) -> dict[str, ClassGrammar]:
    with zipfile.ZipFile(path) as archive:
        return {
            name: ClassGrammar(pynini.Fst.read_from_string(archive.read(name)), layout)
            for name, layout in json.loads(archive.read("layouts")).items()
        }
