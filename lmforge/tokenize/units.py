"""Tokenizers: spoken form to a model's units, and back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from lmforge.core.errors import ArtifactError
from lmforge.core.han import HAN, is_han, join_words, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.io.files import Location
from lmforge.tokenize.pieces import DEFAULT_PIECES, WORD_START, Pieces, learn_pieces, read_pieces
from lmforge.tokenize.word_list import (
    format_word_list,
    load_shipped_cuts,
    load_shipped_words,
    read_word_list,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from lmforge.tokenize.segmenter import Segmenter

UNITS = ("char", "word", "subword")

WordCounts = Mapping[str, float] | str

_KIND_FILE = "units.txt"
_PIECES_FILE = "pieces.model"
_WORDS_FILE = "words.tsv"
_CUTS_FILE = "cuts.tsv"
_RUN = re.compile(f"[{HAN}]+|[^{HAN}\\s]+")


class Tokenizer:
    """The base class of tokenizers, which cut spoken form into a language model's units.

    By default a token is its own text, and one outside the vocabulary falls back on characters.
    """

    units: ClassVar[str]
    kind: ClassVar[str]  # its name in a saved folder

    def tokenize(self, spoken: str) -> list[str]:
        """Return the tokens of a line in spoken form."""
        raise NotImplementedError

    def tokenize_batch(self, spoken: "pa.StringArray") -> "pa.StringArray":
        """Return each line in spoken form as its tokens, with a space between them."""
        import pyarrow as pa

        return pa.array((" ".join(self.tokenize(line)) for line in spoken.to_pylist()), spoken.type)

    def load_tables(self) -> None:
        """Load now whatever the first call would have to."""
        self.tokenize("一")

    def decompose_oov(self, token: str) -> list[str]:
        """Return the smaller tokens that replace an OOV token. An English word stays whole."""
        return split_mixed_tokens(token)

    def surface(self, token: str) -> str:
        """Return the text that the lexicon pronounces for a token."""
        return token

    def text(self, tokens: Sequence[str]) -> str:
        """Return tokens joined into spoken form again."""
        return join_words(list(tokens))

    def save(self, folder: Path) -> None:
        """Write all that `load_tokenizer` needs, so that a later release cuts text in the same way.

        Args:
            folder: Where the files go. It is made if it is missing.
        """
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _KIND_FILE).write_text(f"{self.kind}\n", encoding="utf-8")


@dataclass(frozen=True)
class CharTokenizer(Tokenizer):
    """A tokenizer into Han characters and whole English words."""

    units = kind = "char"

    def tokenize(self, spoken: str) -> list[str]:
        return split_mixed_tokens(spoken)

    def tokenize_batch(self, spoken: "pa.StringArray") -> "pa.StringArray":
        from lmforge.tokenize.batches import insert_spaces, mark_mixed_tokens

        return insert_spaces(spoken, mark_mixed_tokens)


@dataclass(frozen=True)
class WordTokenizer(Tokenizer):
    """A tokenizer into Chinese and English words.

    Each table is a mapping, or the code of a language whose shipped table is meant.

    Attributes:
        words: The words' counts.
        cuts: Factors for a word boundary between two characters, by the pair.
    """

    words: WordCounts
    cuts: WordCounts = field(default_factory=dict)
    units = kind = "word"

    @cached_property
    def _segmenter(self) -> "Segmenter":
        if isinstance(self.words, str) and isinstance(self.cuts, str):
            return _shared_segmenter(self.words, self.cuts)
        return _make_segmenter(self.words, self.cuts)

    def __reduce__(self) -> tuple[type, tuple[WordCounts, WordCounts]]:
        return WordTokenizer, (self.words, self.cuts)

    def tokenize(self, spoken: str) -> list[str]:
        return " ".join(self._segmenter.segment(spoken)).split()

    def tokenize_batch(self, spoken: "pa.StringArray") -> "pa.StringArray":
        from lmforge.tokenize.batches import insert_spaces

        return insert_spaces(spoken, self._segmenter.mark_words)

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _WORDS_FILE).write_text(format_word_list(self._segmenter.counts), "utf-8")
        (folder / _CUTS_FILE).write_text(format_word_list(self._segmenter.cut_factors), "utf-8")


@dataclass(frozen=True)
class SubwordTokenizer(Tokenizer):
    """A tokenizer into SentencePiece pieces of Han text, and whole English words.

    English stays whole because a piece of it has no pronunciation.
    """

    pieces: Pieces
    units = kind = "subword"

    def tokenize(self, spoken: str) -> list[str]:
        tokens: list[str] = []
        for run in _RUN.findall(spoken):
            tokens += self.pieces.of_han(run) if is_han(run) else [run]
        return tokens

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / _PIECES_FILE).write_bytes(self.pieces.model)


class PretrainedSentencePieceTokenizer(SubwordTokenizer):
    """A tokenizer into a recogniser's own pieces, English too: `▁print er`, in lower case."""

    kind = "recogniser"

    def tokenize(self, spoken: str) -> list[str]:
        tokens: list[str] = []
        for run in _RUN.findall(spoken):
            tokens += self.pieces.of_han(run) if is_han(run) else self.pieces.of_latin(run)
        return tokens

    def decompose_oov(self, token: str) -> list[str]:
        """Return an OOV piece's characters, with any mark of a word's start on the first."""
        first, *rest = list(self.surface(token))
        return [WORD_START + first if token.startswith(WORD_START) else first, *rest]

    def surface(self, token: str) -> str:
        return token.removeprefix(WORD_START)

    def text(self, tokens: Sequence[str]) -> str:
        return join_words("".join(tokens).replace(WORD_START, " ").split())


