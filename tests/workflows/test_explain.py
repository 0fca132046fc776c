import json
import math
import shutil

import kenlm
import pytest

from lmforge import api
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import FILES, SOURCES

SECRET = "嶠靄"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    files = FILES | {"log.txt": FILES["log.txt"] + f"{SECRET} tibomaf\n" * 2}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    table = {"sources": SOURCES, "rescoring": {"units": "char"}, "evaluate": {"decode": 0}}
    api.build(parse_recipe(table, "recipe.toml", folder), folder / "out")
    return folder / "out"


@pytest.mark.parametrize("text", ["香港天氣", "我哋去 unheardof 機場 map", "$20 飯盒"])
def test_costs_and_ngrams_are_kenlms(build, text):
    query = api.explain_query(build, text).query
    words = ["<s>", *("<unk>" if each.is_oov else each.token for each in query.tokens)]
    scores = kenlm.Model(str(build / "lm.arpa")).full_scores(" ".join(words[1:-1]))
    rows = (line.split("\t") for line in (build / "lm.arpa").read_text("utf-8").splitlines())
    listed = {row[1]: -math.log(10) * float(row[0]) for row in rows if len(row) > 1}
    for end, (token, (logprob, order, is_oov)) in enumerate(
        zip(query.tokens, scores, strict=True), 2
    ):
        assert token.cost == pytest.approx(-math.log(10) * logprob, abs=1e-3)
        assert (token.ngram, token.is_oov) == (" ".join(words[end - order : end]), is_oov)
        assert token.cost - token.backoff_cost == pytest.approx(listed[token.ngram], abs=1e-3)


def test_shares_name_the_source_that_has_the_phrase(build):
    for text, source in (("我哋搭巴士", "prose"), ("iphone 股價", "log")):
        shares = api.explain_query(build, text).query.tokens[2].shares
        assert shares[source] > 0.9
        assert sum(shares.values()) == pytest.approx(1, abs=0.002)


def test_an_edited_model_has_no_shares(build, tmp_path):
    copy = shutil.copytree(build, tmp_path / "copy")
    (copy / "lm.arpa").write_bytes(b"edited\n" + (build / "lm.arpa").read_bytes())
    assert not any(token.shares for token in api.explain_query(copy, "香港").query.tokens)


def test_the_divergences_account_for_the_whole_difference(build):
    found = api.explain_query(build, "香港天氣巴士路線推介", against="香港天戲巴士路線推介")
    [divergence] = found.divergences
    assert (divergence.tokens[0], divergence.against_tokens[0]) == ("氣", "戲")
    assert "介" not in divergence.tokens
    difference = found.query.cost - found.against.cost
    assert divergence.cost - divergence.against_cost == pytest.approx(difference, abs=1e-3)
    assert difference < 0
    assert api.explain_query(build, "天氣", against="天气").divergences == []


def test_a_withheld_query_looks_like_one_that_nobody_typed(build):
    tokens = api.explain_query(build, f"{SECRET} tibomaf").query.tokens
    assert [token.ngram for token in tokens] == [*SECRET, "<unk>", "</s>"]


def test_the_command_prints_tables_or_json(build, lmforge):
    text = lmforge("explain", build, "天气 $20", "--against", "天戲 $20").stdout
    for part in ("said as 天氣二十蚊", "<s> 天 氣", "hei3", "log", "first pass prefers 天气 $20"):
        assert part in text
    data = json.loads(lmforge("explain", build, "天氣", "--json").stdout)
    assert data == api.explain_query(build, "天氣").as_dict()


@pytest.mark.parametrize(("text", "reason"), [("맛집", "other language"), ("", "nothing to say")])
def test_text_that_a_build_drops_is_refused_with_the_reason(build, text, reason):
    with pytest.raises(api.InputError, match=reason):
        api.explain_query(build, "天氣", against=text)
