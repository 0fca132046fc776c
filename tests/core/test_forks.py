import os
import signal
import time
import warnings

import pytest

from lmforge.core import forks


def test_a_program_that_imports_the_library_is_not_forked():
    assert forks.map_in_forks(lambda _: os.getpid(), range(500)) == [os.getpid()] * 500


@pytest.mark.parametrize(("size", "processes"), [(0, 0), (1, 1), (4, 1), (6, 2), (101, 3)])
def test_values_come_in_order_from_as_many_processes_as_they_repay(three_cores, size, processes):
    values = forks.map_in_forks(lambda n: (n * n, os.getpid()), range(size))
    assert [square for square, _ in values] == [n * n for n in range(size)]
    assert len({process for _, process in values}) == processes


def test_an_error_or_warning_in_a_fork_arises_in_the_caller(three_cores):
    with pytest.raises(ZeroDivisionError):
        forks.map_in_forks(lambda n: 1 / (n - 8), range(20))
    with pytest.warns(UserWarning, match="8"):
        forks.map_in_forks(lambda n: n == 8 and warnings.warn("8", stacklevel=1), range(20))


def test_the_work_of_a_killed_fork_is_done_again(three_cores):
    parent = os.getpid()

    def die_in_a_fork(n):
        if os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        return n

    assert forks.map_in_forks(die_in_a_fork, range(20)) == list(range(20))


def test_a_fork_ends_with_its_block(three_cores):
    reader, writer = os.pipe()

    def announce_and_sleep():
        os.write(writer, str(os.getpid()).encode())
        time.sleep(600)

    with forks.start_in_fork(announce_and_sleep):
        child = int(os.read(reader, 20))
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_a_process_that_ignores_its_children_gets_their_values(three_cores):
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        assert len(set(forks.map_in_forks(lambda _: os.getpid(), range(20)))) == 3
    finally:
        signal.signal(signal.SIGCHLD, before)
