"""A way through LG for English words that the model has not seen: piece by piece."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lmforge.graph.fst import EPSILON, Arc, Fst, add_arcs
from lmforge.graph.grammar import UNIGRAM_STATE

# A piece is output as <first:kp> or <next:op>.
_FIRST, _NEXT = "<first:", "<next:"

# Each token's text and cost.
Priced = Mapping[str, tuple[str, float]]


@dataclass(frozen=True)
class Speller:
    """An unseen word costs `penalty`, and is a `first` piece and then any `later` ones.

    A bare `opener` and a later piece do for a first piece. If words end with a `closer`, ending
    without it costs `unclosed`.
    """

    penalty: float
    first: Priced
    later: Priced
    opener: str | None = None
    closer: str | None = None
    unclosed: float = 0.0


def add_speller(
    lg: Fst, tokens: Sequence[str], words: Sequence[str], speller: Speller
) -> tuple[Fst, tuple[str, ...]]:
    """The unigram state, which has no back-off of its own, backs off to a loop of pieces."""
    before, inside, opened = range(lg.num_states, lg.num_states + 3)
    backoff = len(tokens)
    arcs = [
        Arc(UNIGRAM_STATE, before, backoff, 0, speller.penalty),
        Arc(inside, UNIGRAM_STATE, backoff, 0, speller.unclosed),
    ]
    steps = [(before, _FIRST, speller.first), (inside, _NEXT, speller.later)]
    if speller.opener:
        arcs.append(Arc(before, opened, tokens.index(speller.opener, 1), 0, 0.0))
        steps.append((opened, _FIRST, speller.later))
    if speller.closer:
        arcs.append(Arc(inside, UNIGRAM_STATE, tokens.index(speller.closer, 1), 0, 0.0))
    word_labels = {word: label for label, word in enumerate(words)}
    for source, mark, pieces in steps:
        for label, token in enumerate(tokens):
            if label and token in pieces:
                text, cost = pieces[token]
                word = word_labels.setdefault(f"{mark}{text}>", len(word_labels))
                arcs.append(Arc(source, inside, label, word, cost))
    return add_arcs(lg, arcs), tuple(word_labels)


def starts_word(output: str) -> bool:
    return output != EPSILON and not output.startswith(_NEXT)


def join_pieces(outputs: Iterable[str]) -> list[str]:
    """A path's outputs as words, with each spelled word put together."""
    words: list[str] = []
    for output in outputs:
        if output.startswith(_NEXT) and words:
            words[-1] += output[len(_NEXT) : -1]
        elif output.startswith(_FIRST):
            words.append(output[len(_FIRST) : -1])
        else:
            words.append(output)
    return words
