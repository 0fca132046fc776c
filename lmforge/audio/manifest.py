"""Find clips of speech in sound files, folders, manifests and Kaldi data folders."""

import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lmforge.audio.kaldi_data import RECORDINGS, read_kaldi_rows
from lmforge.core.errors import InputError, UserError
from lmforge.io.files import STANDARD_INPUT, Location, find_files, get_extension
from lmforge.io.formats import choose_format
from lmforge.io.side_tables import Cells, Schema, parse_rows, read_table

AUDIO_EXTENSIONS = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus")

# Each column's other headings are those of Common Voice, NeMo, Hugging Face and SpeechBrain.
MANIFEST = Schema(
    layout="write a header with `path` and `text`, then rows",
    required={"path": "audio audio_filepath audio_path wav_path file_path file_name file wav"},
    optional={
        "id": "utterance_id utt_id utterance",
        "speaker": "client_id speaker_id",
        "text": "sentence transcript transcription",
        "start": "offset start_time begin begin_time start_s start_sec start_seconds start(s)",
        "end": "end_time stop end_s end_sec end_seconds end(s)",
        "duration": "duration_s duration_sec duration_seconds duration(s)",
        "start_ms": "offset_ms begin_ms start(ms)",
        "end_ms": "end(ms)",
        "duration_ms": "duration(ms)",
    },
)

_CLOCK = re.compile(r"(?:([0-9]{1,3}):)?([0-9]{1,4}):([0-5][0-9](?:[.,][0-9]+)?)")
_DECIMAL_COMMA = re.compile(r"0,[0-9]+|[0-9]+,(?![0-9]{3}$)[0-9]+")  # 1,500 could be either
_GROUPED = re.compile(r"[0-9]{1,3}(?:([,. ])[0-9]{3})+(?!\1)[.,][0-9]+")  # 1,004.5 or 1.004,5
_TO_THE_END = re.compile(r"-1(\.0*)?")  # as in Kaldi


class Clip(NamedTuple):
    """An utterance: a sound file or a segment of one, and what is said in it if that is known."""

    id: str
    path: str
    speaker: str = ""
    text: str | None = None
    start: float = 0.0  # seconds into the file
    end: float | None = None  # None is the file's end


def find_clips(patterns: Iterable[Location], encoding: str = "utf-8") -> list[Clip]:
    """Return the clips that some paths stand for, in order, with ids that differ.

    Args:
        patterns: Sound files, manifests, Kaldi data folders, other folders, globs, or "-". Another
            folder stands for the sound files under it, and "-" for audio on standard input.
        encoding: The manifests' encoding.

    Raises:
        InputError: A path gives no clips, or a manifest is malformed.
    """
    clips: list[Clip] = []
    for pattern in patterns:
        if Path(pattern, RECORDINGS).is_file():
            clips += _read_kaldi_folder(Path(pattern), encoding)
            continue
        files = find_files([pattern])
        if Path(pattern).is_dir():
            files = [file for file in files if get_extension(file) in AUDIO_EXTENSIONS]
            if not files:
                raise InputError("it holds no WAV, FLAC, MP3 or Ogg file", str(pattern))
        for file in files:
            clips += _read_clips(file, encoding)
    return make_ids_unique(clips)


def find_transcribed_clips(patterns: Iterable[Location], encoding: str = "utf-8") -> list[Clip]:
    """Return the clips of `find_clips`, or raise an InputError if one comes without its text."""
    clips = find_clips(patterns, encoding)
    for clip in clips:
        if clip.text is None:
            remedy = "give it one in a manifest's column `text`, or a Kaldi folder's file `text`"
            raise InputError(f"the clip {clip.id} has no text; {remedy}", clip.path)
    return clips


def is_manifest(path: Path | str, encoding: str = "utf-8") -> bool:
    """Return True for a Kaldi data folder, or a table whose first row names a sound file."""
    if not Path(path).is_file():
        return Path(path, RECORDINGS).is_file()
    try:
        _, cells = next(read_table(path, MANIFEST, encoding))
    except (UserError, StopIteration):
        return False
    return get_extension(cells.get("path", "")) in AUDIO_EXTENSIONS


def read_manifest(name: str, encoding: str = "utf-8") -> list[Clip]:
    """Return the clips that a manifest lists.

    A row with an earlier row's `id` and audio revises it, unless its text is empty. So a
    manifest that is only ever appended to can record the result that a user chose.

    Raises:
        InputError: It lists none, has bad rows, or gives one stretch of audio two texts.
    """
    table = list(read_table(name, MANIFEST, encoding))
    latest: dict[object, tuple[int, Clip]] = {}
    for (_, cells), (line, clip) in zip(table, parse_clips(table, name), strict=True):
        key = (clip.id, clip.path, clip.start, clip.end) if cells.get("id") else line
        if clip.text or key not in latest:
            latest[key] = (line, clip)
    return _check_clips(list(latest.values()), name)


