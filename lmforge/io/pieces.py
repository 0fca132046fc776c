"""Cut a large log into pieces that tasks can read side by side, with the whole file's result.

Parquet is cut between row groups. Lines are cut where no quoted cell can be open, and each piece is
read behind the file's opening, from which its header and layout are found as for the whole file.
"""

import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, BinaryIO, Self

from lmforge.io.stores import open_file_system

PIECE_BYTES = 32 << 20
OPENING_BYTES = 1 << 20
MAX_CELL_LINES = 100  # that a quoted cell may take


class Piece(str):
    """A file's name, standing for the part that starts between two offsets.

    It is a string so that it passes through every reader, and names the file in errors.
    """

    start: int
    stop: int

    @classmethod
    def of(cls, name: str, start: int, stop: int) -> Self:
        piece = cls(name)
        piece.start = start
        piece.stop = stop
        return piece

    def open_lines(self) -> BinaryIO:
        """Return the piece's lines, behind the file's opening unless it is the first piece."""
        with self._open() as file:
            opening = self._read_opening(file)
            start = _find_cut(file, self.start)
            stop = _find_cut(file, self.stop)
            file.seek(start)
            return io.BytesIO(opening + file.read(stop - start))

    def count_opening_lines(self) -> int:
        """Return how many of the lines from `open_lines` are not the piece's own."""
        with self._open() as file:
            return self._read_opening(file).count(b"\n")

    def count_earlier_lines(self) -> int:
        """Return how many lines the file has before the piece. This reads them all."""
        with self._open() as file:
            start = _find_cut(file, self.start)
            file.seek(0)
            sizes = (min(PIECE_BYTES, start - done) for done in range(0, start, PIECE_BYTES))
            return sum(file.read(size).count(b"\n") for size in sizes)

    def choose_row_groups(self, metadata: Any) -> tuple[int, list[int]]:
        """Return how many rows of a Parquet file precede the piece, and the piece's row groups."""
        earlier = 0
        chosen = []
        for index in range(metadata.num_row_groups):
            group = metadata.row_group(index)
            offset = group.column(0).data_page_offset
            if offset < self.start:
                earlier += group.num_rows
            elif offset < self.stop:
                chosen.append(index)
        return earlier, chosen

    def _read_opening(self, file: BinaryIO) -> bytes:
        size = _find_cut(file, min(OPENING_BYTES, self.start))
        file.seek(0)
        return file.read(size)

    def _open(self) -> BinaryIO:
        return _open_buffered(self)


def cut_file(name: str, size: int, format: str) -> Iterator[str]:
    """Yield a file's pieces, or only its name if it is small or must be read from its start.

    Args:
        name: A path or URI.
        size: Its bytes.
        format: What its extension or the user says that it is.
    """
    count = size // PIECE_BYTES
    if count < 2 or not _can_cut(name, format):
        yield name
        return
    for start, stop in pairwise(size * index // count for index in range(count + 1)):
        yield Piece.of(name, start, stop)


def _can_cut(name: str, format: str) -> bool:
    with _open_buffered(name) as file:
        head = file.read(OPENING_BYTES)
    if format == "parquet":
        return head.startswith(b"PAR1")
    # Compressed files and UTF-16 have NULs, and a record of JSON may take any number of lines.
    is_json = head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"{", b"["))
    return format in ("text", "tsv", "csv") and b"\n" in head and b"\0" not in head and not is_json


def _open_buffered(name: str) -> BinaryIO:
    system, path = open_file_system(name)
    return io.BufferedReader(system.open_input_file(path), OPENING_BYTES)


def _find_cut(file: BinaryIO, offset: int) -> int:
    """Return the first place after the offset at which a row surely starts, or the file's end."""
    if not offset:
        return 0
    file.seek(offset)
    file.readline()
    closed_lines = 0
    while closed_lines < MAX_CELL_LINES and (line := file.readline()):
        may_open_cell = (line.count(b'"') - line.count(b'\\"')) % 2 or line.count(b'"') % 2
        closed_lines = 0 if may_open_cell else closed_lines + 1
    return file.tell()
