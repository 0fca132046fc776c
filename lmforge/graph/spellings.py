"""L: the lexicon as labels, with its disambiguation symbols and optional silence.

Input labels are the tokens, of which 0 is the blank and on no arc; then #0, which passes G's
back-off through; then #1, #2 and so on, which end each spelling that is shared or that is the
start of another. Those make L∘G determinisable.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

from lmforge.core.errors import UserError
from lmforge.core.vocabulary import SPECIAL_WORDS, UNK, Vocabulary
from lmforge.graph.fst import EPSILON, Arc, Fst, from_arcs, sorted_by_output
from lmforge.lexicon.lexicon import Lexicon

UNKNOWN = SPECIAL_WORDS[UNK]
_RESERVED = {EPSILON, "#0"}


class Silence(NamedTuple):
    """A token that may stand between words, any number of times. With no probability it is free."""

    token: str
    probability: float | None = None


class Spelling(NamedTuple):
    word: int
    labels: tuple[int, ...]
    cost: float


@dataclass(frozen=True)
class Spellings:
    """`entries` are sorted by word. Silence spells the word 0, and #0 the word after the last."""

    tokens: tuple[str, ...]
    words: tuple[str, ...]
    entries: tuple[Spelling, ...]

    @classmethod
    def of(
        cls,
        lexicon: Lexicon,
        vocabulary: Vocabulary,
        tokens: Sequence[str],
        silence: Silence | None = None,
    ) -> Self:
        """Of the words that are in both the lexicon and the vocabulary."""
        known = {*vocabulary.ordinary_words} - _RESERVED
        spelled = {entry.word for entry in lexicon.entries} & known
        if not spelled:
            raise UserError(
                "the model and the lexicon have no word in common, so the graph would be empty; "
                "check that they share a script, a case and a unit"
            )
        words = (EPSILON, *sorted({*spelled, UNKNOWN}))  # as Kaldi's prepare_lang.sh numbers them
        word_labels = {word: label for label, word in enumerate(words) if label}
        token_labels = {token: label for label, token in reversed([*enumerate(tokens)]) if label}

        costs: dict[tuple[int, tuple[int, ...]], float] = {(len(words), (len(tokens),)): 0.0}
        speech_cost = 0.0
        if silence:
            costs[0, (token_labels[silence.token],)] = -math.log(silence.probability or 1)
            speech_cost = -math.log1p(-(silence.probability or 0))
        for word, phones, probability in lexicon.entries:
            if word in word_labels:
                key = word_labels[word], _labels(word, phones, token_labels)
                cost = speech_cost - math.log(probability)
                costs[key] = min(cost, costs.get(key, cost))
        entries = tuple(Spelling(*key, cost) for key, cost in sorted(costs.items()))
        return cls(tuple(tokens), words, entries)

    @property
    def spells_unknown(self) -> bool:
        """Whether <unk> can be said, as it can with Kaldi's phone for spoken noise."""
        unknown = self.words.index(UNKNOWN)
        return any(entry.word == unknown for entry in self.entries)

    def disambiguated(self) -> Self:
        """With #1, #2... added, so that no spelling equals or starts another."""
        uses = Counter(entry.labels for entry in self.entries)
        prefixes = {a for a, b in pairwise(sorted(uses)) if b[: len(a)] == a}
        taken: Counter[tuple[int, ...]] = Counter()
        entries = []
        for word, labels, cost in self.entries:
            if uses[labels] > 1 or labels in prefixes:
                taken[labels] += 1
                labels = (*labels, len(self.tokens) + taken[labels])
            entries.append(Spelling(word, labels, cost))
        return replace(self, entries=tuple(entries))

    def input_symbols(self) -> list[str]:
        last = max(entry.labels[-1] for entry in self.entries)
        return [*self.tokens, *(f"#{k}" for k in range(last + 1 - len(self.tokens)))]


def _labels(word: str, phones: Sequence[str], labels: dict[str, int]) -> tuple[int, ...]:
    if unlisted := [phone for phone in phones if phone not in labels]:
        raise UserError(f"{word} is spelled with {unlisted[0]}, which is not among the tokens")
    if not phones:
        raise UserError(f"{word} has an empty pronunciation; give it one, or take it out")
    return tuple(labels[phone] for phone in phones)


def lexicon_fst(spellings: Spellings, backoff: int | None) -> Fst:
    """A loop through state 0 for each spelling, with the word and the cost on its first arc.

    `backoff` is G's label for #0. Without it, L has no loop for #0.
    """
    arcs = [Arc(0, 0, len(spellings.tokens), backoff, 0.0)] if backoff else []
    num_states = 1
    for word, labels, cost in spellings.entries[:-1]:
        states = [0, *range(num_states, num_states + len(labels) - 1), 0]
        num_states += len(labels) - 1
        for (source, target), label in zip(pairwise(states), labels, strict=True):
            arcs.append(Arc(source, target, label, word, cost))
            word, cost = 0, 0.0
    return sorted_by_output(from_arcs(arcs, {0: 0.0}))
