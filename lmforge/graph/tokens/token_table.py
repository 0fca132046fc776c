"""A recogniser's token table, parsed from tokens.txt, vocab.json or a plain list."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.errors import InputError, option
from lmforge.core.locale import Locale
from lmforge.io.files import Location, read_lines

# The cost of starting a word that the model has not seen: about one word in a thousand.
SPELLING_PENALTY = 7.0

_BLANKS = ("<blk>", "<blank>", "<ctc_blank>", "<ctc>")
_PADS = ("<pad>", "[PAD]")  # Hugging Face's CTC models use their padding token as the blank
_JSON_START = re.compile(r'\s*(\{\s*"[^\n]*":|\[\s*"[^\n]*"\s*,)')
_TOKEN_AND_ID = re.compile(r"[ \t]*(.*?)[ \t]+([0-9]+)[ \t]*")
_PIECE_AND_SCORE = re.compile(r"(.+)\t(0|-[0-9.e+-]+)[ \t]*")
_DISAMBIGUATION = re.compile(r"#[0-9]+")
_TAG = re.compile(r"<\|.+\|>")


@dataclass(frozen=True)
class TokenTable:
    """The token table of a CTC model.

    Attributes:
        tokens: The tokens, in the order of the model's output columns.
        blank: The column of the blank.
        bpe_model: The content of the model's SentencePiece file, if it was given.
        spelling_penalty: The cost, in nats, of an English word that the language model lacks.
            With None, only words of the language model can be recognised.
        num_added: How many of the last tokens come from added_tokens.json. Some models have
            columns for those, and some do not.
    """

    tokens: tuple[str, ...]
    blank: int = 0
    bpe_model: bytes | None = None
    spelling_penalty: float | None = SPELLING_PENALTY
    num_added: int = 0

    @property
    def columns(self) -> Int64s:
        """The model's column for each graph label. The blank changes places with token 0."""
        columns = np.arange(len(self.tokens))
        columns[0] = self.blank
        columns[self.blank] = 0
        return columns

    @property
    def graph_tokens(self) -> tuple[str, ...]:
        """The tokens in the order of the graph's input labels, with the blank first."""
        return tuple(self.tokens[column] for column in self.columns)

    @property
    def names_blank(self) -> bool:
        """Whether the blank is known by its name or place, and not just assumed to be token 0."""
        return self.blank != 0 or self.tokens[0] in _BLANKS + _PADS

    @property
    def tag_columns(self) -> list[int]:
        """The columns of tags such as SenseVoice's <|yue|>, which are output but not spoken."""
        tags = (column for column, token in enumerate(self.tokens) if _TAG.fullmatch(token))
        return [column for column in tags if column != self.blank]

    def with_columns(self, num_columns: int) -> Self:
        """Return the table of a model that has this many output columns.

        NeMo's lists leave out the blank, which is the last column, and a Hugging Face model may
        have no columns for its added tokens. Any other mismatch is left for the caller to report.
        """
        num_tokens = len(self.tokens)
        if num_columns == num_tokens + 1 and not self.names_blank:
            return replace(self, tokens=(*self.tokens, _BLANKS[0]), blank=num_tokens, num_added=0)
        if num_columns >= num_tokens - self.num_added and num_columns > self.blank:
            return replace(self, tokens=self.tokens[:num_columns], num_added=0)
        return self


class _Row(NamedTuple):
    """One token of a file, with its id and, if it is known, its line number."""

    token: str
    id: int
    line: int | None = None


def parse_tokens(
    lines: Iterable[str], name: str, locale: Locale, added: Mapping[str, int] | None = None
) -> TokenTable:
    """Parse a recogniser's token file.

    Args:
        lines: The file's lines. Each has a token and its id, a SentencePiece piece and its score,
            or a token alone. Or they are JSON: a list, a map from token to id, or one such map for
            each language.
        name: The file's name, for errors.
        locale: Picks the map, if there is one for each language.
        added: The ids in a Hugging Face added_tokens.json.

    Returns:
        The token table, with no SentencePiece model.

    Raises:
        UserError: The file is malformed, its ids have a gap or a clash, or it is the byte-level
            vocabulary of a model that has no CTC output.
    """
    numbered_lines = [(number, line) for number, line in enumerate(lines, 1) if line]
    text = "\n".join(line for _, line in numbered_lines)
    is_json = _JSON_START.match(text) is not None
    rows = _parse_json(text, name, locale) if is_json else _parse_lines(numbered_lines, name)
    _refuse_byte_level([row.token for row in rows], name)

    listed = {(row.token, row.id) for row in rows}
    added_rows = [_Row(*pair) for pair in (added or {}).items() if pair not in listed]
    tokens = _sort_by_id(rows + added_rows, name)
    while tokens and _DISAMBIGUATION.fullmatch(tokens[-1]):  # icefall and Kaldi list these last
        tokens.pop()
    if len(tokens) < 2:
        raise InputError("it lists no tokens; give the recogniser's tokens.txt or vocab.json", name)
    blank_names = _BLANKS + _PADS if is_json else _BLANKS
    blank = next((tokens.index(token) for token in blank_names if token in tokens), 0)
    return TokenTable(tuple(tokens), blank, num_added=len(added_rows))


