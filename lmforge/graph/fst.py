"""A weighted transducer stored as flat arrays, and its reader and writer for OpenFst's format."""

import struct
from collections.abc import Iterable, Mapping
from typing import BinaryIO, NamedTuple

import numpy as np

from lmforge.core.arrays import Bools, Float32s, Int32s, Int64s, kernel
from lmforge.core.errors import ArtifactError

EPSILON = "<eps>"

# A vector FST of standard arcs, version 2, with no symbol tables. Kaldi's tools read no other type.
_SIGNATURE = struct.pack("<ii6si8sii", 2125659606, 6, b"vector", 8, b"standard", 2, 0)
_HEADER = struct.Struct("<Qqqq")  # properties, start state, number of states, number of arcs
_PROPERTIES = 3  # only "expanded" and "mutable" are claimed

# The body is 32-bit cells: each state's own, followed by those of each of its arcs.
_CELL_BYTES = 4
_FINAL, _NUM_ARCS, _NUM_ARCS_HIGH, _STATE_CELLS = range(4)
_ILABEL, _OLABEL, _COST, _TARGET, _ARC_CELLS = range(5)
_STATES_PER_WRITE = 1 << 16


class Arc(NamedTuple):
    """One transition of a transducer, with its cost in nats."""

    source: int
    target: int
    ilabel: int
    olabel: int
    cost: float


class Fst(NamedTuple):
    """A weighted transducer in the tropical semiring, with its arcs in compressed sparse rows.

    State s has the arcs from offsets[s] up to offsets[s + 1], sorted by input label. Label 0 is
    epsilon. Costs are negative natural logs, and a state that is not final has the final cost
    infinity. Being a tuple of arrays, it passes into kernels as it is.
    """

    start: int
    finals: Float32s
    offsets: Int64s
    ilabels: Int32s
    olabels: Int32s
    costs: Float32s
    nextstates: Int32s

    @property
    def num_states(self) -> int:
        """The number of states."""
        return len(self.finals)

    @property
    def num_arcs(self) -> int:
        """The number of arcs."""
        return len(self.nextstates)

    def sources(self) -> Int32s:
        """Return the state that each arc leaves."""
        return np.repeat(np.arange(self.num_states, dtype=np.int32), np.diff(self.offsets))

    def with_arcs(self, rows: Int64s | slice) -> "Fst":
        """Return a transducer with the same states and offsets, and these rows of the arcs."""
        return self._replace(
            ilabels=self.ilabels[rows],
            olabels=self.olabels[rows],
            costs=self.costs[rows],
            nextstates=self.nextstates[rows],
        )


def allocate_fst(start: int, num_states: int, num_arcs: int) -> Fst:
    """Allocate a transducer for the caller to fill. No state is final, and the arcs are unset."""
    return Fst(
        start,
        np.full(num_states, np.inf, np.float32),
        np.full(num_states + 1, num_arcs, np.int64),
        np.empty(num_arcs, np.int32),
        np.empty(num_arcs, np.int32),
        np.empty(num_arcs, np.float32),
        np.empty(num_arcs, np.int32),
    )


def make_fst(arcs: Iterable[Arc], finals: Mapping[int, float], start: int = 0) -> Fst:
    """Build a small transducer.

    Args:
        arcs: Its arcs, in any order.
        finals: The final cost of each final state.
        start: Its start state.

    Returns:
        The transducer, with its arcs sorted by input label.
    """
    fst = add_arcs(allocate_fst(start, 1 + max(start, *finals), 0), arcs)
    fst.finals[list(finals)] = list(finals.values())
    return fst


def add_arcs(fst: Fst, arcs: Iterable[Arc]) -> Fst:
    """Return a copy of a transducer with more arcs, and with any new states that they name."""
    table = np.array(list(arcs)).reshape(-1, len(Arc._fields))
    sources, targets, ilabels, olabels = table[:, :-1].T.astype(np.int32)
    return insert_arcs(fst, sources, targets, ilabels, olabels, table[:, -1].astype(np.float32))


def insert_arcs(
    fst: Fst, sources: Int32s, targets: Int32s, ilabels: Int32s, olabels: Int32s, costs: Float32s
) -> Fst:
    """Add arcs that are given as arrays, one for each field of `Arc`, in any order.

    Returns:
        A copy of the transducer with the arcs, and with any new states that they name. Among a
        state's arcs with one input label, the new ones come last.
    """
    num_states = int(np.max([sources, targets], initial=fst.num_states - 1)) + 1
    num_added = num_states - fst.num_states
    keys = _sort_keys(sources, ilabels)
    order = np.argsort(keys, kind="stable")
    positions = np.searchsorted(_sort_keys(fst.sources(), fst.ilabels), keys[order], "right")
    old_offsets = np.pad(fst.offsets, (0, num_added), mode="edge")
    return Fst(
        fst.start,
        np.pad(fst.finals, (0, num_added), constant_values=np.inf),
        old_offsets + np.searchsorted(sources[order], np.arange(num_states + 1)),
        np.insert(fst.ilabels, positions, ilabels[order]),
        np.insert(fst.olabels, positions, olabels[order]),
        np.insert(fst.costs, positions, costs[order]),
        np.insert(fst.nextstates, positions, targets[order]),
    )


