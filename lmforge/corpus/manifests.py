"""Lists of clips: tables or JSON Lines with the path of each, and perhaps what is said in it."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from lmforge.core.errors import located
from lmforge.corpus.delimited import SAMPLE, find_delimiter, split_line, split_rows
from lmforge.corpus.files import Location, extension, find_files, read_lines

AUDIO = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus")
_MANIFESTS = (".tsv", ".csv", ".txt", ".jsonl", ".json")
# Ours first; then those of Common Voice, NeMo, Hugging Face and SpeechBrain.
_HEADINGS = {
    "id": ("id", "utterance", "utt_id"),
    "path": ("path", "audio", "audio_filepath", "file_name", "filename", "file", "wav"),
    "speaker": ("speaker", "client_id", "speaker_id"),
    "text": ("text", "sentence", "transcript", "transcription"),
}


class Clip(NamedTuple):
    id: str
    path: str
    speaker: str = ""
    text: str | None = None


def find_clips(patterns: Iterable[Location], encoding: str = "utf-8") -> list[Clip]:
    """From sound files and manifests. A folder stands for the sound files in it."""
    clips: list[Clip] = []
    for pattern in patterns:
        files = find_files([pattern])
        if Path(pattern).is_dir() and not (files := [f for f in files if extension(f) in AUDIO]):
            raise located("it holds no WAV, FLAC, MP3 or Ogg file", str(pattern))
        for file in files:
            listed = extension(file) in _MANIFESTS
            clips += read_manifest(file, encoding) if listed else [Clip(Path(file).stem, file)]
    uses = Counter(clip.id for clip in clips)
    # Kaldi-style output needs ids that differ, and that hold no spaces.
    return [c._replace(id="_".join((c.path if uses[c.id] > 1 else c.id).split())) for c in clips]


def transcribed_clips(patterns: Iterable[Location], encoding: str = "utf-8") -> list[Clip]:
    """The same, where every clip must come with its text."""
    clips = find_clips(patterns, encoding)
    if untold := next((clip for clip in clips if clip.text is None), None):
        raise located("it has no text; list it in a manifest with a column `text`", untold.path)
    return clips


def read_manifest(name: str, encoding: str = "utf-8") -> list[Clip]:
    """Paths are relative to the manifest."""
    rows = _objects if extension(name).startswith(".json") else _table
    clips = []
    for line, row in rows(name, encoding):
        key, path, speaker, text = (
            next((row[heading] for heading in headings if heading in row), None)
            for headings in _HEADINGS.values()
        )
        if not path or "\0" in path:
            raise located("this row has no path of a sound file", name, line)
        place = os.path.normpath(Path(name).parent / path.replace("\\", "/"))
        clips.append(Clip(key or Path(place).stem, place, speaker or "", text))
    if not clips:
        raise located("it lists no clips; write a header with `path` and `text`, then rows", name)
    return clips


def _table(name: str, encoding: str) -> Iterator[tuple[int, dict[str, str]]]:
    def folded(cells: list[str]) -> list[str]:
        return [cell.strip("\ufeff").strip().casefold() for cell in cells]

    lines = list(read_lines(name, encoding))
    delimiter = find_delimiter(lines[:SAMPLE])
    head = enumerate((folded(split_line(line, delimiter)) for line in lines[:SAMPLE]), 1)
    start, headings = next((row for row in head if {*row[1]} & {*_HEADINGS["path"]}), (0, []))
    if not headings:
        return
    for number, typed in split_rows(iter(lines[start:]), delimiter, len(headings)):
        cells = [" ".join(cell.split("\n")).strip() for cell in typed]
        if any(cells[len(headings) :]):
            raise located("it has more cells than the header; quote the text", name, start + number)
        if any(cells) and folded(cells) != headings:
            row = dict.fromkeys(headings, "") | dict(zip(headings, cells, strict=False))
            yield start + number, row


def _objects(name: str, encoding: str) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in enumerate(read_lines(name, encoding), 1):
        if not line.strip():
            continue
        try:
            row = {k.casefold(): str(v) for k, v in json.loads(line).items() if v is not None}
        except (ValueError, AttributeError, RecursionError):
            raise located("write a JSON object on each line", name, number) from None
        if row.get("offset", "0") not in ("0", "0.0"):
            raise located("`offset` is not supported; cut each clip into a file", name, number)
        yield number, row
