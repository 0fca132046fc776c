"""Run the local engine's tasks side by side: on threads, or in processes if they run Python.

Arrow and the kernels release the GIL, and threads share the tables and kernels that are loaded. A
new process takes a second or two to start and load its own, so only much work in Python repays it.
Less than that goes to forks, where they are allowed.
"""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

import joblib
import pyarrow as pa

from lmforge.core.forks import can_fork, is_fork, map_in_shares
from lmforge.core.garbage import COLLECTION_INTERVAL
from lmforge.core.progress import track
from lmforge.core.threads import open_pool

T = TypeVar("T")
Task = Callable[[int, Iterable[pa.Table]], T]  # takes a partition's number and its batches

# The least input to Python that repays starting new processes, or forks.
MIN_PROCESS_BYTES = 12 << 20
MIN_FORK_BYTES = 200 << 10
_PARENT_CHECK_SECONDS = 0.5


class Partition(NamedTuple):
    """A task's input: roughly its bytes, how to compute its batches, and whether Python does."""

    size: int
    batches: Callable[[], Iterable[pa.Table]]
    in_python: bool = False


def run_tasks(task: Task[T], partitions: Sequence[Partition], workers: int) -> list[T]:
    """Return the task's value for each partition, computed by up to that many workers."""
    if len(partitions) < 2 or workers < 2 or is_fork():
        return [_run(task, *each) for each in track(enumerate(partitions), len(partitions))]
    python_bytes = sum(each.size for each in partitions if each.in_python)
    if python_bytes > MIN_PROCESS_BYTES:
        return _run_in_processes(task, partitions, workers)
    if python_bytes > MIN_FORK_BYTES and can_fork():
        return map_in_shares(lambda each: _run(task, *each), list(enumerate(partitions)), workers)
    return _run_on_threads(task, partitions, workers)


def _run(task: Task[T], number: int, partition: Partition) -> T:
    return task(number, partition.batches())


def _run_on_threads(task: Task[T], partitions: Sequence[Partition], workers: int) -> list[T]:
    ended = threading.Event()
    interpreter = threading.Lock()

    def read(partition: Partition) -> Iterator[pa.Table]:
        for batch in partition.batches():
            if ended.is_set():
                raise CancelledError
            yield batch

    def run(number: int, partition: Partition) -> T:
        # Tasks in Python take turns. Side by side they would gain nothing, and load tables twice.
        with interpreter if partition.in_python else nullcontext():
            return task(number, read(partition))

    with open_pool(min(workers, len(partitions))) as pool:
        try:
            return list(track(pool.map(run, count(), partitions), len(partitions)))
        finally:  # after an error or Ctrl-C, the running tasks stop at their next batch
            ended.set()


def _run_in_processes(task: Task[T], partitions: Sequence[Partition], workers: int) -> list[T]:
    pool = joblib.Parallel(
        workers,
        batch_size=1,
        max_nbytes=None,
        return_as="generator",
        initializer=_start_worker,
        # joblib reuses workers only while these stay the same, so os.chdir gets new ones.
        initargs=(os.getpid(), Path.cwd()),
    )
    with warnings.catch_warnings():
        # joblib replaces a worker whose memory has grown, which is no fault.
        warnings.filterwarnings("ignore", "A worker stopped while")
        with _children_ignore_sigint():
            results = pool(joblib.delayed(_run)(task, *each) for each in enumerate(partitions))
        return list(track(results, len(partitions)))


def _start_worker(parent: int, folder: Path) -> None:
    """Work in the parent's folder, and end when the parent does, even if it is killed."""

    def watch_parent() -> None:
        while os.getppid() == parent:
            time.sleep(_PARENT_CHECK_SECONDS)
        os._exit(1)

    os.chdir(folder)
    gc.set_threshold(COLLECTION_INTERVAL)
    threading.Thread(target=watch_parent, daemon=True).start()


@contextmanager
def _children_ignore_sigint() -> Iterator[None]:
    """Make the processes that start meanwhile ignore Ctrl-C, so this one can stop them quietly."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
