"""A way through LG for English words that the model has not seen: piece by piece."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lmforge.graph.fst import EPSILON, Arc, Fst, add_arcs
from lmforge.graph.grammar import UNIGRAM_STATE

# A piece is output as <first:kp> or <next:op>.
_FIRST, _NEXT = "<first:", "<next:"


@dataclass(frozen=True)
class Speller:
    """The cost of starting a word, and the text and cost of the tokens that start or go on."""

    penalty: float
    first: Mapping[str, tuple[str, float]]
    later: Mapping[str, tuple[str, float]]


def add_speller(
    lg: Fst, tokens: Sequence[str], words: Sequence[str], speller: Speller
) -> tuple[Fst, tuple[str, ...]]:
    """The unigram state, which has no back-off of its own, backs off to a loop of pieces."""
    before, inside, backoff = lg.num_states, lg.num_states + 1, len(tokens)
    arcs = [
        Arc(UNIGRAM_STATE, before, backoff, 0, speller.penalty),
        Arc(inside, UNIGRAM_STATE, backoff, 0, 0.0),
    ]
    word_labels = {word: label for label, word in enumerate(words)}
    for source, mark, pieces in ((before, _FIRST, speller.first), (inside, _NEXT, speller.later)):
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
