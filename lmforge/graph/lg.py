"""Compiles an n-gram model and a lexicon into the search graph LG."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmforge.core.arrays import Bytes
from lmforge.graph._compose import compose
from lmforge.graph.fst import Fst
from lmforge.graph.grammar_fst import grammar_fst
from lmforge.graph.lexicon_fst import Silence, Spellings, split_multiword
from lmforge.graph.multiwords import add_multiwords
from lmforge.graph.oov_loop import Speller, add_speller, join_pieces, starts_word
from lmforge.lexicon.lexicon import Lexicon
from lmforge.ngram.model import Model

BLANK = "<blk>"


@dataclass(frozen=True)
class SearchGraph:
    """A search graph with its symbol tables.

    Attributes:
        fst: The transducer from tokens to words.
        tokens: The symbols of its input labels. In LG, labels past these are disambiguation
            symbols, which read no frame.
        words: The symbols of its output labels.
    """

    fst: Fst
    tokens: tuple[str, ...]
    words: tuple[str, ...]

    @cached_property
    def words_started(self) -> Bytes:
        """The number of words that each output label starts, and so of insertion bonuses it earns.

        It is 0 for epsilon and for the later pieces of an unseen word, and over 1 for a multiword.
        """
        counts = [len(split_multiword(word)) if starts_word(word) else 0 for word in self.words]
        return np.array(counts, np.uint8)

    def words_of(self, labels: Iterable[int]) -> list[str]:
        """Return the words that a path's output labels stand for."""
        symbols = (self.words[label] for label in labels if label)
        return join_pieces(word for symbol in symbols for word in split_multiword(symbol))


def search_graph(
    model: Model,
    lexicon: Lexicon,
    tokens: Sequence[str],
    silence: Silence | None = None,
    speller: Speller | None = None,
) -> SearchGraph:
    """Number and disambiguate a lexicon, and compile LG from it.

    Args:
        model: The n-gram model.
        lexicon: Pronunciations over the tokens.
        tokens: The tokens in the order of their labels, with the blank first.
        silence: The optional token between words.
        speller: The loop that spells English words outside the vocabulary.

    Returns:
        LG, which is deterministic unless the lexicon has multiwords.

    Raises:
        UserError: The model and the lexicon share no word, or the graph would be too large.
    """
    spellings = Spellings.of(lexicon, model.vocabulary, tokens, silence)
    return compile_graph(model, spellings.disambiguated(), speller)


def compile_graph(
    model: Model, spellings: Spellings, speller: Speller | None = None
) -> SearchGraph:
    """Compile LG from a lexicon that is numbered already.

    Args:
        model: The n-gram model.
        spellings: The numbered lexicon, with or without disambiguation symbols.
        speller: The loop that spells English words outside the vocabulary.

    Returns:
        LG. Its words are the lexicon's, followed by the speller's pieces.

    Raises:
        UserError: The graph would have more states than OpenFst allows.
    """
    words = spellings.words
    g = grammar_fst(model, words, unknown=spellings.spells_unknown)
    lg = add_multiwords(compose(spellings, g), g, spellings)
    if speller:
        lg, words = add_speller(lg, spellings.tokens, words, speller)
    return SearchGraph(lg, spellings.tokens, words)
