from itertools import groupby, product

import numpy as np
import pytest

from lmforge.decode.alignment import align_tokens


@pytest.mark.parametrize("seed", range(30))
def test_the_alignment_is_the_best_of_all_that_say_the_tokens(seed):
    random = np.random.default_rng(seed)
    costs = random.random((7, 3), np.float32)
    tokens = tuple(random.integers(1, 3, random.integers(0, 4)).tolist())
    saying = (
        frames
        for frames in product(range(3), repeat=7)
        if tuple(token for token, _ in groupby(frames) if token) == tokens
    )
    best = min(saying, key=lambda frames: costs[range(7), frames].sum())
    found = np.zeros(7, int)
    for token, start, end in zip(tokens, *align_tokens(costs, tokens), strict=True):
        found[start:end] = token
    assert tuple(found) == best
