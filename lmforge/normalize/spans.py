"""Spans: the classified pieces of a line."""

from typing import NamedTuple

ENGLISH = "en"


class Span(NamedTuple):
    """All that is needed to say a piece of a line, so that its readings can be remembered."""

    kind: str  # its class, such as money or letters
    text: str
    language: str
    fields: tuple[tuple[str, str], ...] = ()  # named parts, for the layout of the class's rule


def span(kind: str, text: str, language: str, /, **fields: str) -> Span:
    return Span(kind, text, language, tuple(fields.items()))


def symbol(text: str, name: str, language: str) -> Span:
    """A symbol that is said aloud, by its name in grammars/lists/symbols.tsv."""
    return span("symbol", text, language, name=name)
