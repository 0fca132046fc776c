import io

import kaldifst
import numpy as np
import pynini
import pytest

from lmforge.core.errors import UserError
from lmforge.graph.fst import Arc, add_arcs, make_fst, read_fst, write_fst
from tests.graph.cases import arcs_of, to_pynini

ARCS = [Arc(1, 2, 7, 0, -0.5), Arc(1, 0, 3, 4, 1.25), Arc(0, 1, 0, 9, 0.0)]
SMALL = make_fst(ARCS, {2: 0.75}, start=1)


def written(fst):
    file = io.BytesIO()
    write_fst(fst, file)
    return file.getvalue()


def test_openfst_reads_what_was_written(tmp_path):
    fst = to_pynini(SMALL)
    assert fst.verify()
    assert (fst.start(), float(fst.final(2))) == (1, 0.75)
    arcs = [(a.nextstate, a.ilabel, a.olabel, float(a.weight)) for a in fst.arcs(1)]
    assert arcs == [(0, 3, 4, 1.25), (2, 7, 0, -0.5)]
    (tmp_path / "small.fst").write_bytes(written(SMALL))
    assert kaldifst.StdVectorFst.read(str(tmp_path / "small.fst")).num_states == 3


def test_a_long_fst_comes_back_from_openfst_unchanged(monkeypatch):
    monkeypatch.setattr("lmforge.graph.fst._STATES_PER_WRITE", 300)
    fst = make_fst((Arc(s // 2, s // 3, s + 1, s % 5, s / 8) for s in range(4000)), {9: 2.0})
    back = read_fst(io.BytesIO(to_pynini(fst).write_to_string()), "long.fst")
    assert all(np.array_equal(ours, theirs) for ours, theirs in zip(fst, back, strict=True))


def test_added_arcs_keep_label_order():
    fst = add_arcs(SMALL, [Arc(1, 4, 5, 0, 0.0), Arc(3, 1, 2, 0, 0.0), Arc(0, 0, 8, 0, 0.0)])
    labels = [[arc.ilabel for arc in arcs_of(fst, state)] for state in range(fst.num_states)]
    assert labels == [[0, 8], [3, 5, 7], [], [2], []]


def test_a_file_cut_anywhere_is_refused():
    whole = written(SMALL)
    for length in range(len(whole)):
        with pytest.raises(UserError, match=r"cut\.fst"):
            read_fst(io.BytesIO(whole[:length]), "cut.fst")


def test_an_arc_to_nowhere_is_refused():
    with pytest.raises(UserError, match="damaged"):
        read_fst(io.BytesIO(written(SMALL._replace(nextstates=SMALL.nextstates + 2))), "bad.fst")


def test_another_arc_type_is_refused():
    with pytest.raises(UserError, match="standard arcs"):
        read_fst(io.BytesIO(pynini.accep("a", arc_type="log").write_to_string()), "log.fst")
