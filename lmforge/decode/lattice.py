"""The lattice that the beam search fills, and the n-best search over it."""

import heapq
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Float64s, Int32s, Int64s, kernel
from lmforge.core.jit import inner_loop
from lmforge.graph.fst import Fst

NONE = -1  # no node, link or arc
NOT_QUEUED = -2

# A state of the graph and of the CTC topology, at one frame.
NODE = np.dtype(
    [
        ("cost", "f8"),  # of the best path from the start
        ("state", "i4"),  # in the graph
        ("token", "i4"),  # the token being held, or the blank
        ("first_link", "i4"),  # the head of the list of links into the node
        ("next_queued", "i4"),  # chains the nodes that must be extended again; or NOT_QUEUED
    ]
)

# A transition into a node.
LINK = np.dtype(
    [
        ("cost", "f4"),  # acoustic and graph costs together
        ("source", "i4"),  # the node that it leaves
        ("arc", "i4"),  # in the graph; NONE for a blank or a repeated token
        ("next", "i4"),  # the next link into the same node
    ]
)

# Indices of `Lattice.counters`. FRAME_START is the first node of the newest frame.
NUM_NODES, NUM_LINKS, FRAME_START, TABLE_FULL, LATTICE_FULL, _NUM_COUNTERS = range(6)

_HASH_MULTIPLIER = 0x5851F42D4C957F2D


class Lattice(NamedTuple):
    """The nodes and links of one search, in arrays that are allocated beforehand.

    Attributes:
        nodes: NODE records, in the order of their frames. Node 0 is the start.
        links: LINK records.
        table: An open-addressed hash table of the newest frame's nodes. An entry that points
            before that frame counts as empty, so it is never cleared between frames.
        counters: How much is in use, and whether the search ran out of room.
    """

    nodes: NDArray[Any]
    links: NDArray[Any]
    table: Int32s
    counters: Int64s


def allocate_lattice(num_nodes: int = 1 << 16, table_size: int = 1 << 13) -> Lattice:
    """Allocate a lattice for so many nodes. The size of its hash table must be a power of two."""
    return Lattice(
        np.empty(num_nodes, NODE),
        np.empty(2 * num_nodes, LINK),
        np.empty(table_size, np.int32),
        np.zeros(_NUM_COUNTERS, np.int64),
    )


@inner_loop
def add_link(
    lattice: Lattice,
    source: int,
    arc: int,
    state: int,
    token: int,
    link_cost: float,
    lattice_beam: float,
) -> int:
    """Link a node to the node (state, token) of the newest frame, which is made if it is new.

    A lattice that has no room sets its TABLE_FULL or LATTICE_FULL counter, and adds nothing.

    Args:
        lattice: The lattice to add to.
        source: The node that the link leaves.
        arc: The graph's arc that the link takes, or NONE.
        state: The graph's state after the link.
        token: The token being held after the link, or the blank.
        link_cost: The link's cost.
        lattice_beam: The link is left out if it is this much worse than the node's best.

    Returns:
        The node, if the link is the best into it so far; otherwise NONE.
    """
    nodes, links, table, counters = lattice
    mask = len(table) - 1
    slot = (((state << 20) + token) * _HASH_MULTIPLIER >> 36) & mask
    index = table[slot]
    while index >= counters[FRAME_START] and (
        nodes[index].state != state or nodes[index].token != token
    ):
        slot = (slot + 1) & mask
        index = table[slot]

    if counters[NUM_NODES] == len(nodes) or counters[NUM_LINKS] == len(links):
        counters[LATTICE_FULL] = 1
        return NONE
    if index < counters[FRAME_START]:
        if 2 * (counters[NUM_NODES] - counters[FRAME_START]) > mask:
            counters[TABLE_FULL] = 1
            return NONE
        index = counters[NUM_NODES]
        table[slot] = index
        counters[NUM_NODES] += 1
        node = nodes[index]
        node.cost = np.inf
        node.state = state
        node.token = token
        node.first_link = NONE
        node.next_queued = NOT_QUEUED

    node = nodes[index]
    cost = nodes[source].cost + link_cost
    if cost >= node.cost + lattice_beam:
        return NONE
    link = links[counters[NUM_LINKS]]
    link.cost = link_cost
    link.source = source
    link.arc = arc
    link.next = node.first_link
    node.first_link = counters[NUM_LINKS]
    counters[NUM_LINKS] += 1
    if cost >= node.cost:
        return NONE
    node.cost = cost
    return int(index)


