"""Submit a recipe to a standalone Spark, kill an executor, and compare with a local build of it.

    python -m tools.check_executor_loss RECIPE LOCAL_BUILD

Executors run this machine's bare Python, so all that they import comes from the bundle.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lmforge.builds.folder import BuildDir
from tools.spark_cluster import ENVIRONMENT, SETTINGS, list_executors, standalone

ROOT = Path(__file__).parents[1]


def submit(recipe: str, folder: Path) -> None:
    """Build the recipe into `folder`, and kill an executor while it counts n-grams."""
    with standalone(folder) as (master, workers):
        variables = {
            "MASTER": master,
            "RECIPE": Path(recipe).resolve(),
            "OUT": folder / "build",
            "WORK": folder / "work",
            "EXECUTOR_PYTHON": Path(sys.executable).resolve(),
            "SPARK_ARGS": f"{SETTINGS} --driver-memory 4g",
        }
        command = ["make", "submit", *(f"{name}={value}" for name, value in variables.items())]
        job = subprocess.Popen(command, cwd=ROOT, env=os.environ | ENVIRONMENT)
        # The counts are being written, so tasks are running and shuffle files are in use.
        while job.poll() is None and not any(folder.glob("work/counts-*/*")):
            time.sleep(0.2)
        time.sleep(2)
        if job.poll() is None:
            victim = list_executors(workers)[0]
            victim.kill()
            print(f"Killed the executor {victim.pid}", flush=True)
        if job.wait():
            sys.exit("the job failed")


def compare(first: BuildDir, second: BuildDir) -> None:
    """Print how far two builds' models differ, or exit if their n-grams do."""
    sources = [b.report()["sources"] for b in (first, second)]
    print("the same records, drops and weights:", sources[0] == sources[1])
    models = [
        [build.model(), *(each.model for each in build.rescorers())] for build in (first, second)
    ]
    for one, other in zip(*models, strict=True):
        pairs = list(zip(one.levels, other.levels, strict=True))
        if not all(
            np.array_equal(a.words, b.words) and (a.histories == b.histories).all()
            for a, b in pairs
        ):
            sys.exit("the n-grams differ")
        gaps = (np.abs([a.logprobs - b.logprobs, a.backoffs - b.backoffs]).max() for a, b in pairs)
        print(f"the same {one.size:,} n-grams; the largest difference is {max(gaps):.1e}")


def main(recipe: str, local: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        submit(recipe, Path(folder))
        compare(BuildDir(Path(folder, "build")), BuildDir(local))


if __name__ == "__main__":
    main(*sys.argv[1:])
