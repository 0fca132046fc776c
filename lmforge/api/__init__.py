"""A typed function for each command. docs/python.md has examples.

Each name loads its own module when it is first used, so the n-gram functions need no Pynini, and
nothing but speech needs PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lmforge.api.building import build, recipe_for
    from lmforge.api.choosing import compare, sweep
    from lmforge.api.decoding import (
        Columns,
        Search,
        decode_posteriors,
        decode_syllables,
        tune_on_posteriors,
        tune_on_text,
    )
    from lmforge.api.exporting import export
    from lmforge.api.models import check, mix, prune
    from lmforge.api.normalizing import explain, normalize, normalizer
    from lmforge.api.perplexity import ppl
    from lmforge.api.pronouncing import explain_readings, pronounce
    from lmforge.api.scoring import score
    from lmforge.api.speech import train_acoustic, transcribe, tune_on_speech
    from lmforge.api.tokenizing import tokenize
    from lmforge.api.training import train
    from lmforge.api.translating import learn_rules, translate
    from lmforge.core.drops import Dropped, Drops
    from lmforge.core.errors import UserError
    from lmforge.core.reading import ReadOptions
else:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"lmforge.{module}"), name)
        raise AttributeError(f"module 'lmforge.api' has no attribute {name!r}")


_MODULES = {
    "api.building": "build recipe_for",
    "api.choosing": "compare sweep",
    "api.decoding": "Columns Search decode_posteriors decode_syllables tune_on_posteriors"
    " tune_on_text",
    "api.exporting": "export",
    "api.models": "check mix prune",
    "api.normalizing": "explain normalize normalizer",
    "api.perplexity": "ppl",
    "api.pronouncing": "explain_readings pronounce",
    "api.scoring": "score",
    "api.speech": "train_acoustic transcribe tune_on_speech",
    "api.tokenizing": "tokenize",
    "api.training": "train",
    "api.translating": "learn_rules translate",
    "core.drops": "Dropped Drops",
    "core.errors": "UserError",
    "core.reading": "ReadOptions",
}

# fmt: off
__all__ = [
    "Columns", "Dropped", "Drops", "ReadOptions", "Search", "UserError", "build", "check",
    "compare", "decode_posteriors", "decode_syllables", "explain", "explain_readings", "export",
    "learn_rules", "mix", "normalize", "normalizer", "ppl", "pronounce", "prune", "recipe_for",
    "score", "sweep", "tokenize", "train", "train_acoustic", "transcribe", "translate",
    "tune_on_posteriors", "tune_on_speech", "tune_on_text",
]
