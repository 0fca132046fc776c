"""The best path of a string through a transducer of bytes, by Viterbi search.

It gives what OpenFst's composition and shortest path give, but builds no lattice for the many rules
that start at each character and fail at the next.
"""

import numpy as np

from lmforge.core.arrays import Bytes, Int32s, kernel
from lmforge.graph.fst import Fst

_EPSILON = 0
_NONE = -1


@kernel
def find_best_path(fst: Fst, text: Bytes) -> Int32s:
    """Return the arcs of the cheapest path that reads the text, or none if no path does.

    No cost may be negative, and the text may have no zero byte.
    """
    # A hypothesis is a state, its cost, the arc into it, and the hypothesis before. One that
    # improves on another in the same state is appended too, and the other's cost becomes infinite.
    states = [np.int64(fst.start)]
    costs = [0.0]
    arcs = [_NONE]
    sources = [_NONE]
    latest = np.full(len(fst.finals), _NONE, np.int32)  # each state's last hypothesis
    first = 0  # the first hypothesis that has read all the bytes so far

    # Even steps follow the arcs that read nothing, and odd steps read a byte.
    for step in range(2 * len(text) + 1):
        label = np.int64(text[step // 2]) if step % 2 else _EPSILON
        source = first
        if label != _EPSILON:
            first = len(states)
        while source < (len(states) if label == _EPSILON else first):
            end = fst.offsets[states[source] + 1] if costs[source] < np.inf else 0
            arc = fst.offsets[states[source]]
            while arc < end and fst.ilabels[arc] < label:
                arc += 1
            while arc < end and fst.ilabels[arc] == label:
                target = np.int64(fst.nextstates[arc])
                cost = costs[source] + fst.costs[arc]
                rival = latest[target]
                if rival < first or cost < costs[rival]:
                    if rival >= first:
                        costs[rival] = np.inf
                    latest[target] = len(states)
                    states.append(target)
                    costs.append(cost)
                    arcs.append(arc)
                    sources.append(source)
                arc += 1
            source += 1

    best = 0
    best_cost = np.inf
    for index in range(first, len(states)):
        if costs[index] + fst.finals[states[index]] < best_cost:
            best = index
            best_cost = costs[index] + fst.finals[states[index]]
    path = []
    while best:
        path.append(arcs[best])
        best = sources[best]
    return np.array(path[::-1], np.int32)
