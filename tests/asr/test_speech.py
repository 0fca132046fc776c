"""From real audio to text. These fetch two small models from the Hugging Face hub."""

import json
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile
import soxr

from lmforge import api
from lmforge.acoustic.dataset import split_dev_clips
from lmforge.asr.eval_sets import EvalSets
from lmforge.audio.manifest import Clip, read_manifest
from lmforge.audio.read import read_audio
from lmforge.core.locale import YUE_HK
from lmforge.lexicon.pronounce import Pronouncer
from lmforge.metrics.error_rate import compute_error_rate
from lmforge.metrics.readings import ReadingMatcher
from lmforge.recipe import Evaluation, parse_recipe
from tests.fixtures.samples import Hostile, lines

ENCODER, ENGLISH = "openai/whisper-base", "facebook/wav2vec2-base-960h"


def manifest(path, clips):
    path.write_text(lines(["path\ttext", *(f"{c.path}\t{c.text}" for c in clips)]), "utf-8")
    return path


def errors(clips, transcripts):
    heard = [transcript.text for transcript in transcripts]
    pairing = ReadingMatcher(api.normalizer()).match
    return compute_error_rate([clip.text for clip in clips], heard, pairing=pairing)


@pytest.fixture(scope="module")
def clips(speech):
    return read_manifest(str(speech / "yue_english_mixed/train.tsv"))


@pytest.fixture(scope="module")
def folder(clips, speech, tmp_path_factory):
    """An acoustic model of ten minutes of speech, and a build whose text has all the clips."""
    folder = tmp_path_factory.mktemp("speech")
    (folder / "broken.wav").write_bytes(b"RIFF")
    bad = [Clip("", str(folder / "broken.wav"), "", "你好"), clips[99]._replace(text="맛집")]
    manifest(folder / "dev.tsv", clips[90:96])
    manifest(folder / "test.tsv", clips[100:110])
    with pytest.warns(UserWarning, match="broken.wav"):
        api.train_acoustic(
            [manifest(folder / "train.tsv", clips[:96] + bad)],
            folder / "am",
            dev=[folder / "dev.tsv"],
            encoder=ENCODER,
            epochs=8,
            perturb=False,
        )
    source = {"path": str(speech / "yue_english_mixed/train.tsv"), "column": "text", "prose": True}
    evaluate = {"acoustic": "am", "speech_dev": "dev.tsv", "speech": "test.tsv", "decode": 0}
    (folder / "documents.txt").write_text(lines(clip.text for clip in clips), "utf-8")
    evaluate["documents"] = "documents.txt"
    table = {"sources": {"said": source}, "evaluate": evaluate, "rescoring": {"units": []}}
    api.build(parse_recipe(table, "recipe.toml", folder), folder / "build")
    return folder


def test_training_accounts_for_every_clip_and_keeps_its_best_epoch(folder):
    training = json.loads((folder / "am/acoustic.json").read_bytes())["training"]
    assert training["clips"] == 90
    assert training["dropped"] == {
        "no reading": 1,
        "unreadable or too long": 1,
        "held out for dev": 6,
    }
    rates = training["dev_error_rates"]
    assert rates[training["epoch"] - 1] == min(rates) < 45


def test_the_build_reports_what_transcribing_gives(folder, clips):
    heard = list(api.transcribe(folder / "build", folder / "am", [folder / "test.tsv"]))
    report = json.loads((folder / "build/report.json").read_bytes())["speech"]
    assert report["tuned_on"] == 6
    assert report["tests"]["speech"]["error_rate"] == errors(clips[100:110], heard) < 30
    assert report["tests"]["speech"]["webscore"]["at"]["1"] >= 80
    assert report["tests"]["speech"]["real_time_factor"] > 0
    assert "Real speech" in (folder / "build/report.html").read_text(encoding="utf-8")
    [change] = [c for c in api.compare(*[folder / "build"] * 2).changes if c.key == "error_rate"]
    assert change.old == change.new == report["tests"]["speech"]["error_rate"]


def test_tuning_gives_the_scales_that_the_build_found(folder):
    tuned = api.tune_on_speech(folder / "build", folder / "am", [folder / "dev.tsv"])
    report = json.loads((folder / "build/report.json").read_bytes())["speech"]
    assert tuned["separate-tone"]["scales"] == report["scales"]


