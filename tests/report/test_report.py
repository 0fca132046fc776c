import html
import json
import os
import re
import subprocess

import pytest

from lmforge import api
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import QUICK, lines

MARKUP = "<img src=x onerror=document.write(40+2)><script>document.write(40+2)</script>"
LOG = {
    "天氣": 40,
    "$20 飯盒": 20,
    "hong kong map": 15,
    "iphone 價錢": 10,
    "openrice.com": 10,
    "2046": 5,
    "zorblaxian 診所": 1,
    "$7315 rare.example.com": 2,
    "$99 禁語": 30,
    "chan@example.com $88": 30,
}
NEWS = "他們今天沒有上班。\n"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    files = {"log.tsv": lines(f"{q}\t{n}" for q, n in LOG.items()), "news.txt": NEWS}
    files |= {"blocked.txt": "禁語", "test.txt": "天氣 quokka\n" * 3 + "飯合\nwombatz"}
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")

    def make(public=False, **more):
        log = {"path": "log.tsv", "column": 1, "count_column": 2, "blocklist": "blocked.txt"}
        log["public"] = public
        sources = {MARKUP: log, "news": {"path": "news.txt", "prose": True, "translate": True}}
        table = {"sources": sources, "rescoring": {"units": []}, **more}
        report = api.build(parse_recipe(table, "recipe.toml", folder), folder / "out")
        return report, (folder / "out/report.html").read_text(encoding="utf-8")

    return make


@pytest.fixture(scope="module")
def usual(build):
    return build(evaluate={"test": "test.txt"})


def test_shares_and_lengths_are_of_the_kept_occurrences(usual):
    queries = usual[0]["sources"][MARKUP]["queries"]
    assert queries["kinds"] == {"Chinese": 60, "English": 15, "mixed": 11, "URL": 12, "number": 5}
    assert queries["lengths"]["Chinese"][:6] == [0, 40, 0, 0, 20, 0]
    assert queries["means"]["Chinese"] == 3


def test_the_page_has_every_part(usual):
    text = " ".join(html.unescape(re.sub("<[^>]*>", " ", usual[1])).split())
    for part in (
        *("e-mail address 1", "blocklist 1", "mixed 11", "Spoken length of Chinese queries"),
        *(
            "$20 飯盒 → 二十蚊飯盒",
            "openrice.com → open rice dot com",
            "replace 他們 with 佢哋",
            "weight",
        ),
        *(
            "tokens of history",
            "quokka 3",
            "comparable perplexity",
            "合 → 盒",
            "Compiling G, L and LG",
        ),
    ):
        assert part in text


def test_rare_dropped_and_blocked_queries_are_not_quoted(build, usual):
    # With too small a vocabulary and no test text, the log's own rare words are OOVs and errors.
    for report, page in (usual, small := build(model={"vocabulary_size": 1})):
        for private in ("zorblaxian", "$7315", "example", "$99", "$88", "wombatz"):
            assert private not in page + json.dumps(report)
    assert ">kong<" in small[1]


def test_they_are_quoted_if_the_recipe_says_so(build):
    _, page = build(public=True, model={"vocabulary_size": 1}, report={"min_count": 1})
    assert "zorblaxian" in page
    assert "$7315" in page


def test_the_report_opens_with_a_verdict_and_shows_the_traffic(recipe, tmp_path):
    rows = [f"2024-10-{day:02}\tu{day}-{n}\t天氣" for day in (1, 2, 3, 4, 6) for n in range(30)]
    rows += [f"2024-10-06\tu1-{n}\t颱風" for n in range(20)]
    rows += ["2024-10-02\tbot-id\t銅羅灣"] * 29 + ["2138-01-01\tu1-1\t天氣"]
    sources = {"log": {"path": "log.tsv", "column": "query"}}
    made = recipe({"log.tsv": lines(["date\tuser\tquery", *rows])}, sources=sources, **QUICK)
    report = api.build(made, tmp_path / "out")

    traffic = report["sources"]["log"]["traffic"]
    assert list(traffic["days"]["records"].values()) == [30, 59, 30, 30, 0, 50]
    assert traffic["top"] == [{"query": "天氣", "count": 150}, {"query": "颱風", "count": 20}]
    assert traffic["rising"] == [{"query": "颱風", "recent": 20, "earlier": 0}]
    assert (traffic["users"]["count"], traffic["users"]["heaviest"]["1"]) == (151, 14.5)
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    opening = page[: page.index("<h2>")]
    for part in (
        "2024-10-01 to 2024-10-06",
        "9 n-grams",
        "not known",
        "a bot",
        "1 record dated in the future",
    ):
        assert part in opening
    assert not re.search("bot-id|銅羅灣", page + json.dumps(report, ensure_ascii=False))


def test_a_browser_shows_chinese_and_markup_as_text(usual, peer, tmp_path):
    (page := tmp_path / "report.html").write_text(usual[1], encoding="utf-8")
    quiet = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
    command = [peer("chromium"), "--headless", "--disable-gpu", f"--user-data-dir={tmp_path}/u"]
    command += [*quiet, *["--no-sandbox"] * (os.geteuid() == 0), "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    assert '<bdi lang="zh-HK">二十蚊飯盒</bdi>' in dom
    assert html.escape(MARKUP) in dom
    assert not re.search(r"<(img|script|link|iframe)\b", dom)
