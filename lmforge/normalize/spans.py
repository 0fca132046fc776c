"""Spans: the classified pieces of a line."""

from typing import NamedTuple

ENGLISH = "en"


class Span(NamedTuple):
    """A piece of a line with its semiotic class.

    A span holds all that its verbalisation depends on, so it can be the key of a cache.
    """

    kind: str  # its semiotic class, such as money or letters
    text: str
    language: str
    fields: tuple[tuple[str, str], ...] = ()  # named parts, for the layout of the class's rule


def span(kind: str, text: str, language: str, /, **fields: str) -> Span:
    """Return a span of the class `kind`, with the named fields that its grammar reads."""
    return Span(kind, text, language, tuple(fields.items()))


def symbol(text: str, name: str, language: str) -> Span:
    """Return a span for a symbol that is said aloud, by its name in grammars/lists/symbols.tsv."""
    return span("symbol", text, language, name=name)
