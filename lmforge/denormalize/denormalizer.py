"""Inverse text normalisation: spoken form to written form.

The inverse grammar cuts a line into tokens, and writes each. Then, from left to right, the longest
run of whole tokens that the log knows takes the log's form instead.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lmforge.core.arrays import Int32s
from lmforge.core.locale import Locale
from lmforge.denormalize.forms import END, START, WrittenForms
from lmforge.denormalize.grammar import load_inverse_grammar
from lmforge.denormalize.search import find_best_path
from lmforge.grammars.inverse import BREAK_BYTE, NUMERALS
from lmforge.grammars.tables import Additions, list_alternatives
from lmforge.graph.fst import Fst

_BREAK = bytes([BREAK_BYTE]).decode(errors="surrogateescape")
# No token holds one of these marks, so the clauses between them are searched one by one.
_CLAUSE = re.compile(r"([^\0-\x1f，。！？；：「」『』（）,!?;()\ud800-\udfff]+)")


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
        if spoken in self.forms.queries:
            return self.forms.queries[spoken]
        if not (self.forms.phrases or self._may_change(spoken)):
            return spoken
        said, written = self._tokenize(spoken)
        return _join(self._apply_phrases(said, written) if self.forms.phrases else written)

    @cached_property
    def _grammar(self) -> Fst:
        return load_inverse_grammar(self.locale.language, self.additions)

    @cached_property
    def _may_change(self) -> Callable[[str], object]:
        """Finds a character that some rule needs. Most Chinese queries have none."""
        names = (added.value for added in self.additions if added.list_name == "names")
        others = re.escape("".join(set("".join(names))))
        return re.compile(f"[A-Za-z{NUMERALS}{others}]").search

    def _tokenize(self, line: str) -> tuple[list[str], list[str]]:
        """Return a line's tokens as they are said, and as the grammar writes them."""
        said: list[str] = []
        written: list[str] = []
        for index, part in enumerate(_CLAUSE.split(line)):
            if index % 2 and self._may_change(part):
                arcs = find_best_path(self._grammar, np.frombuffer(part.encode(), np.uint8))
                outputs = self._grammar.olabels[arcs]
                written += _split_labels(outputs)
                inputs = np.where(outputs == BREAK_BYTE, outputs, self._grammar.ilabels[arcs])
                said += _split_labels(inputs)
            else:
                said += part
                written += part
        return said, written

    def _apply_phrases(self, said: list[str], written: list[str]) -> Iterator[str]:
        """Yield the log's form of each longest phrase, and the grammar's of the tokens between."""
        said = [START, *said, END]
        written = ["", *written, ""]
        start = 0
        while start < len(said):
            form = written[start]
            following = start + 1
            phrase = ""
            for end in range(start, len(said)):
                phrase += said[end]
                if phrase not in self.forms.prefixes:
                    break
                if phrase in self.forms.phrases:
                    form = self.forms.phrases[phrase]
                    following = end + 1
            yield form
            start = following


def _split_labels(labels: Int32s) -> list[str]:
    """Return the text between the breaks among a path's labels."""
    text = labels.astype(np.uint8).tobytes().replace(b"\0", b"")
    return text.decode(errors="surrogateescape").split(_BREAK)[1:-1]


def _join(tokens: Iterable[str]) -> str:
    """Join tokens, with a space where a letter or a figure would touch the next."""
    line = [""]
    for token in filter(None, tokens):
        edges = line[-1][-1:] + token[0]
        is_touching = len(edges) == 2 and edges.isascii() and edges.isalnum()
        line.append(f" {token}" if is_touching else token)
    return "".join(line)