def test_bad_audio_does_not_stop_a_batch(folder, clips, lmforge, tmp_path):
    samples, rate = soundfile.read(clips[0].path)
    soundfile.write(tmp_path / "a.wav", np.zeros(0), rate)
    soundfile.write(tmp_path / "b.flac", np.zeros(rate), rate)
    (tmp_path / "c.ogg").write_bytes(b"OggS" + bytes(200))
    soundfile.write(tmp_path / "d.mp3", soxr.resample(samples / 8, rate, 44_100), 44_100)
    soundfile.write(tmp_path / "e.wav", np.random.default_rng(9).normal(0, 0.01, 2 * rate), rate)
    done = lmforge(
        "transcribe", folder / "build", tmp_path, "--acoustic", folder / "am", fails=True
    )
    *empty, heard, noise = done.stdout.splitlines()
    assert [*empty, noise] == ["a", "b", "c", "e"]
    assert heard.startswith("d 你知唔知") and "今日嘅temperature" in heard
    for part in ("a: it is empty or silent", "c.ogg: this is not whole", "1 of 5 clips"):
        assert part in done.stderr


def test_long_audio_gives_nbest_lists_and_words_at_their_times(folder, clips, tmp_path):
    pause, (first, rate), (last, _) = 130, *(soundfile.read(clip.path) for clip in clips[:2])
    soundfile.write(tmp_path / "a.wav", np.concatenate([first, np.zeros(pause * rate), last]), rate)
    search = api.Search(nbest=3)
    [heard] = api.transcribe(folder / "build", folder / "am", [tmp_path / "a.wav"], search)
    assert errors([clips[0]._replace(text=clips[0].text + clips[1].text)], [heard]) < 15
    costs = [hypothesis.cost for hypothesis in heard.hypotheses]
    assert len(costs) > 1 and costs == sorted(costs)
    assert "".join(word.word for word in heard.words) == heard.text.replace(" ", "")
    times = [time for word in heard.words for time in word[1:]]
    assert times == sorted(times)
    starts = {word.word: word.start for word in heard.words}
    assert starts["temperature"] < 4 and pause + 8 < starts["thunderstorm"] < pause + 14


def test_features_are_made_once_and_training_repeats_exactly(speech, tmp_path, monkeypatch):
    """Also with isolated syllables, perturbation, and an encoder of the other family."""
    lone = read_manifest(str(speech / "yue_syllables/train.tsv"))[:9]
    rows = ["path\ttext\tspeaker", *(f"{clip.path}\t{clip.text}\tkt" for clip in lone)]
    (path := tmp_path / "lone.tsv").write_text(lines(rows), "utf-8")
    options = {"encoder": ENGLISH, "layers": 1, "epochs": 1, "phones": "main-vowel+full"}
    assert api.train_acoustic([path], tmp_path / "a", **options).clips == 8
    monkeypatch.setattr("lmforge.acoustic.encoder.Encoder.compute_features", None)
    api.train_acoustic([path], tmp_path / "b", **options)
    assert len({(tmp_path / name / "head.safetensors").read_bytes() for name in "ab"}) == 1


def test_segments_of_one_recording_work_as_files_do(folder, clips, tmp_path, monkeypatch):
    """In transcribing, tuning, a recipe's evaluation, and training with its cache of features."""
    chosen = clips[:3]
    pieces = [read_audio(clip.path, 60) for clip in chosen]
    soundfile.write(tmp_path / "all.wav", np.concatenate(pieces), 16_000, "FLOAT")
    times = np.cumsum([0, *map(len, pieces)]) / 16_000
    kaldi = {
        "wav.scp": ["all all.wav"],
        "segments": [f"{c.id} all {times[n]} {times[n + 1]}" for n, c in enumerate(chosen)],
        "text": [f"{clip.id} {clip.text}" for clip in chosen],
    }
    for name, rows in kaldi.items():
        (tmp_path / name).write_text(lines(rows), "utf-8")
    files = manifest(tmp_path / "files.tsv", chosen)
    build = shutil.copytree(folder / "build", tmp_path / "build")

    def transcribe(source):
        return [(t.id, t.text, t.words) for t in api.transcribe(build, folder / "am", [source])]

    assert transcribe(tmp_path) == transcribe(files)
    tuned = api.tune_on_speech(build, folder / "am", [tmp_path])
    assert tuned["separate-tone"]["error_rate"] < 15
    eval_sets = EvalSets(Evaluation(acoustic=str(folder / "am"), speech=str(tmp_path)), YUE_HK)
    eval_sets.check()
    assert [sound.seconds for sound in eval_sets.tests["speech"]] == pytest.approx(np.diff(times))

    options = {"encoder": ENCODER, "epochs": 1, "perturb": False}
    whole = api.train_acoustic([files], tmp_path / "a", **options)
    monkeypatch.setattr(
        "lmforge.acoustic.encoder.Encoder.compute_features", None
    )  # all must be cached
    assert api.train_acoustic([tmp_path / "wav.scp"], tmp_path / "b", **options) == whole
    assert whole.clips == 2
    assert len({(tmp_path / name / "head.safetensors").read_bytes() for name in "ab"}) == 1


