"""Encode spoken form as the tokens of a model's vocabulary."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.text.sentences import Sentences
from lmforge.tokenize.units import Tokenizer, load_tokenizer


@dataclass(frozen=True)
class TextEncoder:
    """A tokenizer, with the vocabulary outside which it spells words."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary

    def tokens(self, spoken: str) -> list[str]:
        return [
            piece
            for token in self.tokenizer.tokenize(spoken)
            for piece in (
                [token] if token in self.vocabulary else self.tokenizer.decompose_oov(token)
            )
        ]

    def sentences(self, spoken: Iterable[str]) -> Sentences:
        return Sentences.of(map(self.tokens, spoken), self.vocabulary)

    def save(self, folder: Path) -> None:
        self.tokenizer.save(folder)
        words = "".join(f"{word}\n" for word in self.vocabulary.ordinary_words)
        (folder / "vocabulary.txt").write_bytes(words.encode())

    @classmethod
    def load(cls, folder: Path) -> Self:
        words = (folder / "vocabulary.txt").read_bytes().decode().split("\n")[:-1]
        return cls(load_tokenizer(folder), Vocabulary.of(words))
