"""The small files that users give to a stage, for recipes and commands alike.

Each reader imports its own stage, so that a command waits for no other.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lmforge.core.errors import located
from lmforge.core.locale import Locale
from lmforge.core.vocabulary import Vocabulary
from lmforge.corpus.files import STANDARD_INPUT, Location, read_lines, read_rows

if TYPE_CHECKING:
    from lmforge.graph.recogniser import Recogniser
    from lmforge.lexicon.lexicon import Entry
    from lmforge.tokenize.pieces import Pieces
    from lmforge.translate.translator import Translator

_GRAPH_SYMBOL = re.compile(r"<eps>|#\d+")  # in Kaldi's words.txt, but not words


def read_vocabulary(path: Location, encoding: str = "utf-8") -> Vocabulary:
    """The first field of each line, so a list with counts, a lexicon or a words.txt will do."""
    fields = (re.split("[\0- ]", cells[0])[0] for _, cells in read_rows(path, encoding))
    listed = Vocabulary.of(word for word in fields if word and not _GRAPH_SYMBOL.fullmatch(word))
    if not listed.ordinary_words:
        raise located("there are no words in it; put one on each line", str(path))
    return listed


def read_words(path: Location, locale: Locale, encoding: str = "utf-8") -> dict[str, float]:
    """A segmenter's words and their counts, in the locale's spelling."""
    from lmforge.normalize.script import convert
    from lmforge.tokenize.word_list import parse_word_list

    rows = ((n, [convert(cell, locale) for cell in row]) for n, row in read_rows(path, encoding))
    return parse_word_list(rows, str(path))


def read_pieces(path: Location) -> "Pieces":
    """A recogniser's SentencePiece model."""
    from lmforge.tokenize.pieces import Pieces

    return Pieces.parse(Path(path).read_bytes(), str(path))


def read_translator(path: Location | None) -> "Translator":
    """With no path, the rules that ship."""
    from lmforge.translate.rules import parse_rules
    from lmforge.translate.translator import Translator, shipped_translator

    if path is None:
        return shipped_translator()
    return Translator(parse_rules("\n".join(read_lines(path)), str(path)))


def read_exceptions(path: Location, encoding: str = "utf-8") -> tuple[tuple[str, str], ...]:
    """Written forms, each with how it is said."""
    from lmforge.normalize.classes.names import parse_exceptions

    return parse_exceptions(read_rows(path, encoding), str(path))


def read_entries(path: Location, locale: Locale, encoding: str = "utf-8") -> "tuple[Entry, ...]":
    """Words and their readings, for the lexicon."""
    from lmforge.lexicon.entries import parse_entries

    return parse_entries(read_rows(path, encoding), str(path), locale)


def read_recogniser(tokens: Location, bpe_model: Location | None = None) -> "Recogniser":
    """A CTC model's tokens.txt or vocab.json, with its SentencePiece model if it has one."""
    from lmforge.graph.recogniser import parse_tokens

    listed = parse_tokens(read_lines(tokens), str(tokens))
    return replace(listed, bpe_model=Path(bpe_model).read_bytes()) if bpe_model else listed


def read_transcripts(path: Location, encoding: str = "utf-8") -> dict[str, str]:
    """The texts of a Kaldi-style file, by utterance id."""
    from lmforge.evaluate.transcripts import parse_transcripts

    name = STANDARD_INPUT if str(path) == "-" else str(path)
    return parse_transcripts(read_lines(name, encoding), name)
