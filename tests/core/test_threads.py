from threading import get_ident

from lmforge.core import threads
from lmforge.core.threads import map_in_order, map_in_parallel, split_range


def test_inner_loops_share_the_cores_that_the_outer_loop_leaves(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 4)

    def inspect(_):
        is_inline = set(map_in_parallel(lambda _: get_ident(), range(9))) == {get_ident()}
        return len(split_range(10**9)), is_inline

    assert set(map_in_order(inspect, range(9), 4)) == {(1, True)}
    assert set(map_in_order(inspect, range(9), 2)) == {(2, False)}
    assert inspect(None) == (4, False)
