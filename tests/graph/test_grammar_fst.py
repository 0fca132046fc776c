import math
import random
import subprocess

import kenlm
import numpy as np
import pynini
import pytest

from lmforge.graph.grammar_fst import make_grammar_fst
from tests.graph.cases import arpa_text, failure_cost, model_of, random_arpa, to_pynini

WORDS = ["3d", "a", "b", "c", "港", "香"]
TABLE = ["<eps>", *sorted([*WORDS, "<unk>"])]


def assert_scores_as_kenlm(path, sentences):
    model = model_of(path.read_text(encoding="utf-8"))
    table = ["<eps>", *sorted([*model.vocabulary.ordinary_words, "<unk>"])]
    g, judge = make_grammar_fst(model, table), kenlm.Model(str(path))
    for words in sentences:
        labels = [table.index(word if word in table else "<unk>") for word in words]
        expected = -math.log(10) * judge.score(" ".join(words))
        assert failure_cost(g, labels, len(table)) == pytest.approx(expected, abs=1e-3), words


@pytest.mark.parametrize("seed", range(12))
def test_a_sentence_costs_what_kenlm_scores(seed, tmp_path):
    path = tmp_path / "random.arpa"
    path.write_text(random_arpa(seed, 2 + seed % 4, WORDS), encoding="utf-8")
    rng = random.Random(seed)
    sentences = [rng.choices([*WORDS, "new"], k=rng.randint(0, 8)) for _ in range(100)]
    assert_scores_as_kenlm(path, sentences)


def test_real_queries_cost_what_kenlm_scores(data, peer, tmp_path):
    queries = (data / "queries/hk_trends_dev.txt").read_text(encoding="utf-8").splitlines()
    sentences = [[letter for letter in query if letter.isalnum()] for query in queries]
    path = tmp_path / "queries.arpa"
    subprocess.run(
        [peer("lmplz"), "-o", "4", "-S", "100M", "--discount_fallback", "--arpa", path],
        input="".join(" ".join(words) + "\n" for words in sentences[100:]).encode(),
        capture_output=True,
        check=True,
    )
    assert_scores_as_kenlm(path, sentences[:200])


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_g_is_laid_out_as_kaldi_expects(order):
    g = make_grammar_fst(model_of(random_arpa(order, order, WORDS)), TABLE)
    wanted = pynini.I_LABEL_SORTED | pynini.I_DETERMINISTIC | pynini.ACCESSIBLE
    wanted |= pynini.COACCESSIBLE | pynini.NO_I_EPSILONS
    assert to_pynini(g).properties(wanted, True) == wanted
    assert np.array_equal(g.olabels, np.where(g.ilabels == len(TABLE), 0, g.ilabels))


def test_words_outside_the_table_leave_no_state_behind():
    model = model_of(random_arpa(0, 4, WORDS))
    g = make_grammar_fst(model, ["<eps>", "<unk>", "a", "香"], unknown=False)
    assert set(g.ilabels) == {2, 3, 4}
    assert to_pynini(g).connect().num_states() == g.num_states


def test_ngrams_across_sentences_are_left_out():
    unigrams = {(word,): (-1, -0.5) for word in ("<unk>", "<s>", "</s>", "a")}
    across = dict.fromkeys([("</s>", "<s>"), ("<s>", "<s>"), ("</s>", "a")], (-0.1, 0))
    model = model_of(arpa_text({**unigrams, **across, ("<s>", "a"): (-0.2, 0)}))
    g = make_grammar_fst(model, ["<eps>", "a"])
    assert (g.num_states, g.num_arcs) == (3, 4)
    assert failure_cost(g, [1], 2) == pytest.approx(1.7 * math.log(10))