def test_no_audio_of_a_dev_clip_is_trained_on():
    first, second = Clip("1", "a.wav", "", "", 0, 2.1), Clip("2", "a.wav", "", "", 2, 4)
    whole, other = Clip("3", "a.wav"), Clip("4", "b.wav")
    assert split_dev_clips([first, second, whole, other], [first]) == ([second, other], [first])
    assert split_dev_clips([first, second, whole, other], [whole]) == ([other], [whole])


def test_labels_come_from_the_normaliser_and_the_lexicon(speech):
    from lmforge.acoustic.dataset import make_targets

    given = [
        Clip("", "a", "", "$2 银行 bus"),
        Clip("", "b", "", "Nei5 hou2"),
        Clip("", "c", "", ""),
    ]
    said = make_targets(given, api.normalizer(), Pronouncer(YUE_HK), drops := Counter())
    assert [" ".join(each.units) for each in said] == [
        "loeng5 man1 ngan4 hong4 B AH S",
        "nei5 hou2",
    ]
    assert drops == {"no text": 1}


def test_a_hugging_face_model_is_decoded_over_its_own_letters(speech, tmp_path):
    english = read_manifest(str(speech / "en_common_voice/train.tsv"))
    (text := tmp_path / "text.txt").write_text(lines(clip.text for clip in english[1:]), "utf-8")
    source = {"path": str(text), "public": True}
    api.build(
        parse_recipe({"sources": {"said": source}}, "recipe.toml", tmp_path), tmp_path / "build"
    )
    with pytest.warns(UserWarning, match="not tuned"):
        heard = list(api.transcribe(tmp_path / "build", ENGLISH, [c.path for c in english[:5]]))
    # The model's own best letters have "passords" and "hared".
    assert heard[4].text == "strong passwords don't have to be hard to remember"
    # The first clip is not in the build's text, so this word must be spelled letter by letter.
    assert "weather" not in text.read_text("utf-8").lower()
    assert heard[0].words[-1].word == "weather"
    with pytest.raises(api.UserError, match="not a CTC model"):
        next(api.transcribe(tmp_path / "build", ENCODER, [english[0].path]))


@pytest.mark.parametrize(
    ("part", "problem"),
    [("head.safetensors", "damaged"), ("encoder/model.safetensors", "cannot be loaded")],
)
def test_pickled_weights_are_never_loaded(folder, clips, tmp_path, part, problem):
    shutil.copytree(folder / "am", model := tmp_path / "am")
    (model / part).unlink()
    name = part.replace("model.safetensors", "pytorch_model.bin")
    (model / name).write_bytes(pickle.dumps(Hostile(tmp_path / "ran")))
    with pytest.raises(api.UserError, match=problem):
        next(api.transcribe(folder / "build", model, [clips[0].path]))
    assert not (tmp_path / "ran").exists()


def test_a_models_own_python_is_never_run(folder, clips, tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(api.UserError, match="cannot be loaded"):
        next(api.transcribe(folder / "build", tmp_path, [clips[0].path]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "problem"), [({"format": 2}, "upgrade"), ({"locale": "cmn-CN"}, "is for cmn-CN")]
)
def test_a_model_that_does_not_fit_is_refused(folder, clips, tmp_path, change, problem):
    shutil.copytree(folder / "am", model := tmp_path / "am")
    settings = json.loads((model / "acoustic.json").read_bytes())
    (model / "acoustic.json").write_text(json.dumps(settings | change))
    with pytest.raises(api.UserError, match=problem):
        next(api.transcribe(folder / "build", model, [clips[0].path]))
