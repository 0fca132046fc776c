"""Viterbi beam search over LG, with the CTC topology applied on the fly.

A path costs its frames, plus `lm_scale` times its arcs, less `insertion_bonus` for each word.
Arcs that read no frame are followed only when a token could begin, so blank frames cost little.
"""

from itertools import pairwise
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Float32s, Int32s, kernel
from lmforge.core.errors import InputError
from lmforge.core.jit import inner_loop
from lmforge.decode.emissions import BLANK, Emissions
from lmforge.decode.lattice import (
    FRAME_START,
    LATTICE_FULL,
    NONE,
    NOT_QUEUED,
    NUM_NODES,
    TABLE_FULL,
    Lattice,
    add_link,
    allocate_lattice,
    find_best_paths,
)
from lmforge.graph.fst import Fst
from lmforge.graph.lg import SearchGraph

BEAM = 12.0
LATTICE_BEAM = 8.0
MIN_ACTIVE = 20
MAX_ACTIVE = 3000
MAX_NODES = 1 << 24  # about 1 GB

_NUM_BANDS = 4  # the beam is cut into bands, each with a list of the tokens that it can afford
_ROUNDING_MARGIN = 1e-2  # links keep their costs in single precision, and nodes in double
_GROWTH = 4  # of a lattice or a hash table that has run out of room


class SearchOptions(NamedTuple):
    """The options of one search. Costs and beams are in nats.

    Attributes:
        lm_scale: The weight of the graph's costs.
        insertion_bonus: Taken off a path's cost for each word.
        beam: How much worse than a frame's best node another may be, and still be extended.
        max_active: The beam narrows while a frame has more nodes than this.
        lattice_beam: How much worse than the best path an n-best path may be.
    """

    lm_scale: float = 1.0
    insertion_bonus: float = 0.0
    beam: float = BEAM
    max_active: int = MAX_ACTIVE
    lattice_beam: float = LATTICE_BEAM


class LatticePath(NamedTuple):
    """One path through the lattice.

    Attributes:
        outputs: Each output label, with the cost of its arc.
        tokens: The tokens that it reads, without blanks or repeats.
        words: The words that its output labels stand for.
        cost: Its whole cost, with the scale and the bonus applied.
        acoustic: The cost of its frames.
        graph: The unscaled cost of its arcs and its final state.
    """

    outputs: list[tuple[int, float]]
    tokens: tuple[int, ...]
    words: list[str]
    cost: float
    acoustic: float
    graph: float


