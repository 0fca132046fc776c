"""A weighted transducer as flat arrays, and OpenFst's file for it."""

import struct
from collections.abc import Iterable, Mapping
from typing import BinaryIO, NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s, Int64s, kernel
from lmforge.core.errors import located

EPSILON = "<eps>"

# A vector FST of standard arcs, version 2, with no symbol tables, which claims no property but
# "expanded and mutable". Kaldi's tools read no other type. The start, states and arcs follow.
_SIGNATURE = struct.pack("<ii6si8sii", 2125659606, 6, b"vector", 8, b"standard", 2, 0)
_HEADER = struct.Struct("<Qqqq")
_PROPERTIES = 3
# The body is 32-bit cells: a state's final cost and 64-bit arc count, then four for each arc.
_STATE_CELLS, _ARC_CELLS = 3, 4
_STATES_PER_WRITE = 1 << 16


class Arc(NamedTuple):
    source: int
    target: int
    ilabel: int
    olabel: int
    cost: float


class Fst(NamedTuple):
    """State s has arcs offsets[s] to offsets[s + 1], sorted by input label.

    Label 0 is epsilon. Costs are negative natural logs, and a state that is not final has the
    final cost infinity. Being a tuple of arrays, it passes into kernels as it is.
    """

    start: int
    finals: Float32s
    offsets: Int64s
    ilabels: Int32s
    olabels: Int32s
    costs: Float32s
    targets: Int32s

    @property
    def num_states(self) -> int:
        return len(self.finals)

    @property
    def num_arcs(self) -> int:
        return len(self.targets)

    def sources(self) -> Int32s:
        """The state that each arc leaves."""
        return np.repeat(np.arange(self.num_states, dtype=np.int32), np.diff(self.offsets))

    def with_arcs(self, rows: Int64s | slice) -> "Fst":
        """The same states over these rows of the arcs' arrays."""
        arcs = self.ilabels[rows], self.olabels[rows], self.costs[rows], self.targets[rows]
        return Fst(self.start, self.finals, self.offsets, *arcs)


def blank_fst(start: int, num_states: int, num_arcs: int) -> Fst:
    """Room for a transducer, with no state final, for the caller to fill."""
    return Fst(
        start,
        np.full(num_states, np.inf, np.float32),
        np.full(num_states + 1, num_arcs, np.int64),
        np.empty(num_arcs, np.int32),
        np.empty(num_arcs, np.int32),
        np.empty(num_arcs, np.float32),
        np.empty(num_arcs, np.int32),
    )


def from_arcs(arcs: Iterable[Arc], finals: Mapping[int, float], start: int = 0) -> Fst:
    """A small transducer from its arcs, in any order."""
    fst = add_arcs(blank_fst(start, 1 + max(start, *finals), 0), arcs)
    fst.finals[list(finals)] = list(finals.values())
    return fst


def add_arcs(fst: Fst, arcs: Iterable[Arc]) -> Fst:
    """A copy with more arcs, and with any new states that they name."""
    ordered = sorted(arcs, key=lambda arc: (arc.source, arc.ilabel))
    sources, targets, ilabels, olabels, costs = np.array(ordered).reshape(-1, 5).T
    num_states = int(np.max([sources, targets], initial=fst.num_states - 1)) + 1
    added = num_states - fst.num_states
    offsets = np.pad(fst.offsets, (0, added), mode="edge")
    places = [
        offsets[s] + np.searchsorted(fst.ilabels[offsets[s] : offsets[s + 1]], label, "right")
        for s, _, label, _, _ in ordered
    ]
    return Fst(
        fst.start,
        np.pad(fst.finals, (0, added), constant_values=np.inf),
        offsets + np.searchsorted(sources, np.arange(num_states + 1)),
        np.insert(fst.ilabels, places, ilabels),
        np.insert(fst.olabels, places, olabels),
        np.insert(fst.costs, places, costs),
        np.insert(fst.targets, places, targets),
    )


def sorted_by_output(fst: Fst) -> Fst:
    """The exception to input order, for the left side of a composition in Kaldi."""
    return fst.with_arcs(np.lexsort((fst.olabels, fst.sources())))


def write_fst(fst: Fst, file: BinaryIO) -> None:
    file.write(_SIGNATURE + _HEADER.pack(_PROPERTIES, fst.start, fst.num_states, fst.num_arcs))
    for first in range(0, fst.num_states, _STATES_PER_WRITE):
        offsets = fst.offsets[first : first + _STATES_PER_WRITE + 1]
        states = np.zeros((len(offsets) - 1, _STATE_CELLS), np.int32)
        states[:, 0] = fst.finals[first : first + len(states)].view(np.int32)
        states[:, 1] = np.diff(offsets)
        columns = (fst.ilabels, fst.olabels, fst.costs.view(np.int32), fst.targets)
        arcs = np.column_stack([column[offsets[0] : offsets[-1]] for column in columns])
        of_arcs = _arc_cells(offsets)
        cells = np.empty(len(of_arcs), np.int32)
        cells[of_arcs], cells[~of_arcs] = arcs.ravel(), states.ravel()
        file.write(cells.data)


def _arc_cells(offsets: Int64s) -> Bools:
    runs = np.full((len(offsets) - 1, 2), _STATE_CELLS)
    runs[:, 1] = _ARC_CELLS * np.diff(offsets)
    return np.repeat(np.tile([False, True], len(runs)), runs.ravel())


def read_fst(file: BinaryIO, name: str) -> Fst:
    """What `write_fst` wrote, or any other vector FST of standard arcs without symbol tables."""
    if file.read(len(_SIGNATURE)) != _SIGNATURE:
        raise located("this is not a vector FST of standard arcs without symbol tables", name)
    header, body = file.read(_HEADER.size), file.read()
    if len(header) == _HEADER.size:
        _, start, num_states, _ = _HEADER.unpack(header)
        num_arcs, spare = divmod(len(body) - 4 * _STATE_CELLS * num_states, 4 * _ARC_CELLS)
        if 0 <= start < num_states and num_arcs >= 0 and not spare:
            fst = blank_fst(start, num_states, num_arcs)
            if _unpack(np.frombuffer(body, np.int32), fst, *_bits(fst)):
                return fst
    raise located("the FST is cut short or damaged", name)


def _bits(fst: Fst) -> tuple[Int32s, Int32s]:
    return fst.finals.view(np.int32), fst.costs.view(np.int32)


@kernel
def _unpack(cells: Int32s, fst: Fst, final_bits: Int32s, cost_bits: Int32s) -> bool:
    """Fill the transducer from a file's body, and say whether that was sound."""
    cell = arc = 0
    for state in range(len(final_bits)):
        final_bits[state], fst.offsets[state] = cells[cell], arc
        count = cells[cell + 1]
        cell += _STATE_CELLS
        if not 0 <= count <= len(cost_bits) - arc:
            return False
        for _ in range(count):
            if min(cells[cell], cells[cell + 1]) < 0 or not 0 <= cells[cell + 3] < len(final_bits):
                return False
            fst.ilabels[arc], fst.olabels[arc] = cells[cell], cells[cell + 1]
            cost_bits[arc], fst.targets[arc] = cells[cell + 2], cells[cell + 3]
            cell += _ARC_CELLS
            arc += 1
    return cell == len(cells)
