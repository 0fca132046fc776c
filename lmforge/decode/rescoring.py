"""The second pass's costs: whole models in the place of the graph's pruned one."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.han import is_han
from lmforge.core.vocabulary import UNK
from lmforge.decode.search import Path
from lmforge.graph.spellings import Spellings
from lmforge.ngram.model import Model
from lmforge.ngram.score import score
from lmforge.ngram.sentences import Sentences
from lmforge.tokenize.units import Tokenizer


class Scorer(Protocol):
    """A second-pass model, with its share of the language model scale before any tuning."""

    @property
    def name(self) -> str: ...
    @property
    def model(self) -> Model: ...
    @property
    def weight(self) -> float: ...
    @property
    def tokenizer(self) -> Tokenizer: ...


def model_costs(scorer: Scorer, texts: Sequence[str]) -> Float64s:
    """Negative natural-log probabilities of texts in spoken form."""
    known = scorer.model.vocabulary.ids
    cut = (
        [
            part
            for token in scorer.tokenizer.tokenize(text)
            for part in ((token,) if token in known else _known_parts(scorer, token))
        ]
        for text in texts
    )
    sentences = Sentences.of(cut, scorer.model.vocabulary)
    return np.asarray(-math.log(10) * score(scorer.model, sentences).totals(sentences))


def _known_parts(scorer: Scorer, word: str) -> list[str]:
    """A word outside the vocabulary, as the likeliest words within it.

    Spelled out, a rare compound such as 貨物運輸 would lose to its own misspellings, which the
    tokenizer does not join and so scores as common words.
    """
    if not is_han(word):
        return scorer.tokenizer.spell(word)
    ids, logprobs = scorer.model.vocabulary.ids, scorer.model.levels[0].logprobs
    best: list[tuple[float, list[str]]] = [(0.0, [])]
    for end in range(1, len(word) + 1):
        best.append(
            max(
                (logprob + logprobs[ids.get(word[start:end], UNK)], [*parts, word[start:end]])
                for start, (logprob, parts) in enumerate(best)
                if word[start:end] in ids or start == end - 1
            )
        )
    return best[-1][1]


class Cut(NamedTuple):
    """The lexicon's cost, and the (start, end) of each of a path's outputs among its tokens."""

    cost: float
    spans: tuple[tuple[int, int], ...]


_NO_CUT = Cut(math.inf, ())


class Pronunciations:
    """Recovers the lexicon's share of a path's cost, which LG has merged with the model's."""

    def __init__(self, spellings: Spellings) -> None:
        self._spellings: dict[int, list[tuple[tuple[int, ...], float]]] = {}
        self._silence: dict[int, float] = {}
        for word, labels, cost in spellings.entries:
            tokens = tuple(label for label in labels if label < len(spellings.tokens))
            if not word:
                self._silence[tokens[0]] = cost
            elif tokens:
                self._spellings.setdefault(word, []).append((tokens, cost))

    def cut(self, path: Path) -> Cut:
        """The cheapest way to share the path's tokens out among its words."""
        heard = path.tokens
        reached = self._after_silence({0: Cut(0.0, ())}, heard)
        for word, arc_cost in path.outputs:
            further: dict[int, Cut] = {}
            for start, (so_far, spans) in reached.items():
                # A label outside the lexicon is one piece of a word that was spelled out.
                piece = [(heard[start : start + 1], arc_cost)]
                for tokens, cost in self._spellings.get(word, piece):
                    end = start + len(tokens)
                    if (
                        heard[start:end] == tokens
                        and so_far + cost < further.get(end, _NO_CUT).cost
                    ):
                        further[end] = Cut(so_far + cost, (*spans, (start, end)))
            if not further:  # the path stops within this word
                return Cut(0.0, (*reached[max(reached)].spans, (max(reached), len(heard))))
            reached = self._after_silence(further, heard) if self._silence else further
        return reached.get(len(heard)) or Cut(0.0, reached[max(reached)].spans)

    def _after_silence(self, reached: dict[int, Cut], heard: tuple[int, ...]) -> dict[int, Cut]:
        for place, (cost, spans) in list(reached.items()):
            while place < len(heard) and heard[place] in self._silence:
                place, cost = place + 1, cost + self._silence[heard[place]]
                reached[place] = min(Cut(cost, spans), reached.get(place, _NO_CUT))
        return reached
