"""A build's text processor: raw text to the tokens that its model was trained on."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lmforge.core.drops import Dropped
from lmforge.core.locale import locale_named
from lmforge.core.vocabulary import Vocabulary
from lmforge.ngram.text.sentences import Sentences
from lmforge.normalize.normalizer import Normalizer
from lmforge.tokenize.units import Tokenizer, load_tokenizer


@dataclass(frozen=True)
class Units:
    """A tokenizer, with the vocabulary outside which it spells words."""

    tokenizer: Tokenizer
    vocabulary: Vocabulary

    def tokens(self, spoken: str) -> list[str]:
        return [
            piece
            for token in self.tokenizer.tokenize(spoken)
            for piece in ([token] if token in self.vocabulary else self.tokenizer.spell(token))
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


@dataclass(frozen=True)
class TextProcessor:
    normalizer: Normalizer
    units: Units

    @property
    def tokenizer(self) -> Tokenizer:
        return self.units.tokenizer

    def spoken(self, line: str) -> str | Dropped:
        return self.normalizer.spoken(line)

    def tokens(self, line: str) -> list[str] | Dropped:
        spoken = self.spoken(line)
        return spoken if isinstance(spoken, Dropped) else self.units.tokens(spoken)


def format_normalizer(normalizer: Normalizer) -> str:
    tables = {"exceptions": normalizer.exceptions, "url_words": normalizer.url_words}
    return json.dumps({"locale": normalizer.locale.name, **tables}, ensure_ascii=False)


def parse_normalizer(text: str) -> Normalizer:
    fields = json.loads(text)
    return Normalizer(
        locale_named(fields["locale"]),
        tuple(map(tuple, fields["exceptions"])),
        tuple(map(tuple, fields["url_words"])),
    )
