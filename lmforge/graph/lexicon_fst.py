"""L: the lexicon as integer labels, with its disambiguation symbols and optional silence.

Input labels are the tokens, of which 0 is the blank and on no arc; then #0, which passes G's
back-off through; then #1, #2 and so on, which end each pronunciation that is shared or that is a
prefix of another. Those make L∘G determinisable.
"""

import math
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from lmforge.core.arrays import Float64s, Int32s, Int64s
from lmforge.core.errors import UserError
from lmforge.core.vocabulary import SPECIAL_WORDS, UNK, Vocabulary
from lmforge.graph.fst import EPSILON, Fst, insert_arcs, make_fst, sort_by_output
from lmforge.lexicon.lexicon import Entry, Lexicon

UNKNOWN = SPECIAL_WORDS[UNK]
_RESERVED = {EPSILON, "#0"}
MULTIWORD_START = "<words:"


def join_multiword(words: Sequence[str]) -> str:
    """Return the output symbol for a sequence of words that one token spans: <words:你+都>."""
    return f"{MULTIWORD_START}{'+'.join(words)}>"


def split_multiword(symbol: str) -> list[str]:
    """Return the words of a multiword symbol, or any other symbol as a list of one."""
    if symbol.startswith(MULTIWORD_START):
        return symbol[len(MULTIWORD_START) : -1].split("+")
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


@dataclass(frozen=True, eq=False)
class LabeledLexicon:
    """A lexicon whose words and tokens are numbered as the labels of L.

    Its entries are sorted by word. Silence is a pronunciation of word 0. The last entry is the
    back-off loop, which reads #0 and writes the label after the last word.

    Attributes:
        tokens: The symbols of the input labels, without the disambiguation symbols.
        words: The symbols of the output labels, with <eps> first.
        entry_words: Each entry's output label.
        label_offsets: Entry e reads labels[label_offsets[e]:label_offsets[e + 1]].
        labels: The input labels of all the entries.
        costs: Each entry's cost in nats.
    """

    tokens: tuple[str, ...]
    words: tuple[str, ...]
    entry_words: Int32s
    label_offsets: Int64s
    labels: Int32s
    costs: Float64s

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
        lexicon_words = dict.fromkeys(entry.word for entry in lexicon.entries)
        known = (lexicon_words.keys() & vocabulary.ordinary_words) - _RESERVED
        if not known:
            raise UserError(
                "the model and the lexicon have no word in common, so the graph would be empty; "
                "check that they share a script, a case and a unit"
            )
        kept = [w for w in lexicon_words if w in known or known.issuperset(split_multiword(w))]
        # Sorted, as Kaldi's prepare_lang.sh numbers them.
        words = (EPSILON, *sorted([*kept, UNKNOWN]))
        word_labels = {word: label for label, word in enumerate(words) if label}
        token_labels: dict[str, int] = {}
        for label, token in enumerate(tokens[1:], 1):
            token_labels.setdefault(token, label)

        entries = [entry for entry in lexicon.entries if entry.word in word_labels]
        entry_words = [word_labels[entry.word] for entry in entries]
        lengths = [len(entry.phones) for entry in entries]
        labels = [token_labels.get(phone, 0) for entry in entries for phone in entry.phones]
        if 0 in labels or 0 in lengths:
            _refuse_pronunciations(entries, token_labels)
        costs = -np.log([entry.probability for entry in entries])

        loops = [LexiconEntry(len(words), (len(tokens),), 0.0)]
        if silence:
            cost = -math.log(silence.probability or 1)
            loops.append(LexiconEntry(0, (token_labels[silence.token],), cost))
            costs -= math.log1p(-(silence.probability or 0))
        unsorted = cls(
            tuple(tokens),
            words,
            np.array(entry_words + [loop.word for loop in loops], np.int32),
            np.cumsum([0, *lengths, *(1 for _ in loops)]),
            np.array(labels + [loop.labels[0] for loop in loops], np.int32),
            np.append(costs + 0.0, [loop.cost for loop in loops]),  # adding zero mends -0.0
        )
        return unsorted._sort_entries()

    @cached_property
    def word_offsets(self) -> Int64s:
        """Word w has the entries from word_offsets[w] up to word_offsets[w + 1]."""
        return np.searchsorted(self.entry_words, np.arange(len(self.words) + 2))

    @property
    def entries(self) -> list[LexiconEntry]:
        """All the entries, as Python values."""
        return self._list_entries(0, len(self.entry_words))

    def get_entries(self, word: int) -> list[LexiconEntry]:
        """Return the entries of an output label. A label past the last word has none."""
        if word >= len(self.words):
            return []
        return self._list_entries(*self.word_offsets[word : word + 2].tolist())

    @property
    def spells_unknown(self) -> bool:
        """Whether <unk> has a pronunciation, as it has with Kaldi's phone for spoken noise."""
        return bool(self.get_entries(self.words.index(UNKNOWN)))

    @cached_property
    def pronunciations(self) -> tuple[list[bytes], Int64s]:
        """The distinct label sequences in order, as bytes, and each entry's place among them."""
        packed = self.labels.astype(">i4")  # big-endian bytes sort as their numbers do
        data = packed.tobytes()
        offsets = (packed.itemsize * self.label_offsets).tolist()
        sequences = [data[start:stop] for start, stop in pairwise(offsets)]
        distinct = sorted(set(sequences))
        places = {sequence: place for place, sequence in enumerate(distinct)}
        return distinct, np.array([places[sequence] for sequence in sequences])

    def disambiguated(self) -> Self:
        """Return a copy with #1, #2... added, so that no pronunciation is a prefix of another."""
        distinct, places = self.pronunciations
        counts = np.bincount(places)
        is_prefix = [following.startswith(sequence) for sequence, following in pairwise(distinct)]
        is_ambiguous = ((counts > 1) | [*is_prefix, False])[places]
        # The entries that share a pronunciation are numbered in turn, from 1.
        turns = np.argsort(np.argsort(places, kind="stable"))
        symbols = len(self.tokens) + 1 + turns - (np.cumsum(counts) - counts)[places]
        ends = self.label_offsets[1:]
        return replace(
            self,
            label_offsets=np.append(0, ends + np.cumsum(is_ambiguous)),
            labels=np.insert(self.labels, ends[is_ambiguous], symbols[is_ambiguous]),
        )

    def input_symbols(self) -> list[str]:
        """Return the symbol of each input label: the tokens, then the disambiguation symbols."""
        num_disambiguation = self.labels.max() + 1 - len(self.tokens)
        return [*self.tokens, *(f"#{number}" for number in range(num_disambiguation))]

    def _list_entries(self, first: int, stop: int) -> list[LexiconEntry]:
        words = self.entry_words[first:stop].tolist()
        spans = pairwise(self.label_offsets[first : stop + 1].tolist())
        sequences = (tuple(self.labels[start:end].tolist()) for start, end in spans)
        return list(map(LexiconEntry, words, sequences, self.costs[first:stop].tolist()))

    def _sort_entries(self) -> Self:
        """Return a copy sorted by word and labels, with only the cheapest of any equal entries."""
        distinct, places = self.pronunciations
        keys = self.entry_words.astype(np.int64) * len(distinct) + places
        by_cost = np.argsort(self.costs, kind="stable")
        kept = by_cost[np.unique(keys[by_cost], return_index=True)[1]]
        lengths = np.diff(self.label_offsets)[kept]
        offsets = np.append(0, np.cumsum(lengths))
        shifts = np.repeat(self.label_offsets[kept] - offsets[:-1], lengths)
        return replace(
            self,
            entry_words=self.entry_words[kept],
            label_offsets=offsets,
            labels=self.labels[np.arange(offsets[-1]) + shifts],
            costs=self.costs[kept],
        )


