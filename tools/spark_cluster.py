"""A standalone Spark master with two one-core workers, and a Spark Connect server, on loopback."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import psutil

from tools.daemons import HOST, find_free_port, run_daemon, wait_for_port

EXECUTOR_HEAP_MB = 1500
# One core and a modest heap for each executor, and no port open to other machines.
SETTINGS = " ".join(
    f"--conf spark.{setting}"
    for setting in (
        f"driver.host={HOST}",
        "ui.enabled=false",
        f"executor.memory={EXECUTOR_HEAP_MB}m",
        "sql.shuffle.partitions=32",
    )
)
ENVIRONMENT = {"SPARK_LOCAL_IP": HOST, "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}


@contextmanager
def standalone(folder: Path) -> Iterator[tuple[str, list[psutil.Process]]]:
    """Start the cluster with its files in `folder`, and yield the master's URL and the workers."""
    port = find_free_port()
    master = f"spark://{HOST}:{port}"

    def run(name: str, *options: str) -> AbstractContextManager[psutil.Process]:
        daemon = f"org.apache.spark.deploy.{name}"
        return _run_spark(
            folder, "spark-class", daemon, "--host", HOST, "--webui-port", "0", *options
        )

    with ExitStack() as stack:
        stack.enter_context(run("master.Master", "--port", str(port)))
        wait_for_port(port, folder)
        options = ("--cores", "1", "--memory", "2g", "--work-dir", str(folder / "executors"))
        yield (
            master,
            [stack.enter_context(run("worker.Worker", *options, master)) for _ in range(2)],
        )


@contextmanager
def run_connect_server(folder: Path, master: str, *settings: str) -> Iterator[str]:
    """Start a Spark Connect server with settings such as "spark.a=b", and yield its address."""
    port = find_free_port()
    binding = (
        f"spark.connect.grpc.binding.address={HOST}",
        f"spark.connect.grpc.binding.port={port}",
    )
    options = [word for each in (*binding, *settings) for word in ("--conf", each)]
    server = "org.apache.spark.sql.connect.service.SparkConnectServer"
    arguments = ["--class", server, "--master", master, *SETTINGS.split(), *options]
    with _run_spark(folder, "spark-submit", *arguments):
        wait_for_port(port, folder)
        yield f"sc://{HOST}:{port}"


def list_executors(workers: list[psutil.Process]) -> list[psutil.Process]:
    """Return the executors' JVMs, which are the workers' children."""
    return [child for worker in workers for child in worker.children() if child.name() == "java"]


def _run_spark(
    folder: Path, script: str, *arguments: str
) -> AbstractContextManager[psutil.Process]:
    home = Path(find_spec("pyspark").origin).parent
    environment = ENVIRONMENT | {"SPARK_HOME": str(home), "PYSPARK_PYTHON": sys.executable}
    return run_daemon([home / "bin" / script, *arguments], folder, environment)
