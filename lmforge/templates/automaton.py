"""Compile a template grammar into a stochastic automaton over a model's tokens.

Input: a grammar in spoken form, and the order N of the n-grams that are wanted.
Output: an Automaton whose paths have the same expected n-gram counts as the grammar's sentences.

Pynini compiles the patterns into one acceptor in the log semiring, in which each use of a slot is a
single arc, and each slot's values into a prefix tree. Weights are pushed, so every state's arcs and
final weight sum to one. Labels are numbers, so no text of the user's is ever parsed as an FST.

Replacing every slot's arc by a copy of its tree would be exact, but large. An n-gram can hold the
tokens on both sides of a value only if the value has at most N - 2 tokens. So only those short
values are copied for each use. All uses share one tree of the long values, and a path leaves it for
each use in proportion to how often that use enters it. That adds sentences which the grammar lacks,
but changes no count of an n-gram of up to N tokens.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import pynini
from numpy.typing import NDArray

from lmforge.core.arrays import Bools, Float64s, Int32s, Int64s
from lmforge.core.vocabulary import BOS, EOS
from lmforge.templates.grammar import TemplateGrammar
from lmforge.templates.patterns import Concatenation, Pattern, Slot, Wordings

EPSILON = -1  # the token of an arc that emits nothing. An FST's label is the token plus one

_ARC_TYPE = "log64"
_DELTA = 1e-15  # OpenFst's default would skip the small terms of a sum over thousands of values

Tokens = tuple[int, ...]


class Arcs(NamedTuple):
    """Arcs as columns. Each emits its token, or EPSILON, and is taken with its probability."""

    sources: Int32s
    nextstates: Int32s
    tokens: Int32s
    probabilities: Float64s

    def select(self, rows: Bools | Int64s) -> "Arcs":
        """Return some of the arcs, given a mask or their indices."""
        return Arcs(
            self.sources[rows], self.nextstates[rows], self.tokens[rows], self.probabilities[rows]
        )


@dataclass(frozen=True)
class Automaton:
    """A Markov chain that emits sentences, from <s> to </s>. It has no cycle of empty arcs.

    Attributes:
        arcs: In any order.
        visits: How often a sentence passes through each state, on average.
    """

    arcs: Arcs
    visits: Float64s


@dataclass(frozen=True)
class _Acceptor:
    """A pushed Pynini acceptor as arrays. `exits` has the probability of stopping in each state."""

    start: int
    arcs: Arcs
    visits: Float64s
    exits: Float64s


def compile_grammar(
    grammar: TemplateGrammar, encode: Callable[[str], Tokens], words: int, order: int
) -> Automaton:
    """Return the automaton from which to count a grammar's n-grams.

    Args:
        grammar: The grammar.
        encode: Gives the word ids of a text in spoken form.
        words: The size of the vocabulary.
        order: The length of the longest n-grams that will be counted.
    """
    encode = cache(encode)
    slot_tokens = {name: words + number for number, name in enumerate(grammar.slots)}
    patterns = _compile_pattern(grammar.patterns, encode, slot_tokens)
    sentences = _compile_strings({(BOS,): 1}) + patterns + _compile_strings({(EOS,): 1})
    root = _to_acceptor(sentences.rmepsilon(delta=_DELTA))

    builder = _Builder(
        [root.arcs.select(root.arcs.tokens < words)], [root.visits], len(root.visits)
    )
    for name, token in slot_tokens.items():
        uses = root.arcs.select(root.arcs.tokens == token)
        values = _encode_wordings(grammar.slots[name], encode)
        short = {tokens: p for tokens, p in values.items() if len(tokens) <= order - 2}
        long = {tokens: p for tokens, p in values.items() if tokens not in short}
        if long:
            builder.add_copy(_to_acceptor(_compile_strings(long)), uses, sum(long.values()))
        if short:
            tree = _to_acceptor(_compile_strings(short))
            for group in _group_by_nextstate(uses):
                builder.add_copy(tree, group, sum(short.values()))
    arcs = Arcs(*map(np.concatenate, zip(*builder.arcs, strict=True)))
    return Automaton(arcs, np.concatenate(builder.visits))


@dataclass
class _Builder:
    """The parts of an automaton so far. The first is the patterns' acceptor, without its slots."""

    arcs: list[Arcs]
    visits: list[Float64s]
    states: int

    def add_copy(self, tree: _Acceptor, uses: Arcs, share: float) -> None:
        """Add one copy of a tree, through which `share` of the paths of these slot arcs go."""
        offset = self.states
        entering = uses.probabilities * share
        flows = self.visits[0][uses.sources] * entering
        starts = np.full(len(flows), offset + tree.start)
        self._add_epsilons(uses.sources, starts, entering)
        sources = tree.arcs.sources + offset
        self.arcs.append(
            tree.arcs._replace(sources=sources, nextstates=tree.arcs.nextstates + offset)
        )

        # One more state gathers the tree's exits, and spreads them over the uses.
        end = offset + len(tree.visits)
        finals = np.flatnonzero(tree.exits)
        self._add_epsilons(finals + offset, np.full(len(finals), end), tree.exits[finals])
        self._add_epsilons(np.full(len(flows), end), uses.nextstates, flows / flows.sum())
        self.visits.append(np.append(tree.visits, 1) * flows.sum())
        self.states = end + 1

    def _add_epsilons(
        self, sources: NDArray[np.integer], nextstates: NDArray[np.integer], probabilities: Float64s
    ) -> None:
        tokens = np.full(len(sources), EPSILON, np.int32)
        arcs = Arcs(sources.astype(np.int32), nextstates.astype(np.int32), tokens, probabilities)
        self.arcs.append(arcs)