def parse_clips(rows: Iterable[tuple[int, Cells]], name: str) -> list[tuple[int, Clip]]:
    """Return each numbered row of the manifest `name` as a clip, whose path may be empty.

    Raises:
        InputError: Some rows have bad times.
    """
    folder = Path(name).parent
    # Common Voice lists bare names, and keeps the files in clips/.
    return list(parse_rows(rows, partial(_parse_clip, [folder, folder / "clips"]), name))


def make_ids_unique(clips: Sequence[Clip]) -> list[Clip]:
    """Return the clips with ids fit for Kaldi-style output: no spaces, and a path if repeated."""
    uses = Counter(clip.id for clip in clips)
    renamed = []
    for clip in clips:
        is_repeated = uses[clip.id] > 1 and clip.path
        key = _name_segment(clip.path, clip.start, clip.end) if is_repeated else clip.id
        renamed.append(clip._replace(id="_".join(key.split())))
    return renamed


def _read_clips(file: str, encoding: str) -> list[Clip]:
    if file == STANDARD_INPUT:
        return [Clip("stdin", file)]
    if Path(file).name == RECORDINGS:
        return _read_kaldi_folder(Path(file).parent, encoding)
    if get_extension(file) == ".txt" or choose_format(file) != "text":
        return read_manifest(file, encoding)
    return [Clip(Path(file).stem, file)]


def _read_kaldi_folder(folder: Path, encoding: str) -> list[Clip]:
    name, rows = read_kaldi_rows(folder, encoding)
    # Kaldi's paths start from the working folder, which in its recipes is the one above data/.
    parse = partial(_parse_clip, [Path(), folder, folder / ".." / ".."])
    return _check_clips(list(parse_rows(rows, parse, name)), name)


def _check_clips(rows: list[tuple[int, Clip]], name: str) -> list[Clip]:
    """Return the clips of numbered rows, if there are some and each has audio of its own."""
    texts: dict[tuple[str, float, float | None], str | None] = {}

    def check(clip: Clip) -> Clip:
        if not clip.path or "\0" in clip.path:
            raise InputError("this row has no path of a sound file")
        if texts.setdefault((clip.path, clip.start, clip.end), clip.text) != clip.text:
            problem = "an earlier row has the same audio with another text"
            raise InputError(f"{problem}; give each segment its `start` and `end` in seconds")
        return clip

    if not rows:
        raise InputError(f"it lists no clips; {MANIFEST.layout}", name)
    return [clip for _, clip in parse_rows(rows, check, name)]


def _parse_clip(folders: Sequence[Path], cells: Cells) -> Clip:
    """Return a row's clip. Its path starts from the first of the folders that has the file."""
    path = cells.get("path", "").replace("\\", "/")
    if path:
        candidates = [os.path.normpath(folder / path) for folder in folders]
        path = next(filter(os.path.exists, candidates), candidates[0])
    start, end = _parse_segment(cells)
    key = cells.get("id") or _name_segment(Path(path).stem, start, end)
    return Clip(key, path, cells.get("speaker", ""), cells.get("text"), start, end)


def _name_segment(recording: str, start: float, end: float | None) -> str:
    """Return the id of a whole recording, or of a segment by its milliseconds: `call_1500_4000`."""
    if not start and end is None:
        return recording
    last = "end" if end is None else round(1000 * end)
    return f"{recording}_{round(1000 * start)}_{last}"


def _parse_segment(cells: Cells) -> tuple[float, float | None]:
    """Return a row's start and end in seconds."""
    start = _parse_time(cells, "start") or 0.0
    end = None if _TO_THE_END.fullmatch(cells.get("end", "")) else _parse_time(cells, "end")
    # With no column for the start, a duration only describes the whole file.
    if end is None and ("start" in cells or "start_ms" in cells):
        duration = _parse_time(cells, "duration")
        end = None if duration is None else start + duration
    if end is not None and end <= start:
        raise InputError(f"this segment ends at {end:g} s, not after its start at {start:g} s")
    return start, end


def _parse_time(cells: Cells, column: str) -> float | None:
    """Return the seconds in a column or in its twin of milliseconds, or None if both are empty."""
    if cells.get(column):
        return _parse_number(cells[column], column)
    if cells.get(f"{column}_ms"):
        return _parse_number(cells[f"{column}_ms"], column) / 1000
    return None


def _parse_number(cell: str, column: str) -> float:
    """Return the value of 62.5, 62,5, 1,062.5 or 1:02.5."""
    cell = unicodedata.normalize("NFKC", cell)
    clock = _CLOCK.fullmatch(cell)
    if clock:
        hours, minutes, seconds = clock.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    grouped = _GROUPED.fullmatch(cell)
    if grouped:
        cell = cell.replace(grouped[1], "")
    try:
        value = float(cell.replace(",", ".") if grouped or _DECIMAL_COMMA.fullmatch(cell) else cell)
    except ValueError:
        value = math.nan
    if not 0 <= value < 1e12:
        raise InputError(f"the {column} {cell!r} is not a time; write seconds, such as 62.5")
    return value
