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
from lmforge.core.jit import inner_loop, prefetch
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
    all_tokens = np.arange(1, num_tokens, dtype=np.int32)
    token_buffer = np.empty_like(all_tokens)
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

        # The best node may earn a bonus on its way to a token, and another on the token's arc.
        min_cost = best_cost - 2 * max_bonus
        tokens = _keep_tokens(all_tokens, entry_costs, next_cutoff - min_cost, token_buffer)
        min_entry_cost = np.inf
        for token in tokens:
            min_entry_cost = min(min_entry_cost, entry_costs[token] - max_bonus)
        if best_cost + min_entry_cost >= next_cutoff:
            min_entry_cost = np.inf  # no token can begin here
        else:
            epsilon_cutoff = min(cutoff, next_cutoff - min_entry_cost)
            _prefetch_arcs(lattice, fst, first, epsilon_cutoff)
            _follow_epsilons(
                lattice, fst, words_started, num_tokens, adapted, epsilon_cutoff, max_bonus
            )
            _prefetch_arcs(lattice, fst, first_by_epsilon, epsilon_cutoff)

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
                tightened = _follow_token_arcs(
                    lattice,
                    fst,
                    words_started,
                    index,
                    entry_costs,
                    tokens,
                    adapted,
                    next_cutoff,
                    max_bonus,
                )
                if tightened < next_cutoff:
                    next_cutoff = tightened
                    tokens = _keep_tokens(tokens, entry_costs, next_cutoff - min_cost, token_buffer)
        if counters[TABLE_FULL] or counters[LATTICE_FULL]:
            return False

    _follow_epsilons(lattice, fst, words_started, num_tokens, options, np.inf, max_bonus)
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


@kernel
def _keep_tokens(tokens: Int32s, entry_costs: Float32s, max_cost: float, buffer: Int32s) -> Int32s:
    """Return the tokens that cost less than `max_cost`, in the buffer, which may hold `tokens`."""
    count = 0
    for token in tokens:
        buffer[np.uint32(count)] = token
        count += int(entry_costs[np.uint32(token)] < max_cost)  # a branch would be mispredicted
    return buffer[:count]


@inner_loop
def _prefetch_arcs(lattice: Lattice, fst: Fst, first: int, cutoff: float) -> None:
    """Start to load the arcs of the nodes from `first` on. A large graph is seldom in the cache."""
    for index in range(first, lattice.counters[NUM_NODES]):
        if lattice.nodes[index].cost <= cutoff:
            arc = fst.offsets[lattice.nodes[index].state + 1] - 1
            prefetch(fst.ilabels, arc)
            prefetch(fst.costs, arc)
            prefetch(fst.olabels, arc)
            prefetch(fst.nextstates, arc)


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
    max_bonus: float,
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
        max_arc_cost = (cutoff - node.cost + max_bonus) / options.lm_scale + _ROUNDING_MARGIN
        # Such arcs have the highest labels, so they come last.
        for arc in range(fst.offsets[node.state + 1] - 1, fst.offsets[node.state] - 1, -1):
            if fst.ilabels[np.uint64(arc)] < num_tokens:
                break
            if fst.costs[np.uint64(arc)] > max_arc_cost:  # as most of a syllable's homophones are
                continue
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
    tokens: Int32s,
    options: SearchOptions,
    next_cutoff: float,
    max_bonus: float,
) -> float:
    """Extend a node along the arcs that begin a token, and return the tightened cutoff.

    `tokens` are those that any node of the frame can afford. They and the arcs both ascend, so a
    state with many arcs gallops from one such token to the next, and never reads the rest.
    """
    node = lattice.nodes[index]
    arc = fst.offsets[node.state]
    end = fst.offsets[node.state + 1]
    place = 0  # in `tokens`
    while arc < end and fst.ilabels[np.uint64(arc)] < len(entry_costs):
        token = fst.ilabels[np.uint64(arc)]
        max_cost = next_cutoff - node.cost + max_bonus
        if entry_costs[np.uint32(token)] < max_cost:
            cost = entry_costs[token] + _arc_cost(fst, words_started, arc, options)
            # The same token twice needs a blank between.
            if node.cost + cost < next_cutoff and token != node.token:
                add_link(
                    lattice, index, arc, fst.nextstates[arc], token, cost, options.lattice_beam
                )
                next_cutoff = min(next_cutoff, node.cost + cost + options.beam)
        elif end - arc > len(tokens) - place:
            wanted = token
            while wanted <= token or entry_costs[np.uint32(wanted)] >= max_cost:
                if place == len(tokens):
                    return next_cutoff
                wanted = tokens[np.uint32(place)]
                place += 1
            place -= 1
            stride = 1
            while arc + stride < end and fst.ilabels[np.uint64(arc + stride)] < wanted:
                stride *= 2
            while stride > 1:
                stride >>= 1
                if arc + stride < end and fst.ilabels[np.uint64(arc + stride)] < wanted:
                    arc += stride
        arc += 1
    return next_cutoff
