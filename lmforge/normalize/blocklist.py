"""Blocklists: terms that keep a record out of the model."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from lmforge.core.han import HAN

_TOKEN = re.compile(f"[{HAN}]|[a-z]+|[0-9]+")


@dataclass(frozen=True)
class Blocklist:
    """A set of blocked terms, each a sequence of tokens.

    A term matches whole Latin words and any run of Han characters, whatever the case or spacing.
    """

    terms: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def of(cls, terms: Iterable[str]) -> Self:
        """Return the blocklist of these terms. One with no letter, digit or Han is ignored."""
        tokenized = {tuple(_TOKEN.findall(term.lower())) for term in terms}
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
        tokens = tuple(_TOKEN.findall(text.lower())) if self.terms else ()
        return any(
            tokens[start : start + length] in terms
            for length, terms in self._by_length.items()
            for start in range(len(tokens) - length + 1)
        )
