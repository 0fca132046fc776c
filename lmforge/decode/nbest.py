"""The n-best list that the first pass hands to the second, and its feature columns."""

from typing import NamedTuple

from lmforge.core.arrays import Float64s
from lmforge.decode.beam_search import LatticePath

# The columns of `NbestList.features`. From RESCORERS on, there is one for each rescoring model.
ACOUSTIC, GRAPH, WORDS, PRONUNCIATION, RESCORERS = range(5)


class NbestList(NamedTuple):
    """An n-best list of distinct texts, in the first pass's order.

    Attributes:
        texts: The hypotheses, in spoken form.
        features: Their unscaled costs and word counts, of shape (texts, features).
        paths: The best path of each.
    """

    texts: list[str]
    features: Float64s
    paths: list[LatticePath]
