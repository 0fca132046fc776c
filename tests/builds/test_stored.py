"""A stored build: damage is mended or refused, edits work, and tuning outlives a rebuild."""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from lmforge.api import _build
from lmforge.api._decode import decode_syllables
from lmforge.api._export import export
from lmforge.builds.carry_over import carry_over_tuning
from lmforge.builds.folder import BuildDir
from lmforge.builds.scales import read_scales, read_scales_file, write_scales, write_scales_file
from lmforge.core.errors import UserError
from lmforge.decode.scales import Scales
from lmforge.ngram.npz import load_model, save_model
from lmforge.pipeline.prune import collect_model
from lmforge.pipeline.runner import Pipeline
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import assert_same_model, lines, queries


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    """Two recipes of different words, and a build of each beside it."""
    folder = tmp_path_factory.mktemp("stored")
    recipes = {}
    for name, extra in (("ours", []), ("other", ["airport express"] * 50)):
        (folder / f"{name}.txt").write_text(lines(queries(300, 1) + extra), encoding="utf-8")
        table = {
            "sources": {"log": {"path": f"{name}.txt"}},
            "rescoring": {"units": ["char"]},
            "evaluate": {"decode": 0},
        }
        recipes[name] = parse_recipe(table, "recipe.toml", folder)
        _build.build(recipes[name], folder / name)
    return folder, recipes["ours"]


@pytest.fixture
def build(recipes, tmp_path):
    return shutil.copytree(recipes[0] / "ours", tmp_path / "build", copy_function=shutil.copy)


@pytest.fixture
def other(recipes):
    return recipes[0] / "other"


def decode(build, syllables="hoeng1 gong2 tin1 hei3"):
    path = build.parent / "syllables.txt"
    path.write_text(syllables, encoding="utf-8")
    [result] = decode_syllables(build, [path])
    return result.text


@pytest.mark.parametrize("name", ["LG.fst", "words.txt"])
def test_a_graph_of_another_build_is_made_again(build, other, name):
    part = f"graphs/syllable/{name}"
    size = (build / part).stat().st_size
    shutil.copy(other / part, build / part)
    assert (build / part).stat().st_size != size
    assert decode(build) == "香港天氣"
    assert (build / part).stat().st_size == size


@pytest.mark.parametrize("part", ["rescoring/char.npz", "text/char/vocabulary.txt"])
def test_a_part_of_another_build_is_refused(build, other, part):
    shutil.copy(other / part, build / part)
    with pytest.raises(UserError, match=f"{part}: .*from another build"):
        decode(build)


def test_a_second_pass_of_the_same_words_but_other_probabilities_is_refused(build):
    path = build / "rescoring/char.npz"
    with path.open("rb") as file:
        model = load_model(file, "it")
    levels = tuple(replace(level, logprobs=level.logprobs * 2) for level in model.levels)
    with path.open("wb") as file:
        save_model(replace(model, levels=levels), file)
    with pytest.raises(UserError, match="from another build"):
        decode(build)


@pytest.mark.parametrize("kept", [slice(0, 0), slice(0, -200), slice(5000, None, 2)])
def test_a_lexicon_that_has_lost_lines_is_refused(build, kept):
    rows = (build / "lexicon.txt").read_text(encoding="utf-8").splitlines()
    (build / "lexicon.txt").write_text(lines(rows[kept]), encoding="utf-8")
    with pytest.raises(UserError, match=r"lexicon\.txt: it lacks .* cut short"):
        decode(build)


def test_the_lexicon_and_the_model_can_be_edited_by_hand(build, other):
    rows = (build / "lexicon.txt").read_text(encoding="utf-8").splitlines()
    rows = ["港\t0.5\tmaau1", *(row for row in rows if not row.startswith("弌"))]
    (build / "lexicon.txt").write_text(lines(rows), encoding="utf-8-sig", newline="\r\n")
    shutil.copy(other / "lm.arpa", build)
    with pytest.warns(UserWarning, match="it lacks 3 of .* such as airport express 弌"):
        assert decode(build, "hoeng1 maau1") == "香港"


def test_an_export_does_not_replace_a_builds_graphs(build):
    with pytest.raises(UserError, match="belongs to another output"):
        export(build, build / "graphs/syllable", "kaldi")
    assert (build / "graphs/syllable/LG.fst").exists()


def test_a_pruned_model_that_is_cut_short_is_pruned_again(recipes, stages):
    mixture = Pipeline(stages, recipes[1], transcripts=()).first_pass.mixture
    size = len(mixture.vocabulary) + 50
    model = collect_model(stages, "it", mixture, size)
    [path] = Path(stages.folder).glob("pruned-*/model.npz")
    path.write_bytes(path.read_bytes()[:1000])
    assert_same_model(collect_model(stages, "it", mixture, size), model)


def test_tuning_outlives_a_rebuild_which_says_so(recipes, build):
    assert BuildDir(build).manifest.carried_over == []
    write_scales(BuildDir(build), "syllable", Scales(lm_scale=0.25))
    (build / "tuning").mkdir()
    (build / "tuning/whisper.json").write_text("{}")
    report = _build.build(recipes[1], build)
    assert read_scales(BuildDir(build), "syllable") == Scales(lm_scale=0.25)
    assert (build / "tuning/whisper.json").read_text() == "{}"
    carried = ["syllable", "tuning/whisper.json"]
    assert report["carried_over"] == BuildDir(build).manifest.carried_over == carried


@pytest.mark.parametrize("is_released", [False, True])
def test_a_builds_own_tuning_replaces_an_earlier_builds_but_never_the_users(tmp_path, is_released):
    def rebuild(old, day):
        new = tmp_path / str(day)
        scales = Scales(lm_scale=day, model_scales={"char": 0.1})
        write_scales_file(new / "scales.json", {"typed": scales, "simulated": scales})
        (new / "manifest.json").write_text(
            json.dumps(carry_over_tuning(old, new)._asdict(), default=asdict)
        )
        return new

    build = rebuild(tmp_path / "none", 1)
    path = build / "scales.json"
    if is_released:  # version 0.1.0 kept a build's own scales in its report
        own = {key: asdict(scales) for key, scales in read_scales_file(path).items()}
        report = {"recognition": {"scales": own}, "speech": None}
        (build / "report.json").write_text(json.dumps(report))
        (build / "manifest.json").write_text("{}")
    write_scales_file(path, read_scales_file(path) | {"typed": Scales(lm_scale=9)})
    for day in (2, 3):
        build = rebuild(build, day)
        scales = read_scales_file(build / "scales.json")
        assert (scales["typed"].lm_scale, scales["simulated"].lm_scale) == (9, day)
        assert json.loads((build / "manifest.json").read_text())["carried_over"] == ["typed"]
