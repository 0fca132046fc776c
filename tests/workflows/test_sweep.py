import json
from contextlib import nullcontext

import pytest

from lmforge import api
from lmforge.engine.local import LocalEngine
from lmforge.pipeline.runner import Pipeline
from tests.fixtures.samples import EVALUATE, FILES, SOURCES, assert_same_model

RECIPE = """
[sources.log]
path = "log.txt"
[evaluate]
test = { "<b>$x^$" = "test.txt" }
documents = "prose.txt"
decode = 20
"""


@pytest.mark.filterwarnings("ignore:.*discounts")
@pytest.mark.parametrize("shards", [1, 5])
def test_counts_of_a_higher_order_give_the_same_models(recipe, stages, monkeypatch, shards):
    monkeypatch.setattr(LocalEngine, "shards_for", lambda *_: shards)
    base = Pipeline(
        stages, recipe(FILES, sources=SOURCES, evaluate=EVALUATE), transcripts=(), counted_order=5
    )
    for order, smoothing in ((1, "tuned"), (2, "tuned"), (2, "katz"), (3, "kneser-ney")):
        model = base.recipe.model.model_copy(update={"order": order, "smoothing": smoothing})
        shared = base.with_first_pass(model)
        assert_same_model(
            shared.first_pass.prune(None),
            Pipeline(stages, shared.recipe, transcripts=()).first_pass.prune(None),
        )


@pytest.mark.filterwarnings("ignore:.*discounts")
def test_a_sweep_counts_once_and_agrees_with_a_build(recipe, tmp_path):
    made = recipe(FILES, sources=SOURCES, evaluate=EVALUATE, rescoring={"units": []})
    pipeline = []
    rows = api.sweep(
        made,
        tmp_path / "sweep",
        orders=[2, 4],
        smoothings=["katz", "tuned"],
        sizes=[10**6, 10**7],
        work=tmp_path / "work",
        progress=lambda step: nullcontext(pipeline.append(step)),
    )
    assert pipeline.count("Counting char n-grams") == 1
    assert len({row["perplexity"] for row in rows}) == len(rows) == 4
    report = api.build(made, tmp_path / "build")
    assert rows[-1]["ngrams"] == sum(report["model"]["ngrams"])
    assert rows[-1]["perplexity"] == pytest.approx(report["perplexity"]["queries"]["perplexity"])
    simulated = report["recognition"]["tests"]["queries"]["simulated"]
    assert rows[-1]["error_rate"] == simulated["error_rate"]
    assert rows[-1]["graph_megabytes"] == report["model"]["graph_megabytes"]


def test_the_command_plots_four_sizes_by_default(recipe, lmforge, tmp_path):
    recipe(FILES | {"hk.toml": RECIPE}, sources=SOURCES)
    assert "WebScore@1" in lmforge("sweep", "hk.toml", cwd=tmp_path).stdout
    rows = json.loads((tmp_path / "build/hk-sweep/sweep.json").read_bytes())
    assert [row["ngrams"] for row in rows] == sorted({row["ngrams"] for row in rows})
    assert rows[0]["graph_megabytes"] < rows[2]["graph_megabytes"] < rows[3]["graph_megabytes"]
    assert len(rows) == 4
    page = (tmp_path / "build/hk-sweep/sweep.html").read_text(encoding="utf-8")
    for part in ("<svg", ">perplexity<", ">error rate, %<", ">WebScore at 1, %<", ">graph, MB<"):
        assert part in page
    assert "&lt;b&gt;$x^$" in page


@pytest.mark.parametrize(
    ("option", "value", "problem"),
    [
        ("--size", "1,000,000", "not a number"),
        ("--order", "3,99", "from 1 to 16"),
        ("--units", "words", "model.units"),
        ("--size", ",".join(map(str, range(1, 300))), "200 models"),
    ],
)
def test_a_bad_grid_is_refused_before_any_work(recipe, lmforge, tmp_path, option, value, problem):
    recipe({"hk.toml": RECIPE}, sources=SOURCES)
    assert problem in lmforge("sweep", "hk.toml", option, value, cwd=tmp_path, fails=True).stderr
    assert not (tmp_path / "build").exists()
