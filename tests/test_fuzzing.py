"""Seeded damage to the files that users edit. Each parses, or is refused in one line."""

import io
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from lmforge import api
from lmforge.core.locale import YUE_HK
from lmforge.core.vocabulary import Vocabulary
from lmforge.io.records import read_file
from lmforge.ngram.arpa.reader import read_arpa
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.estimation.estimate import estimate
from lmforge.ngram.text.sentences import Sentences
from lmforge.normalize.word_list import read_words
from lmforge.recipe import MAX_BYTES, read_recipe
from lmforge.translate.translator import read_translator

RECIPES = Path(__file__).parents[1] / "recipes"
RULES = """lmforge rules 1
[rules]
replace 了 with 喇 before <edge>  # gain 120
delete 嘅 after <4> before 問題
insert 呀 after 我 before ？
[words]
問題 9000 <2>
我 50000 <4>
"""
AWKWARD = [
    *b'0 -1 1e999 nan inf -inf 0.5 true [] {} "" [[a]] a.b = # \\ <s> </s> <unk> <0>'.split(),
    *(b"9" * 30, b"9" * 5000, b"[" * 2000, b"\0", b"\xff", b"\r", b"\n", b"\t", b"1979-05-27"),
    *("²".encode(), "٣".encode(), "𨋢".encode(), b'"${X}"', b'"\\u0000"', b"\\end\\", b"with"),
]


def damaged(whole, seed):
    rng = random.Random(seed)
    parts = re.split(rng.choice([rb"(\s+)", rb"(\n)", rb"(\W)"]), whole)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(parts))
        match rng.randrange(6):
            case 0:
                parts[place] = b""
            case 1:
                parts[place] = rng.choice(parts)
            case 2:
                parts.insert(place, rng.choice(parts))
            case 3:
                del parts[place + 1 :]
            case _:
                parts[place] = rng.choice(AWKWARD)
    return b"".join(parts)


def fuzz(path, whole, use, cases):
    refused = 0
    for seed in range(cases):
        path.write_bytes(damaged(whole, seed))
        try:
            use(path)
        except api.UserError as error:
            assert str(error).startswith(str(path)), seed
            assert "\n" not in str(error) and len(str(error)) < 500, seed
            refused += 1
    assert 0 < refused < cases


def test_arpa_files(tmp_path):
    text = [line.split() for line in ("a b c", "a b", "香 港 a", "c c b a")]
    model, _ = estimate(Sentences.of(text, Vocabulary.of("abc香港")), 3)
    write_arpa(model, whole := io.BytesIO())

    def use(path):
        with suppress(api.UserError):
            api.check(path)
        with path.open("rb") as file:
            read_arpa(file, str(path))
        api.prune(path, tmp_path / "pruned.arpa", threshold=1e-3)
        assert not api.check(tmp_path / "pruned.arpa").problems

    fuzz(tmp_path / "lm.arpa", whole.getvalue(), use, 1500)


def test_rule_files(tmp_path):
    def use(path):
        read_translator(path).translate_all(["我嘅問題解決了？我？"])

    fuzz(tmp_path / "my.rules", RULES.encode(), use, 1500)


@pytest.mark.parametrize("name", ["hk", "demo", "speech"])
def test_recipes(tmp_path, monkeypatch, name):
    monkeypatch.setenv("LMFORGE_DATA", "data")
    fuzz(tmp_path / "recipe.toml", (RECIPES / f"{name}.toml").read_bytes(), read_recipe, 1500)


TABLES = {
    "csv": 'Top\n\nword,count,time\n"香港, 九龍",12,2024-10-31 09:30\n天氣,"1,234",1730367000\n',
    "json": '{"rows": [{"word": "香港", "count": 1.5, "user": {"id": 7}}, {"word": "天氣"}]}',
    "jsonl": '{"word": "香港", "count": 12, "ts": 20241031}\n{"word": "天氣", "count": 3}\n',
}


@pytest.mark.parametrize("extension", TABLES)
def test_tables(tmp_path, extension):
    def use(path):
        with suppress(api.UserError):
            list(read_file(str(path), api.ReadOptions("word", "count"), usual_columns=True))
        read_words(path, YUE_HK)

    fuzz(tmp_path / f"words.{extension}", TABLES[extension].encode(), use, 500)


def test_a_huge_recipe_is_refused_unread(tmp_path):
    (path := tmp_path / "log.toml").write_bytes(b"\xff" * (MAX_BYTES + 1))
    with pytest.raises(api.UserError, match="over the limit of 1,000,000 bytes"):
        read_recipe(path)
