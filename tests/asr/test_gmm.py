"""GMM-HMMs, trained on a little real Mandarin and decoded by the real Kaldi."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from lmforge import api
from lmforge.audio.manifest import read_manifest
from lmforge.kaldi.archives import format_matrix, parse_matrix
from lmforge.kaldi.commands import Runner
from lmforge.kaldi.model import load_gmm
from lmforge.recipe import parse_recipe
from tests.fixtures.samples import lines

soundfile = pytest.importorskip("soundfile", reason="needs the extra `gmm`")
soxr = pytest.importorskip("soxr", reason="needs the extra `gmm`")

ONLY_MONOPHONES = dict.fromkeys(("pitch", "triphones", "lda", "stc", "vtln", "mmi"), False)


@pytest.fixture(scope="module", autouse=True)
def _find_kaldi(peer):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{os.environ['PATH']}:{Path(peer('gmm-est')).parent}")
        yield


def write_manifest(path, clips):
    rows = (f"{clip.id}\t{clip.path}\t{clip.text}" for clip in clips)
    path.write_text(lines(["id\tpath\ttext", *rows]), "utf-8")
    return path


@pytest.fixture(scope="module")
def clips(data):
    """One speaker's clips, of which the first few are not trained on."""
    every = read_manifest(str(data / "speech/cmn_common_voice/train.tsv"))
    return [clip for clip in every if clip.speaker == every[0].speaker][:66]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its name would be a command or an offset to Kaldi."""
    folder = tmp_path_factory.mktemp("gmm") / "語音 touch x | :12"
    folder.mkdir()
    return folder


@pytest.fixture(scope="module")
def train(clips, folder):
    soundfile.write(folder / "silent.wav", np.zeros(16_000), 16_000)
    bad = [
        clips[6]._replace(id="silent", path="silent.wav"),
        clips[6]._replace(id="missing", path="missing.wav"),
        clips[7]._replace(id="wrong text", text=clips[7].text * 20),
    ]
    return write_manifest(folder / "train.tsv", [*bad, *clips[8:]])


@pytest.fixture(scope="module")
def held_out(clips, folder):
    return write_manifest(folder / "held-out.tsv", clips[:6])


@pytest.fixture(scope="module")
def trained(train, folder, lmforge):
    done = lmforge("train-gmm", train, "-o", folder / "first", "--locale", "cmn-CN", "--json")
    (folder / "first").rename(folder / "am")
    return done


@pytest.fixture(scope="module")
def model(trained, folder):
    return folder / "am"


@pytest.fixture(scope="module")
def report(clips, model, held_out, folder):
    said = write_manifest(folder / "said.tsv", clips)
    (names := folder / "names.txt").write_text("Alpha Zulu\nAlpha Yankee\n")
    table = {
        "locale": "cmn-CN",
        "sources": {
            "said": {"path": str(said), "column": "text", "prose": True},
            "names": {"names": str(names)},
        },
        "model": {"order": 2, "vocabulary_size": 1},
        "evaluate": {"decode": 0, "acoustic": str(model), "speech": str(held_out)},
    }
    api.build(parse_recipe(table, "recipe.toml", folder), folder / "build")
    return json.loads((folder / "build/report.json").read_bytes())


@pytest.fixture(scope="module")
def build(report, folder):
    return folder / "build"


def test_training_counts_the_clips_that_it_cannot_use(trained):
    summary = json.loads(trained.stdout)
    reasons = ("silent", "unreadable or too long", "could not be aligned")
    assert summary["dropped"] == dict.fromkeys(reasons, 1)
    assert (summary["clips"], summary["unaligned"]) == (58, ["wrong_text"])
    assert "Training with boosted MMI" in trained.stderr


def test_a_recipe_is_evaluated_on_clips_that_the_model_never_heard(report, model):
    assert report["speech"]["graph"] == load_gmm(model).name
    stats = report["speech"]["tests"]["speech"]
    assert stats["utterances"] == 6
    assert stats["error_rate"] < 30


def test_the_graph_has_every_name_and_no_unseen_character(build):
    [table] = build.glob("graphs/gmm-*/words.txt")
    words = set(table.read_text("utf-8").split())
    assert {"alpha", "zulu", "yankee", "桥"} <= words
    assert "鑫" not in words
    assert "鑫" in (build / "lexicon.txt").read_text("utf-8")


def test_transcribing_needs_no_pytorch_and_reuses_the_graph(build, model, held_out, clips):
    [graph] = build.glob("graphs/gmm-*/HCLG.fst")
    made = graph.stat().st_mtime_ns
    hide = "import sys; sys.modules['torch'] = None; from lmforge.cli import main; main()"
    arguments = ["transcribe", build, held_out, "--acoustic", model, "--json", "--nbest", "3"]
    done = subprocess.run([sys.executable, "-c", hide, *arguments], capture_output=True, check=True)
    assert graph.stat().st_mtime_ns == made
    heard = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["id"] for each in heard] == [clip.id for clip in clips[:6]]
    assert max(len(each["nbest"]) for each in heard) == 3
    for each in heard:
        assert "".join(word["word"] for word in each["words"]) == each["text"]
        times = [time for word in each["words"] for time in (word["start"], word["end"])]
        assert times == sorted(times)
        assert 0 <= times[0] < times[-1] <= each["seconds"]


def test_a_loaded_build_outlives_its_folders_and_times_its_words(build, model, clips, tmp_path):
    copies = [shutil.copytree(each, tmp_path / each.name) for each in (build, model)]
    loaded = api.load(copies[0], acoustic=copies[1])
    for copy in copies:
        shutil.rmtree(copy)
    samples, rate = soundfile.read(clips[10].path)
    heard = loaded.transcribe(samples, rate)
    assert heard.text == loaded.normalize(clips[10].text)
    assert loaded.transcribe(samples / 100, rate).text == heard.text
    later = loaded.transcribe(np.concatenate([samples[: rate // 4], samples]), rate)
    assert later.words[2].start == pytest.approx(heard.words[2].start + 0.25, abs=0.05)
    assert loaded.transcribe(np.zeros(rate), rate).silent
    with pytest.raises(api.UserError, match="only speech"):
        loaded.decode_posteriors(np.zeros((5, 102)))


def test_tuning_stores_scales_for_this_model(build, model, held_out, tmp_path):
    copy = shutil.copytree(build, tmp_path / "build")
    [(key, stats)] = api.tune_on_speech(copy, model, [held_out]).items()
    assert key == load_gmm(model).name
    assert stats["error_rate"] <= stats["default_error_rate"]
    assert json.loads((copy / "scales.json").read_bytes())[key] == stats["scales"]


@pytest.mark.parametrize("factor", [0.9, 1.12])
def test_vtln_recovers_a_known_warp(model, clips, factor):
    """Audio that is played faster has all its frequencies raised by that factor."""
    gmm = load_gmm(model)
    recovered = []
    for clip in clips[:6]:
        samples, rate = soundfile.read(clip.path, dtype="float32")
        shifted = soxr.resample(samples, rate * factor, rate)
        recovered.append(gmm.estimate_warp(samples) / gmm.estimate_warp(shifted))
    assert np.median(recovered) == pytest.approx(factor, abs=0.03)


@pytest.mark.filterwarnings("ignore:a clip is left out")
def test_a_stopped_run_resumes_with_other_steps_and_phones(model, train, build, clips, tmp_path):
    started = []

    @contextmanager
    def stop_once(description):
        started.append(description)
        yield
        if started.count("Training with STC") == 1 and description == "Training with STC":
            raise KeyboardInterrupt

    options = ONLY_MONOPHONES | {"stc": True, "locale": "cmn-CN", "phones": "syllable"}
    with pytest.raises(KeyboardInterrupt):
        api.train_gmm([train], tmp_path / "am", progress=stop_once, **options)
    assert not (tmp_path / "am").exists()
    api.train_gmm([train], tmp_path / "am", progress=stop_once, **options)
    assert started.count("Training monophones") == 1
    assert "Computing PLP" not in started  # the first model's are shared

    loaded = api.load(build, acoustic=tmp_path / "am")
    heard = loaded.transcribe(*soundfile.read(clips[10].path))
    assert heard.text[:5] == loaded.normalize(clips[10].text)[:5]  # most syllables are too rare


def test_a_damaged_or_foreign_model_is_refused(build, model, clips, tmp_path):
    copy = shutil.copytree(model, tmp_path / "am")
    settings = json.loads((copy / "gmm.json").read_bytes())
    (copy / "tree").write_bytes((copy / "tree").read_bytes()[:-9])
    with pytest.raises(api.ArtifactError, match="tree is missing or has changed"):
        api.load(build, acoustic=copy)
    (copy / "gmm.json").write_text(json.dumps(settings | {"format": 2}))
    with pytest.raises(api.ArtifactError, match="later lmforge"):
        api.load(build, acoustic=copy)
    with pytest.raises(api.InputError, match="own CTC models"):
        api.train_acoustic([clips[0].path], tmp_path / "head", build=build, acoustic=model)


def test_too_little_speech_or_no_kaldi_is_one_line(held_out, tmp_path, lmforge, monkeypatch):
    command = "train-gmm", held_out, "-o", tmp_path / "am", "--locale", "cmn-CN"
    assert "needs 60 s of speech" in lmforge(*command, fails=True).stderr
    monkeypatch.setenv("PATH", str(tmp_path))
    [line] = lmforge(*command, fails=True).stderr.splitlines()
    assert "conda-forge 'kaldi=*=cpu*'" in line
    assert not (tmp_path / "am").exists()


def test_a_failed_pipe_names_the_program_at_fault_and_its_log(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(50_000, 7)).astype(np.float32)
    archive = [format_matrix("key", matrix)]
    copy = "copy-feats ark:- ark:-"
    runner = Runner(tmp_path)
    assert np.array_equal(parse_matrix(runner.run(copy, copy, stdin=archive)), matrix)
    with pytest.raises(api.UserError, match="Kaldi's transform-feats failed; its log is") as caught:
        runner.run(copy, "transform-feats absent.mat ark:- ark:-", copy, stdin=archive)
    assert "absent.mat" in Path(str(caught.value).partition(" is ")[2]).read_text()
