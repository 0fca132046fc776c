"""The small files in which users adjust a stage, for recipes and commands alike."""

from pathlib import Path

from lmforge.core.locale import Locale
from lmforge.corpus.files import Location, read_lines, read_rows
from lmforge.lexicon.entries import parse_entries
from lmforge.lexicon.lexicon import Entry
from lmforge.normalize.classes.names import parse_exceptions
from lmforge.normalize.script import convert
from lmforge.tokenize.pieces import Pieces
from lmforge.translate.rules import parse_rules
from lmforge.translate.translator import Translator, shipped_translator


def read_words(path: Location, locale: Locale, encoding: str = "utf-8") -> dict[str, float]:
    return {convert(cells[0], locale): float(cells[1]) for _, cells in read_rows(path, encoding)}


def read_pieces(path: Location) -> Pieces:
    """A recogniser's SentencePiece model."""
    return Pieces.parse(Path(path).read_bytes(), str(path))


def read_translator(path: Location | None) -> Translator:
    """With no path, the rules that ship."""
    if path is None:
        return shipped_translator()
    return Translator(parse_rules("\n".join(read_lines(path)), str(path)))


def read_exceptions(path: Location, encoding: str = "utf-8") -> tuple[tuple[str, str], ...]:
    return parse_exceptions(read_rows(path, encoding), str(path))


def read_entries(path: Location, locale: Locale, encoding: str = "utf-8") -> tuple[Entry, ...]:
    """A user's file of words and readings, for `build_lexicon` and `pronounce`."""
    return parse_entries(read_rows(path, encoding), str(path), locale)