class BeamSearch:
    """A beam search over one graph. Threads may share it: each search has a lattice to itself."""

    def __init__(self, graph: SearchGraph) -> None:
        self._graph = graph
        self._max_words_per_arc = max(1, int(graph.words_started.max()))
        self._idle_lattices: SimpleQueue[Lattice] = SimpleQueue()  # reused, as they grow to fit

    def search(
        self, emissions: Emissions, options: SearchOptions, nbest: int = 1
    ) -> list[LatticePath]:
        """Find the best paths that have distinct output labels.

        Args:
            emissions: The acoustic costs.
            options: The scale, the bonus and the beams.
            nbest: The most paths to return.

        Returns:
            The paths, best first. There are none if no path reads the frames.

        Raises:
            InputError: The posteriors are so flat that even a beam of 1 fills the lattice.
        """
        fst = self._graph.fst
        # Always floats, so that the kernels are compiled once.
        scale = float(options.lm_scale)
        bonus = float(options.insertion_bonus)
        beam = float(options.beam)
        lattice_beam = float(options.lattice_beam) if nbest > 1 else 0.0
        try:
            lattice = self._idle_lattices.get_nowait()
        except Empty:
            lattice = allocate_lattice()
        # If no path ends between words, the right one may have been pruned: look wider. Failing
        # that, the audio stops within a word, and the words before it are still wanted.
        for width, allow_partial in ((beam, False), (2 * beam, False), (beam, True)):
            attempt = SearchOptions(scale, bonus, width, options.max_active, lattice_beam)
            lattice = self._fill_lattice(lattice, emissions, attempt)
            costs, offsets, arcs = find_best_paths(
                lattice, fst, scale, nbest, lattice_beam + _ROUNDING_MARGIN, allow_partial
            )
            if len(costs):
                break
        self._idle_lattices.put(lattice)

        num_tokens = len(self._graph.tokens)
        ilabels = fst.ilabels[arcs].tolist()
        olabels = fst.olabels[arcs].tolist()
        arc_costs = fst.costs[arcs].tolist()
        paths = []
        for cost, (start, end) in zip(costs.tolist(), pairwise(offsets.tolist()), strict=True):
            outputs = [(olabels[i], arc_costs[i]) for i in range(start, end) if olabels[i]]
            tokens = tuple([label for label in ilabels[start:end] if label < num_tokens])
            words = self._graph.words_of([label for label, _ in outputs])
            graph_cost = sum(arc_costs[start:end])
            if not allow_partial:
                last_state = fst.nextstates[arcs[end - 1]] if end > start else fst.start
                graph_cost += float(fst.finals[last_state])
            acoustic_cost = cost - scale * graph_cost + bonus * len(words)
            paths.append(LatticePath(outputs, tokens, words, cost, acoustic_cost, graph_cost))
        return paths

    def _fill_lattice(
        self, lattice: Lattice, emissions: Emissions, options: SearchOptions
    ) -> Lattice:
        """Search, and return the lattice or a larger one. Past MAX_NODES, halve the beam."""
        fst = self._graph.fst
        words_started = self._graph.words_started
        max_bonus = max(options.insertion_bonus, 0.0) * self._max_words_per_arc
        while not _search(lattice, fst, words_started, emissions, options, max_bonus):
            nodes, _, table, counters = lattice
            num_nodes = len(nodes) * _GROWTH if counters[LATTICE_FULL] else len(nodes)
            table_size = len(table) * _GROWTH if counters[TABLE_FULL] else len(table)
            if num_nodes <= MAX_NODES:
                lattice = allocate_lattice(num_nodes, table_size)
            elif options.beam > 1:
                options = options._replace(beam=options.beam / 2)
            else:
                raise InputError("the posteriors are too flat to search; check the acoustic model")
        return lattice


