"""Threads for kernels and NumPy calls, which release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

THREADS = min(8, os.cpu_count() or 1)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, in order, and never more than a few items ahead of the caller."""
    with ThreadPoolExecutor(THREADS) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def slices(count: int, size: int = 1 << 17) -> list[slice]:
    """Cut `count` rows into pieces that fit the cache. There is always at least one."""
    return [slice(first, first + size) for first in range(0, max(count, 1), size)]
