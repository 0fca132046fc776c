import numpy as np
import pytest

from lmforge import api
from lmforge.asr.names import strengthen_names
from lmforge.asr.recognizer import Recognizer
from lmforge.asr.text_input import format_syllables
from lmforge.builds.folder import BuildDir
from lmforge.cli.summary import print_summary
from lmforge.core.errors import UserError
from lmforge.lexicon.phrases import read_name_files
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import lines, queries

UNREADABLE = "𰀀"
LOG = [*queries(1500, 1), *["明德村"] * 3, *["安泰村"] * 2]
FILES = {
    "log.txt": lines(LOG),
    "prose.txt": "我住喺彩虹村。\n彩虹村好大。\n今日天氣好好。\n",
    "names/shops.tsv": lines(
        ["燊記\t1000\tsan1 gei3", "嶠靄冰室", "M+, 博物館道", "7-Eleven（旺角）"]
    ),
    "names/stations.tsv": "屯門\tTuen Mun\n",
    "names/places.txt": lines(
        ["彩虹邨", "明德邨", "安泰邨", "和風街", "和豐街\t3", f"{UNREADABLE}記", "<b>巴氏</b>路"]
    ),
}
TABLE = {
    "sources": {
        "log": {"path": "log.txt"},
        "prose": {"path": "prose.txt", "prose": True, "weight": 0.01},
        "new": {"names": "names", "weight": 0.05},
    },
    "evaluate": {"decode": 0},
    "report": {"min_count": 3},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    (folder / "names").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    report = api.build(parse_recipe(TABLE, "recipe.toml", folder), folder / "out")
    return BuildDir(folder / "out"), report


@pytest.fixture(scope="module")
def recognizers(built):
    return [Recognizer.load(built[0], rescore=rescore) for rescore in (False, True)]


def decode(recognizer, written):
    normalizer = recognizer.normalizer
    items = Pronouncer(normalizer.locale).items(normalizer.spoken(written))
    return recognizer.decode_syllables(format_syllables(items))[0].text


@pytest.mark.parametrize("carrier", ["{}", "香港{}", "{}地圖", "今日{}優惠"])
@pytest.mark.parametrize(
    "name", ["嶠靄冰室", "彩虹邨", "安泰邨", "和豐街", "M+, 博物館道", "7-Eleven（旺角）"]
)
def test_a_name_is_recognised_in_any_query_by_both_passes(recognizers, name, carrier):
    for recognizer in recognizers:
        assert recognizer.normalizer.spoken(name) in decode(recognizer, carrier.format(name))


def test_the_report_lists_each_name_that_fails_with_its_cause(built):
    names = built[1]["names"]
    assert names["listed"] == 13
    assert names["strengthened"] >= 1
    assert sorted(names["failed"], key=lambda failure: failure["name"]) == [
        {"name": "Tuen Mun", "loses_to_name": "屯門"},
        {"name": "和風街", "loses_to_name": "和豐街"},
        {"name": "明德邨", "loses_to_text": ["明德村"]},
        {"name": f"{UNREADABLE}記", "unreadable": [UNREADABLE]},
    ]


def test_the_summary_and_the_page_show_the_failures(built, capsys):
    build, report = built
    print_summary(report, build.path)
    for text in (capsys.readouterr().out, (build.path / "report.html").read_text("utf-8")):
        assert "明德邨 loses to 明德村" in text
        assert "安泰村" not in text


def test_a_name_is_not_strengthened_at_the_cost_of_a_common_query(built, recognizers):
    build, _ = built
    assert decode(recognizers[1], "明德村") == "明德村"
    shares = np.array([0.05 if name.written == "燊記" else 5e-5 for name in build.names()])
    unguarded = strengthen_names(build, shares, Pronouncer(build.locale), queries=[])
    assert "明德邨" not in [failure.name.written for failure in unguarded.failures]


def test_the_strengthened_model_sums_to_one_and_is_not_taken_for_an_edit(built):
    build, _ = built
    assert api.check(build.path / "lm.arpa").problems == []
    assert not build.is_edited("lm.arpa")


def test_the_build_stores_each_name_as_spoken_and_as_written(built):
    stored = {name.written: name for name in built[0].names()}
    assert stored["燊記"].boost == 1000
    assert stored["M+, 博物館道"].spoken == built[0].processor.spoken("M+, 博物館道")


def test_a_bare_log_takes_lists_of_names(tmp_path):
    lists = [tmp_path / "a.txt", tmp_path / "b.txt"]
    made = api.recipe_for([tmp_path / "log.txt"], names=lists)
    assert made.sources["names"].names == list(map(str, lists))
    with pytest.raises(UserError, match="give it alone"):
        api.recipe_for([tmp_path / "recipe.toml"], names=lists)


def test_the_limit_on_names_holds_for_all_of_a_sources_files(built, tmp_path, monkeypatch):
    monkeypatch.setattr("lmforge.lexicon.phrases.MAX_NAMES", 3)
    paths = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for path in paths:
        path.write_text("啟德\n燊記\n", encoding="utf-8")
    with pytest.raises(UserError, match=r"b\.txt: the list is over the limit of 3 names"):
        read_name_files(list(map(str, paths)), "utf-8", built[0].processor.normalizer)
