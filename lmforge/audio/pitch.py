"""Pitch features for tones, after Kaldi's: voicing, pitch against the speaker's own, and slope."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from lmforge.audio.segment import HOP, SAMPLE_RATE
from lmforge.core.arrays import Float32s, Float64s, Int64s, kernel

PITCH_FEATURES = 4

_SPAN = 800  # samples in an analysis window; 50 ms holds three periods of the lowest voice
_SIZE = 2048  # of the FFT
_LAGS = SAMPLE_RATE / np.geomspace(60, 500, 110)  # a third of a semitone apart
_OCTAVE = 1 / np.log2(_LAGS[0] / _LAGS[1])  # in lags
_TAPER = np.hanning(_SPAN).astype(np.float32)
_TAPER_ALIKE = np.correlate(_TAPER, _TAPER, "full")[_SPAN - 1 :] / (_TAPER @ _TAPER)
_JUMP = 0.015  # the cost of moving by one lag between frames


def compute_pitch_features(samples: Float32s, frames: int) -> Float32s:
    """Return an array of shape (frames, PITCH_FEATURES), which fades to zero where unvoiced.

    Its columns are voicing, log pitch less the clip's mean, log pitch less the mean of the
    nearest second or so, and the slope of log pitch.
    """
    padded = np.pad(samples, (_SPAN // 2, _SPAN + max(frames * HOP - len(samples), 0)))
    spans = sliding_window_view(padded, _SPAN)[::HOP][:frames]
    power = _autocorrelation((spans - spans.mean(axis=1, keepdims=True)) * _TAPER)
    # Boersma's correction for the taper. The floor keeps a quiet hum from counting as voice.
    alike = power / _TAPER_ALIKE[: power.shape[1]]
    alike /= power[:, :1] + 0.002 * power[:, 0].max() + 1e-12
    whole = _LAGS.astype(int)
    part = (_LAGS % 1).astype(np.float32)
    strengths = alike[:, whole] * (1 - part) + alike[:, whole + 1] * part

    # Twice the period fits as well as the period, so higher pitches get a little help.
    track = _best_track(strengths + np.linspace(0, 0.12, len(_LAGS)))
    voicing = np.clip((strengths[np.arange(frames), track] - 0.3) / 0.5, 0, 1)
    octaves = track / _OCTAVE
    second = np.hanning(75)
    level = octaves - (voicing @ octaves + 1e-3) / (voicing.sum() + 1e-3)
    local = octaves - _smoothed(voicing * octaves, second) / (_smoothed(voicing, second) + 1e-3)
    slope = np.diff(octaves, prepend=octaves[0]) * np.r_[0, voicing[:-1]]
    scaled = np.clip([4 * level, 5 * local, 25 * slope], -3, 3) * voicing
    return np.column_stack([voicing, *scaled]).astype(np.float32)


def _autocorrelation(spans: Float32s) -> Float32s:
    """Return each window's autocorrelation from 50 Hz to 1.2 kHz, where harmonics are clear."""
    spectrum = np.abs(fft.rfft(spans, _SIZE)[:, : _SIZE * 1200 // SAMPLE_RATE]) ** 2
    spectrum[:, : _SIZE * 50 // SAMPLE_RATE] = 0
    return np.asarray(fft.irfft(spectrum, _SIZE)[:, : int(_LAGS[0]) + 2])


def _smoothed(values: Float64s, window: Float64s) -> Float64s:
    return np.convolve(values, window)[len(window) // 2 :][: len(values)]


@kernel
def _best_track(strengths: Float64s) -> Int64s:
    """Return the Viterbi path through (frames, lags), where each lag moved costs _JUMP."""
    frames, lags = strengths.shape
    came_from = np.empty((frames, lags), np.int64)
    best = np.zeros(lags)
    for frame in range(frames):
        came_from[frame] = np.arange(lags)
        for first, end, step in ((1, lags, 1), (lags - 2, -1, -1)):
            for lag in range(first, end, step):
                if best[lag - step] - _JUMP > best[lag]:
                    best[lag] = best[lag - step] - _JUMP
                    came_from[frame, lag] = came_from[frame, lag - step]
        best += strengths[frame]
    track = np.full(frames, best.argmax())
    for frame in range(frames - 1, 0, -1):
        track[frame - 1] = came_from[frame, track[frame]]
    return track
