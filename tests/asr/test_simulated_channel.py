import itertools

import numpy as np
import pytest

from lmforge.asr.simulated_channel import SimulatedChannel
from lmforge.core.locale import YUE_HK
from lmforge.lexicon.phones import get_phone_set

TOKENS = ("<blk>", *get_phone_set(YUE_HK).units)
UNITS = [TOKENS.index(unit) for unit in ("hoeng1", "gong2", "tin1", "hei3")]


def test_the_seed_and_the_units_alone_decide_the_posteriors():
    used = SimulatedChannel(TOKENS)
    used.simulate(UNITS[::-1])
    posteriors = used.simulate(UNITS)
    assert np.array_equal(posteriors, SimulatedChannel(TOKENS).simulate(UNITS))
    assert not np.array_equal(posteriors[:4], SimulatedChannel(TOKENS, seed=1).simulate(UNITS)[:4])
    assert np.exp(posteriors).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_most_syllables_come_through_and_the_rest_are_mostly_heard_as_their_neighbours():
    heard = []
    for seed in range(300):
        best = SimulatedChannel(TOKENS, seed).simulate(UNITS[2:3]).argmax(axis=1)
        heard.append(" ".join(TOKENS[token] for token, _ in itertools.groupby(best) if token))
    wrong = [text for text in heard if text != "tin1"]
    assert 0.1 < len(wrong) / len(heard) < 0.4
    assert sum("in" in text or "ti" in text for text in wrong) > 0.6 * len(wrong)
