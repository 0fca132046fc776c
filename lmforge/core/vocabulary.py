"""Words and their ids."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

UNK, BOS, EOS = 0, 1, 2
SPECIAL_WORDS = ("<unk>", "<s>", "</s>")


@dataclass(frozen=True)
class Vocabulary:
    """A model's words, in the order of their ids: <unk>, <s> and </s>, then the rest, sorted.

    Since they are sorted, ids do not depend on the order of the text.
    """

    words: tuple[str, ...]

    @classmethod
    def of(cls, words: Iterable[str]) -> Self:
        """Return the vocabulary of these words, which may repeat, and the special ones."""
        return cls(SPECIAL_WORDS + tuple(sorted(set(words).difference(SPECIAL_WORDS))))

    @cached_property
    def ids(self) -> dict[str, int]:
        """The id of each word."""
        return {word: index for index, word in enumerate(self.words)}

    @property
    def ordinary_words(self) -> tuple[str, ...]:
        """The words other than <unk>, <s> and </s>."""
        return self.words[len(SPECIAL_WORDS) :]

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self.ids
