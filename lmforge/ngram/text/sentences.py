"""Tokenised text as word ids."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lmforge.core.arrays import Int32s, Int64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.vocabulary import BOS, EOS, UNK, Vocabulary


@dataclass(frozen=True)
class Sentences:
    """Sentence i is ids[starts[i]:starts[i + 1]], from <s> to </s>, seen counts[i] / COUNT_SCALE
    times.

    Private text also has each sentence's `support`: the people who typed it.
    """

    vocabulary: Vocabulary
    ids: Int32s
    starts: Int64s
    counts: Int64s
    support: Int64s | None = None

    @classmethod
    def of(
        cls,
        sentences: Iterable[Sequence[str]],
        vocabulary: Vocabulary,
        counts: Sequence[int] | Int64s | None = None,
    ) -> Self:
        """From lists of words, for text that is small. Unknown words become <unk>."""
        ids: list[int] = []
        starts = [0]
        for words in sentences:
            ids += (BOS, *(vocabulary.ids.get(word, UNK) for word in words), EOS)
            starts.append(len(ids))
        weights = [COUNT_SCALE] * (len(starts) - 1) if counts is None else counts
        return cls(
            vocabulary,
            np.array(ids, np.int32),
            np.array(starts, np.int64),
            np.array(weights, np.int64),
        )

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def tokens(self) -> float:
        """The words of all sentences, times their counts. Sentence marks are not words."""
        return float(((np.diff(self.starts) - 2) * (self.counts / COUNT_SCALE)).sum())

    def reindex(self, vocabulary: Vocabulary) -> Self:
        """The same in another vocabulary's ids, with <unk> for the words that it lacks."""
        if vocabulary == self.vocabulary:
            return self
        known = [vocabulary.ids.get(word, UNK) for word in self.vocabulary.words]
        return replace(self, vocabulary=vocabulary, ids=np.array(known, np.int32)[self.ids])
