"""Pitch features for tones, after Kaldi's: voicing, pitch against the speaker's own, and slope."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from lmforge.audio.segment import HOP, SAMPLE_RATE
from lmforge.core.arrays import Float32s, Float64s, Int64s, kernel

PITCH_FEATURES = 4

_WINDOW = 800  # samples in an analysis window; 50 ms holds three periods of the lowest voice
_FFT_SIZE = 2048
_LAGS = SAMPLE_RATE / np.geomspace(60, 500, 110)  # a third of a semitone afraction
_OCTAVE = 1 / np.log2(_LAGS[0] / _LAGS[1])  # in lags
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_TAPER_CORRELATION = np.correlate(_TAPER, _TAPER, "full")[_WINDOW - 1 :] / (_TAPER @ _TAPER)
_JUMP_COST = 0.015  # the cost of moving by one lag between frames


def compute_pitch_features(samples: Float32s, frames: int) -> Float32s:
    """Return an array of shape (frames, PITCH_FEATURES), which fades to zero where unvoiced.

    Its columns are voicing, log pitch less the clip's mean, log pitch less the mean of the
    nearest second or so, and the slope of log pitch.
    """
    padded = np.pad(samples, (_WINDOW // 2, _WINDOW + max(frames * HOP - len(samples), 0)))
    windows = sliding_window_view(padded, _WINDOW)[::HOP][:frames]
    power = _autocorrelate((windows - windows.mean(axis=1, keepdims=True)) * _TAPER)
    # Boersma's correction for the taper. The floor keeps a quiet hum from counting as voice.
    correlations = power / _TAPER_CORRELATION[: power.shape[1]]
    correlations /= power[:, :1] + 0.002 * power[:, 0].max() + 1e-12
    whole = _LAGS.astype(int)
    fraction = (_LAGS % 1).astype(np.float32)
    strengths = correlations[:, whole] * (1 - fraction) + correlations[:, whole + 1] * fraction

    # Twice the period fits as well as the period, so higher pitches get a little help.
    track = _find_best_track(strengths + np.linspace(0, 0.12, len(_LAGS)))
    voicing = np.clip((strengths[np.arange(frames), track] - 0.3) / 0.5, 0, 1)
    octaves = track / _OCTAVE
    second = np.hanning(75)
    level = octaves - (voicing @ octaves + 1e-3) / (voicing.sum() + 1e-3)
    local = octaves - _smooth(voicing * octaves, second) / (_smooth(voicing, second) + 1e-3)
    slope = np.diff(octaves, prepend=octaves[0]) * np.r_[0, voicing[:-1]]
    scaled = np.clip([4 * level, 5 * local, 25 * slope], -3, 3) * voicing
    return np.column_stack([voicing, *scaled]).astype(np.float32)


def _autocorrelate(windows: Float32s) -> Float32s:
    """Return each window's autocorrelation from 50 Hz to 1.2 kHz, where harmonics are clear."""
    spectrum = np.abs(fft.rfft(windows, _FFT_SIZE)[:, : _FFT_SIZE * 1200 // SAMPLE_RATE]) ** 2
    spectrum[:, : _FFT_SIZE * 50 // SAMPLE_RATE] = 0
    return np.asarray(fft.irfft(spectrum, _FFT_SIZE)[:, : int(_LAGS[0]) + 2])


def _smooth(values: Float64s, window: Float64s) -> Float64s:
    return np.convolve(values, window)[len(window) // 2 :][: len(values)]


@kernel
def _find_best_track(strengths: Float64s) -> Int64s:
    """Return the Viterbi path through (frames, lags), where each lag moved costs _JUMP_COST."""
    frames, lags = strengths.shape
    came_from = np.empty((frames, lags), np.int64)
    best = np.zeros(lags)
    for frame in range(frames):
        came_from[frame] = np.arange(lags)
        for first, end, step in ((1, lags, 1), (lags - 2, -1, -1)):
            for lag in range(first, end, step):
                if best[lag - step] - _JUMP_COST > best[lag]:
                    best[lag] = best[lag - step] - _JUMP_COST
                    came_from[frame, lag] = came_from[frame, lag - step]
        best += strengths[frame]
    track = np.full(frames, best.argmax())
    for frame in range(frames - 1, 0, -1):
        track[frame - 1] = came_from[frame, track[frame]]
    return track
