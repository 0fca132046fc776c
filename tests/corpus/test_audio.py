import json

import numpy as np
import pytest
import soundfile

from lmforge.core.errors import UserError
from lmforge.corpus.audio import read_audio
from lmforge.corpus.manifests import Clip, find_clips, transcribed_clips


def tone(rate, channels=1):
    return np.tile(np.sin(2 * np.pi * 440 * np.arange(2 * rate) / rate)[:, None] / 2, channels)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype"),
    [
        ("a.wav", 8000, 1, "ULAW"),
        ("a.wav", 16_000, 1, "PCM_16"),
        ("a.wav", 192_000, 6, "FLOAT"),
        ("a.flac", 22_050, 2, "PCM_24"),
        ("a.mp3", 44_100, 2, None),
        ("a.ogg", 32_000, 1, "VORBIS"),
        ("a.ogg", 48_000, 2, "OPUS"),
    ],
)
def test_every_format_and_rate_gives_the_same_sound(tmp_path, name, rate, channels, subtype):
    soundfile.write(tmp_path / name, tone(rate, channels), rate, subtype)
    samples = read_audio(str((tmp_path / name).rename(tmp_path / "misnamed.wav")), 60)
    assert len(samples) == pytest.approx(32_000, abs=800)
    assert np.abs(np.fft.rfft(samples[8000:24_000])).argmax() == 440
    assert samples.std() == pytest.approx(0.354, abs=0.02)


def test_unusable_audio_is_refused_by_name(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.mp3").write_text("not sound " * 100)
    soundfile.write(tmp_path / "nan.wav", np.full(999, np.nan), 16_000, "FLOAT")
    soundfile.write(tmp_path / "long.flac", np.zeros(8000 * 121), 8000)
    problems = {"empty.wav": "not whole", "text.mp3": "not whole", "nan.wav": "not numbers"}
    for name, problem in (problems | {"long.flac": "2 minutes", "no.wav": "No such"}).items():
        with pytest.raises(UserError, match=f"{name}: .*{problem}"):
            read_audio(str(tmp_path / name), 120)


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "ogg"])
def test_damaged_audio_gives_sound_or_a_clear_error(tmp_path, kind):
    soundfile.write(path := tmp_path / f"a.{kind}", tone(16_000), 16_000)
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(40):
        damaged = bytearray(whole[: random.integers(50, 2 * len(whole))])
        for place in random.integers(0, min(len(damaged), random.choice([60, 10**6])), 4):
            damaged[place] = random.integers(256)
        path.write_bytes(damaged)
        try:
            assert np.isfinite(read_audio(str(path), 60)).all()
        except UserError:
            refused += 1
    assert refused


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.tsv", 'id\tpath\tspeaker\ttext\na\tclips/a.wav\tk\t"好", 呀\n'.encode()),
        ("m.tsv", 'client_id\tpath\tsentence\r\nk\tclips\\a.wav\t"好", 呀\r\n'.encode("utf-16")),
        ("m.csv", 'Clips;;\n\nText;Speaker;File\n"""好"", 呀";k;clips/a.wav\n'.encode("utf-8-sig")),
        ("m.tsv", 'path,speaker,text\nclips/a.wav,k,"""好"",\n呀"\n\n'.encode()),
        (
            "m.jsonl",
            json.dumps(
                {"audio_filepath": "clips/a.wav", "speaker": "k", "text": '"好", 呀'}
            ).encode(),
        ),
    ],
)
def test_manifests_as_people_keep_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    wanted = Clip("a", str(tmp_path / "clips/a.wav"), "k", '"好", 呀')
    assert transcribed_clips([tmp_path / name]) == [wanted]


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("a.wav,你好\n", "write a header"),
        ("path,text\na.wav,你好,呀\n", "line 2: .*more cells"),
        ("path,text\n,你好\n", "line 2: .*no path"),
        ("path\na.wav\n", "has no text"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, content, problem):
    (tmp_path / "m.csv").write_text(content, encoding="utf-8")
    with pytest.raises(UserError, match=problem):
        transcribed_clips([tmp_path / "m.csv"])


def test_a_folder_gives_its_sound_files_with_ids_that_differ(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("x/1.wav", "y/1.wav", "y/my clip.MP3", "y/notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [clip.id for clip in find_clips(["."])] == ["x/1.wav", "y/1.wav", "my_clip"]


def test_a_recording_that_was_cut_off_gives_what_there_is(tmp_path):
    soundfile.write(path := tmp_path / "a.ogg", np.tile(tone(16_000), (10, 1)), 16_000, "OPUS")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 < len(read_audio(str(path), 60)) / 16_000 < 11
