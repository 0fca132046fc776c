"""Use the other cores for work that holds the GIL, in forked copies of this process.

A fork starts in milliseconds with every table and kernel loaded, and only its result is pickled.
But it also copies any lock that another thread holds. So only the command, which knows what its
threads are doing, turns forks on. Without them, everything here runs in the calling thread.
"""

import gc
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO, TypeVar, cast

from lmforge.core.progress import track
from lmforge.core.threads import THREADS

T = TypeVar("T")
R = TypeVar("R")

MIN_ITEMS_PER_FORK = 50  # of about a millisecond each, as utterances are

_is_allowed = False
_is_fork = False


def allow_forks() -> None:
    """Let this process fork from now on, if it has several cores. Only Linux does that safely."""
    global _is_allowed
    _is_allowed = sys.platform == "linux" and hasattr(os, "memfd_create") and THREADS > 1


def forbid_forks() -> None:
    """Stop this process from forking, as it has connections or threads that a fork would break."""
    global _is_allowed
    _is_allowed = False


def can_fork() -> bool:
    """Return whether the functions here would fork."""
    return _is_allowed and not _has_thread_pool()


def _has_thread_pool() -> bool:
    return "torch" in sys.modules  # PyTorch's hangs in a fork


def is_fork() -> bool:
    """Return whether this process is a fork, and so has one core to itself at most."""
    return _is_fork


@contextmanager
def start_in_fork(function: Callable[[], R]) -> Iterator[Callable[[], R]]:
    """Start a function beside the block, and yield a function that waits for its value.

    If the fork fails, warns or is killed, this process runs the function itself when the value is
    asked for. Errors and warnings thus arise as usual, and the function must be safe to repeat.
    """
    if not can_fork():
        yield function
        return
    # A file in memory, and not a pipe, so that the fork can end before its value is asked for.
    with os.fdopen(os.memfd_create("value"), "r+b") as file:
        child = _fork(function, file)

        def wait() -> R:
            nonlocal child
            if child:
                with suppress(ChildProcessError):  # it has ended, and SIGCHLD is ignored
                    os.waitpid(child, 0)
                child = None
            file.seek(0)
            with suppress(EOFError, pickle.UnpicklingError):
                return cast(R, pickle.load(file))
            return function()

        try:
            yield wait
        finally:
            if child:
                with suppress(ProcessLookupError, ChildProcessError):  # Ctrl-C came as it ended
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


def map_in_forks(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return the function's value for each of many small items, with a share of them on each core.

    What the function changes in a fork is lost, and the values must be picklable.
    """
    values = list(map(function, items[:1]))  # this loads what the forks would each have to load
    rest = items[1:]
    return values + map_in_shares(function, rest, min(THREADS, len(rest) // MIN_ITEMS_PER_FORK))


def map_in_shares(function: Callable[[T], R], items: Sequence[T], processes: int) -> list[R]:
    """Return the function's value for each item, in order, from this process and its forks."""
    num_shares = max(1, min(processes, len(items))) if can_fork() else 1

    def compute(share: int) -> list[R]:
        return list(map(function, items[share::num_shares]))

    with ExitStack() as forks:
        waits = [
            forks.enter_context(start_in_fork(partial(compute, share)))
            for share in range(1, num_shares)
        ]
        # The forks keep pace with this process, so its own share shows the progress of all.
        own = [function(item) for n, item in enumerate(track(items)) if not n % num_shares]
        shares = [own, *(wait() for wait in waits)]
    return [shares[n % num_shares][n // num_shares] for n in range(len(items))]


def _fork(function: Callable[[], object], file: BinaryIO) -> int | None:
    """Return the id of a fork that pickles the function's value, or None if none can start."""
    global _is_fork
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # that there are threads
            child = os.fork()
    except OSError:
        return None
    if child:
        return child
    try:  # The fork prints nothing, and never returns to clean up what is its parent's.
        _is_fork = True
        forbid_forks()
        gc.freeze()  # a collection would write to every page, and so copy it
        warnings.showwarning = lambda *_, **__: os._exit(1)
        pickle.dump(function(), file)
        file.flush()
    finally:
        os._exit(0)
