"""Zstandard, for the large shipped tables. It unpacks several times as fast as zlib or LZMA."""

import io

import pyarrow as pa

_LEVEL = 19


def compress(content: bytes) -> bytes:
    """Return the bytes as one frame."""
    return bytes(pa.Codec("zstd", _LEVEL).compress(content))


def open_compressed(frame: bytes) -> io.BytesIO:
    """Return what `compress` was given, as a file in memory."""
    return io.BytesIO(pa.input_stream(pa.py_buffer(frame), "zstd").read())