# The first field of an entry in the n-best heap. An entry is a suffix of a path: (the cost of its
# best whole path, its first node, its own cost, a hash of its words, its first step).
_TOTAL_COST = 0


@kernel
def find_best_paths(
    lattice: Lattice, fst: Fst, lm_scale: float, nbest: int, beam: float, allow_partial: bool
) -> tuple[Float64s, Int64s, Int64s]:
    """Find the lattice's best paths that have distinct output labels.

    This is A* from the end backwards, for which the nodes' costs are an exact heuristic. Only the
    `nbest` best distinct suffixes at a node can be part of a result, which bounds the work however
    many homophones tie (Mohri and Riley's n-best strings).

    Args:
        lattice: A filled lattice.
        fst: The graph that was searched.
        lm_scale: The weight of the graph's final costs.
        nbest: The most paths to find.
        beam: How much worse than the best a path may be, in nats.
        allow_partial: Whether a path may end in any state, with no final cost.

    Returns:
        The arrays (costs, offsets, arcs), best path first. Path i costs costs[i], and takes the
        graph's arcs[offsets[i]:offsets[i + 1]].
    """
    nodes, links, _, counters = lattice
    heap = [(np.inf, 0, 0.0, 0, NONE)]  # a sentinel, which also gives Numba the type
    for index in range(counters[FRAME_START], counters[NUM_NODES]):
        final_cost = 0.0 if allow_partial else lm_scale * fst.finals[nodes[index].state]
        if final_cost < np.inf:
            heapq.heappush(heap, (nodes[index].cost + final_cost, index, final_cost, 0, NONE))
    cutoff = heap[0][_TOTAL_COST] + beam

    steps = [(NONE, NONE)]  # suffixes share their tails, as linked lists of (arc, next step)
    seen = {0}
    visits = np.zeros(counters[NUM_NODES], np.int32)  # the start's are the paths found
    costs = np.empty(nbest)
    offsets = np.zeros(nbest + 1, np.int64)
    arcs = [0][:0]  # empty, with a type that Numba can infer
    while heap[0][_TOTAL_COST] < np.inf and visits[0] < nbest:
        total_cost, index, suffix_cost, words_hash, step = heapq.heappop(heap)
        key = words_hash * _HASH_MULTIPLIER + index + 1
        if visits[index] == nbest or key in seen:
            continue
        seen.add(key)
        visits[index] += 1
        if index == 0:
            while step != NONE:
                arc, step = steps[step]
                arcs.append(arc)
            costs[visits[0] - 1] = total_cost
            offsets[visits[0]] = len(arcs)
            continue
        link_index = nodes[index].first_link
        while link_index != NONE:
            link = links[link_index]
            link_index = link.next
            new_total = nodes[link.source].cost + link.cost + suffix_cost
            if new_total > cutoff or visits[link.source] == nbest:
                continue
            new_hash = words_hash
            new_step = step
            # Adding 0 widens a link's 32-bit fields to the type that the lists have.
            if link.arc != NONE:
                new_step = len(steps)
                steps.append((link.arc + 0, step))
                if fst.olabels[link.arc]:
                    new_hash = (words_hash + fst.olabels[link.arc]) * _HASH_MULTIPLIER
            new_cost = suffix_cost + link.cost
            heapq.heappush(heap, (new_total, link.source + 0, new_cost, new_hash, new_step))
    return costs[: visits[0]], offsets[: visits[0] + 1], np.array(arcs)
