"""The real Cantonese text that pycantonese ships, which the demo is built from."""

import json
from importlib.resources import files

import numpy as np

from lmforge.core.batch import Batch
from lmforge.io.records import Records


def read_builtin_corpus(name: str) -> Records:
    """Return the sentences of "ctcpc", or the utterances of "hkcancor"."""
    if name == "ctcpc":
        text = files("pycantonese").joinpath("data/ctcpc/sents.json").read_text(encoding="utf-8")
        lines = json.loads(text)
    else:
        import pycantonese

        lines = list(map(_join_utterance, pycantonese.hkcancor().words(by_utterance=True)))
    return Records(Batch.of(lines), np.arange(1, len(lines) + 1), {})


def _join_utterance(words: list[str]) -> str:
    """Return the words without the corpus's segmentation, but with English ones still apart."""
    return "".join(f" {word} " if word[:1].isascii() else word for word in words).replace("_", " ")
