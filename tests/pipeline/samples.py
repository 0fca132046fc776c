"""Synthetic logs, and ways to compare what is built from them."""

import random
from pathlib import Path

import numpy as np

RECIPES = Path(__file__).parents[2] / "recipes"
WORDS = "香港 天氣 巴士 路線 餐廳 推介 股價 今日 旺角 機場 優惠 時間 地圖 iphone cafe map".split()


def queries(count, seed):
    """Skewed as logs are: 的 is a quarter of all words, and so a heavy key."""
    rng = random.Random(seed)
    words, weights = ["的", *WORDS], [5] + [3 / rank**0.5 for rank in range(1, len(WORDS) + 1)]
    return [" ".join(rng.choices(words, weights, k=rng.randint(1, 5))) for _ in range(count)]


def lines(rows):
    return "".join(f"{row}\n" for row in rows)


def texts(source, role="train"):
    rows = source.stage.data.collect().to_pylist()
    return {row["text"]: row["count"] / 1e6 for row in rows if row["role"] == role}


def assert_same_model(got, wanted, tolerance=1e-5):
    assert got.vocabulary == wanted.vocabulary
    assert got.order == wanted.order
    for order, (mine, theirs) in enumerate(zip(got.levels, wanted.levels, strict=True), 1):
        np.testing.assert_array_equal(got.ngrams(order), wanted.ngrams(order))
        np.testing.assert_allclose(mine.logprobs, theirs.logprobs, atol=tolerance, rtol=0)
        np.testing.assert_allclose(mine.backoffs, theirs.backoffs, atol=tolerance, rtol=0)


FILES = {
    "log.txt": lines([*queries(1500, 1), "<s> #0 [x] \\ \0 </s>"]),
    "prose.txt": "今日香港天氣好好。我哋搭巴士去旺角。\n啲餐廳有優惠！機場好遠。\n" * 3,
    "dev.txt": lines([*queries(40, 2), "我哋去機場"]),
    "test.txt": lines([*queries(60, 3), "我哋去餐廳"]),
}
SOURCES = {"log": {"path": "log.txt"}, "prose": {"path": "prose.txt", "prose": True}}
EVALUATE = {"dev": "dev.txt", "test": {"queries": "test.txt"}, "decode": 30}
QUICK = {"rescoring": {"units": []}, "evaluate": {"decode": 0}}


class Hostile:
    """Makes a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)
