"""Viterbi beam search over LG, with the CTC topology applied on the fly.

A path costs its frames, plus `lm_scale` times its arcs, less `insertion_bonus` for each word.
Arcs that read no frame are followed only when a token could begin, so blank frames cost little.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s, kernel
from lmforge.decode.frames import BLANK, Frames
from lmforge.decode.lattice import (
    FRAME,
    LATTICE_FULL,
    NODES,
    NONE,
    TABLE_FULL,
    Lattice,
    best_paths,
    empty_lattice,
    reach,
)
from lmforge.graph.compile import SearchGraph
from lmforge.graph.fst import Fst

BEAM = 16.0
MAX_ACTIVE = 3000
LATTICE_BEAM = 12.0  # how much worse than the best an n-best path may be

_BINS = 64
_ROUNDING = 1e-2


class Settings(NamedTuple):
    lm_scale: float = 1.0
    insertion_bonus: float = 0.0
    beam: float = BEAM
    max_active: int = MAX_ACTIVE
    lattice_beam: float = LATTICE_BEAM


class Path(NamedTuple):
    """`cost` is the whole; `acoustic` and `graph` are its unscaled parts."""

    outputs: list[tuple[int, float]]  # each output label, with the cost of its arc
    tokens: tuple[int, ...]
    words: list[str]
    cost: float
    acoustic: float
    graph: float


class Searcher:
    """Searches one graph. It reuses its lattice, so each thread needs a searcher of its own."""

    def __init__(self, graph: SearchGraph) -> None:
        self._graph = graph
        self._lattice = empty_lattice()

    def search(self, frames: Frames, settings: Settings, count: int = 1) -> list[Path]:
        """The best paths with distinct words, or none if no path reads the frames."""
        scale, bonus, beam = map(float, settings[:3])
        slack = float(settings.lattice_beam) if count > 1 else 0.0
        # If no path is left that ends between words, the right one was pruned: look wider.
        for width in (beam, 3 * beam):
            self._fill(frames, Settings(scale, bonus, width, settings.max_active, slack))
            costs, starts, arcs = best_paths(
                self._lattice, self._graph.fst, scale, count, slack + _ROUNDING
            )
            if len(costs):
                break

        fst, tokens, paths = self._graph.fst, len(self._graph.tokens), []
        inputs, labels, weights = (a[arcs].tolist() for a in (fst.ilabels, fst.olabels, fst.costs))
        for cost, (start, end) in zip(costs.tolist(), pairwise(starts.tolist()), strict=True):
            outputs = [(labels[i], weights[i]) for i in range(start, end) if labels[i]]
            heard = tuple([label for label in inputs[start:end] if label < tokens])
            words = self._graph.words_of([label for label, _ in outputs])
            state = fst.targets[arcs[end - 1]] if end > start else fst.start
            graph = sum(weights[start:end]) + float(fst.finals[state])
            acoustic = cost - scale * graph + bonus * len(words)
            paths.append(Path(outputs, heard, words, cost, acoustic, graph))
        return paths

    def _fill(self, frames: Frames, settings: Settings) -> None:
        graph = self._graph
        while not _search(self._lattice, graph.fst, graph.starts_word, frames, settings):
            nodes, _, table, sizes = self._lattice
            self._lattice = empty_lattice(
                len(nodes) << sizes[LATTICE_FULL], len(table) << sizes[TABLE_FULL]
            )


@kernel
def _search(
    lattice: Lattice, fst: Fst, starts_word: Bools, frames: Frames, settings: Settings
) -> bool:
    """Fill the lattice, and say whether it had room.

    `cutoff` prunes the frame that paths leave, and `horizon` the one that they enter.
    """
    nodes, _, table, sizes = lattice
    table[:] = NONE
    sizes[:] = 0
    sizes[NODES] = 1
    start = nodes[0]
    start.cost, start.state, start.last, start.link = 0.0, fst.start, BLANK, NONE
    count, tokens = frames.onsets.shape
    plausible = np.empty(tokens, np.int32)
    no_arc: Any = np.int64(NONE)  # typed as arcs and labels are, so that `reach` compiles once
    blank: Any = np.int32(BLANK)
    gain = max(settings.insertion_bonus, 0.0)  # the most that an arc can earn

    for frame in range(count):
        onsets, holds = frames.onsets[frame], frames.holds[frame]
        first, arrived = sizes[FRAME], sizes[NODES]
        if first == arrived:
            return True
        best, cutoff = _prune(lattice, settings)
        lowest, last = nodes[best].cost, nodes[best].last
        standing = min(onsets[BLANK], holds[last]) if last != BLANK else onsets[BLANK]
        horizon = lowest + standing + settings.beam

        following, cheapest = tokens, np.inf
        for token in range(tokens - 1, BLANK, -1):
            if lowest + onsets[token] - gain < horizon:
                following, cheapest = token, min(cheapest, onsets[token] - gain)
            plausible[token] = following
        if following < tokens:
            _follow_epsilons(
                lattice, fst, starts_word, tokens, settings, min(cutoff, horizon - cheapest)
            )

        end = sizes[FRAME] = sizes[NODES]
        for turn in range(first, end):
            # The best node goes first, so that the horizon is tight from the start.
            index = best if turn == first else first if turn == best else turn
            cost, state, last = nodes[index].cost, nodes[index].state, nodes[index].last
            if cost > cutoff:
                continue
            if index < arrived:  # one reached by epsilons can wait where it came from
                to_blank, to_hold = np.float64(onsets[BLANK]), np.float64(holds[last])
                if cost + to_blank < horizon:
                    reach(lattice, index, no_arc, state, blank, to_blank, settings.lattice_beam)
                if last != BLANK and cost + to_hold < horizon:
                    reach(lattice, index, no_arc, state, last, to_hold, settings.lattice_beam)
            if cost + cheapest < horizon:
                horizon = _begin_tokens(
                    lattice, fst, starts_word, index, onsets, plausible, settings, horizon
                )
        if sizes[TABLE_FULL] or sizes[LATTICE_FULL]:
            return False

    _follow_epsilons(lattice, fst, starts_word, tokens, settings, np.inf)
    return not (sizes[TABLE_FULL] or sizes[LATTICE_FULL])


@kernel
def _prune(lattice: Lattice, settings: Settings) -> tuple[int, float]:
    """The newest frame's best node, and the cost past which its nodes are left behind."""
    nodes, _, _, sizes = lattice
    best = sizes[FRAME]
    for index in range(sizes[FRAME], sizes[NODES]):
        if nodes[index].cost < nodes[best].cost:
            best = index
    lowest, width = nodes[best].cost, settings.beam / _BINS
    if sizes[NODES] - sizes[FRAME] > settings.max_active:
        histogram = np.zeros(_BINS + 1, np.int64)
        for index in range(sizes[FRAME], sizes[NODES]):
            histogram[int(min((nodes[index].cost - lowest) / width, _BINS))] += 1
        active = 0
        for place in range(_BINS):
            active += histogram[place]
            if active >= settings.max_active:
                return best, lowest + (place + 1) * width
    return best, lowest + settings.beam


