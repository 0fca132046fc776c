"""L: the lexicon as integer labels, with its disambiguation symbols and optional silence.

Input labels are the tokens, of which 0 is the blank and on no arc; then #0, which passes G's
back-off through; then #1, #2 and so on, which end each pronunciation that is shared or that is a
prefix of another. Those make L∘G determinisable.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

from lmforge.core.errors import UserError
from lmforge.core.vocabulary import SPECIAL_WORDS, UNK, Vocabulary
from lmforge.graph.fst import EPSILON, Arc, Fst, make_fst, sort_by_output
from lmforge.lexicon.lexicon import Lexicon

UNKNOWN = SPECIAL_WORDS[UNK]
_RESERVED = {EPSILON, "#0"}
_MULTIWORD = "<words:"


def join_multiword(words: Sequence[str]) -> str:
    """Return the output symbol for a sequence of words that one token spans: <words:你+都>."""
    return f"{_MULTIWORD}{'+'.join(words)}>"


def split_multiword(symbol: str) -> list[str]:
    """Return the words of a multiword symbol, or any other symbol as a list of one."""
    if symbol.startswith(_MULTIWORD):
        return symbol[len(_MULTIWORD) : -1].split("+")
    return [symbol]


class Silence(NamedTuple):
    """A token that may stand between words any number of times. With no probability it is free."""

    token: str
    probability: float | None = None


class LexiconEntry(NamedTuple):
    """One pronunciation: a word's label, its input labels, and its cost in nats."""

    word: int
    labels: tuple[int, ...]
    cost: float


@dataclass(frozen=True)
class LabeledLexicon:
    """A lexicon whose words and tokens are numbered as the labels of L.

    Attributes:
        tokens: The symbols of the input labels, without the disambiguation symbols.
        words: The symbols of the output labels, with <eps> first.
        entries: The pronunciations, sorted by word. Silence is a pronunciation of word 0. The last
            entry is the back-off loop, which reads #0 and writes the label after the last word.
    """

    tokens: tuple[str, ...]
    words: tuple[str, ...]
    entries: tuple[LexiconEntry, ...]

    @classmethod
    def of(
        cls,
        lexicon: Lexicon,
        vocabulary: Vocabulary,
        tokens: Sequence[str],
        silence: Silence | None = None,
    ) -> Self:
        """Number the words that are in both the lexicon and the vocabulary, and their multiwords.

        Args:
            lexicon: Pronunciations over the tokens.
            vocabulary: The language model's words.
            tokens: The tokens in the order of their labels, with the blank first.
            silence: The optional token between words.

        Returns:
            The numbered lexicon, with no disambiguation symbol but #0.

        Raises:
            UserError: No word is in both, or a pronunciation is empty or has an unlisted token.
        """
        lexicon_words = {entry.word for entry in lexicon.entries}
        known = lexicon_words.intersection(vocabulary.ordinary_words) - _RESERVED
        if not known:
            raise UserError(
                "the model and the lexicon have no word in common, so the graph would be empty; "
                "check that they share a script, a case and a unit"
            )
        multiwords = {
            word for word in lexicon_words - known if known.issuperset(split_multiword(word))
        }
        # Sorted, as Kaldi's prepare_lang.sh numbers them.
        words = (EPSILON, *sorted({*known, *multiwords, UNKNOWN}))
        word_labels = {word: label for label, word in enumerate(words) if label}
        token_labels: dict[str, int] = {}
        for label, token in enumerate(tokens[1:], 1):
            token_labels.setdefault(token, label)

        backoff_loop = (len(words), (len(tokens),))
        costs: dict[tuple[int, tuple[int, ...]], float] = {backoff_loop: 0.0}
        no_silence_cost = 0.0
        if silence:
            costs[0, (token_labels[silence.token],)] = -math.log(silence.probability or 1)
            no_silence_cost = -math.log1p(-(silence.probability or 0))
        for word, phones, probability in lexicon.entries:
            if word in word_labels:
                key = (word_labels[word], _input_labels(word, phones, token_labels))
                cost = no_silence_cost - math.log(probability)
                costs[key] = min(cost, costs.get(key, cost))
        entries = tuple(LexiconEntry(*key, cost) for key, cost in sorted(costs.items()))
        return cls(tuple(tokens), words, entries)

    @property
    def spells_unknown(self) -> bool:
        """Whether <unk> has a pronunciation, as it has with Kaldi's phone for spoken noise."""
        unknown = self.words.index(UNKNOWN)
        return any(entry.word == unknown for entry in self.entries)

    def disambiguated(self) -> Self:
        """Return a copy with #1, #2... added, so that no pronunciation is a prefix of another."""
        counts = Counter(entry.labels for entry in self.entries)
        prefixes = {
            labels
            for labels, following in pairwise(sorted(counts))
            if following[: len(labels)] == labels
        }
        last_symbol: Counter[tuple[int, ...]] = Counter()
        entries = []
        for word, labels, cost in self.entries:
            if counts[labels] > 1 or labels in prefixes:
                last_symbol[labels] += 1
                labels = (*labels, len(self.tokens) + last_symbol[labels])
            entries.append(LexiconEntry(word, labels, cost))
        return replace(self, entries=tuple(entries))

    def input_symbols(self) -> list[str]:
        """Return the symbol of each input label: the tokens, then the disambiguation symbols."""
        max_label = max(entry.labels[-1] for entry in self.entries)
        num_disambiguation = max_label + 1 - len(self.tokens)
        return [*self.tokens, *(f"#{number}" for number in range(num_disambiguation))]


def _input_labels(word: str, phones: Sequence[str], labels: dict[str, int]) -> tuple[int, ...]:
    unlisted = [phone for phone in phones if phone not in labels]
    if unlisted:
        raise UserError(f"{word} is spelled with {unlisted[0]}, which is not among the tokens")
    if not phones:
        raise UserError(f"{word} has an empty pronunciation; give it one, or take it out")
    return tuple(labels[phone] for phone in phones)


def make_lexicon_fst(labeled_lexicon: LabeledLexicon, backoff: int | None) -> Fst:
    """Build L: a loop through state 0 for each pronunciation, with word and cost on its first arc.

    Args:
        labeled_lexicon: The numbered lexicon.
        backoff: G's label for #0. With None, L has no loop for #0.

    Returns:
        L, with its arcs sorted by output label.
    """
    arcs = [Arc(0, 0, len(labeled_lexicon.tokens), backoff, 0.0)] if backoff else []
    num_states = 1
    for word, labels, cost in labeled_lexicon.entries[:-1]:
        states = [0, *range(num_states, num_states + len(labels) - 1), 0]
        num_states += len(labels) - 1
        arcs.append(Arc(0, states[1], labels[0], word, cost))
        for (source, target), label in zip(pairwise(states[1:]), labels[1:], strict=True):
            arcs.append(Arc(source, target, label, 0, 0.0))
    return sort_by_output(make_fst(arcs, {0: 0.0}))
