import numpy as np
import pytest

from lmforge.audio.augment import augment
from lmforge.audio.pitch import compute_pitch_features
from lmforge.audio.segment import HOP, SAMPLE_RATE, is_silent, split_windows, trim_silence


def voice(hertz):
    """A synthetic buzz with this pitch at each sample."""
    phase = 2 * np.pi * np.cumsum(hertz) / SAMPLE_RATE
    return sum(np.sin(k * phase) / k for k in range(1, 8)).astype(np.float32) / 4


@pytest.mark.parametrize("seed", range(20))
def test_windows_cover_the_sound_and_are_neither_too_long_nor_slivers(seed):
    random = np.random.default_rng(seed)
    samples = random.standard_normal(random.integers(3 * SAMPLE_RATE, 40 * SAMPLE_RATE), np.float32)
    frames, parts = zip(*split_windows(samples, 3), strict=True)
    np.testing.assert_array_equal(np.concatenate(parts), samples)
    assert all(SAMPLE_RATE <= len(part) <= 3 * SAMPLE_RATE for part in parts)
    assert [frame * HOP for frame in frames] == np.cumsum([0, *map(len, parts[:-1])]).tolist()


def test_a_cut_falls_in_the_pause():
    sound = voice(np.full(3 * SAMPLE_RATE, 150))
    _, (frame, _) = split_windows(
        np.concatenate([sound, np.zeros(SAMPLE_RATE // 2, "f4"), sound]), 5
    )
    assert 3 < frame * HOP / SAMPLE_RATE < 3.5


def test_silence_is_told_from_quiet_speech():
    assert is_silent(np.zeros(0, "f4"))
    assert is_silent(np.full(SAMPLE_RATE, 0.3, "f4"))
    assert not is_silent(voice(np.full(SAMPLE_RATE, 150)) / 300)
    assert (
        len(trim_silence(np.pad(voice(np.full(SAMPLE_RATE, 150)), SAMPLE_RATE))) < 1.1 * SAMPLE_RATE
    )


def test_variants_are_seeded_as_short_as_queries_and_at_other_speeds():
    samples = voice(np.full(20 * SAMPLE_RATE, 150))
    slower, again, faster = (list(augment(samples, s, 7)) for s in ("slower", "slower", "faster"))
    np.testing.assert_array_equal(np.concatenate(slower), np.concatenate(again))
    assert 1 < np.median([len(window) for window in slower + faster]) / SAMPLE_RATE < 4

    def fundamental(window):
        return np.abs(np.fft.rfft(window[:SAMPLE_RATE]))[100:200].argmax() + 100

    assert max(map(fundamental, slower)) < 150 < min(map(fundamental, faster))


@pytest.mark.parametrize("base", [85, 130, 240])
def test_pitch_is_relative_to_the_speaker_and_fades_without_voice(base):
    half = SAMPLE_RATE // 2
    octaves = np.concatenate([np.zeros(half), np.full(half, 0.5), np.linspace(0.5, 0, half)])
    samples = np.pad(voice(base * 2**octaves), (0, half))
    voicing, level, _, slope = compute_pitch_features(samples, 100).T
    assert np.r_[voicing[3:23], voicing[28:72]].min() > 0.9
    assert level[30:45].mean() - level[5:20].mean() == pytest.approx(4 * 0.5, abs=0.15)
    assert slope[55:70].mean() == pytest.approx(25 * -0.5 / 25, abs=0.1)
    assert not compute_pitch_features(samples, 100)[80:].any()
