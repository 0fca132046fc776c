"""From a model and a lexicon to LG."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmforge.core.arrays import Bools
from lmforge.graph.fst import Fst
from lmforge.graph.grammar import grammar_fst
from lmforge.graph.speller import Speller, add_speller, join_pieces, starts_word
from lmforge.graph.spellings import Silence, Spellings
from lmforge.graph.tries import compose
from lmforge.lexicon.lexicon import Lexicon
from lmforge.ngram.model import Model

BLANK = "<blk>"


@dataclass(frozen=True)
class SearchGraph:
    """LG, and the names of its labels. Input labels past the tokens read no frame."""

    fst: Fst
    tokens: tuple[str, ...]
    words: tuple[str, ...]

    @cached_property
    def starts_word(self) -> Bools:
        """Which output labels earn the insertion bonus: a spelled word's later pieces do not."""
        return np.array([starts_word(word) for word in self.words])

    def words_of(self, labels: Iterable[int]) -> list[str]:
        """The words that a path's output labels stand for."""
        return join_pieces(self.words[label] for label in labels if label)


def search_graph(
    model: Model,
    lexicon: Lexicon,
    tokens: Sequence[str],
    silence: Silence | None = None,
    speller: Speller | None = None,
) -> SearchGraph:
    """The deterministic LG of a lexicon that is spelled in these tokens, the first being blank."""
    spellings = Spellings.of(lexicon, model.vocabulary, tokens, silence)
    return compile_graph(model, spellings.disambiguated(), speller)


def compile_graph(
    model: Model, spellings: Spellings, speller: Speller | None = None
) -> SearchGraph:
    words = spellings.words
    lg = compose(spellings, grammar_fst(model, words, unknown=spellings.spells_unknown))
    if speller:
        lg, words = add_speller(lg, spellings.tokens, words, speller)
    return SearchGraph(lg, spellings.tokens, words)
