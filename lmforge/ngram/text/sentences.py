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
    """Counted sentences, end to end in one array of word ids.

    Attributes:
        vocabulary: The words that the ids stand for.
        ids: Every sentence, from its <s> to its </s>.
        starts: Sentence i is ids[starts[i]:starts[i + 1]].
        counts: How often each sentence occurred, in fixed point: once is COUNT_SCALE.
        support: For private text, the people who typed each sentence. See `ngram.support`.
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
        """Return sentences made from lists of words. `encode` is faster for a large text.

        Words outside the vocabulary become <unk>. Without fixed-point `counts`, each occurs once.
        """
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

    @classmethod
    def concat(cls, parts: Sequence["Sentences"], vocabulary: Vocabulary) -> Self:
        """Return one or more parts end to end. Their ids must be those of this vocabulary."""
        lengths = np.concatenate([np.diff(part.starts) for part in parts])
        return cls(
            vocabulary,
            np.concatenate([part.ids for part in parts]),
            np.append(0, np.cumsum(lengths)),
            np.concatenate([part.counts for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def tokens(self) -> float:
        """The number of words, without <s> and </s>, weighted by the sentences' counts."""
        return float(((np.diff(self.starts) - 2) * (self.counts / COUNT_SCALE)).sum())

    def reindex(self, vocabulary: Vocabulary) -> Self:
        """Return the sentences in another vocabulary's ids, with <unk> for words that it lacks."""
        if vocabulary == self.vocabulary:
            return self
        known = vocabulary.ids
        new_ids = [known.get(word, UNK) for word in self.vocabulary.words]
        return replace(self, vocabulary=vocabulary, ids=np.array(new_ids, np.int32)[self.ids])
