"""The out-of-vocabulary loop, a path through LG that spells an English word piece by piece."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lmforge.graph.fst import EPSILON, Arc, Fst, add_arcs
from lmforge.graph.grammar_fst import UNIGRAM_STATE

# A piece is output as <first:kp> or <next:op>.
_FIRST_PIECE = "<first:"
_NEXT_PIECE = "<next:"

# For each token, the text that it outputs and its cost in nats.
PieceCosts = Mapping[str, tuple[str, float]]


@dataclass(frozen=True)
class OovLoop:
    """The pieces and costs with which a word outside the vocabulary is spelled.

    Attributes:
        penalty: The cost of starting such a word, in nats.
        first: The pieces that can start it.
        later: The pieces that can continue it.
        word_start: A bare word-start token. With a later piece, it stands for a first piece.
        word_end: The token that ends a word, if the recogniser has one.
        unclosed: The cost of ending a word without that token.
    """

    penalty: float
    first: PieceCosts
    later: PieceCosts
    word_start: str | None = None
    word_end: str | None = None
    unclosed: float = 0.0


def add_oov_loop(
    lg: Fst, tokens: Sequence[str], words: Sequence[str], oov_loop: OovLoop
) -> tuple[Fst, tuple[str, ...]]:
    """Add the out-of-vocabulary loop to LG, as the back-off of its unigram state.

    Args:
        lg: The graph, whose unigram state has no back-off yet.
        tokens: The symbols of its input labels.
        words: The symbols of its output labels.
        oov_loop: The pieces and their costs.

    Returns:
        The new graph, and its output symbols: the words, followed by the pieces.
    """
    before_word, inside_word, after_word_start = range(lg.num_states, lg.num_states + 3)
    backoff = len(tokens)
    arcs = [
        Arc(UNIGRAM_STATE, before_word, backoff, 0, oov_loop.penalty),
        Arc(inside_word, UNIGRAM_STATE, backoff, 0, oov_loop.unclosed),
    ]
    piece_sets = [
        (before_word, _FIRST_PIECE, oov_loop.first),
        (inside_word, _NEXT_PIECE, oov_loop.later),
    ]
    if oov_loop.word_start:
        arcs.append(
            Arc(before_word, after_word_start, tokens.index(oov_loop.word_start, 1), 0, 0.0)
        )
        piece_sets.append((after_word_start, _FIRST_PIECE, oov_loop.later))
    if oov_loop.word_end:
        arcs.append(Arc(inside_word, UNIGRAM_STATE, tokens.index(oov_loop.word_end, 1), 0, 0.0))
    olabels = {word: label for label, word in enumerate(words)}
    for source, prefix, pieces in piece_sets:
        for ilabel, token in enumerate(tokens[1:], 1):
            if token in pieces:
                text, cost = pieces[token]
                olabel = olabels.setdefault(f"{prefix}{text}>", len(olabels))
                arcs.append(Arc(source, inside_word, ilabel, olabel, cost))
    return add_arcs(lg, arcs), tuple(olabels)


def starts_word(symbol: str) -> bool:
    """Return whether an output symbol starts a word, as all but epsilon and later pieces do."""
    return symbol != EPSILON and not symbol.startswith(_NEXT_PIECE)


def join_pieces(symbols: Iterable[str]) -> list[str]:
    """Return a path's output symbols as words, with the pieces of each spelled word joined."""
    words: list[str] = []
    for symbol in symbols:
        if symbol.startswith(_NEXT_PIECE) and words:
            words[-1] += symbol[len(_NEXT_PIECE) : -1]
        elif symbol.startswith(_FIRST_PIECE):
            words.append(symbol[len(_FIRST_PIECE) : -1])
        else:
            words.append(symbol)
    return words
