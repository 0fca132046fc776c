"""An acoustic model that version 0.1.0 stored. It is tiny and untrained: see released/."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

from lmforge import api

torch = pytest.importorskip("torch", reason="needs the extra `audio`")
soundfile = pytest.importorskip("soundfile", reason="needs the extra `audio`")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(Path(__file__).with_name("released") / "0.1.0.tar.xz") as archive:
        for entry in archive:
            (folder / entry.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / entry.name).write_bytes(archive.extractfile(entry).read())
    return folder


@pytest.fixture(scope="module")
def expected(stored):
    with np.load(stored / "expected.npz") as arrays:
        return dict(arrays)


@pytest.fixture(scope="module")
def loaded(base, stored):
    return api.load(base, acoustic=stored / "model", search=api.Search(nbest=3))


def test_it_loads_and_gives_the_posteriors_that_it_gave_then(stored, expected, monkeypatch):
    from lmforge.acoustic.model import load_acoustic

    for module in ("encoder", "head"):
        monkeypatch.setattr(f"lmforge.acoustic.{module}.choose_dtype", lambda: torch.float32)
    model = load_acoustic(str(stored / "model"))
    posteriors, times = model.compute_frames(expected["samples"] / np.float32(32768))
    assert model.phones.name == "separate-tone"
    assert np.array_equal(times, expected["times"])
    assert posteriors == pytest.approx(expected["posteriors"].astype(np.float32), abs=0.02)
    assert expected["posteriors"].std(axis=0).mean() > 0.1  # so they do depend on the audio


def test_an_array_in_any_layout_is_transcribed_as_its_file_is(base, stored, expected, loaded):
    pcm = expected["samples"]
    soundfile.write(stored / "clip.wav", pcm, 8000)
    with pytest.warns(UserWarning, match="not tuned"):
        [wanted] = api.transcribe(base, stored / "model", [stored / "clip.wav"], loaded.search)
    assert wanted.words
    floats = pcm / 32768
    stereo = np.stack([floats, floats])
    layouts = [pcm, pcm.astype(np.int32) << 16, floats, floats.tolist(), stereo, stereo.T]
    for samples in (*layouts, torch.from_numpy(floats)[None]):
        found = loaded.transcribe(samples, 8000)
        assert (found.text, found.words, found.seconds) == (wanted.text, wanted.words, 1.0)
        assert found.hypotheses[0].cost == pytest.approx(wanted.hypotheses[0].cost, rel=1e-3)


def test_threads_transcribe_as_one_does(expected, loaded):
    from concurrent.futures import ThreadPoolExecutor

    def transcribe(start):
        return loaded.transcribe(expected["samples"][start:]).hypotheses

    starts = range(0, 4000, 500)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(transcribe, starts)) == list(map(transcribe, starts))


@pytest.mark.parametrize("samples", [[], np.zeros((0, 2)), np.zeros(16_000), np.ones(10)])
def test_an_empty_or_silent_array_has_no_text(loaded, samples):
    transcript = loaded.transcribe(samples)
    assert (transcript.text, transcript.silent) == ("", True)


@pytest.mark.parametrize(
    ("samples", "rate", "problem"),
    [
        ("query.wav", 16_000, "array of floats"),
        (b"RIFF", 16_000, "array of floats"),
        (np.zeros((200, 80)), 16_000, "shape"),
        (np.full(8000, np.nan), 16_000, "NaN"),
        (np.zeros(8000), 16, "rate of 16 Hz"),
        (np.broadcast_to(0.0, 16_000 * 7201), 16_000, "limit of 120 minutes"),
    ],
    ids=["path", "bytes", "features", "nan", "kilohertz", "long"],
)
def test_what_is_not_audio_is_refused(loaded, samples, rate, problem):
    with pytest.raises(api.InputError, match=problem):
        loaded.transcribe(samples, rate)