def make_word_tokenizer(locale: Locale, words: Mapping[str, float] | None = None) -> WordTokenizer:
    """Return a word tokenizer for a locale.

    Args:
        locale: Gives the shipped word list and cut factors.
        words: A user's words and counts, which replace the shipped list.
    """
    if not locale.uses_han:  # spaces part its words already
        return WordTokenizer(words or {})
    return WordTokenizer(locale.language if words is None else words, locale.language)


def make_tokenizer(
    units: str,
    locale: Locale,
    *,
    words: Mapping[str, float] | None = None,
    subword_model: Location | None = None,
    subword_size: int = DEFAULT_PIECES,
    sample: Iterable[tuple[str, int]] = (),
) -> Tokenizer:
    """Return the tokenizer for one kind of unit. Arguments for the other kinds are ignored.

    Args:
        units: One of UNITS.
        locale: Gives the shipped word list and cut factors.
        words: A user's words and counts, which replace the shipped list.
        subword_model: A recogniser's SentencePiece model. Without one, subwords are learned.
        subword_size: The most subwords to learn.
        sample: Sentences and their fixed-point counts. It is read only to learn subwords.

    Raises:
        InputError: If the SentencePiece model cannot be read, or none can be learned.
    """
    if units == "char":
        return CharTokenizer()
    if units == "word":
        return make_word_tokenizer(locale, words)
    if subword_model:
        return PretrainedSentencePieceTokenizer(read_pieces(subword_model))
    return SubwordTokenizer(learn_pieces(sample, subword_size))


def load_tokenizer(folder: Path) -> Tokenizer:
    """Return the tokenizer that `Tokenizer.save` wrote to a folder.

    Raises:
        ArtifactError: If the folder names an unknown kind of units.
        InputError: If its SentencePiece model is bad.
        OSError: If one of its files cannot be read.
    """
    kind = (folder / _KIND_FILE).read_text(encoding="utf-8").strip()
    if kind == CharTokenizer.kind:
        return CharTokenizer()
    if kind == WordTokenizer.kind:
        tables = ((folder / name).read_text("utf-8") for name in (_WORDS_FILE, _CUTS_FILE))
        return WordTokenizer(*map(read_word_list, tables))
    for tokenizer in (SubwordTokenizer, PretrainedSentencePieceTokenizer):
        if kind == tokenizer.kind:
            path = folder / _PIECES_FILE
            return tokenizer(Pieces.parse(path.read_bytes(), str(path)))
    raise ArtifactError(f"{kind!r} is no kind of units; build again", str(folder / _KIND_FILE))


def _make_segmenter(words: WordCounts, cuts: WordCounts) -> "Segmenter":
    """Return a segmenter for two tables, loading those that are named by a language."""
    from lmforge.tokenize.segmenter import Segmenter  # character units need not wait for Numba

    return Segmenter(
        load_shipped_words(words) if isinstance(words, str) else words,
        cut_factors=load_shipped_cuts(cuts) if isinstance(cuts, str) else cuts,
    )


_shared_segmenter = cache(_make_segmenter)
