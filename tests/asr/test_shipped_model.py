"""The Cantonese model that ships. Its encoder is fetched from the Hugging Face hub."""

import functools
import json
import shutil

import numpy as np
import pytest

from lmforge import api
from lmforge.audio.manifest import read_manifest
from lmforge.core.locale import CMN_CN, DEFAULT_ACOUSTIC
from lmforge.recipe import Evaluation, parse_recipe
from tests.fixtures.samples import lines

soundfile = pytest.importorskip("soundfile", reason="needs the extra `audio`")

SAID = "今日雞先生同an鴨想出市區玩"


@pytest.fixture(scope="module", autouse=True)
def _load_models_once():
    from lmforge.acoustic import model

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model, "load_acoustic", functools.cache(model.load_acoustic))
        yield


@pytest.fixture(scope="module")
def clips(speech):
    return read_manifest(str(speech / "yue_stories/dev.tsv"))[:4]


@pytest.fixture(scope="module")
def build(speech, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    source = {"path": str(speech / "yue_stories/dev.tsv"), "column": "text", "prose": True}
    table = {"sources": {"said": source}, "evaluate": {"decode": 0}, "rescoring": {"units": []}}
    api.build(parse_recipe(table, "recipe.toml", folder), folder / "build")
    return folder / "build"


@pytest.fixture(scope="module")
def loaded(build):
    return api.load(build)


def test_files_and_arrays_are_transcribed_with_no_model_named(build, loaded, clips, recwarn):
    [heard] = api.transcribe(build, inputs=[clips[0].path])
    assert heard.text.replace(" ", "") == SAID
    assert loaded.transcribe(*soundfile.read(clips[0].path)).text == heard.text
    assert not [each for each in recwarn if "tuned" in str(each.message)]


def test_tune_knows_a_manifest_from_text(build, clips, tmp_path):
    from typer.testing import CliRunner

    from lmforge.cli import make_application

    copy = shutil.copytree(build, tmp_path / "build")
    (dev := tmp_path / "dev.csv").write_text(lines(["path,text", f"{clips[0].path},{SAID}"]))
    done = CliRunner().invoke(make_application(), ["tune", str(copy), str(dev), "--json"])
    assert json.loads(done.stdout)["separate-tone"]["error_rate"] == 0


def test_noise_has_no_text(loaded):
    hiss = np.random.default_rng(0).normal(0, 0.01, 32_000)
    hum = 0.05 * np.sin(2 * np.pi * 50 * np.arange(32_000) / 16_000) + hiss / 10
    click = hiss * np.where(abs(np.arange(32_000) - 9000) < 200, 50, 0.1)
    assert [loaded.transcribe(noise).text for noise in (hiss, hum, click)] == ["", "", ""]


def test_it_is_a_recipes_default_and_is_refused_for_another_locale():
    from lmforge.asr.loading import open_acoustic

    assert Evaluation(speech="test.tsv").acoustic == DEFAULT_ACOUSTIC
    assert Evaluation().acoustic is None
    with pytest.raises(api.InputError, match="for yue-HK, not cmn-CN"):
        open_acoustic(locale=CMN_CN)


def test_self_training_learns_from_chosen_and_confident_clips_alone(build, clips, tmp_path):
    soundfile.write(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.1, 16_000), 16_000)
    rows = [f"{clip.id}\t{clip.path}\t" for clip in clips[:3]]
    rows += ["hiss\thiss.wav\t", rows[0] + SAID]
    (searches := tmp_path / "searches.tsv").write_text(lines(["id\tpath\ttext", *rows]), "utf-8")

    trained = api.train_acoustic([searches], tmp_path / "am", build=build, epochs=1, perturb=False)
    assert (trained.pseudo_labeled, trained.clips) == (2, 2)
    assert trained.dropped == {"not recognised with confidence": 1, "held out for dev": 1}
    assert trained.start_error_rate < 30  # on one clip; a new head would get nearly all wrong

    with pytest.raises(api.InputError, match="has no text"):
        api.train_acoustic([clips[0].path], tmp_path / "am")
    with pytest.raises(api.UserError, match="fixes the phones"):
        api.train_acoustic([searches], tmp_path / "am", build=build, phones="main-vowel")
