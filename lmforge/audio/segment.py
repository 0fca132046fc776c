"""Mono audio at 16 kHz: find its silences, trim it, and cut it into windows."""

from collections.abc import Iterator

import numpy as np

from lmforge.core.arrays import Float32s

SAMPLE_RATE = 16_000
HOP = 320  # samples from frame to frame: 20 ms
WINDOW_SECONDS = 24.0  # the most that is encoded at once; Whisper has positions for 30

_SILENCE = 1e-4  # the loudest frame's root mean square: 80 dB below full scale


def frame_rms(samples: Float32s) -> Float32s:
    """Return the root mean square of each whole frame, after removing its DC offset."""
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    return np.asarray(frames.std(axis=1))


def is_silent(samples: Float32s) -> bool:
    """Return True if the audio is under 100 ms long, or no frame is louder than -80 dBFS."""
    return len(samples) < 5 * HOP or bool(frame_rms(samples).max() < _SILENCE)


def split_windows(
    samples: Float32s, seconds: float = WINDOW_SECONDS
) -> Iterator[tuple[int, Float32s]]:
    """Split audio at its quietest moments into windows that last at most `seconds`.

    Returns:
        The index of each window's first frame, and its samples. No window that comes of a cut is
        shorter than a third of the limit.
    """
    longest = round(seconds * SAMPLE_RATE / HOP)
    cuts = [0]
    if len(samples) > longest * HOP:
        levels = frame_rms(samples)
        # The wide average finds a pause, and the narrow one at least a gap between syllables.
        quiet = np.convolve(levels, np.hanning(15), "same") + np.convolve(levels, [2, 3, 2], "same")
        while len(samples) - cuts[-1] * HOP > longest * HOP:
            first = cuts[-1] + longest // 3
            last = min(cuts[-1] + longest, len(quiet) - longest // 3)
            cuts.append(first + int(quiet[first:last].argmin()))
    return zip(cuts, np.split(samples, [cut * HOP for cut in cuts[1:]]), strict=True)


def trim_silence(samples: Float32s) -> Float32s:
    """Return the audio without its leading and trailing silence, but for a frame or two."""
    levels = frame_rms(samples)
    loud = np.flatnonzero(levels >= levels.max() / 50)
    return samples[max(loud[0] - 2, 0) * HOP : (loud[-1] + 2) * HOP]
