"""Share the work of kernels, which release the GIL, among threads.

Where an outer loop keeps every core busy, the loops inside it start no threads of their own.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# The kernels wait on memory, so more than eight would gain little.
THREADS = min(_CORES, int(os.environ.get("NUMBA_NUM_THREADS") or 8))
MIN_SPAN_LENGTH = 100_000  # rows that are worth starting a thread for

_current = threading.local()  # `cores`: how many the work on this thread may use


def split_range(length: int) -> list[tuple[int, int]]:
    """Return `range(length)` cut into a (start, stop) for each thread that it is worth."""
    parts = max(1, min(_get_cores(), length // MIN_SPAN_LENGTH))
    return list(pairwise(length * part // parts for part in range(parts + 1)))


def map_in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return the function's value for each item, in order, computed by threads."""
    listed = list(items)
    threads = min(_get_cores(), len(listed))
    if threads <= 1:
        return list(map(function, listed))
    with open_pool(threads) as pool:
        return list(pool.map(function, listed))


def map_in_order(
    function: Callable[[T], R], items: Iterable[T], max_threads: int = THREADS
) -> Iterator[R]:
    """Yield the function's value for each item, in order, with threads a few items ahead."""
    threads = min(_get_cores(), max_threads)
    if threads == 1:
        yield from map(function, items)
        return
    pool = open_pool(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:  # after an error or Ctrl-C, nobody wants the rest
        pool.shutdown(wait=False, cancel_futures=True)


def use_one_core() -> None:
    """Make the work on this thread start no threads of its own."""
    _current.cores = 1


def _get_cores() -> int:
    return getattr(_current, "cores", THREADS)


def open_pool(threads: int) -> ThreadPoolExecutor:
    """Return a pool whose threads each have an equal share of this thread's cores."""
    share = _current, "cores", max(_get_cores() // threads, 1)
    return ThreadPoolExecutor(threads, initializer=setattr, initargs=share)
