import json

import pytest

from lmforge import api
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import FILES, lines, queries

WEEK = queries(1500, 1)
BROKEN = [q if "cafe" not in q and "股價" not in q else "맛집" for q in WEEK] + ["古架"] * 9


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    logs = {"old": WEEK, "new": queries(1500, 5), "broken": BROKEN}
    for name, text in (FILES | {f"{name}.txt": lines(log) for name, log in logs.items()}).items():
        (folder / name).write_text(text, encoding="utf-8")
    for name in logs:
        table = {
            "sources": {"log": {"path": f"{name}.txt"}},
            "rescoring": {"units": []},
            "evaluate": {"test": "test.txt", "documents": "prose.txt", "decode": 60},
            "compare": {"error_rate": 2, "webscore": 5},
        }
        api.build(parse_recipe(table, "recipe.toml", folder), folder / name)
    return folder


def test_a_build_does_not_differ_from_itself(folder):
    found = api.compare(folder / "old", folder / "old")
    assert {change.change for change in found.changes} == {0}
    assert not (found.past or found.worse or found.lost_words)


def test_another_week_of_the_same_traffic_is_safe(folder, lmforge):
    assert "within every limit" in lmforge("compare", folder / "old", folder / "new").stdout


def test_a_broken_log_is_not_and_the_figures_are_the_builds_own(folder, lmforge):
    done = lmforge("compare", folder / "old", folder / "broken", "--json", fails=True)
    found = json.loads(done.stdout)
    past = {change["key"] for change in found["changes"] if change["past_limit"]}
    assert past == {"error_rate", "perplexity", "oov_rate", "lost_words", "drop_rate"}
    assert "cafe" in found["lost_words"]
    assert any("股價" in each["old"] and "古架" in each["new"] for each in found["worse"])
    errors = next(change for change in found["changes"] if change["key"] == "error_rate")
    assert 0 < errors["interval"][0] < errors["change"] < errors["interval"][1]
    for side, name in (("old", "old"), ("new", "broken")):
        report = json.loads((folder / name / "report.json").read_bytes())
        assert errors[side] == report["recognition"]["tests"]["test"]["typed"]["error_rate"]


def test_getting_better_is_never_past_a_limit(folder):
    (recipe := folder / "limits.toml").write_text(
        '[sources.log]\npath = "old.txt"\nhold_out = 0.05\n[compare]\nsize = 100\nlost_words = 9\n'
    )
    found = api.compare(folder / "broken", folder / "old", recipe=recipe)
    assert found.changes[0].name == "log, held out: perplexity"
    assert not found.past


def test_it_asks_for_test_text_if_there_is_none(folder):
    (recipe := folder / "bare.toml").write_text('[sources.log]\npath = "old.txt"\n')
    with pytest.raises(api.UserError, match="`tests`"):
        api.compare(folder / "old", folder / "new", recipe=recipe)
    found = api.compare(folder / "old", folder / "new", recipe=recipe, tests=[folder / "dev.txt"])
    assert found.changes[0].name.endswith("dev.txt: perplexity")


def test_a_required_query_that_is_not_recognised_fails_the_gate_by_name(folder, lmforge):
    (required := folder / "required.txt").write_text("天气\n旺角股價\n", encoding="utf-8")
    (recipe := folder / "required.toml").write_text(
        '[sources.log]\npath = "old.txt"\n[compare]\nmust_recognize = "required.txt"\n'
    )
    assert not api.compare(folder / "old", folder / "new", recipe=recipe).past

    required.write_text("天气\n旺角股價\n古架\tgu2 gaa3\n香港\ttin1 hei3\n", encoding="utf-8")
    found = api.compare(folder / "broken", folder / "old", recipe=recipe)
    assert ("古架", "gu2 gaa3", "古架", "股價") in found.unrecognized
    assert [each.new for each in found.unrecognized if each.query == "香港"] == ["天氣"]

    # A failure that the old build shares fails the gate too.
    arguments = folder / "old", folder / "old", "--must-recognize", required
    printed = lmforge("compare", *arguments, fails=True).stdout
    assert "古架" in printed
    assert "limits for must_recognize." in printed
