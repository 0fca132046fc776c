"""Augment training audio: make it like spoken queries, from other voices, rooms and microphones."""

from collections.abc import Iterator

import numpy as np
import soxr
from scipy import fft

from lmforge.audio.segment import SAMPLE_RATE, split_windows, trim_silence
from lmforge.core.arrays import Float32s

_SPEEDS = {"slower": (0.82, 0.98), "faster": (1.02, 1.2), "either": (0.87, 1.15)}
_LONGEST_QUERY_SECONDS = (2.5, 6.0)  # a clip's queries last from a third of this to all of it
_MAX_PAUSE_SECONDS = 0.4  # before a query, and after it
_SNR_DECIBELS = (6, 36)
_REVERBERANT_SHARE = 0.4
_NARROWBAND_SHARE = 0.25
_BABBLE_SHARE = 0.3
_BABBLE_VOICES = 5


def augment(samples: Float32s, speed: str | None, seed: int) -> Iterator[Float32s]:
    """Yield the windows of one augmented version of a clip.

    Args:
        samples: The clip.
        speed: "slower", "faster" or "either" cuts the clip into windows as short as spoken
            queries, and gives each its own speed, pauses, room, microphone and noise. None leaves
            the clip as it is.
        seed: Fixes the random choices.
    """
    if not speed:
        yield from (window for _, window in split_windows(samples))
        return
    random = np.random.default_rng([seed, list(_SPEEDS).index(speed)])
    for _, window in split_windows(samples, random.uniform(*_LONGEST_QUERY_SECONDS)):
        rate = SAMPLE_RATE * random.uniform(*_SPEEDS[speed])
        played = soxr.resample(trim_silence(window), rate, SAMPLE_RATE)
        voice = np.pad(played, random.integers(0, int(_MAX_PAUSE_SECONDS * SAMPLE_RATE), 2))
        if random.random() < _REVERBERANT_SHARE:
            voice = _reverberate(voice, random)
        noise = make_noise(len(voice), random)
        if random.random() < _BABBLE_SHARE:
            noise = noise / np.float32(4) + _make_babble(samples, len(voice), random)
        level = played.std() * 10 ** (-random.uniform(*_SNR_DECIBELS) / 20)
        yield _apply_filter(voice + np.float32(level) * noise, 0, random)


def make_noise(length: int, random: np.random.Generator) -> Float32s:
    """Return noise with a standard deviation of 1: from white to brown, and steady or in bursts."""
    hiss = _apply_filter(random.standard_normal(length, np.float32), random.uniform(0, 1), random)
    levels = random.normal(0, random.exponential(0.5), 2 + 8 * length // SAMPLE_RATE)
    envelope = np.exp(np.interp(np.arange(length), np.linspace(0, length, len(levels)), levels))
    noise = hiss * envelope
    return np.asarray(noise / noise.std(), np.float32)


def _make_babble(speech: Float32s, length: int, random: np.random.Generator) -> Float32s:
    """Return the sound of a crowd, from speech that is played backwards so that it has no words."""
    crowd = np.zeros(length, np.float32)
    for _ in range(_BABBLE_VOICES):
        positions = random.integers(len(speech)) - random.uniform(0.7, 1.3) * np.arange(length)
        crowd += np.interp(positions % len(speech), np.arange(len(speech)), speech)
    return np.asarray(crowd / max(crowd.std(), 1e-6))


def _reverberate(samples: Float32s, random: np.random.Generator) -> Float32s:
    """Convolve with a room's response: the direct sound, and a tail of noise that dies away."""
    length = int(random.uniform(0.1, 0.7) * SAMPLE_RATE)  # until the tail is 60 dB down
    response = random.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (-random.uniform(0, 15) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = fft.next_fast_len(len(samples) + length, real=True)
    spectrum = fft.rfft(samples, size) * fft.rfft(response, size)
    return np.asarray(fft.irfft(spectrum, size)[: len(samples)], np.float32)


def _apply_filter(samples: Float32s, slope: float, random: np.random.Generator) -> Float32s:
    """Apply a microphone's smooth random response, times frequency to the power -slope."""
    size = fft.next_fast_len(len(samples), real=True)
    frequencies = fft.rfftfreq(size, 1 / SAMPLE_RATE)
    log_frequencies = np.log(frequencies + 150)
    decibels = np.interp(
        log_frequencies,
        np.linspace(log_frequencies[0], log_frequencies[-1], 6),
        random.normal(0, 4, 6),
    )
    gains = 10 ** (decibels / 20) * np.exp(-slope * log_frequencies)
    if random.random() < _NARROWBAND_SHARE:
        gains /= 1 + (frequencies / random.uniform(3400, 7000)) ** 24
    spectrum = fft.rfft(samples, size) * gains.astype(np.float32)
    return np.asarray(fft.irfft(spectrum, size)[: len(samples)])
