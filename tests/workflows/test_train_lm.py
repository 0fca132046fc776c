import pytest

from lmforge.api._ngram import load
from lmforge.api._train import train
from lmforge.core.errors import UserError
from lmforge.workflows.train_lm_sharded import MemoryPlan
from tests.fixtures.samples import assert_same_model, lines, queries


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "settings",
    [
        {"dev": "dev.txt"},
        {"smoothing": "kneser-ney", "order": 5, "cutoffs": (1, 1, 2)},
        {"smoothing": "katz", "order": 3, "vocabulary_size": 9},
        {"size": 300},
        {"size": 10**6, "order": 2},
        {"order": 1},
        {"order": 9},
    ],
    ids=str,
)
def test_training_through_shards_on_disk_gives_the_same_model(tmp_path, monkeypatch, settings):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LMFORGE_CACHE", "cache")
    monkeypatch.setattr(MemoryPlan, "of", lambda _, order, *__, **___: MemoryPlan(order, 2, 1000))
    text = [*queries(2000, 0), "<s> 香港  天氣 </s>", "香港 <unk>"]
    (tmp_path / "text.txt").write_text(lines(text), encoding="utf-8")
    (tmp_path / "dev.txt").write_text(lines([*queries(100, 1), "new word"]), encoding="utf-8")
    whole = train(["text.txt"], "whole.arpa", **settings)
    assert train(["text.txt"], "sharded.arpa", memory=1 << 30, **settings) == whole
    assert_same_model(load("sharded.arpa"), load("whole.arpa"))
    assert not any((tmp_path / "cache/scratch").iterdir())


def test_a_vocabulary_that_leaves_no_room_is_refused_with_the_memory_that_it_needs():
    with pytest.raises(UserError, match="at least 1304M for a text of 2,000,000 different"):
        MemoryPlan.of(1303 << 20, 4, 2_000_000)
    assert MemoryPlan.of(1304 << 20, 4, 2_000_000).task_tokens > 100_000


def test_too_little_memory_is_refused(lmforge, tmp_path):
    done = lmforge("train", "--memory", "10M", "-o", tmp_path / "m.arpa", stdin="a b", fails=True)
    assert "--memory must be at least" in done.stderr
