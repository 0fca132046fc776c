import io
import itertools
import random
import string
import subprocess
import sys

import numpy as np
import pytest

from lmforge.normalize.domains.features import (
    FACT_UNIT,
    _edge_letters,
    _span_edges,
    _spelling_costs,
)
from lmforge.normalize.domains.model import load_shipped_splitter, read_splitter, write_splitter
from lmforge.normalize.domains.split import select_log_words, split_labels


def split_label(label, words=()):
    return split_labels([label], words)[label]


@pytest.mark.parametrize(
    "words",
    [
        *["cancer centers of america", "cheap flights", "bank of china", "google", "wikipedia"],
        *["h k o", "b b c news", "h s b c", "m t r", "h k jobs"],
        *["baidu", "ri ben dian ying", "zhong guo yin hang", "xinhua net"],
        *["tsim sha tsui", "wong tai sin temple", "tuen mun hospital", "hang seng bank"],
    ],
)
def test_names_split_into_words_letters_and_syllables(words):
    assert split_label(words.replace(" ", "")) == words.split()


def test_hyphens_digits_and_other_scripts_end_a_word():
    assert split_label("HK01") == ["h", "k", "01"]
    assert split_label("best-香港hotels_24x7") == ["best", "香港", "hotels", "24", "x", "7"]
    assert split_label("-") == []


def test_a_log_teaches_its_own_names():
    assert split_label("yohomallparking")[0] != "yohomall"
    words = select_log_words({"YOHOmall 泊車": 40, "yohomall": 25})
    assert split_label("yohomallparking", words) == ["yohomall", "parking"]


def test_addresses_and_rare_words_in_a_log_teach_nothing():
    counts = {"www.cheapflights.com": 9, "wwwbaidu": 9, "baiducom": 9, "me@mail.hk": 9, "once": 1}
    assert select_log_words(counts | {"買klook飛": 1, "Klook": 2}) == (("klook", 3),)


def test_no_letter_is_lost_or_invented():
    draw = random.Random(0)
    for size in [*range(1, 70), 5000]:
        label = "".join(draw.choices(string.ascii_lowercase + "aeiou1", k=size))
        assert "".join(split_label(label)) == label


def test_a_name_splits_alike_whatever_shares_its_batch():
    draw = random.Random(0)
    words = ["hk", "news", "a", "zhong", "guo", "tsim", "sha", "yohomall", "xq", "centers", "s"]
    labels = ["".join(draw.choices(words, k=draw.randint(1, 6))) for _ in range(130)]
    own = (("yohomall", 40),)
    assert split_labels(labels, own) == {label: split_label(label, own) for label in labels}


def test_spelling_costs_match_a_letter_by_letter_sum():
    table = load_shipped_splitter().known.letter_costs
    letters = [ord(letter) - 96 for letter in "thequickbrownfoxjumps"]
    codes = np.array([0, 0, 0, *letters, 0, 0, 0])
    starts, ends, _ = _span_edges(np.array([len(letters)]), np.array([len(letters)]))
    costs = _spelling_costs(table, codes, starts, ends, *_edge_letters(codes, starts, ends))
    for start, end, cost in zip(starts, ends, costs, strict=True):
        word = [0, 0, 0, *letters[start:end], 0]
        steps = [int(table[tuple(word[at : at + 4])]) for at in range(len(word) - 3)]
        assert cost == pytest.approx(FACT_UNIT * sum(steps))


def test_a_written_splitter_reads_back_the_same(monkeypatch):
    monkeypatch.setattr("lmforge.core.zstandard._LEVEL", 1)  # the highest takes ten seconds
    shipped, file = load_shipped_splitter(), io.BytesIO()
    write_splitter(shipped, file)
    file.seek(0)
    again = read_splitter(file)
    for name, array in vars(shipped.known).items():
        assert np.array_equal(getattr(again.known, name), array)
    assert np.allclose(again.network.pattern_weights, shipped.network.pattern_weights)
    for mine, theirs in itertools.zip_longest(again.network.layers, shipped.network.layers):
        assert np.array_equal(mine, theirs)


def test_the_model_is_not_loaded_until_a_name_needs_it():
    program = (
        "import sys; from lmforge.normalize.domains.split import split_labels;"
        "split_labels(['163']);"
        "print('lmforge.normalize.domains.model' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
