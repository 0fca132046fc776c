"""Edits that the build's graph suggests, by decoding the sounds of the recognised words."""

import numpy as np

from lmforge.core.han import split_mixed_tokens
from lmforge.correction.channel import Heard
from lmforge.correction.edits import Edit, find_edits
from lmforge.decode.beam_search import BeamSearch, SearchOptions
from lmforge.decode.emissions import BLANK, Emissions

NBEST = 20
MAX_SOUND_COST = 6.1  # a farther sound is worth its time only in a listed name
OPTIONS = SearchOptions(lm_scale=0.7, beam=8.5, lattice_beam=5.0)


def search_edits(search: BeamSearch, heard: Heard) -> set[Edit]:
    """Return the differences between the heard words and the graph's best paths for their sounds.

    The search has no preference for the words that were heard. It need not: an edit that could
    overcome that preference is on one of the best paths.
    """
    edits: set[Edit] = set()
    for path in search.search(_make_emissions(heard), OPTIONS, NBEST):
        edits.update(find_edits(heard.words, split_mixed_tokens(" ".join(path.words))))
    return edits


def _make_emissions(heard: Heard) -> Emissions:
    """Return a frame for each sound, then a blank one, so that a token can follow itself."""
    num_sounds, num_tokens = heard.costs.shape
    entry_costs = np.full((2 * num_sounds, num_tokens), np.inf, np.float32)
    entry_costs[0::2] = np.where(heard.costs <= MAX_SOUND_COST, heard.costs, np.inf)
    entry_costs[0::2, BLANK] = heard.costs[:, BLANK]
    entry_costs[1::2, BLANK] = 0
    return Emissions(entry_costs, np.full_like(entry_costs, np.inf))
