"""Another recogniser's token list: tokens.txt, or a Hugging Face vocab.json."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lmforge.core.arrays import Int64s
from lmforge.core.errors import located

# The cost of starting a word that the model has not seen: about one word in a thousand.
SPELLING_PENALTY = 7.0

_BLANKS = ("<blk>", "<blank>", "<ctc_blank>", "<ctc>")
_PADS = ("<pad>", "[PAD]")  # Hugging Face's CTC models use their padding token as the blank
_NUMBERED = re.compile(r"[ \t]*(.*?)[ \t]+([0-9]+)[ \t]*")
_DISAMBIGUATION = re.compile(r"#[0-9]+")


@dataclass(frozen=True)
class Recogniser:
    """A CTC model's tokens in the order of its output columns, and the column of its blank.

    `bpe_model` is the content of its SentencePiece model. With no `spelling_penalty`, only words
    of the language model can be recognised.
    """

    tokens: tuple[str, ...]
    blank: int = 0
    bpe_model: bytes | None = None
    spelling_penalty: float | None = SPELLING_PENALTY

    @property
    def columns(self) -> Int64s:
        """The column of each of a graph's tokens: the blank changes places with the first."""
        columns = np.arange(len(self.tokens))
        columns[[0, self.blank]] = self.blank, 0
        return columns

    @property
    def graph_tokens(self) -> tuple[str, ...]:
        return tuple(self.tokens[column] for column in self.columns)


def parse_tokens(lines: Iterable[str], name: str) -> Recogniser:
    """From lines of a token and its id, lines of a token alone, or JSON from token to id."""
    rows = [(number, line) for number, line in enumerate(lines, 1) if line]
    text = "\n".join(line for _, line in rows)
    is_json = re.match(r'\s*\{\s*"[^\n]*":', text) is not None
    tokens = _in_order(_json_ids(text, name) if is_json else _listed_ids(rows, name), name)
    while tokens and _DISAMBIGUATION.fullmatch(tokens[-1]):  # icefall lists these after its tokens
        tokens.pop()
    if len(tokens) < 2:
        raise located("it lists no tokens; give the recogniser's tokens.txt or vocab.json", name)
    blanks = _BLANKS + _PADS if is_json else _BLANKS
    return Recogniser(tuple(tokens), next((tokens.index(b) for b in blanks if b in tokens), 0))


# A token, its id, and its line if that is known.
_Listing = tuple[str, int, int | None]


def _json_ids(text: str, name: str) -> list[_Listing]:
    try:
        ids = json.loads(text)
    except json.JSONDecodeError as error:
        raise located(f"this is not valid JSON: {error.msg}", name) from None
    if not all(isinstance(value, int) for value in ids.values()):
        raise located("it must map each token to its id, as vocab.json does", name)
    return [(token, index, None) for token, index in ids.items()]


def _listed_ids(rows: list[tuple[int, str]], name: str) -> list[_Listing]:
    if not any(re.search(r"[^ \t][ \t]+[^ \t]", line) for _, line in rows):
        return [(line.strip(" \t") or " ", i, number) for i, (number, line) in enumerate(rows)]
    listings: list[_Listing] = []
    for number, line in rows:
        if match := _NUMBERED.fullmatch(line):
            listings.append((match[1] or " ", int(match[2]), number))
        elif line.strip():
            raise located("expected a token and its id, such as `<blk> 0`", name, number)
    return listings


def _in_order(listings: list[_Listing], name: str) -> list[str]:
    tokens: list[str] = []
    for token, index, line in sorted(listings, key=lambda listing: listing[1]):
        if index < len(tokens):
            raise located(f"{token} has the id {index}, which is taken or negative", name, line)
        if index > len(tokens):
            raise located(f"no token has the id {len(tokens)}; ids must count up from 0", name)
        tokens.append(token)
    return tokens
