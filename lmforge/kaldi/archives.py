"""Entries of Kaldi's archives: waves, matrices of floats, and tables in text."""

import io
import struct
import wave

import numpy as np

from lmforge.audio.segment import SAMPLE_RATE
from lmforge.core.arrays import Float32s

_MATRIX_MARK = b"\0BFM "
_MATRIX_SHAPE = struct.Struct("<bibi")  # each number follows its size in bytes
_PEAK = 30_000


def format_wave(key: str, samples: Float32s) -> bytes:
    """Return an entry of audio that is not all zeros, scaled so that loudness does not matter."""
    pcm = np.rint(samples * (_PEAK / np.abs(samples).max())).astype("<i2")
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setnchannels(1)
        file.setsampwidth(pcm.itemsize)
        file.setframerate(SAMPLE_RATE)
        file.writeframes(pcm.tobytes())
    return f"{key} ".encode() + buffer.getvalue()


def format_matrix(key: str, matrix: Float32s) -> bytes:
    """Return a binary entry of a matrix."""
    rows, columns = matrix.shape
    header = f"{key} ".encode() + _MATRIX_MARK + _MATRIX_SHAPE.pack(4, rows, 4, columns)
    return header + matrix.astype("<f4").tobytes()


def parse_matrix(archive: bytes) -> Float32s:
    """Return the first matrix of a binary archive."""
    start = archive.index(_MATRIX_MARK) + len(_MATRIX_MARK)
    _, rows, _, columns = _MATRIX_SHAPE.unpack_from(archive, start)
    values = np.frombuffer(archive, "<f4", rows * columns, start + _MATRIX_SHAPE.size)
    return values.reshape(rows, columns)


def parse_table(archive: bytes) -> dict[str, list[str]]:
    """Return the fields of each entry of a text archive that has one on each line, by key."""
    rows = map(str.split, archive.decode().splitlines())
    return {key: fields for key, *fields in rows}
