import random

import pyarrow as pa
import pytest

from lmforge.io.rows import TEXT, find_holders


@pytest.mark.parametrize("seed", range(20))
def test_the_strings_that_hold_a_mark_are_found_in_any_slice(seed):
    rng = random.Random(seed)
    texts = [
        "".join(rng.choices('ab%+"天氣', k=rng.randrange(4))) for _ in range(rng.randrange(40))
    ]
    start = rng.randint(0, len(texts))
    stop = rng.randint(start, len(texts))
    wanted = [n for n, text in enumerate(texts[start:stop]) if "%" in text or "+" in text]
    assert find_holders(pa.array(texts, TEXT)[start:stop], b"%+").tolist() == wanted
