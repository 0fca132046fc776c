"""The second pass's costs: those of the rescoring models, and that of the lexicon."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from lmforge.core.arrays import Float64s
from lmforge.core.han import is_han
from lmforge.core.vocabulary import UNK
from lmforge.decode.beam_search import Path
from lmforge.graph.lexicon_fst import Spellings
from lmforge.ngram.model import Model
from lmforge.ngram.score import score
from lmforge.ngram.text.sentences import Sentences
from lmforge.tokenize.units import Tokenizer


class Scorer(Protocol):
    """An n-gram model that rescores n-best lists in the second pass."""

    @property
    def name(self) -> str:
        """The key of its scale in `Scales.model_scales`."""

    @property
    def model(self) -> Model:
        """The n-gram model."""

    @property
    def weight(self) -> float:
        """Its share of the language model scale, before any tuning."""

    @property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer that cuts spoken form into the model's units."""


def model_costs(scorer: Scorer, texts: Sequence[str]) -> Float64s:
    """Score texts with a rescoring model.

    Args:
        scorer: The model and its tokenizer.
        texts: Sentences in spoken form.

    Returns:
        The negative natural-log probability of each.
    """
    vocabulary = scorer.model.vocabulary
    known = vocabulary.ids
    tokenized = (
        [
            part
            for token in scorer.tokenizer.tokenize(text)
            for part in ((token,) if token in known else _segment_oov(scorer, token))
        ]
        for text in texts
    )
    sentences = Sentences.of(tokenized, vocabulary)
    return np.asarray(-math.log(10) * score(scorer.model, sentences).totals(sentences))


def _segment_oov(scorer: Scorer, word: str) -> list[str]:
    """Cut a word outside the vocabulary into the words within it that the unigrams like best.

    Cut into characters, a rare compound such as 貨物運輸 would lose to its own misspellings, which
    the tokenizer does not join and so scores as common words.
    """
    if not is_han(word):
        return scorer.tokenizer.spell(word)
    ids = scorer.model.vocabulary.ids
    logprobs = scorer.model.levels[0].logprobs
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


class Cut(NamedTuple):
    """An alignment of a path's output labels with its tokens.

    Attributes:
        cost: The cost of the pronunciations that it uses, in nats.
        spans: For each output label, the index of its first token and the index after its last.
    """

    cost: float
    spans: tuple[tuple[int, int], ...]


_NO_ALIGNMENT = Cut(math.inf, ())


class Pronunciations:
    """Aligns a path's words with its tokens, to recover the lexicon's cost from that of LG."""

    def __init__(self, spellings: Spellings) -> None:
        self._pronunciations: dict[int, list[tuple[tuple[int, ...], float]]] = {}
        self._silence_costs: dict[int, float] = {}
        for word, labels, cost in spellings.entries:
            tokens = tuple(label for label in labels if label < len(spellings.tokens))
            if not word:
                self._silence_costs[tokens[0]] = cost
            elif tokens:
                self._pronunciations.setdefault(word, []).append((tokens, cost))

    def cut(self, path: Path) -> Cut:
        """Return the cheapest alignment of a path's words with its tokens.

        A path that stops within a word has the cost 0, and its last word has the tokens left over.
        """
        tokens = path.tokens
        # The best alignment of the words so far, by the number of tokens that it has used.
        by_end = self._skip_silence({0: Cut(0.0, ())}, tokens)
        for word, arc_cost in path.outputs:
            extended: dict[int, Cut] = {}
            for start, (prefix_cost, spans) in by_end.items():
                # A label outside the lexicon is one piece of a word that was spelled out.
                as_piece = [(tokens[start : start + 1], arc_cost)]
                for pronunciation, cost in self._pronunciations.get(word, as_piece):
                    end = start + len(pronunciation)
                    if tokens[start:end] != pronunciation:
                        continue
                    if prefix_cost + cost < extended.get(end, _NO_ALIGNMENT).cost:
                        extended[end] = Cut(prefix_cost + cost, (*spans, (start, end)))
            if not extended:
                furthest = max(by_end)
                return Cut(0.0, (*by_end[furthest].spans, (furthest, len(tokens))))
            by_end = self._skip_silence(extended, tokens) if self._silence_costs else extended
        return by_end.get(len(tokens)) or Cut(0.0, by_end[max(by_end)].spans)

    def _skip_silence(self, by_end: dict[int, Cut], tokens: tuple[int, ...]) -> dict[int, Cut]:
        """Extend each alignment over the silence tokens that follow it, in place."""
        for end, (cost, spans) in list(by_end.items()):
            while end < len(tokens) and tokens[end] in self._silence_costs:
                cost += self._silence_costs[tokens[end]]
                end += 1
                by_end[end] = min(Cut(cost, spans), by_end.get(end, _NO_ALIGNMENT))
        return by_end
