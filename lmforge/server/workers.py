"""The threads that recognise speech, and the order in which work gets the cores."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from lmforge.acoustic.inference import use_one_thread
from lmforge.core.threads import THREADS
from lmforge.server.served_build import Recognition

Job = Callable[[], Recognition]


class Lane:
    """A queue of jobs with threads of its own, so that it never waits behind another lane."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._pool = ThreadPoolExecutor(threads, initializer=use_one_thread)
        self._unfinished: set[Future[Recognition]] = set()

    @property
    def is_empty(self) -> bool:
        """Whether no job is running or waiting."""
        return not self._unfinished

    @property
    def is_full(self) -> bool:
        """Whether a new job would have to wait."""
        return len(self._unfinished) >= self._threads

    def submit(self, job: Job) -> Future[Recognition]:
        """Queue a job. It can be cancelled until it starts."""
        future = self._pool.submit(job)
        self._unfinished.add(future)
        future.add_done_callback(self._unfinished.discard)
        return future


class Workers:
    """The lanes for final results, partial results and uploads.

    A running decode cannot be interrupted. So finals have a thread for each core, the others each
    leave a core free, and a partial result is skipped unless it can start at once.
    """

    def __init__(self) -> None:
        self.finals = Lane(THREADS)
        self.partials = Lane(max(THREADS - 1, 1))
        self.uploads = Lane(max(THREADS - 1, 1))

    @property
    def has_time_for_partial(self) -> bool:
        """Whether a partial result could start now, and take no time from a final one."""
        return self.finals.is_empty and not self.partials.is_full
