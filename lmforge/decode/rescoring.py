"""The sources of the second pass's costs: the `Rescorer` protocol, and n-gram models."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from lmforge.core.arrays import Float64s
from lmforge.core.han import is_han
from lmforge.core.vocabulary import UNK
from lmforge.ngram.model import NgramModel
from lmforge.ngram.score import score
from lmforge.ngram.text.sentences import Sentences
from lmforge.tokenize.encoder import TextEncoder
from lmforge.tokenize.units import Tokenizer


class Rescorer(Protocol):
    """Anything that gives texts a cost in the second pass, such as hotwords or a neural model.

    Its cost is added to the others at the language model's scale, until tuning gives it one of its
    own. A recogniser that several threads share calls it from each of them.
    """

    @property
    def name(self) -> str:
        """The name of its feature, and the key of its scale in `Scales.model_scales`."""

    def costs(self, texts: Sequence[str]) -> ArrayLike:
        """Return a finite cost in nats for each text, which is in spoken form. Lower is better."""


@dataclass(frozen=True)
class NgramRescorer:
    """A `Rescorer` that is an n-gram model. Together, a build's replace the graph's own model.

    Attributes:
        name: Its units, such as "word" or "char".
        model: The n-gram model.
        tokenizer: Cuts spoken form into the model's units.
        weight: Its share of the language model scale, before any tuning.
    """

    name: str
    model: NgramModel
    tokenizer: Tokenizer
    weight: float

    @cached_property
    def units(self) -> TextEncoder:
        """The encoder of the model's training text, which spells out unknown words."""
        return TextEncoder(self.tokenizer, self.model.vocabulary)

    def tokens(self, spoken: str) -> list[str]:
        """Return spoken form as the model was trained on it, for measuring perplexity."""
        return self.units.tokens(spoken)

    def costs(self, texts: Sequence[str]) -> Float64s:
        """Return the negative natural-log probability of each sentence, which is in spoken form."""
        sentences = Sentences.of(map(self._tokenize, texts), self.model.vocabulary)
        return np.asarray(-math.log(10) * score(self.model, sentences).totals(sentences))

    def _tokenize(self, text: str) -> list[str]:
        known = self.model.vocabulary.ids
        tokens = []
        for token in self.tokenizer.tokenize(text):
            if token in known:
                tokens.append(token)
            else:
                tokens += self._segment_oov(token)
        return tokens

    def _segment_oov(self, word: str) -> list[str]:
        """Cut a word outside the vocabulary into the words within it that the unigrams like best.

        Cut into characters, a rare compound such as 貨物運輸 would lose to its own misspellings,
        which the tokenizer does not join and so scores as common words.
        """
        if not is_han(word):
            return self.tokenizer.decompose_oov(word)
        ids = self.model.vocabulary.ids
        logprobs = self.model.levels[0].logprobs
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


def select_ngram_rescorers(rescorers: Iterable[Rescorer]) -> list[NgramRescorer]:
    """Return the rescorers whose costs replace the graph's, rather than adding to it."""
    return [rescorer for rescorer in rescorers if isinstance(rescorer, NgramRescorer)]
