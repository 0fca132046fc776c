"""Augment training audio by speed perturbation, filtering and noise."""

from collections.abc import Iterator

import numpy as np
import soxr
from scipy import fft

from lmforge.audio.segment import SAMPLE_RATE, WINDOW_SECONDS, split_windows
from lmforge.core.arrays import Float32s

_SPEEDS = {"slower": (0.85, 0.95), "faster": (1.05, 1.17), "either": (0.87, 1.15)}


def augment(samples: Float32s, speed: str | None, seed: int) -> Iterator[Float32s]:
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
        played = soxr.resample(samples, SAMPLE_RATE * random.uniform(*_SPEEDS[speed]), SAMPLE_RATE)
        padded = np.pad(played, random.integers(0, SAMPLE_RATE * 4 // 5, 2))
        voice = _apply_filter(padded, 0, random)
        snr_decibels = random.uniform(12, 45)
        level = voice.std() * 10 ** (-snr_decibels / 20)
        samples = voice + np.float32(level) * make_noise(len(voice), random)
        seconds = random.uniform(3, 8)
    return (window for _, window in split_windows(samples, seconds))


def make_noise(length: int, random: np.random.Generator) -> Float32s:
    """Return noise of a random colour, from white to brown, with a standard deviation of 1."""
    hiss = _apply_filter(random.standard_normal(length, np.float32), random.uniform(0, 1), random)
    return np.asarray(hiss / hiss.std())


def _apply_filter(samples: Float32s, slope: float, random: np.random.Generator) -> Float32s:
    """Apply a smooth random response of a few decibels, times frequency to the power -slope."""
    size = fft.next_fast_len(len(samples), real=True)
    log_frequencies = np.log(fft.rfftfreq(size, 1 / SAMPLE_RATE) + 150)
    decibels = np.interp(
        log_frequencies,
        np.linspace(log_frequencies[0], log_frequencies[-1], 6),
        random.normal(0, 4, 6),
    )
    gains = (10 ** (decibels / 20) * np.exp(-slope * log_frequencies)).astype(np.float32)
    return np.asarray(fft.irfft(fft.rfft(samples, size) * gains, size)[: len(samples)])
