"""Read references and hypotheses: Kaldi's `text`, sclite's `.trn`, manifests, or bare lines."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from lmforge.audio.kaldi_data import TEXT, index_by_id, split_id
from lmforge.audio.manifest import MANIFEST, make_ids_unique, parse_clips
from lmforge.core.errors import InputError
from lmforge.core.han import is_han
from lmforge.io.files import STANDARD_INPUT, Location, get_extension, read_lines
from lmforge.io.side_tables import Cells, Schema, read_table

MAX_CHARACTERS = 100_000

_LAYOUT = "write an id and its text on each line, or a header with `id` and `text`"
_HYPOTHESIS_HEADINGS = "pred_text hypothesis hyp prediction"
_SCHEMA = Schema(
    layout=_LAYOUT,
    required={"text": f"{MANIFEST.optional['text']} reference ref {_HYPOTHESIS_HEADINGS}"},
    optional={
        **{column: others for column, others in MANIFEST.optional.items() if column != "text"},
        **MANIFEST.required,
        "hypothesis": _HYPOTHESIS_HEADINGS,  # NeMo writes it beside the reference
    },
    place=lambda cells: {"line": "\t".join(cells).strip()},
    comments=(";;",),  # as in NIST's files
    min_headings=2,
)

# An id is seldom a word: u17, spk_a, 錄音3, a.wav, or one letter.
_ID = re.compile(r"[!-~]*[0-9][!-~]*|\S*(?:_\S*|[0-9]|\.(?:wav|flac|mp3|ogg))|[A-Za-z]")
_ID_AND_SEPARATOR = re.compile(r"([A-Za-z][A-Za-z_./-]*[0-9][0-9A-Za-z_./-]*)([,;|])")
_TRN_LINE = re.compile(r"(.*)\(([^\s()]+)(?: -?[0-9]+)?\)")  # Sphinx adds a score to the id
_TRN_ALTERNATIVES = re.compile(r"\{[^{}/]*/[^{}]*\}")
_TIMED_LINE = re.compile(
    r"\S+\s+(?:[0-9]|[AB])\s+(?:\S+\s+)?[0-9]+\.[0-9]+\s+[0-9]+\.[0-9]+(?:\s|$)"
)
_CONFIDENCE = re.compile(r"^(\S+-[0-9]+\t[^\t]*)\t[01]\.[0-9]{4}$")  # as `decode --nbest` writes
_RANK = re.compile(r"-[0-9]+$")


class _File(NamedTuple):
    """A file of transcripts. Until `has_ids` is known, a line's first field may be a word."""

    name: str
    lines: dict[int, str]  # by number, without the blank ones
    has_ids: bool

    @property
    def first_fields(self) -> list[str]:
        return [split_id(line)[0] for line in self.lines.values()]

    def index_by_id(self) -> dict[str, str]:
        rows = ((number, *split_id(line)) for number, line in self.lines.items())
        return {key: text for key, (_, text) in index_by_id(rows, self.name).items()}


def read_transcripts(path: Location, encoding: str = "utf-8") -> dict[str, str]:
    """Return the references in a file or a Kaldi data folder, by utterance id.

    Raises:
        InputError: An id is used twice, or the file is in none of the formats.
    """
    return _read_file(path, encoding, "text").index_by_id()


def read_for_scoring(
    reference: Location, hypotheses: Sequence[Location], encoding: str = "utf-8"
) -> list[dict[str, str]]:
    """Return the texts of the reference and then of each file of hypotheses, by utterance id.

    If the reference has no ids, the files are paired line by line, and a line's id is its number.

    Raises:
        InputError: A file is malformed, or its lines cannot be paired with the reference's.
    """
    references = _read_file(reference, encoding, "text")
    systems = [_read_file(path, encoding, "hypothesis") for path in hypotheses]
    if references.has_ids or not references.lines or _has_words_as_ids(references, systems[0]):
        return [file.index_by_id() for file in (references, *systems)]
    numbers = range(1, max(references.lines) + 1)
    texts = {str(number): references.lines.get(number, "") for number in numbers}
    return [texts, *(_pair_by_line(file, references, encoding) for file in systems)]


def _has_words_as_ids(references: _File, hypotheses: _File) -> bool:
    """Return True if the references' first fields are ids, although they look like words.

    Raises:
        InputError: They could as well be the first words of the texts.
    """
    keys = references.first_fields
    known = set(keys)
    texts = [split_id(line)[1] for line in references.lines.values()]
    if len(known) < len(keys) or not _is_usual(bool, texts):
        return False
    if not all(key in known or _RANK.sub("", key) in known for key in hypotheses.first_fields):
        return False
    is_latin_before_chinese = all(map(str.isascii, keys)) and _is_usual(is_han, texts)
    if hypotheses.has_ids or hypotheses.first_fields != keys or is_latin_before_chinese:
        return True
    if not all(texts) or not all(key.replace("-", "").isalnum() for key in keys):
        return False
    problem = f"{keys[0]!r} could be an id or the text's first word"
    remedy = "put a tab after each id, or if there are none, number the lines of both files"
    raise InputError(f"{problem}; {remedy}", references.name, min(references.lines))


