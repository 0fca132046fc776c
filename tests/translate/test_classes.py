import math
import random
from collections import Counter
from itertools import pairwise

import pytest

from lmforge.translate.classes import cluster_words


def log_likelihood(sentences, classes):
    """Of the text under a class bigram model, straight from its definition."""
    classes = {"": 0, **classes}
    bigrams = [pair for words in sentences for pair in pairwise(("", *words, ""))]
    pairs = Counter((classes[a], classes[b]) for a, b in bigrams)
    members = Counter(classes[b] for _, b in bigrams)
    words = Counter(b for _, b in bigrams)
    return sum(
        math.log(
            pairs[classes[a], classes[b]] / members[classes[a]] * words[b] / members[classes[b]]
        )
        for a, b in bigrams
    )


@pytest.mark.parametrize("seed", range(5))
def test_no_single_move_raises_the_likelihood(seed):
    rng = random.Random(seed)
    sentences = [rng.choices("abcdefghij", range(1, 11), k=rng.randint(1, 6)) for _ in range(60)]
    classes = cluster_words(sentences, 3)
    moves = (classes | {word: other} for word in classes for other in (1, 2, 3))
    best = max(log_likelihood(sentences, moved) for moved in moves)
    assert log_likelihood(sentences, classes) == pytest.approx(best, abs=1e-5)


def test_words_that_stand_in_the_same_places_share_a_class():
    rng, kinds = random.Random(0), ["我你佢", "食買煮", "飯麵魚菜"]
    classes = cluster_words([list(map(rng.choice, kinds)) for _ in range(200)], 3)
    assert sorted(tuple({classes[word] for word in kind}) for kind in kinds) == [(1,), (2,), (3,)]
