"""The corrector's kernels and its fit, against slow references."""

import random
from functools import cache
from itertools import combinations, pairwise

import numpy as np
import pytest

from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.correction.channel import Channel
from lmforge.correction.edits import Edit, find_edits
from lmforge.correction.fitting import TrainingSet, fit_weights
from lmforge.correction.selection import MIN_GAP, compute_posteriors, select_edits
from lmforge.graph.tokens.inventory import get_graph_tokens
from lmforge.lexicon.lexicon import build_lexicon
from lmforge.lexicon.phones import get_phone_set

CHARACTERS = "你李理嚟行長橋條青清三山生"


@cache
def make_channel(locale):
    phones = get_phone_set(locale)
    return Channel(phones, get_graph_tokens(phones), build_lexicon(CHARACTERS, locale))


def distance(channel, heard, said):
    return channel.measure(channel.hear(heard), [Edit(0, len(heard), tuple(said))])[0]


@pytest.mark.parametrize(
    ("locale", "heard", "ever_farther"), [(YUE_HK, "李", "理你橋"), (CMN_CN, "山", "山三橋")]
)
def test_a_homophone_is_nearer_than_a_merged_sound_and_that_than_another(
    locale, heard, ever_farther
):
    costs = [distance(make_channel(locale), heard, said) for said in ever_farther]
    assert costs[0] == 0 < costs[1] < 2 < costs[2]


def test_distances_and_spotting_agree_with_recursion():
    channel = make_channel(YUE_HK)
    gap = distance(channel, "你", "")

    @cache
    def slow(heard, said):
        if not heard or not said:
            return gap * len(heard + said)
        substituted = distance(channel, heard[0], said[0]) + slow(heard[1:], said[1:])
        return min(substituted, gap + slow(heard[1:], said), gap + slow(heard, said[1:]))

    rng = random.Random(0)
    limit = 9.25
    hits = 0
    for _ in range(40):
        heard = "".join(rng.choices(CHARACTERS, k=6))
        names = ["".join(rng.choices(CHARACTERS, k=rng.randint(2, 4))) for _ in range(5)]
        assert distance(channel, heard, names[0]) == pytest.approx(slow(heard, names[0]), abs=1e-4)
        wanted = {
            (index, start, end)
            for index, name in enumerate(names)
            for start, end in combinations(range(7), 2)
            if slow(heard[start:end], name) <= limit
        }
        limits = np.full(5, limit, np.float32)
        assert set(channel.spot(channel.hear(heard), channel.say(names), limits)) == wanted
        hits += len(wanted)
    assert hits > 50


def test_edits_are_the_runs_of_differences_with_their_parts_and_near_pairs():
    found = {edit.trim("abcdefg") for edit in find_edits("abcdefg", "XYcZefgh")}
    assert {"".join(edit.apply("abcdefg")) for edit in found} == {
        *("XYcdefg", "Xbcdefg", "aYcdefg", "abcZefg", "XYcZefg", "abcdefgh")
    }


def test_posteriors_are_those_of_enumerating_every_set_of_edits():
    rng = np.random.default_rng(0)
    for _ in range(20):
        starts = np.sort(rng.integers(0, 9, 7))
        spans = np.column_stack([starts, starts + rng.integers(0, 3, 7)])
        scores = rng.normal(0, 2, 7)
        sets = [
            some
            for size in range(8)
            for some in combinations(range(7), size)
            if all(spans[a, 1] + MIN_GAP <= spans[b, 0] for a, b in pairwise(some))
        ]
        weights = {some: np.exp(scores[list(some)].sum()) for some in sets}
        total = sum(weights.values())
        log_total, posteriors = compute_posteriors(spans, scores)
        assert log_total == pytest.approx(np.log(total))
        shares = [sum(w for some, w in weights.items() if edit in some) for edit in range(7)]
        assert posteriors == pytest.approx(np.array(shares) / total)
        assert tuple(sorted(select_edits(spans, scores))) in weights


def test_the_fit_recovers_the_weights_that_made_the_data_and_keeps_an_unused_one():
    rng = np.random.default_rng(0)
    features = np.column_stack([np.ones(4000), rng.normal(0, 3, 4000), np.zeros(4000)])
    is_right = rng.random(4000) < 1 / (1 + np.exp(-features @ [-1.0, 0.5, 0]))
    starts = 5 * np.arange(4000)
    spans = np.column_stack([starts, starts + 1])
    data = TrainingSet(spans, features, np.where(is_right, 12.0, -12.0), 1.0)
    assert fit_weights([data], np.array([0, 0, 7.0]), 0.1) == pytest.approx([-1, 0.5, 7], abs=0.1)
