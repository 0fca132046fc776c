"""Blocklists: terms that keep a record out of the model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from lmforge.core.errors import InputError
from lmforge.core.han import HAN
from lmforge.io.fields import is_numeric
from lmforge.io.side_tables import Cells, Schema, read_table
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.script.homophones import fold_homophones

_TOKEN = re.compile(f"[{HAN}]|[a-z]+|[0-9]+")

_TERM_SEPARATOR = re.compile(r"[,，;；、|](?! ?\d)")


@dataclass(frozen=True)
class Blocklist:
    """A set of blocked terms, each a sequence of tokens.

    A term matches whole Latin words and any run of Han characters, whatever the case or spacing.
    """

    terms: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of(cls, terms: Iterable[str]) -> Self:
        """Return the blocklist of these terms. One with no letter, digit or Han is ignored."""
        tokenized = {_tokenize(term) for term in terms}
        return cls(tuple(sorted(tokens for tokens in tokenized if tokens)))

    @cached_property
    def _by_length(self) -> dict[int, set[tuple[str, ...]]]:
        """The terms, by their number of tokens."""
        index: dict[int, set[tuple[str, ...]]] = {}
        for term in self.terms:
            index.setdefault(len(term), set()).add(term)
        return index

    def blocks(self, text: str) -> bool:
        """Return True if the text contains a blocked term."""
        tokens = _tokenize(text) if self.terms else ()
        return any(
            tokens[start : start + length] in terms
            for length, terms in self._by_length.items()
            for start in range(len(tokens) - length + 1)
        )


def _tokenize(text: str) -> tuple[str, ...]:
    """Return the tokens to match. 野 and 嘢 are one, since context may restore only one of them."""
    return tuple(_TOKEN.findall(fold_homophones(text.lower())))


def read_blocklist(path: str, normalizer: Normalizer) -> Blocklist:
    """Read a term on each line. It blocks however it is written or said, and in either script.

    Raises:
        InputError: The list is empty, or it is not clear which cell of a row is the term.
    """
    terms = normalizer.written_each([cells["term"] for _, cells in read_table(path, _BLOCKLIST)])
    said = [spoken for spoken in normalizer.spoken_each(terms) if isinstance(spoken, str)]
    blocklist = Blocklist.of([*terms, *said])
    if not blocklist.terms:
        raise InputError(f"there are no terms in it; {_BLOCKLIST.layout}", path)
    return blocklist


def _place_term(cells: list[str]) -> Cells:
    """Return the term of a row with no header, beside which may stand an id, a count or a date."""
    terms = cells if len(cells) == 1 else [cell for cell in cells if cell and not is_numeric(cell)]
    if len(terms) != 1 or len(_TERM_SEPARATOR.findall(terms[0])) > 1:
        raise InputError(f"this row has several cells or terms; {_BLOCKLIST.layout}")
    return {"term": terms[0]}


_BLOCKLIST = Schema(
    "write a term on each line, or head the terms' column `term`",
    required={
        "term": """
            terms word words keyword keywords phrase phrases blocklist blacklist query text
            敏感詞 敏感词 屏蔽詞 屏蔽词 關鍵字 關鍵詞 关键词 詞語 词语
        """
    },
    place=_place_term,
    comments=("# ",),
)
