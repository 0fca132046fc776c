"""A typed function for each command. docs/python.md has examples.

Each name loads its own module when it is first used, so the n-gram functions need no Pynini, and
nothing but speech needs PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lmforge.api._build import build, recipe_for
    from lmforge.api._compare import compare
    from lmforge.api._decode import (
        Columns,
        Search,
        decode_posteriors,
        decode_syllables,
        tune_on_posteriors,
        tune_on_text,
    )
    from lmforge.api._export import export
    from lmforge.api._ngram import check, mix, prune
    from lmforge.api._normalize import explain, normalize, normalizer
    from lmforge.api._perplexity import PerplexityResult, ppl
    from lmforge.api._pronounce import explain_readings, pronounce
    from lmforge.api._score import score
    from lmforge.api._speech import transcribe, tune_on_speech
    from lmforge.api._sweep import sweep
    from lmforge.api._tokenize import tokenize
    from lmforge.api._train import train
    from lmforge.api._translate import learn_rules, translate
    from lmforge.asr.results import Result, Transcript
    from lmforge.core.drops import Dropped, Drops
    from lmforge.core.errors import UserError
    from lmforge.core.read_options import ReadOptions
    from lmforge.report.schema import TRAINING_SAMPLE, Report
    from lmforge.workflows.compare import Change, Comparison
    from lmforge.workflows.train_acoustic import AcousticTrainResult, train_acoustic
    from lmforge.workflows.train_lm import TrainResult
else:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"lmforge.{module}"), name)
        raise AttributeError(f"module 'lmforge.api' has no attribute {name!r}")


_MODULES = {
    "api._build": "build recipe_for",
    "api._compare": "compare",
    "api._decode": "Columns Search decode_posteriors decode_syllables tune_on_posteriors"
    " tune_on_text",
    "api._export": "export",
    "api._ngram": "check mix prune",
    "api._normalize": "explain normalize normalizer",
    "api._perplexity": "PerplexityResult ppl",
    "api._pronounce": "explain_readings pronounce",
    "api._score": "score",
    "api._speech": "transcribe tune_on_speech",
    "api._sweep": "sweep",
    "api._tokenize": "tokenize",
    "api._train": "train",
    "api._translate": "learn_rules translate",
    "asr.results": "Result Transcript",
    "core.drops": "Dropped Drops",
    "core.errors": "UserError",
    "core.read_options": "ReadOptions",
    "report.schema": "Report TRAINING_SAMPLE",
    "workflows.compare": "Change Comparison",
    "workflows.train_acoustic": "AcousticTrainResult train_acoustic",
    "workflows.train_lm": "TrainResult",
}

# fmt: off
__all__ = [
    "TRAINING_SAMPLE",
    "AcousticTrainResult",
    "Change",
    "Columns",
    "Comparison",
    "Dropped",
    "Drops",
    "PerplexityResult",
    "ReadOptions",
    "Report",
    "Result",
    "Search",
    "TrainResult",
    "Transcript",
    "UserError",
    "build",
    "check",
    "compare",
    "decode_posteriors",
    "decode_syllables",
    "explain",
    "explain_readings",
    "export",
    "learn_rules",
    "mix",
    "normalize",
    "normalizer",
    "ppl",
    "pronounce",
    "prune",
    "recipe_for",
    "score",
    "sweep",
    "tokenize",
    "train",
    "train_acoustic",
    "transcribe",
    "translate",
    "tune_on_posteriors",
    "tune_on_speech",
    "tune_on_text",
]
