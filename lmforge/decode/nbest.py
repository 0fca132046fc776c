"""The n-best list that the first pass hands to the second, and the names of its features."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.decode.beam_search import LatticePath

ACOUSTIC = "acoustic"  # the cost of the frames
GRAPH = "graph"  # the cost of the path through LG
NUM_WORDS = "num_words"
PRONUNCIATION = "pronunciation"  # the lexicon's part of the graph's cost
PATH_FEATURES = (ACOUSTIC, GRAPH, NUM_WORDS, PRONUNCIATION)

Weights = Mapping[str, float]  # by the name of the feature; one that is absent has the weight 0


class NbestList(NamedTuple):
    """An n-best list of distinct texts, in the first pass's order.

    Attributes:
        texts: The hypotheses, in spoken form.
        features: An unscaled value for each text, under each of PATH_FEATURES and under the name
            of each rescorer.
        paths: The best path of each text.
    """

    texts: list[str]
    features: dict[str, Float64s]
    paths: list[LatticePath]


def weigh_features(features: Mapping[str, Float64s], weights: Weights) -> Float64s:
    """Return the weighted sum of features, which is each hypothesis's cost."""
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))