@kernel
def _arc_cost(fst: Fst, starts_word: Bools, arc: int, settings: Settings) -> float:
    bonus = settings.insertion_bonus if starts_word[fst.olabels[arc]] else 0.0
    return float(settings.lm_scale * fst.costs[arc] - bonus)


@kernel
def _follow_epsilons(
    lattice: Lattice, fst: Fst, starts_word: Bools, tokens: int, settings: Settings, cutoff: float
) -> None:
    """Extend the newest frame along back-off and homophone arcs, which end a state's arcs."""
    nodes, _, _, sizes = lattice
    queue = list(range(sizes[FRAME], sizes[NODES]))
    for index in queue:
        nodes[index].queued = 1
    head = 0
    while head < len(queue):
        index = queue[head]
        head += 1
        node = nodes[index]
        node.queued = 0
        if node.cost > cutoff:
            continue
        for arc in range(fst.offsets[node.state + 1] - 1, fst.offsets[node.state] - 1, -1):
            if fst.ilabels[arc] < tokens:
                break
            step = _arc_cost(fst, starts_word, arc, settings)
            if node.cost + step <= cutoff:
                target, slack = fst.targets[arc], settings.lattice_beam
                improved = reach(lattice, index, arc, target, node.last, step, slack)
                if improved != NONE and not nodes[improved].queued:
                    nodes[improved].queued = 1
                    queue.append(improved)


@kernel
def _begin_tokens(
    lattice: Lattice,
    fst: Fst,
    starts_word: Bools,
    index: int,
    onsets: Float32s,
    plausible: Int32s,
    settings: Settings,
    horizon: float,
) -> float:
    """Take the node's arcs whose tokens begin within the horizon, and return it tightened.

    plausible[t] is the first token from t on that could. Arcs ascend by token, so the search
    gallops past the rest: most of the unigram state's thousands of arcs are never read.
    """
    node = lattice.nodes[index]
    arc, end = fst.offsets[node.state], fst.offsets[node.state + 1]
    while arc < end and fst.ilabels[arc] < len(onsets):
        token = fst.ilabels[arc]
        if plausible[token] != token:
            stride = 1
            while arc + stride < end and fst.ilabels[arc + stride] < plausible[token]:
                stride *= 2
            while stride > 1:
                stride >>= 1
                if arc + stride < end and fst.ilabels[arc + stride] < plausible[token]:
                    arc += stride
        elif token != node.last:  # the same token twice needs a blank between
            step = onsets[token] + _arc_cost(fst, starts_word, arc, settings)
            if node.cost + step < horizon:
                reach(lattice, index, arc, fst.targets[arc], token, step, settings.lattice_beam)
                horizon = min(horizon, node.cost + step + settings.beam)
        arc += 1
    return horizon
