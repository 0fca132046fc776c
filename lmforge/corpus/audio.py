"""Users' sound files, as mono at 16 kHz."""

from pathlib import Path

import numpy as np
import soundfile
import soxr

from lmforge.acoustic.sound import RATE
from lmforge.core.arrays import Float32s
from lmforge.core.errors import located

_RATES = range(1000, 768_001)
_UNKNOWN_LENGTH = 1 << 62  # as in a recording that was cut off, or written to a pipe
_BLOCK = 1 << 18


def read_audio(path: str, most_seconds: int) -> Float32s:
    """WAV, FLAC, MP3 or Ogg. It is resampled as it is read, so its rate costs no memory."""
    try:
        with Path(path).open("rb") as raw, soundfile.SoundFile(raw) as file:
            if file.samplerate not in _RATES:
                raise located(f"its rate of {file.samplerate:,} Hz cannot be right", path)
            too_long = located(f"audio may last {most_seconds // 60} minutes; split it", path)
            if most_seconds * file.samplerate < file.frames < _UNKNOWN_LENGTH:
                raise too_long
            resampler, blocks = soxr.ResampleStream(file.samplerate, RATE, 1), list[Float32s]()
            while len(block := file.read(_BLOCK, "float32", always_2d=True)):
                if len(blocks) * _BLOCK > most_seconds * file.samplerate:
                    raise too_long
                blocks.append(resampler.resample_chunk(block.mean(axis=1)))
            blocks.append(resampler.resample_chunk(np.empty(0, np.float32), last=True))
    except OSError as error:
        raise located(f"{error.strerror}; check the path", path) from None
    except soundfile.LibsndfileError as error:
        problem = f"this is not whole WAV, FLAC, MP3 or Ogg audio ({error.error_string})"
        raise located(f"{problem}; copy or convert it again", path) from None
    samples = np.concatenate(blocks)
    if not np.abs(samples).max(initial=0) < 1e12:
        raise located("its samples are not numbers; copy or convert it again", path)
    return samples
