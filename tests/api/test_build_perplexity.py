"""`ppl` on a build folder, which reads raw text."""

import math

import kenlm
import pytest

from lmforge.api import _build
from lmforge.api._perplexity import ppl
from lmforge.builds.folder import BuildDir
from lmforge.core.drops import Drops
from lmforge.core.errors import UserError
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import lines, queries
from tests.ngram import plain_models as plain


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    (folder / "log.txt").write_text(lines(queries(300, 1)), encoding="utf-8")
    (folder / "dev.txt").write_text(lines(queries(30, 2)), encoding="utf-8")
    table = {"sources": {"log": {"path": "log.txt"}}, "evaluate": {"dev": "dev.txt", "decode": 0}}
    _build.build(parse_recipe(table, "recipe.toml", folder), folder / "out")
    return folder / "out"


def test_raw_text_is_read_as_the_build_did_and_scored_by_each_model(folder, tmp_path):
    (test := tmp_path / "test.txt").write_text(
        "香港天气 iPhone!\n안녕하세요\n巴士 zyzzyva\n", "utf-8"
    )
    first, *second, both = ppl([folder], [test], drops=(drops := Drops()))
    assert drops.total() == 1
    assert (first.tally.sentences, first.tally.words, first.tally.oovs) == (2, 8, 1)
    logprob = kenlm.Model(str(folder / "lm.arpa")).score("香 港 天 氣 iphone")
    assert first.comparable == pytest.approx(10 ** (-logprob / 6), rel=1e-5)

    mixture = 0
    for scorer, result in zip(BuildDir(folder).rescorers(), second, strict=True):
        tokens = " ".join(scorer.tokens("香港天氣iphone"))
        logprob = math.fsum(plain.token_logprobs(plain.as_plain(scorer.model), tokens))
        assert result.comparable == pytest.approx(10 ** (-logprob / 6), rel=1e-5)
        mixture += scorer.weight * 10**logprob
    assert both.model == f"{folder}: char + word"
    assert both.comparable == pytest.approx(mixture ** (-1 / 6), rel=1e-5)


def test_a_text_of_which_the_build_keeps_nothing_is_refused(folder, tmp_path):
    (test := tmp_path / "test.txt").write_text("안녕하세요\n", "utf-8")
    with pytest.raises(UserError, match="drops every line"):
        ppl([folder], [test])
