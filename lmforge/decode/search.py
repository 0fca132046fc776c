"""Viterbi beam search over LG, with the CTC topology applied on the fly.

A path costs its frames, plus `lm_scale` times its arcs, less `insertion_bonus` for each word.
Arcs that read no frame are followed only when a token could begin, so blank frames cost little.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s, kernel
from lmforge.core.errors import UserError
from lmforge.decode.frames import BLANK, Frames
from lmforge.decode.lattice import (
    FRAME,
    IDLE,
    LATTICE_FULL,
    NODES,
    NONE,
    TABLE_FULL,
    Lattice,
    best_paths,
    empty_lattice,
    inner_loop,
    reach,
)
from lmforge.graph.compile import SearchGraph
from lmforge.graph.fst import Fst

BEAM = 12.0
MIN_ACTIVE, MAX_ACTIVE = 20, 3000
MAX_NODES = 1 << 24  # about 1 GB
LATTICE_BEAM = 8.0  # how much worse than the best an n-best path may be

_BANDS = 4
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
        fst, tokens, paths = self._graph.fst, len(self._graph.tokens), []
        # If no path ends between words, the right one may have been pruned: look wider. Failing
        # that, the audio stops within a word, and the words before it are still wanted.
        for width, unfinished in ((beam, False), (2 * beam, False), (beam, True)):
            self._fill(frames, Settings(scale, bonus, width, settings.max_active, slack))
            costs, starts, arcs = best_paths(
                self._lattice, fst, scale, count, slack + _ROUNDING, unfinished
            )
            if len(costs):
                break

        inputs, labels, weights = (a[arcs].tolist() for a in (fst.ilabels, fst.olabels, fst.costs))
        for cost, (start, end) in zip(costs.tolist(), pairwise(starts.tolist()), strict=True):
            outputs = [(labels[i], weights[i]) for i in range(start, end) if labels[i]]
            heard = tuple([label for label in inputs[start:end] if label < tokens])
            words = self._graph.words_of([label for label, _ in outputs])
            state = fst.targets[arcs[end - 1]] if end > start else fst.start
            graph = sum(weights[start:end]) + (0 if unfinished else float(fst.finals[state]))
            acoustic = cost - scale * graph + bonus * len(words)
            paths.append(Path(outputs, heard, words, cost, acoustic, graph))
        return paths

    def _fill(self, frames: Frames, settings: Settings) -> None:
        """Search until the lattice has room. Past MAX_NODES it is the beam that gives way."""
        graph = self._graph
        while not _search(self._lattice, graph.fst, graph.starts_word, frames, settings):
            nodes, _, table, sizes = self._lattice
            more = len(nodes) << 2 * sizes[LATTICE_FULL], len(table) << 2 * sizes[TABLE_FULL]
            if more[0] <= MAX_NODES:
                self._lattice = empty_lattice(*more)
            elif settings.beam > 1:
                settings = settings._replace(beam=settings.beam / 2)
            else:
                raise UserError("the posteriors are too flat to search; check the acoustic model")


@kernel
def _search(
    lattice: Lattice, fst: Fst, starts_word: Bools, frames: Frames, given: Settings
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
    plausible = np.empty((_BANDS, tokens), np.int32)
    no_arc: Any = np.int64(NONE)  # typed as arcs and labels are, so that `reach` compiles once
    blank: Any = np.int32(BLANK)
    scale, bonus, _, max_active, slack = given
    gain = max(bonus, 0.0)  # the most that an arc can earn

    for frame in range(count):
        onsets, holds = frames.onsets[frame], frames.holds[frame]
        first, arrived = sizes[FRAME], sizes[NODES]
        if first == arrived:
            return True
        best, width = _prune(lattice, given)
        settings = Settings(scale, bonus, width, max_active, slack)
        lowest, last = nodes[best].cost, nodes[best].last
        standing = min(onsets[BLANK], holds[last]) if last != BLANK else onsets[BLANK]
        cutoff, horizon, band = lowest + width, lowest + standing + width, width / _BANDS

        cheapest = np.inf
        for token in range(1, tokens):
            if onsets[token] - gain < cheapest:
                cheapest = onsets[token] - gain
        if lowest + cheapest >= horizon:
            cheapest = np.inf  # no token can begin here
        else:
            _list_tokens(onsets, cheapest + gain, band, plausible)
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
                    reach(lattice, index, no_arc, state, blank, to_blank, slack)
                if last != BLANK and cost + to_hold < horizon:
                    reach(lattice, index, no_arc, state, last, to_hold, slack)
            if cost + cheapest < horizon:
                within = plausible[int(min((horizon - cost - cheapest) / band, _BANDS - 1))]
                horizon = _begin_tokens(
                    lattice, fst, starts_word, index, onsets, within, settings, horizon
                )
        if sizes[TABLE_FULL] or sizes[LATTICE_FULL]:
            return False

    _follow_epsilons(lattice, fst, starts_word, tokens, given, np.inf)
    return not (sizes[TABLE_FULL] or sizes[LATTICE_FULL])


@inner_loop
def _prune(lattice: Lattice, settings: Settings) -> tuple[int, float]:
    """The newest frame's best node, and the beam that leaves neither too few nor too many."""
    nodes, _, _, sizes = lattice
    best = sizes[FRAME]
    for index in range(sizes[FRAME], sizes[NODES]):
        if nodes[index].cost < nodes[best].cost:
            best = index
    width, notch = settings.beam, settings.beam / 16
    active = _count_within(lattice, nodes[best].cost + width)
    while active < MIN_ACTIVE and width < 1.5 * settings.beam:
        width += notch
        active = _count_within(lattice, nodes[best].cost + width)
    while active > settings.max_active and width > 2 * notch:
        width -= notch
        active = _count_within(lattice, nodes[best].cost + width)
    return best, width


