"""Read users' sound files, or segments of them, as mono at 16 kHz."""

import math
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from lmforge.audio.segment import SAMPLE_RATE
from lmforge.core.arrays import Float32s
from lmforge.core.errors import InputError
from lmforge.io.files import STANDARD_INPUT

MAX_OVERSHOOT_SECONDS = 0.5  # how far a segment may end after its recording, as in Kaldi
MAX_PIPED_BYTES = 1 << 32  # the most that a WAV file can hold

_RATES = range(1000, 768_001)
_MAX_CHANNELS = 32
_MAX_AMPLITUDE = 1e12  # beyond it, the squares of samples overflow
_UNKNOWN_LENGTH = 1 << 62  # as in a recording that was cut off, or written to a pipe
_BLOCK = 1 << 18
# Frames decoded before a segment. After a seek, MP3 lacks its bit reservoir, and libsndfile is
# inexact inside the last page of Ogg Vorbis, which can be this long.
_PRE_ROLL = 1 << 18


class _SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    """A sound file that does not seek after each read, which would garble MP3 at each block."""

    def seekable(self) -> bool:
        return False


def read_audio(
    path: str, max_seconds: int, start: float = 0.0, end: float | None = None
) -> Float32s:
    """Return the samples of a WAV, FLAC, MP3 or Ogg file, with its channels averaged.

    Args:
        path: The file, or `STANDARD_INPUT`.
        max_seconds: The longest audio to accept. A segment's recording may be longer.
        start: Where the segment starts, in seconds.
        end: Where it ends, or None for the end of the file.

    Raises:
        InputError: The file cannot be read, is too long, or does not hold the segment.
    """
    try:
        with _open_seekable(path) as raw, _SequentialFile(raw) as file:
            if file.samplerate not in _RATES:
                raise InputError(f"its rate of {file.samplerate:,} Hz cannot be right", path)
            # Resampling block by block means that a high rate costs no memory.
            resampler = soxr.ResampleStream(file.samplerate, SAMPLE_RATE, 1)
            blocks = [
                resampler.resample_chunk(block)
                for block in _read_blocks(file, path, max_seconds, start, end)
            ]
            blocks.append(resampler.resample_chunk(np.empty(0, np.float32), last=True))
    except OSError as error:
        raise InputError(f"{error.strerror}; check the path", path) from None
    except soundfile.LibsndfileError as error:
        problem = f"this is not whole WAV, FLAC, MP3 or Ogg audio ({error.error_string})"
        raise InputError(f"{problem}; copy or convert it again", path) from None
    samples = np.concatenate(blocks)
    if not np.abs(samples).max(initial=0) < _MAX_AMPLITUDE:
        raise InputError("its samples are not numbers; copy or convert it again", path)
    return samples


def convert_samples(samples: ArrayLike, sample_rate: int, max_seconds: int) -> Float32s:
    """Return an array of audio as mono floats at 16 kHz.

    Args:
        samples: Floats of full scale 1, or 16-bit or 32-bit PCM. The shape is (samples,), or has
            the channels as its shorter axis: soundfile puts them last, and torchaudio first.
        sample_rate: In Hz.
        max_seconds: The longest audio to accept.

    Raises:
        InputError: The array is not audio, or is too long.
    """
    array = np.asarray(samples)
    if array.dtype.kind == "f":
        full_scale = 1
    elif array.dtype in (np.int16, np.int32):
        full_scale = -np.iinfo(array.dtype).min
    else:
        raise InputError(f"samples are an array of floats, int16 or int32, and not {array.dtype}")
    if array.ndim == 2 and array.size:
        array = array.T if len(array) < array.shape[1] else array
    if array.ndim not in (1, 2) or (array.size and array[0].size > _MAX_CHANNELS):
        raise InputError(
            f"audio has the shape (samples,) or (samples, channels), not {array.shape}"
        )
    if not _RATES.start <= sample_rate < _RATES.stop:
        raise InputError(f"a sample rate of {sample_rate:,} Hz cannot be right")
    if len(array) > max_seconds * sample_rate:
        raise InputError(f"the audio is longer than the limit of {max_seconds // 60} minutes")
    if not array.size:
        return np.empty(0, np.float32)
    mono = array.astype(np.float32).reshape(len(array), -1).mean(axis=1) / np.float32(full_scale)
    if not np.abs(mono).max() < _MAX_AMPLITUDE:
        raise InputError("the samples hold NaN or infinity")
    return np.asarray(soxr.resample(mono, sample_rate, SAMPLE_RATE))


def _read_blocks(
    file: soundfile.SoundFile, path: str, max_seconds: int, start: float, end: float | None
) -> Iterator[Float32s]:
    """Yield a segment in mono blocks, at the file's own rate."""
    rate = file.samplerate
    first = round(start * rate)
    last = math.inf if end is None else round(end * rate)
    overshoot = MAX_OVERSHOOT_SECONDS * rate
    if first and first >= file.frames:
        raise _outside_error(path, start, file.frames / rate)
    if end is not None and last > file.frames + overshoot:
        raise _outside_error(path, end, file.frames / rate)
    if max_seconds * rate < min(last, file.frames) - first and file.frames < _UNKNOWN_LENGTH:
        raise _too_long_error(path, max_seconds)
    position = file.seek(first - _PRE_ROLL) if first > _PRE_ROLL else 0
    position += len(file.read(first - position, "float32"))
    while len(block := file.read(min(_BLOCK, last - position), "float32", always_2d=True)):
        position += len(block)
        if position - first > max_seconds * rate:
            raise _too_long_error(path, max_seconds)
        yield block.mean(axis=1)
    if end is not None and last > position + overshoot:  # the header promised more
        raise _outside_error(path, end, position / rate)


def _outside_error(path: str, time: float, length: float) -> InputError:
    problem = f"it lasts {length:,.2f} s, so it has no segment at {time:,.2f} s"
    return InputError(f"{problem}; give the segment's times in seconds", path)


def _too_long_error(path: str, max_seconds: int) -> InputError:
    problem = f"the audio is longer than the limit of {max_seconds // 60} minutes"
    return InputError(f"{problem}; split it, or list its segments in a manifest", path)


@contextmanager
def _open_seekable(path: str) -> Iterator[IO[bytes]]:
    """Open a file, or a temporary copy of a pipe, since decoding audio needs to seek."""
    is_stdin = path == STANDARD_INPUT
    with (
        open(sys.stdin.fileno(), "rb", closefd=False) if is_stdin else Path(path).open("rb") as raw
    ):
        if raw.isatty():
            raise InputError("this is a terminal; pipe audio in, or name a file", path)
        if raw.seekable():
            yield raw
            return
        with tempfile.TemporaryFile() as copy:
            while block := raw.read(_BLOCK):
                copy.write(block)
                if copy.tell() > MAX_PIPED_BYTES:
                    raise InputError("piped audio is over the limit of 4 GiB; split it", path)
            copy.seek(0)
            yield copy
