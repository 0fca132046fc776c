import math
import random

import pytest

from lmforge.core.han import is_han
from lmforge.tokenize.segmenter import Segmenter
from lmforge.tokenize.word_model import MAX_NEW_WORD_LENGTH


def probability(segmenter, word):
    """The model's probability of one Han word, read off its tables without the trie."""
    model, counts = segmenter.model, segmenter.counts
    characters = [int(model.characters[ord(c)]) for c in word]
    total = counts.get(word, 0) / sum(counts.values())
    if len(word) > 2 and word[:-1] in counts:
        total += model.suffixes[characters[-1]]
    if len(word) <= MAX_NEW_WORD_LENGTH:
        pairs = dict(zip(model.pairs.tolist(), model.pair_shares, strict=True))
        new = model.places[characters[0], len(word), 0]
        for place in range(1, len(word)):
            first, second = characters[place - 1 : place + 1]
            in_place = model.place_shares[first] * model.places[second, len(word), place]
            new *= pairs.get(first << 32 | second, 0) + in_place
        total += new
    return total


def divisions(text):
    if not text:
        yield []
    for end in range(1, len(text) + 1):
        yield from ([text[:end], *rest] for rest in divisions(text[end:]))


@pytest.mark.parametrize("seed", range(10))
def test_finds_the_most_probable_of_all_divisions(seed):
    rng = random.Random(seed)
    words = ["".join(rng.choices("天地人山水", k=rng.choice([1, 2, 2, 3, 5]))) for _ in range(30)]
    segmenter = Segmenter({word: rng.choice([1, 1, 2, 9, 80]) for word in words}, cut_bonus=1)

    def likelihood(division):
        return math.prod(probability(segmenter, word) for word in division)

    for _ in range(5):
        text = "".join(rng.choices([*words, "火"], k=4))[:8]
        best = max(map(likelihood, divisions(text)))
        assert likelihood(segmenter.segment(text)) == pytest.approx(best, rel=1e-9, abs=0)


def test_counts_settle_an_overlap():
    words = {"研究": 50, "生命": 50, "研究生": 5, "命": 5}
    assert Segmenter(words).segment("研究生命") == ["研究", "生命"]
    assert Segmenter(words | {"研究生": 500, "命": 500}).segment("研究生命") == ["研究生", "命"]


def test_a_cuts_factor_can_outweigh_a_listed_word():
    words = {"就": 50, "能": 50, "就能": 30, "去": 50}
    assert Segmenter(words, 1).segment("就能去") == ["就能", "去"]
    assert Segmenter(words, 1, {"就能": 4.0}).segment("就能去") == ["就", "能", "去"]


def test_an_unlisted_word_is_found_between_listed_ones():
    segmenter = Segmenter({"我": 900, "去": 500, "玩": 300, "香港": 9, "九龍": 1, "沙田": 1})
    assert segmenter.segment("我去澳門玩") == ["我", "去", "澳門", "玩"]


def test_latin_words_stay_whole_even_when_the_list_has_their_parts():
    segmenter = Segmenter({"卡拉ok": 5, "卡拉": 1, "hong": 9, "kong": 9})
    assert segmenter.segment("卡拉ok hongkong") == ["卡拉ok", " ", "hongkong"]
    assert segmenter.segment("卡拉okay") == ["卡拉", "okay"]


@pytest.mark.parametrize("counts", [{}, {"香港": 2, "a": 1, "𨋢": 1, "\U000e0100": 1}])
def test_any_text_joins_up_again(counts):
    rng, segmenter = random.Random(0), Segmenter(counts)
    for _ in range(200):
        text = "".join(rng.choices("香港𨋢aé1 ，\0\n😀\U000e0100\U0010ffff", k=rng.randrange(12)))
        words = segmenter.segment(text)
        assert "".join(words) == text
        assert all(len(set(map(is_han, word))) == 1 for word in words)