def _sort_keys(sources: Int32s, ilabels: Int32s) -> Int64s:
    """Return integers that order arcs by source state, and then by input label."""
    keys = sources.astype(np.int64)
    keys <<= 32
    keys |= ilabels
    return keys


def sort_by_output(fst: Fst) -> Fst:
    """Return a copy with its arcs sorted by output label, as Kaldi needs of L to compose it."""
    return fst.with_arcs(np.lexsort((fst.olabels, fst.sources())))


def write_fst(fst: Fst, file: BinaryIO) -> None:
    """Write a transducer to an open file, as an OpenFst vector FST of standard arcs."""
    file.write(_SIGNATURE + _HEADER.pack(_PROPERTIES, fst.start, fst.num_states, fst.num_arcs))
    for first in range(0, fst.num_states, _STATES_PER_WRITE):
        offsets = fst.offsets[first : first + _STATES_PER_WRITE + 1]
        states = np.zeros((len(offsets) - 1, _STATE_CELLS), np.int32)
        states[:, _FINAL] = fst.finals[first : first + len(states)].view(np.int32)
        states[:, _NUM_ARCS] = np.diff(offsets)
        columns = (fst.ilabels, fst.olabels, fst.costs.view(np.int32), fst.nextstates)
        arcs = np.column_stack([column[offsets[0] : offsets[-1]] for column in columns])
        is_arc_cell = _mark_arc_cells(offsets)
        cells = np.empty(len(is_arc_cell), np.int32)
        cells[is_arc_cell] = arcs.ravel()
        cells[~is_arc_cell] = states.ravel()
        file.write(cells.data)


def _mark_arc_cells(offsets: Int64s) -> Bools:
    """Return, for each cell of these states in the file's body, whether it belongs to an arc."""
    run_lengths = np.full((len(offsets) - 1, 2), _STATE_CELLS)
    run_lengths[:, 1] = _ARC_CELLS * np.diff(offsets)
    return np.repeat(np.tile([False, True], len(run_lengths)), run_lengths.ravel())


def read_fst(file: BinaryIO, name: str) -> Fst:
    """Read an OpenFst vector FST of standard arcs that has no symbol tables.

    Args:
        file: The open file.
        name: The file's name, for errors.

    Returns:
        The transducer.

    Raises:
        UserError: The file has another type of FST, or is cut short or damaged.
    """
    if file.read(len(_SIGNATURE)) != _SIGNATURE:
        raise ArtifactError("this is not a vector FST of standard arcs without symbol tables", name)
    header = file.read(_HEADER.size)
    body = file.read()
    if len(header) == _HEADER.size:
        _, start, num_states, _ = _HEADER.unpack(header)
        arc_bytes = len(body) - _CELL_BYTES * _STATE_CELLS * num_states
        num_arcs, remainder = divmod(arc_bytes, _CELL_BYTES * _ARC_CELLS)
        if 0 <= start < num_states and num_arcs >= 0 and not remainder:
            fst = allocate_fst(start, num_states, num_arcs)
            cells = np.frombuffer(body, np.int32)
            if _unpack_cells(cells, fst, fst.finals.view(np.int32), fst.costs.view(np.int32)):
                return fst
    raise ArtifactError("the FST is cut short or damaged", name)


@kernel
def _unpack_cells(cells: Int32s, fst: Fst, final_bits: Int32s, cost_bits: Int32s) -> bool:
    """Fill the transducer from a file's body, and return whether the body was valid.

    `final_bits` and `cost_bits` are the transducer's costs, viewed as integers.
    """
    cell = 0
    arc = 0
    for state in range(len(final_bits)):
        final_bits[state] = cells[cell + _FINAL]
        fst.offsets[state] = arc
        num_arcs = cells[cell + _NUM_ARCS]
        cell += _STATE_CELLS
        if not 0 <= num_arcs <= len(cost_bits) - arc:
            return False
        for _ in range(num_arcs):
            ilabel = cells[cell + _ILABEL]
            olabel = cells[cell + _OLABEL]
            target = cells[cell + _TARGET]
            if min(ilabel, olabel) < 0 or not 0 <= target < len(final_bits):
                return False
            fst.ilabels[arc] = ilabel
            fst.olabels[arc] = olabel
            cost_bits[arc] = cells[cell + _COST]
            fst.nextstates[arc] = target
            cell += _ARC_CELLS
            arc += 1
    return cell == len(cells)
