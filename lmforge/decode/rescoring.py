"""The second pass's costs: those of the rescoring models, and that of the lexicon."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.han import is_han
from lmforge.core.vocabulary import UNK
from lmforge.ngram.model import NgramModel
from lmforge.ngram.score import score
from lmforge.ngram.text.sentences import Sentences
from lmforge.tokenize.encoder import TextEncoder
from lmforge.tokenize.units import Tokenizer


class Rescorer(Protocol):
    """An n-gram model that rescores n-best lists in the second pass."""

    @property
    def name(self) -> str:
        """The key of its scale in `Scales.model_scales`."""

    @property
    def model(self) -> NgramModel:
        """The n-gram model."""

    @property
    def weight(self) -> float:
        """Its share of the language model scale, before any tuning."""

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that cuts spoken form into the model's units."""


def compute_model_costs(rescorer: Rescorer, texts: Sequence[str]) -> Float64s:
    """Score texts with a rescoring model.

    Args:
        rescorer: The model and its tokenizer.
        texts: Sentences in spoken form.

    Returns:
        The negative natural-log probability of each.
    """
    vocabulary = rescorer.model.vocabulary
    known = vocabulary.ids
    tokenized = (
        [
            part
            for token in rescorer.tokenizer.tokenize(text)
            for part in ((token,) if token in known else _segment_oov(rescorer, token))
        ]
        for text in texts
    )
    sentences = Sentences.of(tokenized, vocabulary)
    return np.asarray(-math.log(10) * score(rescorer.model, sentences).totals(sentences))


def _segment_oov(rescorer: Rescorer, word: str) -> list[str]:
    """Cut a word outside the vocabulary into the words within it that the unigrams like best.

    Cut into characters, a rare compound such as 貨物運輸 would lose to its own misspellings, which
    the tokenizer does not join and so scores as common words.
    """
    if not is_han(word):
        return rescorer.tokenizer.decompose_oov(word)
    ids = rescorer.model.vocabulary.ids
    logprobs = rescorer.model.levels[0].logprobs
    best_by_end: list[tuple[float, list[str]]] = [(0.0, [])]
    for end in range(1, len(word) + 1):
        candidates = []
        for start, (logprob, parts) in enumerate(best_by_end):
            part = word[start:end]
            if part in ids or len(part) == 1:
                candidates.append((logprob + logprobs[ids.get(part, UNK)], [*parts, part]))
        best_by_end.append(max(candidates))
    _, parts = best_by_end[-1]
    return parts


@dataclass(frozen=True)
class NgramRescorer:
    """A second-pass model. The weights of a build's scorers sum to one."""

    name: str
    model: NgramModel
    tokenizer: Tokenizer
    weight: float

    @cached_property
    def units(self) -> TextEncoder:
        return TextEncoder(self.tokenizer, self.model.vocabulary)

    def tokens(self, spoken: str) -> list[str]:
        return self.units.tokens(spoken)
