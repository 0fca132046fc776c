"""Clips on disk, with a manifest that `train-acoustic` reads."""

import io
import os
import secrets
import wave
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from threading import Lock

import numpy as np

from lmforge.audio.segment import SAMPLE_RATE
from lmforge.core.arrays import Float32s
from lmforge.core.errors import UserError

PCM_SCALE = 32768

Row = dict[str, str]


class ClipStore:
    """WAV files in FOLDER/NAME/ and their manifest FOLDER/NAME.tsv, for their owner alone.

    A method returns only when its clip and row are on the disk. The audio goes first, and a row is
    one write at the manifest's end, so a kill at any moment leaves every row whole and playable.

    Args:
        folder: Where to keep them. Earlier clips there stay.
        name: Their kind.
        columns: The manifest's columns, after `id`, `path`, `seconds` and `time`.

    Raises:
        UserError: The manifest exists, and has other columns.
    """

    def __init__(self, folder: Path, name: str, columns: Sequence[str]) -> None:
        self.manifest = folder / f"{name}.tsv"
        self._audio = folder / name
        self._columns = ["id", "path", "seconds", "time", *columns]
        self._lock = Lock()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self._audio.mkdir(0o700, exist_ok=True)
        if self.manifest.exists():
            with self.manifest.open(encoding="utf-8-sig", errors="replace") as file:
                header = file.readline().split()
            if header and header != self._columns:
                problem = f"its columns are not {', '.join(self._columns)}"
                raise UserError(f"{problem}; move it, or name another folder", self.manifest)

    def add(self, samples: Float32s, cells: Mapping[str, str]) -> Row:
        """Keep 16 kHz audio under a new id, and return its row. No cell may hold a tab."""
        now = datetime.now(UTC)
        key = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(8)}"
        self._audio.mkdir(0o700, parents=True, exist_ok=True)  # its owner may have emptied it
        _append_durably(self._audio / f"{key}.wav", encode_wav(samples))
        row = {
            "id": key,
            "path": f"{self._audio.name}/{key}.wav",
            "seconds": f"{len(samples) / SAMPLE_RATE:.2f}",
            "time": now.isoformat(timespec="seconds"),
            **cells,
        }
        self.append(row)
        return row

    def append(self, row: Row) -> None:
        """Add a row to the manifest."""
        line = "\t".join(row.get(column, "") for column in self._columns) + "\n"
        with self._lock:
            last_byte = _read_last_byte(self.manifest)
            if not last_byte:
                line = "\t".join(self._columns) + "\n" + line
            elif last_byte != b"\n":  # as an editor may leave it
                line = "\n" + line
            _append_durably(self.manifest, line.encode())


def encode_wav(samples: Float32s) -> bytes:
    """Return 16 kHz audio as a 16-bit WAV file."""
    pcm = np.clip(np.rint(samples * PCM_SCALE), -PCM_SCALE, PCM_SCALE - 1).astype("<i2")
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, len(pcm), "NONE", ""))
        file.writeframes(pcm.tobytes())
    return buffer.getvalue()


def _read_last_byte(path: Path) -> bytes:
    if not path.exists():
        return b""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 1, 0))
        return file.read(1)


def _append_durably(path: Path, content: bytes) -> None:
    """Add all of `content` to a file or none of it, and flush the file and its name to disk."""
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        size = os.fstat(file).st_size
        if os.write(file, content) < len(content):
            os.ftruncate(file, size)
            raise OSError(f"{path}: the disk is full")
        os.fsync(file)
    finally:
        os.close(file)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