def _refuse_pronunciations(entries: Iterable[Entry], tokens: Container[str]) -> None:
    """Raise UserError at the first pronunciation that is empty or has an unlisted token."""
    for word, phones, _ in entries:
        unlisted = [phone for phone in phones if phone not in tokens]
        if unlisted:
            raise UserError(f"{word} is spelled with {unlisted[0]}, which is not among the tokens")
        if not phones:
            raise UserError(f"{word} has an empty pronunciation; give it one, or take it out")


def make_lexicon_fst(labeled_lexicon: LabeledLexicon, backoff: int | None) -> Fst:
    """Build L: a loop through state 0 for each pronunciation, with word and cost on its first arc.

    Args:
        labeled_lexicon: The numbered lexicon.
        backoff: G's label for #0. With None, L has no loop for #0.

    Returns:
        L, with its arcs sorted by output label.
    """
    # There is an arc for each label. Each but an entry's first leaves a state of its own.
    ilabels = labeled_lexicon.labels
    first_arcs = labeled_lexicon.label_offsets[:-1]
    is_inner = np.ones(len(ilabels), np.bool_)
    is_inner[first_arcs] = False
    sources = np.where(is_inner, np.cumsum(is_inner, dtype=np.int32), 0)
    olabels = np.zeros_like(ilabels)
    olabels[first_arcs] = labeled_lexicon.entry_words
    olabels[-1] = backoff or 0
    costs = np.zeros(len(ilabels), np.float32)
    costs[first_arcs] = labeled_lexicon.costs
    targets = np.roll(sources, -1)
    kept = slice(None if backoff else -1)
    arcs = sources[kept], targets[kept], ilabels[kept], olabels[kept], costs[kept]
    return sort_by_output(insert_arcs(make_fst([], {0: 0.0}), *arcs))