def _pair_by_line(file: _File, references: _File, encoding: str) -> dict[str, str]:
    """Return the hypotheses for references that have no ids, by line number."""
    count = max(references.lines)
    if file.has_ids:
        numbers = {_RANK.sub("", key) for key in file.first_fields}
        if numbers != set(map(str, references.lines)):
            problem = f"its lines have no ids, but those of {file.name} have; {_LAYOUT}"
            raise InputError(problem, references.name)
        return file.index_by_id()
    found = max(file.lines, default=0)
    if found < count and file.name != STANDARD_INPUT:  # the last hypotheses may be empty
        found = min(count, sum(1 for _ in read_lines(file.name, encoding)))
    if found != count:
        problem = f"it has {found:,} lines and {references.name} has {count:,}"
        raise InputError(f"{problem}; give them a line for each utterance, or ids", file.name)
    return {str(number): file.lines.get(number, "") for number in range(1, count + 1)}


def _read_file(path: Location, encoding: str, column: str) -> _File:
    """Read a file of any format. A table's text is in `column`, or failing that in `text`."""
    is_kaldi_folder = Path(path).is_dir()
    name = str(Path(path, TEXT) if is_kaldi_folder else path)
    rows = list(read_table(name, _SCHEMA, encoding))
    if name == "-":
        name = STANDARD_INPUT
    if rows and "line" not in rows[0][1]:
        file = _parse_manifest(rows, name, column)
    else:
        file = _parse_lines({number: cells["line"] for number, cells in rows}, name)
    for number, line in file.lines.items():
        if len(line) > MAX_CHARACTERS:
            problem = f"this is over the limit of {MAX_CHARACTERS:,} characters; split it"
            raise InputError(problem, name, number)
    return file._replace(has_ids=True) if is_kaldi_folder else file


def _parse_manifest(rows: list[tuple[int, Cells]], name: str, column: str) -> _File:
    """Return a table's texts, under the ids that `transcribe` gives its clips."""
    clips = make_ids_unique([clip for _, clip in parse_clips(rows, name)])
    lines = {}
    for (number, cells), clip in zip(rows, clips, strict=True):
        if not clip.id:
            raise InputError(f"this row has no `id` or `path`; {_LAYOUT}", name, number)
        lines[number] = f"{clip.id}\t{cells.get(column, clip.text)}"
    return _File(name, lines, has_ids=True)


def _parse_lines(lines: dict[int, str], name: str) -> _File:
    """Return the lines of a file with no header, with any id first."""
    if not lines:
        return _File(name, lines, has_ids=False)
    if get_extension(name) in (".ctm", ".stm") or all(map(_TIMED_LINE.match, lines.values())):
        raise InputError(f"this is CTM or STM, with times; {_LAYOUT}", name)
    if get_extension(name) == ".trn" or all(map(_ends_with_id, lines.values())):
        parsed = {number: _parse_trn(line, name, number) for number, line in lines.items()}
        return _File(name, parsed, has_ids=True)

    separated = [_ID_AND_SEPARATOR.match(line) for line in lines.values()]
    if separated[0] and all(separated):
        lines = {number: line.replace(separated[0][2], "\t") for number, line in lines.items()}
    lines = {number: _CONFIDENCE.sub(r"\1", line) for number, line in lines.items()}
    texts = list(lines.values())
    # The cells of a CSV file with no header may be the clauses of a sentence.
    is_tabbed = get_extension(name) != ".csv" and _is_usual(lambda line: "\t" in line, texts)
    fields = list(map(split_id, texts))
    looks_keyed = _is_usual(lambda key: bool(_ID.fullmatch(key)), [key for key, _ in fields])
    has_ids = is_tabbed or (looks_keyed and any(text for _, text in fields))
    if has_ids and _is_usual(lambda line: line.count("\t") > 1, texts):
        raise InputError(f"it has more than two columns, and no header; {_LAYOUT}", name)
    return _File(name, lines, has_ids)


def _ends_with_id(line: str) -> bool:
    match = _TRN_LINE.fullmatch(line)
    return bool(match and _ID.fullmatch(match[2]))


def _parse_trn(line: str, name: str, number: int) -> str:
    """Return a line of sclite's form, `text (id)`, with its id first."""
    match = _TRN_LINE.fullmatch(line)
    if not match:
        raise InputError("a line of a .trn file must end with its id in brackets", name, number)
    if _TRN_ALTERNATIVES.search(match[1]):
        raise InputError("alternatives such as { a / b } are not supported; keep one", name, number)
    return f"{match[2]}\t{match[1]}"


def _is_usual(test: Callable[[str], bool], texts: Sequence[str]) -> bool:
    """Return True if over half of the texts pass the test."""
    return 2 * sum(map(test, texts)) > len(texts)
