"""Compiles an n-gram model and a lexicon into the search graph LG."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmforge.core.arrays import Bytes
from lmforge.graph._compose import compose
from lmforge.graph.fst import Fst
from lmforge.graph.grammar_fst import make_grammar_fst
from lmforge.graph.lexicon_fst import LabeledLexicon, Silence, split_multiword
from lmforge.graph.multiwords import add_multiwords
from lmforge.graph.oov_loop import OovLoop, add_oov_loop, join_pieces, starts_word
from lmforge.lexicon.lexicon import Lexicon
from lmforge.ngram.model import NgramModel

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
        counts = np.ones(len(self.words), np.uint8)
        for label, word in enumerate(self.words):
            if word.startswith("<"):  # or else it is an ordinary word
                counts[label] = len(split_multiword(word)) if starts_word(word) else 0
        return counts

    def words_of(self, labels: Iterable[int]) -> list[str]:
        """Return the words that a path's output labels stand for."""
        symbols = [self.words[label] for label in labels if label]
        if "<" not in "".join(symbols):  # they are all ordinary words
            return symbols
        return join_pieces(word for symbol in symbols for word in split_multiword(symbol))


def make_search_graph(
    model: NgramModel,
    lexicon: Lexicon,
    tokens: Sequence[str],
    silence: Silence | None = None,
    oov_loop: OovLoop | None = None,
) -> SearchGraph:
    """Number and disambiguate a lexicon, and compile LG from it.

    Args:
        model: The n-gram model.
        lexicon: Pronunciations over the tokens.
        tokens: The tokens in the order of their labels, with the blank first.
        silence: The optional token between words.
        oov_loop: The loop that spells English words outside the vocabulary.

    Returns:
        LG, which is deterministic unless the lexicon has multiwords.

    Raises:
        UserError: The model and the lexicon share no word, or the graph would be too large.
    """
    labeled_lexicon = LabeledLexicon.of(lexicon, model.vocabulary, tokens, silence)
    return compile_graph(model, labeled_lexicon.disambiguated(), oov_loop)


def compile_graph(
    model: NgramModel, labeled_lexicon: LabeledLexicon, oov_loop: OovLoop | None = None
) -> SearchGraph:
    """Compile LG from a lexicon that is numbered already.

    Args:
        model: The n-gram model.
        labeled_lexicon: The numbered lexicon, with or without disambiguation symbols.
        oov_loop: The loop that spells English words outside the vocabulary.

    Returns:
        LG. Its words are the lexicon's, followed by the pieces of the OOV loop.

    Raises:
        UserError: The graph would have more states than OpenFst allows.
    """
    words = labeled_lexicon.words
    g = make_grammar_fst(model, words, unknown=labeled_lexicon.spells_unknown)
    lg = add_multiwords(compose(labeled_lexicon, g), g, labeled_lexicon)
    if oov_loop:
        lg, words = add_oov_loop(lg, labeled_lexicon.tokens, words, oov_loop)
    return SearchGraph(lg, labeled_lexicon.tokens, words)
