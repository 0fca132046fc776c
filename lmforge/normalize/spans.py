"""Spans: the classified pieces of a line."""

from typing import NamedTuple

ENGLISH = "en"


class Span(NamedTuple):
    """A piece of a line with its semiotic class.

    A span holds all that its verbalisation depends on, so it can be the key of a cache.
    """

    semiotic_class: str  # such as money or letters
    text: str
    language: str
    fields: tuple[tuple[str, str], ...] = ()  # named parts, for the layout of the class's rule


def make_span(kind: str, text: str, language: str, /, **fields: str) -> Span:
    """Return a span of the semiotic class `kind`, with the named fields that its grammar reads."""
    return Span(kind, text, language, tuple(fields.items()))


def make_symbol_span(text: str, name: str, language: str) -> Span:
    """Return a span for a symbol that is said aloud, by its name in grammars/lists/symbols.tsv."""
    return make_span("symbol", text, language, name=name)
