"""The CPU time of one thread's work, with that of the programs that it has run."""

import os
import threading
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from subprocess import Popen

_children = threading.local()  # `seconds`: of the processes that this thread has waited for


def measure_cpu_time() -> float:
    """Return this thread's CPU seconds so far, with those of its `wait_for_child` processes."""
    return time.thread_time() + getattr(_children, "seconds", 0.0)


def wait_for_child(process: "Popen[bytes]") -> int:
    """Return a process's exit status once it has ended, and count its CPU time as this thread's."""
    _, status, usage = os.wait4(process.pid, 0)
    _children.seconds = getattr(_children, "seconds", 0.0) + usage.ru_utime + usage.ru_stime
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode
