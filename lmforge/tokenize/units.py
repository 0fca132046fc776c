"""Tokenizers: spoken form to a model's units, and back."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from lmforge.core.errors import located
from lmforge.core.han import HAN, is_han, join_words, mixed_tokens
from lmforge.core.locale import Locale
from lmforge.tokenize.pieces import WORD_START, Pieces
from lmforge.tokenize.word_list import format_word_list, read_word_list, shipped_cuts, shipped_words

if TYPE_CHECKING:
    from lmforge.tokenize.segmenter import Segmenter

UNITS = ("char", "word", "subword")

Table = Mapping[str, float] | str

_KIND_FILE, _PIECES_FILE = "units.txt", "pieces.model"
_WORDS_FILE, _CUTS_FILE = "words.tsv", "cuts.tsv"
_RUN = re.compile(f"[{HAN}]+|[^{HAN}\\s]+")


class Tokenizer:
    """What all units share: a token is its own text, and a rare word falls back on characters."""

    units: ClassVar[str]
    kind: ClassVar[str]  # its name in a saved folder

    def tokenize(self, spoken: str) -> list[str]:
        raise NotImplementedError

    def spell(self, token: str) -> list[str]:
        """What stands for a token outside the vocabulary. An English word stands for itself."""
        return mixed_tokens(token)

    def surface(self, token: str) -> str:
        """The text that the lexicon pronounces for a token."""
        return token

    def text(self, tokens: Sequence[str]) -> str:
        """Tokens as spoken form again."""
        return join_words(list(tokens))

    def save(self, folder: Path) -> None:
        """Write everything that `load_tokenizer` needs, so a later release cuts text the same."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _KIND_FILE).write_text(f"{self.kind}\n", encoding="utf-8")


@dataclass(frozen=True)
class CharTokenizer(Tokenizer):
    """Han characters and whole English words."""

    units = kind = "char"

    def tokenize(self, spoken: str) -> list[str]:
        return mixed_tokens(spoken)


@dataclass(frozen=True)
class WordTokenizer(Tokenizer):
    """Chinese and English words. Each table is given, or named by the language that ships it."""

    words: Table
    cuts: Table = field(default_factory=dict)
    units = kind = "word"

    @cached_property
    def _segmenter(self) -> "Segmenter":
        if isinstance(self.words, str) and isinstance(self.cuts, str):
            return _shared_segmenter(self.words, self.cuts)
        return _segmenter(self.words, self.cuts)

    def __reduce__(self) -> tuple[type, tuple[Table, Table]]:
        return WordTokenizer, (self.words, self.cuts)

    def tokenize(self, spoken: str) -> list[str]:
        return " ".join(self._segmenter.segment(spoken)).split()

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _WORDS_FILE).write_text(format_word_list(self._segmenter.counts), "utf-8")
        (folder / _CUTS_FILE).write_text(format_word_list(self._segmenter.cut_factors), "utf-8")


@dataclass(frozen=True)
class SubwordTokenizer(Tokenizer):
    """Learned pieces of Han text. English words stay whole, since a piece has no pronunciation."""

    pieces: Pieces
    units = kind = "subword"

    def tokenize(self, spoken: str) -> list[str]:
        runs = _RUN.findall(spoken)
        return [t for run in runs for t in (self.pieces.of_han(run) if is_han(run) else [run])]

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _PIECES_FILE).write_bytes(self.pieces.model)


class RecogniserTokenizer(SubwordTokenizer):
    """A recogniser's pieces, English included: `▁print er`, in spoken form's lower case."""

    kind = "recogniser"

    def tokenize(self, spoken: str) -> list[str]:
        han, latin = self.pieces.of_han, self.pieces.of_latin
        return [t for run in _RUN.findall(spoken) for t in (han if is_han(run) else latin)(run)]

    def spell(self, token: str) -> list[str]:
        first, *rest = list(self.surface(token))
        return [WORD_START + first if token.startswith(WORD_START) else first, *rest]

    def surface(self, token: str) -> str:
        return token.removeprefix(WORD_START)

    def text(self, tokens: Sequence[str]) -> str:
        return join_words("".join(tokens).replace(WORD_START, " ").split())


def word_tokenizer(locale: Locale, words: Mapping[str, float] | None = None) -> WordTokenizer:
    """A user's `words` replace the locale's list."""
    return WordTokenizer(locale.language if words is None else words, locale.language)


def load_tokenizer(folder: Path) -> Tokenizer:
    kind = (folder / _KIND_FILE).read_text(encoding="utf-8").strip()
    if kind == CharTokenizer.kind:
        return CharTokenizer()
    if kind == WordTokenizer.kind:
        tables = ((folder / name).read_text("utf-8") for name in (_WORDS_FILE, _CUTS_FILE))
        return WordTokenizer(*map(read_word_list, tables))
    for tokenizer in (SubwordTokenizer, RecogniserTokenizer):
        if kind == tokenizer.kind:
            path = folder / _PIECES_FILE
            return tokenizer(Pieces.parse(path.read_bytes(), str(path)))
    raise located(f"{kind!r} is no kind of units; build again", str(folder / _KIND_FILE))


def _segmenter(words: Table, cuts: Table) -> "Segmenter":
    from lmforge.tokenize.segmenter import Segmenter  # character units need not wait for Numba

    return Segmenter(
        shipped_words(words) if isinstance(words, str) else words,
        cut_factors=shipped_cuts(cuts) if isinstance(cuts, str) else cuts,
    )


_shared_segmenter = cache(_segmenter)
