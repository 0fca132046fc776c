"""Build from and to S3 through Spark Connect, kill an executor, and compare with a local build.

    python -m tools.check_executor_loss LOG PEERS

LOG is a query on each line. Spark and SeaweedFS, from `make peers`, run on loopback. The executors
have a home that cannot be written to.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from lmforge import api
from lmforge.builds.folder import BuildDir
from lmforge.engine.spark import SHARD_TOKENS
from lmforge.io.stores import list_folder, write_bytes
from tools.object_store import BUCKET, run_object_store
from tools.spark_cluster import list_executors, run_connect_server, standalone

RECIPE = """
sources.log = { path = "搜尋 logs", hold_out = "auto" }
model.size = 60_000
rescoring.units = []
evaluate.decode = 0
"""
SHARDS = 12  # roughly; so that tasks are many, and common histories are split
NO_HOME = "/proc/no-home"  # not even root can make it


def build_on_spark(root: str, folder: Path, shard_tokens: int) -> None:
    """Build the recipe in the store, and kill an executor while n-grams are being counted."""
    settings = f"{SHARD_TOKENS}={shard_tokens}", f"spark.executorEnv.HOME={NO_HOME}"
    with (
        ThreadPoolExecutor(1) as pool,
        standalone(folder) as (master, workers),
        run_connect_server(folder, master, *settings) as address,
    ):
        options = {"spark": address, "work": f"{root}/work"}
        job = pool.submit(api.build, f"{root}/recipe.toml", f"{root}/模型 spark", **options)
        # Its first part shows that the stage's tasks are running, and shuffle files are in use.
        while not job.done() and not is_counting(f"{root}/work"):
            time.sleep(0.05)
        if job.done():
            job.result()
            sys.exit("the build ended before an executor was killed; give a larger log")
        victim = list_executors(workers)[0]
        victim.kill()
        print(f"Killed the executor {victim.pid}", flush=True)
        job.result()


def is_counting(work: str) -> bool:
    """Return whether a task has written some n-gram counts."""
    stages = (f"{work}/{name}" for name in list_folder(work) if name.startswith("counts-"))
    attempts = (
        f"{stage}/{name}"
        for stage in stages
        for name, entry in list_folder(stage).items()
        if not entry.is_file
    )
    return any(map(list_folder, attempts))


def compare(first: BuildDir, second: BuildDir) -> None:
    """Print how far two builds' models differ, or exit if their records or n-grams do."""
    if first.report()["sources"] != second.report()["sources"]:
        sys.exit("the records, drops or weights differ")
    pairs = list(zip(first.model().levels, second.model().levels, strict=True))
    if not all(
        np.array_equal(a.words, b.words) and np.array_equal(a.histories, b.histories)
        for a, b in pairs
    ):
        sys.exit("the n-grams differ")
    gap = max(np.abs([a.logprobs - b.logprobs, a.backoffs - b.backoffs]).max() for a, b in pairs)
    print(f"The same records and {first.model().size:,} n-grams; weights differ by up to {gap:.1e}")


def main(log: str, peers: str) -> None:
    root = f"s3://{BUCKET}"
    text = Path(log).read_bytes()
    with (
        tempfile.TemporaryDirectory() as folder,
        run_object_store(Path(peers, "seaweedfs/bin/weed").absolute(), Path(folder)),
    ):
        write_bytes(f"{root}/搜尋 logs/十月.txt", text)
        write_bytes(f"{root}/recipe.toml", RECIPE.encode())
        api.build(f"{root}/recipe.toml", Path(folder, "local"), work=Path(folder, "work"))
        build_on_spark(root, Path(folder), len(text.decode()) // SHARDS)
        compare(BuildDir(f"{root}/模型 spark"), BuildDir(Path(folder, "local")))


if __name__ == "__main__":
    main(*sys.argv[1:])
