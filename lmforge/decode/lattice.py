"""The lattice that a search leaves behind, and the best distinct word sequences in it."""

import heapq
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec, TypeVar, cast

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from lmforge.core.arrays import Float64s, Int32s, Int64s, kernel
from lmforge.graph.fst import Fst

P = ParamSpec("P")
R = TypeVar("R")

NONE, IDLE = -1, -2

# A graph state at a frame. `last` is the token being heard, or blank: the CTC topology's state.
# `cost` is the best from the start, and `link` heads the list of the ways in. `redo` chains the
# nodes whose cost fell after they were extended, and is IDLE in the rest.
NODE = np.dtype([("cost", "f8"), ("state", "i4"), ("last", "i4"), ("link", "i4"), ("redo", "i4")])

# A way into a node. `arc` is NONE where the graph stood still, for a blank or a held token.
LINK = np.dtype([("cost", "f4"), ("source", "i4"), ("arc", "i4"), ("next", "i4")])

# Places in `Lattice.sizes`. FRAME is the first node of the newest frame.
NODES, LINKS, FRAME, TABLE_FULL, LATTICE_FULL = range(5)

_HASH = 0x5851F42D4C957F2D


def inner_loop(function: Callable[P, R]) -> Callable[P, R]:
    """A part of a kernel that allocates nothing, compiled without reference counts.

    Counting the dozen arrays of a lattice and a graph at each call costs more than the search.
    """
    return cast(Callable[P, R], register_jitable(_nrt=False, error_model="numpy")(function))


class Lattice(NamedTuple):
    """Nodes lie in the order of their frames, and node 0 is the start.

    `table` is an open-addressed index of the newest frame's nodes. Any entry that points before
    that frame counts as empty, so it is never cleared between frames.
    """

    nodes: NDArray[Any]
    links: NDArray[Any]
    table: Int32s
    sizes: Int64s


def empty_lattice(nodes: int = 1 << 16, table: int = 1 << 13) -> Lattice:
    """Room for so many nodes. The table's size is a power of two."""
    return Lattice(
        np.empty(nodes, NODE),
        np.empty(2 * nodes, LINK),
        np.empty(table, np.int32),
        np.zeros(5, np.int64),
    )


@inner_loop
def reach(
    lattice: Lattice, source: int, arc: int, state: int, last: int, step: float, slack: float
) -> int:
    """Go from node `source` to (state, last) in the newest frame, at the cost `step`.

    Returns that node if this is the best way there so far, or else NONE. A worse way is still
    linked if it is within `slack`. A lattice with no room left takes note, and stays as it is.
    """
    nodes, links, table, sizes = lattice
    mask = len(table) - 1
    slot = (((state << 20) + last) * _HASH >> 36) & mask
    index = table[slot]
    while index >= sizes[FRAME] and (nodes[index].state != state or nodes[index].last != last):
        slot = (slot + 1) & mask
        index = table[slot]

    if sizes[NODES] == len(nodes) or sizes[LINKS] == len(links):
        sizes[LATTICE_FULL] = 1
        return NONE
    if index < sizes[FRAME]:
        if 2 * (sizes[NODES] - sizes[FRAME]) > mask:
            sizes[TABLE_FULL] = 1
            return NONE
        index = table[slot] = sizes[NODES]
        sizes[NODES] += 1
        node = nodes[index]
        node.cost, node.state, node.last, node.link, node.redo = np.inf, state, last, NONE, IDLE

    node, cost = nodes[index], nodes[source].cost + step
    if cost >= node.cost + slack:
        return NONE
    link = links[sizes[LINKS]]
    link.cost, link.source, link.arc, link.next = step, source, arc, node.link
    node.link = sizes[LINKS]
    sizes[LINKS] += 1
    if cost >= node.cost:
        return NONE
    node.cost = cost
    return int(index)


@kernel
def best_paths(
    lattice: Lattice, fst: Fst, lm_scale: float, count: int, beam: float, unfinished: bool
) -> tuple[Float64s, Int64s, Int64s]:
    """Up to `count` paths with distinct words, best first, within `beam` of the best.

    Path i costs costs[i] and takes the graph's arcs[starts[i]:starts[i + 1]]; those three arrays
    are returned. This is A* from the end backwards, for which the nodes' costs are an exact
    heuristic. Only the `count` best distinct endings at a node can be part of a result, which
    bounds the work however many homophones tie (Mohri and Riley's n-best strings).
    If `unfinished`, a path may end anywhere, with no final cost.
    """
    nodes, links, _, sizes = lattice
    # (cost of the best whole path, node, cost of the ending, hash of its words, its first step)
    heap = [(np.inf, 0, 0.0, 0, NONE)]
    for index in range(sizes[FRAME], sizes[NODES]):
        final = 0.0 if unfinished else lm_scale * fst.finals[nodes[index].state]
        if final < np.inf:
            heapq.heappush(heap, (nodes[index].cost + final, index, final, 0, NONE))
    limit = heap[0][0] + beam

    steps = [(NONE, NONE)]  # endings share their tails, as lists of (arc, next step)
    seen = {0}
    visits = np.zeros(sizes[NODES], np.int32)
    costs, starts, arcs = np.empty(count), np.zeros(count + 1, np.int64), [0][:0]
    while heap[0][0] < np.inf and visits[0] < count:
        total, index, ending, words, step = heapq.heappop(heap)
        key = words * _HASH + index + 1
        if visits[index] == count or key in seen:
            continue
        seen.add(key)
        visits[index] += 1
        if index == 0:
            while step != NONE:
                arc, step = steps[step]
                arcs.append(arc)
            costs[visits[0] - 1], starts[visits[0]] = total, len(arcs)
            continue
        way = nodes[index].link
        while way != NONE:
            link = links[way]
            way = link.next
            whole = nodes[link.source].cost + link.cost + ending
            if whole > limit or visits[link.source] == count:
                continue
            longer, first = words, step  # below, + 0 widens a link's fields to the lists' type
            if link.arc != NONE:
                first = len(steps)
                steps.append((link.arc + 0, step))
                if fst.olabels[link.arc]:
                    longer = (words + fst.olabels[link.arc]) * _HASH
            heapq.heappush(heap, (whole, link.source + 0, ending + link.cost, longer, first))
    return costs[: visits[0]], starts[: visits[0] + 1], np.array(arcs)
