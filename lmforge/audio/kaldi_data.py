"""Read a Kaldi data folder: `wav.scp`, and if they are there `segments`, `text` and `utt2spk`."""

import re
from collections.abc import Iterable
from pathlib import Path

from lmforge.core.errors import InputError
from lmforge.io.files import read_lines
from lmforge.io.side_tables import Cells, parse_rows

RECORDINGS = "wav.scp"
TEXT = "text"

_ARCHIVE_OFFSET = re.compile(r"\.ark:[0-9]+$")
_PLAIN_FILE = "give the path of a WAV, FLAC, MP3 or Ogg file, at any rate"

KaldiTable = dict[str, tuple[int, str]]  # each id's line number and value


def split_id(line: str) -> tuple[str, str]:
    """Return a line's first field, and the rest of it, which may be empty."""
    key, *rest = line.split(maxsplit=1)
    return key, "".join(rest).strip()


def index_by_id(rows: Iterable[tuple[int, str, str]], name: str) -> KaldiTable:
    """Return a table of rows that each have a line number, an id and a value.

    Raises:
        InputError: An id is used twice.
    """
    table: KaldiTable = {}
    for line, key, value in rows:
        if key in table:
            problem = f"the id {key} is used twice; start each line with an id of its own"
            raise InputError(problem, name, line)
        table[key] = line, value
    return table


def read_kaldi_rows(folder: Path, encoding: str) -> tuple[str, list[tuple[int, Cells]]]:
    """Return the file that lists a folder's utterances, and its lines as a manifest's rows.

    Raises:
        InputError: A line is malformed, or a recording is not a plain file.
    """
    recordings = _read_kaldi_table(folder / RECORDINGS, encoding)
    for line, entry in recordings.values():
        if entry.endswith("|"):
            problem = f"this is a command, which lmforge never runs; {_PLAIN_FILE}"
            raise InputError(problem, str(folder / RECORDINGS), line)
        if _ARCHIVE_OFFSET.search(entry):
            problem = f"this is a place in an archive; {_PLAIN_FILE}"
            raise InputError(problem, str(folder / RECORDINGS), line)

    def parse_segment(row: tuple[str, str]) -> dict[str, str]:
        key, value = row
        if len(value.split()) != 3:
            raise InputError("write an utterance, a recording, and a start and an end in seconds")
        recording, start, end = value.split()
        if recording not in recordings:
            raise InputError(f"{RECORDINGS} has no recording {recording}; add it")
        return {"id": key, "path": recordings[recording][1], "start": start, "end": end}

    listing = folder / "segments"
    if listing.exists():
        segments = _read_kaldi_table(listing, encoding)
        numbered = ((line, (key, value)) for key, (line, value) in segments.items())
        rows = list(parse_rows(numbered, parse_segment, listing))
    else:
        listing = folder / RECORDINGS
        rows = [(line, {"id": key, "path": path}) for key, (line, path) in recordings.items()]
    for column, file in (("text", TEXT), ("speaker", "utt2spk")):
        values = _read_kaldi_table(folder / file, encoding)
        for _, cells in rows:
            if cells["id"] in values:
                cells[column] = values[cells["id"]][1]
    return str(listing), list(rows)


def _read_kaldi_table(path: Path, encoding: str) -> KaldiTable:
    """Return the lines of a file by id. A missing file has none."""
    lines = enumerate(read_lines(path, encoding), 1) if path.exists() else ()
    rows = ((number, *split_id(line)) for number, line in lines if line.strip())
    return index_by_id(rows, str(path))
