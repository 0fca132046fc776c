"""Run a server on loopback for the time of a block."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

HOST = "127.0.0.1"
_LOG = "daemons.log"
_START_SECONDS = 180


def find_free_port() -> int:
    """Return a port on which nothing listens."""
    with socket.create_server((HOST, 0)) as free:
        return free.getsockname()[1]


@contextmanager
def run_daemon(
    command: Sequence[str | Path], folder: Path, environment: Mapping[str, str]
) -> Iterator[psutil.Process]:
    """Run a program in a folder, and afterwards kill it and its children."""
    with (folder / _LOG).open("ab") as log:
        daemon = psutil.Popen(
            command,
            env={**os.environ, **environment},
            cwd=folder,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        yield daemon
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in (daemon, *daemon.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        daemon.wait()


def wait_for_port(port: int, folder: Path) -> None:
    """Return once a daemon in the folder listens on the port."""
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.2)
    raise TimeoutError(f"nothing listens on port {port}; see {folder / _LOG}")
