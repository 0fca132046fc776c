"""Share the work of kernels, which release the GIL, among threads."""

import os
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


def split_range(length: int) -> list[tuple[int, int]]:
    """Return `range(length)` cut into a (start, stop) for each thread that it is worth."""
    parts = max(1, min(THREADS, length // MIN_SPAN_LENGTH))
    return list(pairwise(length * part // parts for part in range(parts + 1)))


def map_in_parallel(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return the function's value for each item, in order, computed by threads."""
    listed = list(items)
    if len(listed) <= 1 or THREADS == 1:
        return list(map(function, listed))
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(function, listed))


def map_in_order(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield the function's value for each item, in order, with threads a few items ahead."""
    pool = ThreadPoolExecutor(THREADS)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:  # after an error or Ctrl-C, nobody wants the rest
        pool.shutdown(wait=False, cancel_futures=True)