def _group_by_nextstate(uses: Arcs) -> list[Arcs]:
    """Return a slot's arcs in groups that lead to one state, and so are one use of the slot."""
    by_nextstate = np.argsort(uses.nextstates, kind="stable")
    cuts = np.flatnonzero(np.diff(uses.nextstates[by_nextstate])) + 1
    return [uses.select(rows) for rows in np.split(by_nextstate, cuts)]


def _encode_wordings(wordings: Wordings, encode: Callable[[str], Tokens]) -> dict[Tokens, float]:
    probabilities: defaultdict[Tokens, float] = defaultdict(float)
    for text, probability in wordings.probabilities.items():
        probabilities[encode(text)] += probability
    return probabilities


def _compile_strings(probabilities: Mapping[Tokens, float]) -> pynini.Fst:
    """Return the prefix tree of some strings of tokens, weighted by their probabilities."""
    rows = []
    for tokens, probability in probabilities.items():
        labels = "".join(f"[{token + 1}]" for token in tokens)
        rows.append((labels, labels, repr(-math.log(probability))))
    return pynini.string_map(rows, arc_type=_ARC_TYPE)


def _compile_pattern(
    pattern: Pattern, encode: Callable[[str], Tokens], slot_tokens: Mapping[str, int]
) -> pynini.Fst:
    """Return a pattern's acceptor, in which a slot is one token that lies past the vocabulary."""
    if isinstance(pattern, Wordings):
        return _compile_strings(_encode_wordings(pattern, encode))
    if isinstance(pattern, Slot):
        return _compile_strings({(slot_tokens[pattern.name],): 1})
    if isinstance(pattern, Concatenation):
        parts = (_compile_pattern(part, encode, slot_tokens) for part in pattern.parts)
        return reduce(pynini.concat, parts)
    options = (
        _compile_strings({(): probability}) + _compile_pattern(option, encode, slot_tokens)
        for option, probability in zip(pattern.options, pattern.probabilities, strict=True)
    )
    return pynini.union(*options)


def _to_acceptor(fst: pynini.Fst) -> _Acceptor:
    """Push an acyclic acceptor's weights, so that its paths sum to one, and return it as arrays."""
    fst.push(delta=_DELTA, remove_total_weight=True)
    rows = [
        (state, arc.nextstate, arc.ilabel - 1, float(arc.weight))
        for state in fst.states()
        for arc in fst.arcs(state)
    ]
    *integers, costs = np.array(rows).reshape(-1, len(Arcs._fields)).T
    sources, nextstates, tokens = (column.astype(np.int32) for column in integers)
    return _Acceptor(
        fst.start(),
        Arcs(sources, nextstates, tokens, np.exp(-costs)),
        _to_probabilities(pynini.shortestdistance(fst, delta=_DELTA)),
        _to_probabilities([fst.final(state) for state in fst.states()]),
    )


def _to_probabilities(weights: Sequence[pynini.Weight]) -> Float64s:
    costs = np.array([float(weight) for weight in weights])
    return np.asarray(np.exp(-costs))
