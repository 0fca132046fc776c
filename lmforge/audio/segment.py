"""Silence detection, segmentation and augmentation of mono audio at 16 kHz."""

from collections.abc import Iterator

import numpy as np
import soxr
from scipy import fft

from lmforge.core.arrays import Float32s

RATE = 16_000
HOP = 320  # samples from frame to frame: 20 ms
WINDOW_SECONDS = 24.0  # the most that is encoded at once; Whisper has positions for 30

_SPEEDS = {"slower": (0.85, 0.95), "faster": (1.05, 1.17), "either": (0.87, 1.15)}
_SILENCE = 1e-4  # the loudest frame's root mean square: 80 dB below full scale


def loudness(samples: Float32s) -> Float32s:
    """Return the root mean square of each whole frame, after removing its DC offset."""
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    return np.asarray(frames.std(axis=1))


def is_silent(samples: Float32s) -> bool:
    """Return True if the audio is under 100 ms long, or no frame is louder than -80 dBFS."""
    return len(samples) < 5 * HOP or bool(loudness(samples).max() < _SILENCE)


def windows(samples: Float32s, seconds: float = WINDOW_SECONDS) -> Iterator[tuple[int, Float32s]]:
    """Split audio at its quietest moments into windows that last at most `seconds`.

    Returns:
        The index of each window's first frame, and its samples. No window that comes of a cut is
        shorter than a third of the limit.
    """
    longest = round(seconds * RATE / HOP)
    cuts = [0]
    if len(samples) > longest * HOP:
        quiet = np.convolve(loudness(samples), np.hanning(15), "same")
        while len(samples) - cuts[-1] * HOP > longest * HOP:
            first = cuts[-1] + longest // 3
            last = min(cuts[-1] + longest, len(quiet) - longest // 3)
            cuts.append(first + int(quiet[first:last].argmin()))
    return zip(cuts, np.split(samples, [cut * HOP for cut in cuts[1:]]), strict=True)


def trimmed(samples: Float32s) -> Float32s:
    """Return the audio without its leading and trailing silence, but for a frame or two."""
    levels = loudness(samples)
    loud = np.flatnonzero(levels >= levels.max() / 50)
    return samples[max(loud[0] - 2, 0) * HOP : (loud[-1] + 2) * HOP]


def take(samples: Float32s, speed: str | None, seed: int) -> Iterator[Float32s]:
    """Return the windows of one augmented version of a clip.

    Args:
        samples: The clip.
        speed: "slower", "faster" or "either" perturbs the speed, pads with silence, applies a
            random frequency response, adds noise, and cuts windows as short as spoken queries.
            None leaves the clip as it is.
        seed: Fixes the random choices.
    """
    seconds = WINDOW_SECONDS
    if speed:
        random = np.random.default_rng([seed, list(_SPEEDS).index(speed)])
        played = soxr.resample(samples, RATE * random.uniform(*_SPEEDS[speed]), RATE)
        voice = _filtered(np.pad(played, random.integers(0, RATE * 4 // 5, 2)), 0, random)
        level = voice.std() * 10 ** (-random.uniform(12, 45) / 20)
        samples = voice + np.float32(level) * noise(len(voice), random)
        seconds = random.uniform(3, 8)
    return (window for _, window in windows(samples, seconds))


def noise(length: int, random: np.random.Generator) -> Float32s:
    """Return noise of a random colour, from white to brown, with a standard deviation of 1."""
    hiss = _filtered(random.standard_normal(length, np.float32), random.uniform(0, 1), random)
    return np.asarray(hiss / hiss.std())


def _filtered(samples: Float32s, slope: float, random: np.random.Generator) -> Float32s:
    """Apply a smooth random response of a few decibels, times frequency to the power -slope."""
    size = fft.next_fast_len(len(samples), real=True)
    pitches = np.log(fft.rfftfreq(size, 1 / RATE) + 150)
    decibels = np.interp(pitches, np.linspace(pitches[0], pitches[-1], 6), random.normal(0, 4, 6))
    gains = (10 ** (decibels / 20) * np.exp(-slope * pitches)).astype(np.float32)
    return np.asarray(fft.irfft(fft.rfft(samples, size) * gains, size)[: len(samples)])
