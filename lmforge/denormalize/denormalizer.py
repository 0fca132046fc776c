"""Inverse text normalisation: spoken form to written form.

The inverse grammar cuts a line into tokens, and writes each. Then, from left to right, the longest
run of whole tokens that the log knows takes the log's form instead.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from string import ascii_letters, digits
from typing import Any, NamedTuple

import numpy as np

from lmforge.core.arrays import Int32s
from lmforge.core.han import is_han
from lmforge.core.locale import Locale
from lmforge.denormalize.forms import END, WrittenForms
from lmforge.denormalize.grammar import load_inverse_grammar
from lmforge.denormalize.search import find_best_path
from lmforge.grammars.inverse import BREAK_BYTE, NUMERALS
from lmforge.grammars.tables import Additions
from lmforge.graph.fst import Fst

_BREAK = bytes([BREAK_BYTE]).decode(errors="surrogateescape")
# No token holds one of these marks, so the clauses between them are searched one by one.
_CLAUSE = re.compile(r"([^\0-\x1f，。！？；：「」『』（）,!?;()\ud800-\udfff]+)")
_UNCHANGED_TOKEN = re.compile("[0-9]+|.")
_ALPHANUMERIC = frozenset(ascii_letters + digits)

Token = tuple[str, str]  # a stretch of a line as it is said, and as it is written


class Alignment(NamedTuple):
    """A line's written form, and the slice of it that each spoken character's token became."""

    text: str
    spans: list[tuple[int, int]]


@dataclass(frozen=True)
class Denormalizer:
    """An inverse text normaliser for one locale. Threads may share it.

    It pickles as its fields alone. The grammar is loaded on first use.

    Attributes:
        locale: The language of the spoken form. Text in either script keeps its script.
        additions: What the user adds to the grammars' word lists.
        forms: How a log's users write each query and phrase.
    """

    locale: Locale
    additions: Additions = ()
    forms: WrittenForms = field(default_factory=WrittenForms, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Denormalizer, (self.locale, self.additions, self.forms)

    def written(self, spoken: str) -> str:
        """Return a line's written form. Whatever is not spoken form stays as it is."""
        if not (self.forms.phrases or self.forms.queries or self._may_change(spoken)):
            return spoken
        return "".join([written for _, written in self._write_tokens(spoken)])

    def align(self, spoken: str) -> Alignment:
        """Return a line's written form, with the place in it of each spoken character."""
        text = []
        spans = []
        start = 0
        for token in self._write_tokens(spoken):
            for said, written in _split_unchanged(*token):
                text.append(written)
                spans += [(start, start + len(written))] * len(said)
                start += len(written)
        return Alignment("".join(text), spans)

    def _write_tokens(self, line: str) -> Iterator[Token]:
        """Yield a line's tokens. Each clause counts as a query, as recognisers add marks."""
        for index, part in enumerate(_CLAUSE.split(line)):
            if index % 2 == 0:
                yield from zip(part, part, strict=True)
            elif part in self.forms.queries:
                yield part, self.forms.queries[part]
            else:
                tokens = self._tokenize(part)
                yield from _add_spaces(
                    self._match_phrases(tokens) if self.forms.phrases else tokens
                )

    @cached_property
    def _grammar(self) -> Fst:
        return load_inverse_grammar(self.locale, self.additions)

    @cached_property
    def _may_change(self) -> Callable[[str], object]:
        """Finds a character that some rule needs. Most Chinese queries have none."""
        names = (added.value for added in self.additions if added.list_name == "names")
        others = re.escape("".join(set("".join(names))))
        return re.compile(f"[A-Za-z{NUMERALS}{others}]").search

    def _tokenize(self, clause: str) -> list[Token]:
        """Return a clause's tokens, as the grammar alone writes them."""
        if not self._may_change(clause):
            return [(text, text) for text in _UNCHANGED_TOKEN.findall(clause)]
        arcs = find_best_path(self._grammar, np.frombuffer(clause.encode(), np.uint8))
        outputs = self._grammar.olabels[arcs]
        inputs = np.where(outputs == BREAK_BYTE, outputs, self._grammar.ilabels[arcs])
        return list(zip(_split_labels(inputs), _split_labels(outputs), strict=True))

    def _match_phrases(self, tokens: list[Token]) -> Iterator[Token]:
        """Yield the log's form of each longest phrase, and the grammar's of the tokens between."""
        tokens = [*tokens, (END, "")]
        start = 0
        while start < len(tokens) - 1:
            found = tokens[start]
            following = start + 1
            said = ""
            for end in range(start, len(tokens)):
                said += tokens[end][0]
                if said not in self.forms.prefixes:
                    break
                if said in self.forms.phrases:
                    found = said.removesuffix(END), self.forms.phrases[said]
                    following = end + 1
            yield found
            start = following


def _split_labels(labels: Int32s) -> list[str]:
    """Return the text between the breaks among a path's labels."""
    text = labels.astype(np.uint8).tobytes().replace(b"\0", b"")
    return text.decode(errors="surrogateescape").split(_BREAK)[1:-1]


def _add_spaces(tokens: Iterable[Token]) -> Iterator[Token]:
    """Yield the tokens, with a space where a letter or a figure would touch the next."""
    last = ""
    for said, written in tokens:
        if last in _ALPHANUMERIC and written[:1] in _ALPHANUMERIC:
            yield "", " "
        yield said, written
        last = written[-1:]


def _split_unchanged(said: str, written: str) -> Iterator[Token]:
    """Yield a token in pieces: each unchanged Han character at its ends, and all between."""
    head = _count_same_han(said, written)
    tail = _count_same_han(said[head:][::-1], written[head:][::-1])
    yield from ((character, character) for character in said[:head])
    yield said[head : len(said) - tail], written[head : len(written) - tail]
    yield from ((character, character) for character in said[len(said) - tail :])


def _count_same_han(first: str, second: str) -> int:
    """Return how many Han characters open both strings."""
    same = (one == other and is_han(one) for one, other in zip(first, second, strict=False))
    return len(list(takewhile(bool, same)))
