import math
import random

import numpy as np
import pynini
import pytest

from lmforge.core.errors import UserError
from lmforge.graph.grammar_fst import make_grammar_fst
from lmforge.graph.lexicon_fst import LabeledLexicon, Silence, make_lexicon_fst
from lmforge.graph.lg import make_search_graph
from tests.graph.cases import (
    TOKENS,
    arcs_of,
    best_path,
    lexicon_of,
    model_of,
    random_arpa,
    random_case,
    to_pynini,
    unigram_model,
    without_disambiguation,
)


def composition(model, labeled_lexicon):
    lexicon = make_lexicon_fst(labeled_lexicon, backoff=len(labeled_lexicon.words))
    return to_pynini(lexicon) @ to_pynini(make_grammar_fst(model, labeled_lexicon.words))


def random_inputs(fst, rng, count):
    """The input labels of random walks that end in a final state."""
    arcs = {s: [(a.ilabel, a.nextstate) for a in fst.arcs(s)] for s in fst.states()}
    for _ in range(count):
        state, labels = fst.start(), []
        while math.isinf(float(fst.final(state))) or rng.random() < 0.7:
            label, state = rng.choice(arcs[state])
            labels += [label] * bool(label)
        yield labels


@pytest.mark.parametrize("seed", range(24))
def test_lg_gives_the_words_and_costs_of_pynini_composition(seed):
    model, lexicon = random_case(seed)
    silence = [None, Silence("SIL", 0.3), Silence("a")][seed % 3]  # "a" also starts words
    labeled_lexicon = LabeledLexicon.of(lexicon, model.vocabulary, TOKENS, silence).disambiguated()
    composed = composition(model, labeled_lexicon)
    ours = to_pynini(make_search_graph(model, lexicon, TOKENS, silence).fst)
    rng = random.Random(seed)
    for labels in [*random_inputs(ours, rng, 20), *random_inputs(composed, rng, 20)]:
        words, cost = best_path(labels, composed)
        assert best_path(labels, ours) == (words, pytest.approx(cost, abs=1e-3))


@pytest.mark.parametrize("seed", range(8))
def test_lg_is_deterministic_sorted_trim_and_pushed(seed):
    model, lexicon = random_case(seed)
    graph = make_search_graph(model, lexicon, TOKENS, Silence("SIL", 0.5))
    wanted = pynini.I_LABEL_SORTED | pynini.I_DETERMINISTIC | pynini.ACCESSIBLE
    wanted |= pynini.COACCESSIBLE | pynini.NO_I_EPSILONS
    assert to_pynini(graph.fst).properties(wanted, True) == wanted
    first_inner = make_grammar_fst(model, graph.words, unknown=False).num_states
    for state in range(first_inner, graph.fst.num_states):
        assert min(arc.cost for arc in arcs_of(graph.fst, state)) == 0


def test_the_rest_of_a_word_is_shared_by_all_histories():
    model = model_of(random_arpa(0, 2, ["x", "y"]))
    graph = make_search_graph(model, lexicon_of("x" + " a" * 20, "y" + " b" * 20), TOKENS)
    assert graph.fst.num_states == make_grammar_fst(model, graph.words, False).num_states + 2 * 19


def test_homophones_prefixes_and_repeated_rows_determinise():
    rows = ["事 si6", "士 si6", "是 si6", "是 si6", "香 hoeng1", "香港 hoeng1 gong2", "港 gong2"]
    tokens = ["<blk>", "gong2", "hoeng1", "si6"]
    model = model_of(random_arpa(1, 3, ["事", "士", "是", "香", "香港", "港"]))
    labeled_lexicon = LabeledLexicon.of(lexicon_of(*rows), model.vocabulary, tokens).disambiguated()
    symbols = labeled_lexicon.input_symbols()
    assert {
        labeled_lexicon.words[word]: " ".join(symbols[label] for label in labels)
        for word, labels, _ in labeled_lexicon.entries[:-1]
    } == {
        "事": "si6 #1",
        "士": "si6 #2",
        "是": "si6 #3",
        "香": "hoeng1 #1",
        "香港": "hoeng1 gong2",
        "港": "gong2",
    }
    composed = composition(model, labeled_lexicon)
    ours = make_search_graph(model, lexicon_of(*rows), tokens).fst
    assert ours.num_states <= pynini.determinize(composed).num_states() <= composed.num_states()


def test_optional_silence_costs_its_probability():
    graph = make_search_graph(
        unigram_model({"x": -1}), lexicon_of("x a"), TOKENS, Silence("SIL", 0.25)
    )
    lg = to_pynini(without_disambiguation(graph.fst, len(TOKENS)))
    assert best_path([1], lg)[1] == pytest.approx(-math.log(0.01 * 0.75), abs=1e-4)
    assert best_path([4, 1, 4], lg)[1] == pytest.approx(-math.log(0.01 * 0.75 / 16), abs=1e-4)


def test_the_lexicon_order_changes_nothing():
    model, lexicon = random_case(3)
    turned = type(lexicon)(lexicon.entries[::-1], ())
    one, other = (make_search_graph(model, each, TOKENS).fst for each in (lexicon, turned))
    assert all(np.array_equal(a, b) for a, b in zip(one, other, strict=True))


def test_reserved_symbols_in_a_model_never_become_words():
    model = unigram_model({"#0": -1, "<eps>": -1, "x": -1})
    graph = make_search_graph(model, lexicon_of("#0 a", "<eps> b", "</s> b", "x c"), TOKENS)
    assert graph.words == ("<eps>", "<unk>", "x")


@pytest.mark.parametrize(
    ("row", "message"),
    [("y a", "no word in common"), ("x zz9", "x is spelled with zz9"), ("x", "empty")],
)
def test_a_lexicon_that_cannot_serve_is_refused(row, message):
    with pytest.raises(UserError, match=message):
        make_search_graph(unigram_model({"x": -1}), lexicon_of(row), TOKENS)
