"""Small real builds, made in this process so that they share its loaded tables."""

import numpy as np

from lmforge.api._build import build
from lmforge.core.locale import YUE_HK
from lmforge.graph.tokens.inventory import get_graph_tokens
from lmforge.lexicon.phones import get_phone_set
from lmforge.lexicon.pronounce import pronounce

QUERIES = [
    "香港天氣",
    "部printer壞咗",
    "謝謝",
    "hong kong",
    "九龍巴士",
    "天氣報告",
    "講故事",
    "去公園",
]
SYLLABLES = get_graph_tokens(get_phone_set(YUE_HK))


def built(folder, recipe):
    (folder / "recipe.toml").write_text(f"{recipe}[evaluate]\ndecode = 0\n", encoding="utf-8")
    build(folder / "recipe.toml", folder / "built", work=folder / "work")
    return folder / "built"


def units(text, scheme="syllable"):
    phones = get_phone_set(YUE_HK, scheme)
    return [unit for _, said in pronounce(text, YUE_HK) for unit in phones.to_units(said)]


def clean(heard, tokens=SYLLABLES, blank=0):
    """Log-probabilities: two frames of each token, then a blank."""
    columns = [c for token in heard for c in (tokens.index(token), tokens.index(token), blank)]
    probabilities = np.full((len(columns), len(tokens)), 0.01 / len(tokens), np.float32)
    probabilities[range(len(columns)), columns] = 0.99
    return np.log(probabilities)
