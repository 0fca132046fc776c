"""Decode an uploaded sound file, in any format that a phone or a browser records."""

from collections.abc import Iterator
from typing import BinaryIO

import av
import numpy as np

from lmforge.audio.segment import SAMPLE_RATE
from lmforge.core.arrays import Float32s
from lmforge.core.errors import InputError
from lmforge.server.limits import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from lmforge.server.store import PCM_SCALE

# FFmpeg also reads playlists, which would make it open the files and addresses that they name.
_CONTAINERS = "wav,flac,mp3,ogg,mov,matroska,aac,amr,aiff,caf"


def decode_upload(file: BinaryIO, max_seconds: int) -> Float32s:
    """Return the first audio track of a file as mono at 16 kHz. Its name plays no part.

    Raises:
        InputError: It is not audio, is damaged, or is too long.
    """
    # To 16 bits, since FFmpeg averages the channels only for integers, and adds them for floats.
    resampler = av.AudioResampler("s16", "mono", SAMPLE_RATE)
    try:
        blocks = [
            resampled.to_ndarray()[0]
            for frame in _decode_frames(file, max_seconds)
            for resampled in resampler.resample(frame)
        ]
    except (av.FFmpegError, ValueError, OSError):
        formats = "WAV, FLAC, MP3, M4A, MP4, AAC, WebM, Ogg, AMR, AIFF or CAF"
        raise InputError(f"the file is damaged, or is not {formats} audio") from None
    return np.concatenate([[], *blocks], dtype=np.float32) / np.float32(PCM_SCALE)


def _decode_frames(file: BinaryIO, max_seconds: int) -> Iterator[av.AudioFrame | None]:
    """Yield the frames of the first audio track, and then None, which flushes a resampler."""
    options = {"format_whitelist": _CONTAINERS}
    with av.open(file, "r", container_options=options, metadata_errors="ignore") as container:
        if not container.streams.audio:
            raise InputError("the file has no audio track")
        seconds = 0.0
        for frame in container.decode(container.streams.audio[0]):
            if not MIN_SAMPLE_RATE <= frame.sample_rate <= MAX_SAMPLE_RATE:
                rates = f"{MIN_SAMPLE_RATE:,} to {MAX_SAMPLE_RATE:,} Hz"
                raise InputError(f"its sample rate is not from {rates}")
            seconds += frame.samples / frame.sample_rate
            if round(seconds, 2) > max_seconds:
                raise InputError(f"the audio is longer than the limit of {max_seconds} s")
            yield frame
    yield None