@inner_loop
def _count_within(lattice: Lattice, cutoff: float) -> int:
    count = 0
    for index in range(lattice.sizes[FRAME], lattice.sizes[NODES]):
        count += lattice.nodes[index].cost <= cutoff
    return count


@inner_loop
def _list_tokens(onsets: Float32s, cheapest: float, band: float, plausible: Int32s) -> None:
    """plausible[b, t] becomes the first token from t on within b + 1 bands of the cheapest.

    The last row has every possible token. Most nodes are near the edge of the beam, and can
    afford only the first row's few.
    """
    for row in range(_BANDS):
        limit = cheapest + (row + 1) * band if row < _BANDS - 1 else np.inf
        following = len(onsets)
        for token in range(len(onsets) - 1, BLANK, -1):
            if onsets[token] < limit:
                following = token
            plausible[row, token] = following


@inner_loop
def _arc_cost(fst: Fst, starts_word: Bools, arc: int, settings: Settings) -> float:
    bonus = settings.insertion_bonus if starts_word[fst.olabels[arc]] else 0.0
    return float(settings.lm_scale * fst.costs[arc] - bonus)


@inner_loop
def _follow_epsilons(
    lattice: Lattice, fst: Fst, starts_word: Bools, tokens: int, settings: Settings, cutoff: float
) -> None:
    """Extend the newest frame along back-off and homophone arcs, which end a state's arcs."""
    nodes, _, _, sizes = lattice
    sweep, redo = sizes[FRAME], NONE
    while redo != NONE or sweep < sizes[NODES]:
        if redo == NONE:
            index, sweep = sweep, sweep + 1
        else:
            index, redo = redo, nodes[redo].redo
        node = nodes[index]
        node.redo = IDLE
        if node.cost > cutoff:
            continue
        for arc in range(fst.offsets[node.state + 1] - 1, fst.offsets[node.state] - 1, -1):
            if fst.ilabels[arc] < tokens:
                break
            step = _arc_cost(fst, starts_word, arc, settings)
            if node.cost + step <= cutoff:
                target, slack = fst.targets[arc], settings.lattice_beam
                improved = reach(lattice, index, arc, target, node.last, step, slack)
                if NONE < improved < sweep and nodes[improved].redo == IDLE:
                    nodes[improved].redo, redo = redo, improved


@inner_loop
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
