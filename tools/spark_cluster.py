"""A standalone Spark master with two one-core workers, all on loopback."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

HOST = "127.0.0.1"
# One core and a modest heap for each executor, and no port open to other machines.
SETTINGS = " ".join(
    f"--conf spark.{setting}"
    for setting in (
        f"driver.host={HOST}",
        "ui.enabled=false",
        "executor.memory=1500m",
        "sql.shuffle.partitions=32",
    )
)
ENVIRONMENT = {"SPARK_LOCAL_IP": HOST, "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}


@contextmanager
def standalone(folder: Path) -> Iterator[tuple[str, list[psutil.Process]]]:
    """Start the cluster with its files in `folder`, and yield the master's URL and the workers."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    master = f"spark://{HOST}:{port}"
    with ExitStack() as stack:
        stack.enter_context(_run_daemon(folder, "master.Master", "--port", str(port)))
        _wait_for(port)
        options = ("--cores", "1", "--memory", "2g", "--work-dir", str(folder / "executors"))
        workers = [_run_daemon(folder, "worker.Worker", *options, master) for _ in range(2)]
        yield master, list(map(stack.enter_context, workers))


@contextmanager
def _run_daemon(folder: Path, name: str, *options: str) -> Iterator[psutil.Process]:
    import pyspark

    home = Path(pyspark.__file__).parent
    command = [home / "bin/spark-class", f"org.apache.spark.deploy.{name}", "--host", HOST]
    with (folder / "daemons.log").open("ab") as log:
        daemon = psutil.Popen(
            [*command, "--webui-port", "0", *options],
            env={**os.environ, **ENVIRONMENT, "SPARK_HOME": str(home)},
            cwd=folder,
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    try:
        yield daemon
    finally:
        for process in (*daemon.children(recursive=True), daemon):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        daemon.wait()


def _wait_for(port: int) -> None:
    for _ in range(120):
        with suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.5)
    sys.exit("the Spark master did not start; see daemons.log")


def list_executors(workers: list[psutil.Process]) -> list[psutil.Process]:
    """Return the executors' JVMs, which are the workers' children."""
    return [child for worker in workers for child in worker.children() if child.name() == "java"]
