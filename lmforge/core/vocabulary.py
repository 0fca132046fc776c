"""Words and their ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

UNK, BOS, EOS = 0, 1, 2
SPECIAL_WORDS = ("<unk>", "<s>", "</s>")


@dataclass(frozen=True)
class Vocabulary:
    """The special words, then the rest by spelling, so ids do not depend on the text's order."""

    words: tuple[str, ...]

    @classmethod
    def of(cls, words: Iterable[str]) -> Self:
        return cls(SPECIAL_WORDS + tuple(sorted(set(words).difference(SPECIAL_WORDS))))

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    @property
    def ordinary_words(self) -> tuple[str, ...]:
        return self.words[len(SPECIAL_WORDS) :]

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self.ids
