import io

import kenlm
import pytest

from lmforge.ngram.arpa.reader import read_arpa_contents
from lmforge.ngram.arpa.validate import sum_histories, validate_arpa
from tests.ngram import plain_models as plain

MODEL = plain.random_plain(2, 3)
TIDY = plain.arpa_text(MODEL)
TRIGRAM = next(ngram for ngram in MODEL if len(ngram) == 3 and ngram[0] != "<s>")


def problems(text):
    return validate_arpa(
        read_arpa_contents(io.BytesIO(text.encode()), "m.arpa", strict=False)
    ).problems


def without(ngram):
    return {other: row for other, row in MODEL.items() if other != ngram}


def test_a_sound_model_has_no_problem():
    assert problems(TIDY) == []


def test_sums_match_adding_up_every_word():
    skewed = {ngram: (p * 0.9, backoff * 1.2) for ngram, (p, backoff) in MODEL.items()}
    skewed = {g: (p, backoff if len(g) < 3 else 1) for g, (p, backoff) in skewed.items()}
    model = plain.as_arrays(skewed)
    for history, total in plain.by_ngram(model, sum_histories(model)[1:]).items():
        if history[-1] != "</s>":
            each = (plain.probability(skewed, history, w) for w in plain.predicted_words(skewed))
            assert total == pytest.approx(sum(each), rel=1e-5)


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        (without(("<unk>",)), "there is no 1-gram <unk>"),
        (without(("<unk>",)), "the 1-grams sum to 0."),
        (without(TRIGRAM[:2]), "3-grams whose history is missing"),
        (without(TRIGRAM[1:]), "3-grams whose suffix is missing"),
        (without(TRIGRAM), f"sum to one: 1; after {' '.join(TRIGRAM[:2])!r}"),
        (MODEL | {TRIGRAM: (1.5, 1)}, "3-grams with a probability above one: 1"),
        (MODEL | {("</s>", "a"): (0.1, 1)}, "run past <s> or </s>: 1, such as '</s> a'"),
    ],
)
def test_each_fault_of_a_model_is_named(model, problem):
    assert problem in "\n".join(problems(plain.arpa_text(model)))


def test_a_repeated_row_and_the_count_that_it_spoils_are_both_named():
    found = problems(TIDY.replace("\\3-grams:\n", f"\\3-grams:\n-1\t{' '.join(TRIGRAM)}\n"))
    assert "the header promises" in found[0]
    assert f"more than once: 1, such as {' '.join(TRIGRAM)!r}" in found[1]


@pytest.mark.parametrize(
    "text",
    [
        TIDY.replace("\t", " "),
        "A model.\n" + TIDY,
        "# A model.\n\n" + TIDY,
        "\ufeff" + TIDY,
        TIDY.replace("\n", "\r\n"),
        TIDY.replace("ngram 1=", "ngram  1=  "),
        TIDY.replace("ngram 1=", "ngram 1 = "),
        plain.arpa_text(MODEL | {TRIGRAM: (MODEL[TRIGRAM][0], 0.5)}),
    ],
    ids=range(8),
)
def test_layout_is_faulted_just_when_kenlm_refuses_it(text, tmp_path):
    (tmp_path / "m.arpa").write_bytes(text.encode())
    try:
        kenlm.Model(str(tmp_path / "m.arpa"))
    except OSError:
        assert ["KenLM refuses" in problem for problem in problems(text)] == [True]
    else:
        assert problems(text) == []