@kernel
def _search(
    lattice: Lattice,
    fst: Fst,
    words_started: Bytes,
    emissions: Emissions,
    options: SearchOptions,
    max_bonus: float,
) -> bool:
    """Fill the lattice frame by frame, and return whether it had room.

    `cutoff` prunes the frame that paths leave, and `next_cutoff` the one that they enter.
    `max_bonus` is the most that one arc can earn.
    """
    nodes, _, table, counters = lattice
    table[:] = NONE
    counters[:] = 0
    counters[NUM_NODES] = 1
    start = nodes[0]
    start.cost = 0.0
    start.state = fst.start
    start.token = BLANK
    start.first_link = NONE
    num_frames, num_tokens = emissions.entry_costs.shape
    next_affordable = np.empty((_NUM_BANDS, num_tokens), np.int32)
    no_arc: Any = np.int64(NONE)  # typed as arcs and labels are, so that `add_link` compiles once
    blank: Any = np.int32(BLANK)
    scale, bonus, _, max_active, lattice_beam = options

    for frame in range(num_frames):
        entry_costs = emissions.entry_costs[frame]
        self_loop_costs = emissions.self_loop_costs[frame]
        first = counters[FRAME_START]
        first_by_epsilon = counters[NUM_NODES]  # this frame's later nodes are reached by epsilons
        if first == first_by_epsilon:
            return True
        best, beam = _adapt_beam(lattice, options)
        adapted = SearchOptions(scale, bonus, beam, max_active, lattice_beam)
        best_cost = nodes[best].cost
        # The best node can always stay where it is, which bounds the next frame's best cost.
        stay_cost = entry_costs[BLANK]
        if nodes[best].token != BLANK:
            stay_cost = min(stay_cost, self_loop_costs[nodes[best].token])
        cutoff = best_cost + beam
        next_cutoff = best_cost + stay_cost + beam
        band_width = beam / _NUM_BANDS

        min_entry_cost = np.inf
        for token in range(1, num_tokens):
            if entry_costs[token] - max_bonus < min_entry_cost:
                min_entry_cost = entry_costs[token] - max_bonus
        if best_cost + min_entry_cost >= next_cutoff:
            min_entry_cost = np.inf  # no token can begin here
        else:
            _index_tokens(entry_costs, min_entry_cost + max_bonus, band_width, next_affordable)
            epsilon_cutoff = min(cutoff, next_cutoff - min_entry_cost)
            _follow_epsilons(lattice, fst, words_started, num_tokens, adapted, epsilon_cutoff)

        end = counters[NUM_NODES]
        counters[FRAME_START] = end
        for turn in range(first, end):
            # The best node swaps turns with the first, so that the cutoff is tight from the start.
            index = turn
            if turn == first:
                index = best
            elif turn == best:
                index = first
            cost = nodes[index].cost
            if cost > cutoff:
                continue
            if index < first_by_epsilon:  # the others can wait in the node that they came from
                state = nodes[index].state
                held = nodes[index].token
                blank_cost = np.float64(entry_costs[BLANK])
                repeat_cost = np.float64(self_loop_costs[held])
                if cost + blank_cost < next_cutoff:
                    add_link(lattice, index, no_arc, state, blank, blank_cost, lattice_beam)
                if held != BLANK and cost + repeat_cost < next_cutoff:
                    add_link(lattice, index, no_arc, state, held, repeat_cost, lattice_beam)
            if cost + min_entry_cost < next_cutoff:
                band = int(min((next_cutoff - cost - min_entry_cost) / band_width, _NUM_BANDS - 1))
                affordable = next_affordable[band]
                next_cutoff = _follow_token_arcs(
                    lattice,
                    fst,
                    words_started,
                    index,
                    entry_costs,
                    affordable,
                    adapted,
                    next_cutoff,
                )
        if counters[TABLE_FULL] or counters[LATTICE_FULL]:
            return False

    _follow_epsilons(lattice, fst, words_started, num_tokens, options, np.inf)
    return not (counters[TABLE_FULL] or counters[LATTICE_FULL])


@inner_loop
def _adapt_beam(lattice: Lattice, options: SearchOptions) -> tuple[int, float]:
    """Return the newest frame's best node, and a beam that keeps neither too few nor too many."""
    nodes, _, _, counters = lattice
    best = counters[FRAME_START]
    for index in range(counters[FRAME_START], counters[NUM_NODES]):
        if nodes[index].cost < nodes[best].cost:
            best = index
    beam = options.beam
    step = options.beam / 16
    num_active = _count_active(lattice, nodes[best].cost + beam)
    while num_active < MIN_ACTIVE and beam < 1.5 * options.beam:
        beam += step
        num_active = _count_active(lattice, nodes[best].cost + beam)
    while num_active > options.max_active and beam > 2 * step:
        beam -= step
        num_active = _count_active(lattice, nodes[best].cost + beam)
    return best, beam


@inner_loop
def _count_active(lattice: Lattice, cutoff: float) -> int:
    """Return the number of nodes in the newest frame that cost no more than the cutoff."""
    count = 0
    for index in range(lattice.counters[FRAME_START], lattice.counters[NUM_NODES]):
        count += int(lattice.nodes[index].cost <= cutoff)  # a branch here is often mispredicted
    return count


