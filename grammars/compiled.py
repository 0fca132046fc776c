"""Compile a language's grammar once, and keep it under a digest of everything in this folder."""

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
from lmforge.grammars.common import ClassGrammar
from lmforge.grammars.tables import FOLDER

MODULES = {"yue": "cantonese", "cmn": "mandarin", "en": "english"}


@cache
def load_grammar(language: str) -> dict[str, ClassGrammar]:
    """Return the rule for each class of span. With nowhere to keep them, they are compiled anew."""
    name = f"{language}-{_digest()}.zip"
    with suppress(OSError, zipfile.BadZipFile):
        return _load(open_cache_folder("grammars") / name)
    module = import_module(f"{__package__}.{MODULES[language]}")
    rules = {
        kind: ClassGrammar(rule.transducer.copy().optimize().arcsort("ilabel"), rule.layout)
        for kind, rule in module.rules().items()
    }
    with suppress(OSError):
        _save(rules, open_cache_folder("grammars") / name)
    return rules


def _digest() -> str:
    sources = f"{pynini.__version__} {digest_code(FOLDER)}"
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
