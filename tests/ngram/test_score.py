import io

import kenlm
import numpy as np
import pytest

from lmforge.core.errors import UserError
from lmforge.ngram.npz import load_model, load_with_history_probs, save_model
from lmforge.ngram.score import score
from tests.ngram import plain_models as plain

LINES = [*plain.random_lines(9, "abcdefxy"), ""]


@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_scores_match_the_definition_of_backing_off(order):
    model, text = plain.random_plain(order, order), plain.sentences(LINES)
    wanted = [value for line in LINES for value in (0, *plain.token_logprobs(model, line))]
    assert score(plain.as_arrays(model), text).logprobs == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("closed_vocabulary", [False, True])
def test_scores_and_orders_match_kenlm(closed_vocabulary, tmp_path):
    model = plain.random_plain(3, 4)
    if closed_vocabulary:
        del model[("<unk>",)]
    (tmp_path / "m.arpa").write_text(plain.arpa_text(model))
    theirs = kenlm.Model(str(tmp_path / "m.arpa"))
    wanted = np.array([row for line in LINES for row in [(0, 0, 0), *theirs.full_scores(line)]])
    scores = score(plain.as_arrays(model), plain.sentences(LINES))
    assert scores.logprobs == pytest.approx(wanted[:, 0], abs=1e-4)
    assert scores.orders.tolist() == wanted[:, 1].tolist()


@pytest.mark.parametrize("copies", [0, 150])
def test_a_sentence_scores_the_same_in_a_text_of_any_length(copies):
    model = plain.as_arrays(plain.random_plain(3, 4))
    once, many = plain.sentences(LINES), plain.sentences(LINES * copies)
    assert (
        score(model, many).totals(many).tolist()
        == score(model, once).totals(once).tolist() * copies
    )


def saved(model, history_probs=()):
    save_model(model, file := io.BytesIO(), history_probs)
    return file.getvalue()


def test_a_saved_model_loads_whole_and_saves_to_the_same_bytes():
    model, history_probs = plain.trained(plain.random_lines(1, ["香", "港", "x\u2028y", "b"]), 3)
    loaded, loaded_masses = load_with_history_probs(
        io.BytesIO(saved(model, history_probs)), "m.npz"
    )
    assert plain.as_plain(loaded) == plain.as_plain(model)
    assert plain.by_ngram(loaded, loaded_masses) == plain.by_ngram(model, history_probs)
    assert saved(loaded, loaded_masses) == saved(model, history_probs)


def test_a_damaged_or_pickled_model_is_refused():
    model = plain.as_arrays(plain.random_plain(1, 2))
    whole = saved(model)
    model.levels[1].suffixes[0] = 10**6
    np.savez(pickled := io.BytesIO(), format=np.array([{}], object))
    for content in (b"", b"text", whole[:-40], saved(model), pickled.getvalue()):
        with pytest.raises(UserError, match=r"m\.npz: this model is damaged"):
            load_model(io.BytesIO(content), "m.npz")