def parse_added_tokens(text: str, name: str) -> dict[str, int]:
    """Parse a Hugging Face added_tokens.json.

    Args:
        text: The file's content.
        name: The file's name, for errors.

    Returns:
        The id of each token.

    Raises:
        UserError: The text is not a JSON map from token to id.
    """
    return _check_id_map(_load_json(text, name), name)


def _load_json(text: str, name: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"this is not valid JSON: {error.msg}", name) from None


def _check_id_map(ids: Any, name: str) -> dict[str, int]:
    if not isinstance(ids, dict) or not all(isinstance(value, int) for value in ids.values()):
        raise InputError("it must map each token to its id, as vocab.json does", name)
    return ids


def _parse_json(text: str, name: str, locale: Locale) -> list[_Row]:
    content = _load_json(text, name)
    if isinstance(content, list) and all(isinstance(token, str) for token in content):
        return [_Row(token, index) for index, token in enumerate(content)]
    if isinstance(content, dict) and all(isinstance(value, dict) for value in content.values()):
        content = _select_language(content, name, locale)
    return [_Row(token, index) for token, index in _check_id_map(content, name).items()]


def _select_language(vocabularies: Mapping[str, Any], name: str, locale: Locale) -> Any:
    """Return the locale's part of an MMS vocab.json, whose keys are like yue-script_traditional."""
    keys = [key for key in vocabularies if key.partition("-")[0] == locale.language]
    if not keys:
        raise InputError(
            f"it has a vocabulary for each language, but none for {locale.language}, which is the "
            "build's; save the one that the model uses as a file of its own",
            name,
        )
    key = next((key for key in keys if key.endswith(locale.script)), keys[0])
    return vocabularies[key]


def _parse_lines(lines: list[tuple[int, str]], name: str) -> list[_Row]:
    if not any(re.search(r"[^ \t][ \t]+[^ \t]", line) for _, line in lines):
        return [
            _Row(line.strip(" \t") or " ", index, number)
            for index, (number, line) in enumerate(lines)
        ]
    scored = [match for _, line in lines if (match := _PIECE_AND_SCORE.fullmatch(line))]
    if len(scored) == len(lines):
        return [_Row(match[1], index) for index, match in enumerate(scored)]
    rows = []
    for number, line in lines:
        match = _TOKEN_AND_ID.fullmatch(line)
        if match:
            rows.append(_Row(match[1] or " ", int(match[2]), number))
        elif line.strip():
            raise InputError("expected a token and its id, such as `<blk> 0`", name, number)
    return rows


def _refuse_byte_level(tokens: list[str], name: str) -> None:
    """Refuse byte-level BPE: in base64, as tiktoken writes it, or with GPT-2's Ġ for a space."""
    is_base64 = tokens[:2] == ["IQ==", "Ig=="]
    num_spaced = sum(token.startswith("Ġ") for token in tokens)
    if is_base64 or num_spaced > max(2, len(tokens) / 10):
        problem = (
            "these are the byte-level tokens of a model such as Whisper or Qwen3-ASR, which has no "
            "CTC output and takes no search graph; pass its text through lmforge correct. For its "
            "prompt, export "
        )
        problem += option("target", "hotwords") + " without " + option("tokens")
        raise InputError(problem, name)


def _sort_by_id(rows: list[_Row], name: str) -> list[str]:
    """Return the tokens in the order of their ids, which must be 0, 1, 2 and so on."""
    tokens: list[str] = []
    for row in sorted(rows, key=lambda row: row.id):
        if row.id < len(tokens):
            problem = f"{row.token} has the id {row.id}, which is taken or negative"
            raise InputError(problem, name, row.line)
        if row.id > len(tokens):
            raise InputError(f"no token has the id {len(tokens)}; ids must count up from 0", name)
        tokens.append(row.token)
    return tokens


def read_token_table(
    tokens: Location, locale: Locale, bpe_model: Location | None = None
) -> TokenTable:
    """Read a CTC model's token table.

    Args:
        tokens: Its tokens.txt, vocab.json or plain list. A vocab.json is completed by any
            added_tokens.json beside it.
        locale: Picks the vocabulary, if the file has one for each language.
        bpe_model: Its SentencePiece model, if it has one.

    Returns:
        The token table.

    Raises:
        UserError: A file is malformed, or is of a model that has no CTC output.
    """
    added = None
    added_path = Path(tokens).parent / "added_tokens.json"
    if Path(tokens).name == "vocab.json" and added_path.is_file():
        added = parse_added_tokens("\n".join(read_lines(added_path)), str(added_path))
    table = parse_tokens(read_lines(tokens), str(tokens), locale, added)
    return replace(table, bpe_model=Path(bpe_model).read_bytes()) if bpe_model else table
