import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

from lmforge.audio.read import read_audio
from lmforge.core.errors import UserError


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


def test_a_recording_that_was_cut_off_gives_what_there_is(tmp_path):
    soundfile.write(path := tmp_path / "a.ogg", np.tile(tone(16_000), (10, 1)), 16_000, "OPUS")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 < len(read_audio(str(path), 60)) / 16_000 < 11


def sweep(rate, seconds=4):
    """A rising tone, of which no two stretches are alike."""
    time = np.arange(rate * seconds) / rate
    return np.sin(2 * np.pi * (200 + 5 * time) * time) / 2


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "ogg"])
def test_a_long_file_and_its_segments_are_decoded_exactly(tmp_path, kind):
    soundfile.write(path := str(tmp_path / f"a.{kind}"), sweep(44_100, 14), 44_100)
    whole = soxr.resample(soundfile.read(path)[0], 44_100, 16_000)
    for start, end in [(0, None), (0, 1), (1.25, 2.5), (7.5, 9), (13.5, None), (13, 14.4)]:
        segment = read_audio(path, 2 if start or end else 60, start, end)
        wanted = whole[int(start * 16_000) : int((end or 14) * 16_000)]
        assert len(segment) == len(wanted)
        assert np.abs(segment - wanted)[100:-100].max() < 0.001


@pytest.mark.parametrize(
    ("start", "end", "problem"),
    [(4, None, "no segment at 4.00 s"), (0, 2500, "times in seconds"), (0.5, 3, "the limit")],
)
def test_a_segment_that_is_outside_its_file_or_too_long_is_refused(tmp_path, start, end, problem):
    soundfile.write(path := str(tmp_path / "a.wav"), sweep(8000), 8000)
    with pytest.raises(UserError, match=problem):
        read_audio(path, 2, start, end)


@pytest.mark.parametrize("kind", ["wav", "flac"])
def test_audio_is_read_from_a_pipe(tmp_path, kind):
    soundfile.write(path := tmp_path / f"a.{kind}", sweep(8000), 8000)
    piped = bytearray(path.read_bytes())
    if kind == "wav":  # a program that writes to a pipe cannot know the lengths
        piped[4:8] = piped[40:44] = b"\xff" * 4
    program = (
        "import sys; from lmforge.audio import manifest, read;"
        "[clip] = manifest.find_clips(['-']);"
        "sys.stdout.buffer.write(read.read_audio(clip.path, 60).tobytes())"
    )
    done = subprocess.run([sys.executable, "-c", program], input=piped, capture_output=True)
    assert done.stdout == read_audio(str(path), 60).tobytes(), done.stderr
