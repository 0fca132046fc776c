"""Spend less time on freeing memory: in Python's garbage collector, and in the C library."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# New objects between collections. At Python's own 700, a small build spends a third of its time
# looking for cycles in dictionaries and lexicons, which have none.
COLLECTION_INTERVAL = 1_000_000
_MIN_FROZEN_OBJECTS = 20_000

# The values for glibc's mallopt, by the numbers of its options in malloc.h.
_MALLOC_OPTIONS = {
    -1: 256 << 20,  # M_TRIM_THRESHOLD: the free bytes that it may keep
    -3: 32 << 20,  # M_MMAP_THRESHOLD: a larger array goes straight back to the system
    -8: 1,  # M_ARENA_MAX: all threads share what is free
}


@contextmanager
def collect_rarely() -> Iterator[None]:
    """Run a block or a decorated function with few collections, then restore the thresholds."""
    before = gc.get_threshold()
    gc.set_threshold(max(COLLECTION_INTERVAL, before[0]))
    try:
        yield
    finally:
        gc.set_threshold(*before)


def freeze_loaded_tables() -> None:
    """Exempt all objects from later collections, if many have come since this was last done.

    Doing it seldom bounds the garbage that is exempted with them.
    """
    if len(gc.get_objects()) > _MIN_FROZEN_OBJECTS:
        gc.freeze()


def reuse_freed_memory() -> None:
    """Make NumPy and Arrow reuse each other's freed arrays, for the rest of this process.

    By default each thread and library has a heap of its own, and soon hands its free pages back. A
    build then spends a quarter of its time on getting them again. Arrow must not have loaded, or
    must be given its system pool.
    """
    if platform.libc_ver()[0] == "glibc":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