@inner_loop
def _index_tokens(
    entry_costs: Float32s, min_cost: float, band_width: float, next_affordable: Int32s
) -> None:
    """Set next_affordable[b, t] to the first token from t on within b + 1 bands of the cheapest.

    The last row has every possible token. Most nodes are near the edge of the beam, and can
    afford only the first row's few.
    """
    for band in range(_NUM_BANDS):
        limit = min_cost + (band + 1) * band_width if band < _NUM_BANDS - 1 else np.inf
        following = len(entry_costs)
        for token in range(len(entry_costs) - 1, BLANK, -1):
            if entry_costs[token] < limit:
                following = token
            next_affordable[band, token] = following


@inner_loop
def _arc_cost(fst: Fst, words_started: Bytes, arc: int, options: SearchOptions) -> float:
    """Return an arc's scaled cost, less the bonus for the words that it starts."""
    bonus = options.insertion_bonus * words_started[fst.olabels[arc]]
    return float(options.lm_scale * fst.costs[arc] - bonus)


@inner_loop
def _follow_epsilons(
    lattice: Lattice,
    fst: Fst,
    words_started: Bytes,
    num_tokens: int,
    options: SearchOptions,
    cutoff: float,
) -> None:
    """Extend the newest frame along the arcs that read no frame: back-off and disambiguation.

    Nodes are visited in order. One whose cost falls after its visit is queued for another.
    """
    nodes, _, _, counters = lattice
    unvisited = counters[FRAME_START]
    queue = NONE
    while queue != NONE or unvisited < counters[NUM_NODES]:
        if queue == NONE:
            index = unvisited
            unvisited += 1
        else:
            index = queue
            queue = nodes[queue].next_queued
        node = nodes[index]
        node.next_queued = NOT_QUEUED
        if node.cost > cutoff:
            continue
        # Such arcs have the highest labels, so they come last.
        for arc in range(fst.offsets[node.state + 1] - 1, fst.offsets[node.state] - 1, -1):
            if fst.ilabels[arc] < num_tokens:
                break
            cost = _arc_cost(fst, words_started, arc, options)
            if node.cost + cost <= cutoff:
                improved = add_link(
                    lattice,
                    index,
                    arc,
                    fst.nextstates[arc],
                    node.token,
                    cost,
                    options.lattice_beam,
                )
                if NONE < improved < unvisited and nodes[improved].next_queued == NOT_QUEUED:
                    nodes[improved].next_queued = queue
                    queue = improved


@inner_loop
def _follow_token_arcs(
    lattice: Lattice,
    fst: Fst,
    words_started: Bytes,
    index: int,
    entry_costs: Float32s,
    next_affordable: Int32s,
    options: SearchOptions,
    next_cutoff: float,
) -> float:
    """Extend a node along the arcs that begin a token, and return the tightened cutoff.

    next_affordable[t] is the first token from t on that the node can afford. Arcs ascend by token,
    so a galloping search skips the rest: most of the unigram state's arcs are never read.
    """
    node = lattice.nodes[index]
    arc = fst.offsets[node.state]
    end = fst.offsets[node.state + 1]
    while arc < end and fst.ilabels[arc] < len(entry_costs):
        token = fst.ilabels[arc]
        wanted = next_affordable[token]
        if wanted != token:
            stride = 1
            while arc + stride < end and fst.ilabels[arc + stride] < wanted:
                stride *= 2
            while stride > 1:
                stride >>= 1
                if arc + stride < end and fst.ilabels[arc + stride] < wanted:
                    arc += stride
        elif token != node.token:  # the same token twice needs a blank between
            cost = entry_costs[token] + _arc_cost(fst, words_started, arc, options)
            if node.cost + cost < next_cutoff:
                add_link(
                    lattice, index, arc, fst.nextstates[arc], token, cost, options.lattice_beam
                )
                next_cutoff = min(next_cutoff, node.cost + cost + options.beam)
        arc += 1
    return next_cutoff
