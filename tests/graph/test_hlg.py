import random
from itertools import groupby

import numpy as np
import pynini
import pytest

from lmforge.graph.hlg import add_topology, make_hlg
from lmforge.graph.lexicon_fst import LabeledLexicon, Silence
from lmforge.graph.lg import compile_graph, make_search_graph
from tests.graph.cases import (
    TOKENS,
    best_path,
    lexicon_of,
    random_case,
    to_pynini,
    unigram_model,
    without_disambiguation,
)


def random_frames(lexicon, rng):
    """Real words with random holds and blanks. A missing blank may merge two tokens into one."""
    phones = [
        phone for e in rng.choices(lexicon.entries, k=rng.randint(0, 4)) for phone in e.phones
    ]
    frames = []
    for phone in phones:
        frames += [0] * rng.choice([0, 1, 1, 2]) + [TOKENS.index(phone)] * rng.randint(1, 3)
    return frames + rng.choice([[], [0], [4]])


def assert_same_costs(hlg, lg, lexicon, seed):
    rng, accepted = random.Random(seed), 0
    for _ in range(40):
        frames = random_frames(lexicon, rng)
        expected = best_path([token for token, _ in groupby(frames) if token], lg)
        found = best_path([token + 1 for token in frames], hlg)
        assert (found is None) == (expected is None), frames
        if expected:
            assert found[1] == pytest.approx(expected[1], abs=1e-3), frames
            accepted += 1
    assert accepted


@pytest.mark.parametrize("seed", range(8))
def test_hlg_costs_what_lg_does_on_the_collapsed_frames_with_the_scale_and_bonus(seed):
    model, lexicon = random_case(seed)
    silence = Silence("a" if seed % 2 else "SIL")
    lg = make_search_graph(model, lexicon, TOKENS, silence).fst
    costs = 0.5 * lg.costs - np.float32(1.5) * (lg.olabels > 0)
    lg = without_disambiguation(lg._replace(costs=costs, finals=0.5 * lg.finals), len(TOKENS))
    hlg = make_hlg(model, lexicon, TOKENS, 0.5, 1.5, silence).fst
    assert_same_costs(to_pynini(hlg), to_pynini(lg), lexicon, seed)


@pytest.mark.parametrize("seed", range(8))
def test_blocks_change_no_cost(seed):
    model, lexicon = random_case(seed)
    lg = compile_graph(model, LabeledLexicon.of(lexicon, model.vocabulary, TOKENS)).fst
    hlg = to_pynini(add_topology(lg, len(TOKENS), block_size=1))
    wanted = pynini.I_LABEL_SORTED | pynini.ACCESSIBLE | pynini.COACCESSIBLE
    assert hlg.properties(wanted, True) == wanted
    assert_same_costs(hlg, to_pynini(without_disambiguation(lg, len(TOKENS))), lexicon, seed)


@pytest.mark.parametrize("seed", range(4))
def test_every_word_is_on_a_token_and_no_disambiguation_label_is_left(seed):
    hlg = make_hlg(*random_case(seed), TOKENS, 1, 0).fst
    assert hlg.ilabels.max() <= len(TOKENS)
    assert hlg.ilabels[hlg.olabels > 0].min() > 1


def test_a_repeated_character_needs_a_blank():
    graph = make_hlg(unigram_model({"謝": -1}), lexicon_of("謝 謝"), ["<blk>", "謝"], 1, 50)
    hlg = to_pynini(graph.fst)
    assert graph.words_of(best_path([2, 2, 2], hlg)[0]) == ["謝"]
    assert graph.words_of(best_path([2, 1, 2], hlg)[0]) == ["謝", "謝"]


def test_a_large_token_list_does_not_cost_its_square():
    characters = [chr(0x4E00 + n) for n in range(4000)]
    model = unigram_model(dict.fromkeys(characters, -4))
    lexicon = lexicon_of(*(f"{c} {c}" for c in characters))
    assert make_hlg(model, lexicon, ["<blk>", *characters], 1, 0).fst.num_arcs < 4000**2 / 20
