import numpy as np
import pytest

from lmforge.ngram.mixing.phrases import add_phrases
from tests.ngram import plain_models as plain

PHRASES = ["x y z", "a x", "w"]


def make_model(seed, order):
    """A model whose phrases are always whole sentences, as a list of names would have them."""
    model, _ = plain.trained([*plain.random_lines(seed, count=300), *PHRASES * 4], order)
    return model


def add(model, phrases, share, **options):
    text = plain.sentences(phrases, model.vocabulary)
    return add_phrases(model, text, np.full(len(phrases), share), **options)


def logprob(model, line):
    return sum(plain.token_logprobs(plain.as_plain(model), line))


@pytest.mark.parametrize("whole_only", [False, True])
@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("share", [1e-6, 0.3])
def test_the_model_keeps_its_ngrams_and_sums_to_one(order, share, whole_only):
    model = make_model(order, order)
    added = add(model, [*PHRASES, "z z unheard a"], share, whole_only=whole_only)
    assert plain.as_plain(added).keys() == plain.as_plain(model).keys()
    plain.assert_valid(plain.as_plain(added))


def test_a_share_of_nothing_changes_nothing():
    model = make_model(1, 3)
    plain.assert_same(plain.as_plain(add(model, PHRASES, 0)), plain.as_plain(model), 1e-4)


@pytest.mark.parametrize("whole_only", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_phrase_gains_inside_a_sentence_and_other_text_hardly_loses(seed, whole_only):
    model = make_model(seed, 4)
    added = add(model, ["x y z"], 0.05, whole_only=whole_only)
    for line in ("b x y z c", "x y z c"):
        assert logprob(added, line) > logprob(model, line) + 0.3
    assert logprob(added, "b x y z") > logprob(model, "b x y z")
    assert logprob(added, "b c d") == pytest.approx(logprob(model, "b c d"), abs=0.1)


def test_whole_only_gives_nothing_to_the_later_parts_of_a_phrase():
    model = make_model(0, 4)
    before = plain.as_plain(model)[("y", "z")][0]
    assert plain.as_plain(add(model, ["x y z"], 0.05))[("y", "z")][0] > 1.2 * before
    whole = plain.as_plain(add(model, ["x y z"], 0.05, whole_only=True))
    assert whole[("y", "z")][0] == pytest.approx(before)
