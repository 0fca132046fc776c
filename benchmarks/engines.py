"""Builds from generated logs on a standalone Spark and on the local engine.

It also writes the estimate for a far larger build, from these costs, into docs/spark.md.
"""

import json
import math
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.harness import LMFORGE, Bench, Cost, Row
from benchmarks.synthetic_log import SyntheticLog
from lmforge.core.digests import PARTS_FILE
from lmforge.engine.spark import DEFAULT_SHARD_TOKENS
from tools.daemons import HOST
from tools.doc_tables import ROOT, update_doc_table
from tools.spark_cluster import EXECUTOR_HEAP_MB, SETTINGS, standalone

TOKENS = (10_000_000, 100_000_000)
SKEWED_TOKENS = 24_000_000  # so that its common word alone would overfill two shards
FILES = 20
HONG_KONG = "queries/hk_trends_train.tsv"
CORES = 2
PYTHON = Path(sys.executable)
JOB = ROOT / "jobs/build.py"
PAGE = ROOT / "docs/spark.md"
RECIPE = """
sources.log.path = "{}"
model.size = 500_000
rescoring.units = []
evaluate.decode = 0
"""

# The build to estimate: Google's voice search model.
LARGE_TOKENS = 230e9
LARGE_NGRAMS = 12.7e9
MAX_SHARED_NGRAMS = 6 * 100_000  # in one shard: two histories of each length, by the vocabulary
# How each step's parts are shown in progress, and the stages that it stores.
STEPS = {
    "read and deduplicate": (("Reading", "Merging the records"), ("parsed", "records")),
    "normalise and tokenise": (
        ("Normalising", "Merging the sentences", "Tokenising"),
        ("readings", "spoken", "tokens"),
    ),
    "choose the vocabulary, count": (("Choosing", "Counting"), ("words", "counts")),
    "estimate": (("Estimating",), ("shared", "mixture")),
    "prune": (("Pruning",), ()),
}


class SparkRun(NamedTuple):
    """A build on the cluster: the driver's cost, its largest Python worker, and its folders."""

    cost: Cost
    task_mb: float
    output: Path
    work: Path

    def list_parts(self, stage: str) -> list[dict]:
        """Return the manifest's entry for each part of the stages of this name."""
        manifests = self.work.glob(f"{stage}-*/{PARTS_FILE}")
        return [part for file in manifests for part in json.loads(file.read_bytes())["parts"]]

    def count_shards(self) -> int:
        """Return how many shards the model has."""
        return len({part["shard"] for part in self.list_parts("mixture")})


def write_log(bench: Bench, tokens: int) -> Path:
    """Write a synthetic log of about so many tokens, and return its recipe."""
    log = SyntheticLog(bench)
    lines = log.count_lines(tokens) // FILES
    name = f"log-{tokens}"
    for part in range(FILES):
        log.write(bench.work / name / f"{part}.txt", lines)
    return bench.write(f"{name}.toml", [RECIPE.format(name)])


def write_skewed_log(bench: Bench, tokens: int) -> Path:
    """Write one public file of random characters, a third of them 的, and return its recipe."""
    rng = np.random.default_rng(0)
    characters = np.array([ord(c) for c in sorted(set("".join(bench.lines(HONG_KONG))))])
    characters = characters[(characters >= ord("一")) & (characters <= ord("龥"))]
    lines = rng.choice(characters.astype("<u4"), (tokens // 12, 13))
    lines[:, 1::3] = ord("的")
    lines[:, -1] = ord("\n")
    (bench.work / "skewed.txt").write_text(lines.tobytes().decode("utf-32-le"), "utf-8")
    return bench.write("skewed.toml", [RECIPE.format("skewed.txt"), "sources.log.public = true"])


def build_on_spark(
    bench: Bench, master: str, workers: list[psutil.Process], recipe: Path, python: Path = PYTHON
) -> SparkRun:
    """Build on the cluster. The memory in the cost is the driver's alone: Python and JVM."""
    name = f"{python.parents[1].name}-{recipe.stem}"
    output = bench.work / f"build-{name}"
    work = bench.work / f"work-{name}"
    command = (
        f"PATH={python.parent}:$PATH SPARK_LOCAL_IP={HOST} spark-submit "
        f"--master {master} {SETTINGS} --conf spark.pyspark.python={python} "
        f"{JOB} {recipe} -o {output} --work {work}"
    )
    task_mb = 0.0
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(bench.run, command)
        while not job.done():
            task_mb = max([task_mb, *_list_python_peaks(workers)])
            time.sleep(1)
    return SparkRun(job.result(), task_mb, output, work)


def _list_python_peaks(workers: list[psutil.Process]) -> Iterator[float]:
    """Yield the most megabytes that each of the executors' Python workers has ever held."""
    for worker in workers:
        for child in worker.children(recursive=True):
            with suppress(psutil.Error, OSError, IndexError):  # it has just ended
                if child.name().startswith("python"):
                    status = Path(f"/proc/{child.pid}/status").read_text()
                    yield int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def run(bench: Bench) -> Iterator[Row]:
    # This compiles the kernels. Little memory gives shards, whose kernels are needed too.
    bench.run(f"{LMFORGE} build {write_log(bench, 2_000_000)} -o warm --memory 700M")
    released = bench.peers / "released-spark/bin/python"
    bench.run(f"{released} -m lmforge build {write_log(bench, 200_000)} -o released-warm")
    recipes = [*(write_log(bench, n) for n in TOKENS), write_skewed_log(bench, SKEWED_TOKENS)]
    with standalone(bench.work) as cluster:
        small, large, skewed = (build_on_spark(bench, *cluster, recipe) for recipe in recipes)
        before = build_on_spark(bench, *cluster, recipes[1], released).cost
    local = bench.run(f"{LMFORGE} build {recipes[1]} -o local-build --work local-work")

    few, many = (f"{tokens // 10**6}M tokens" for tokens in TOKENS)
    seconds = large.cost.seconds
    yield Row(
        f"Spark, {many}; the memory is the driver's",
        str(large.cost),
        f"version 0.1.0: {before}",
        f"{before.seconds / seconds:.1f} times as fast",
    )
    ratio = f"ten times the text takes {seconds / small.cost.seconds:.1f} times as long"
    yield Row(f"Spark, {few}", str(small.cost), f"{many}: {seconds:.1f} s", ratio)
    ratio = f"Spark takes {seconds / local.seconds:.1f} times as long"
    yield Row(f"The local engine, {many}", str(local), f"Spark: {seconds:.1f} s", ratio)
    lopsided = f"{SKEWED_TOKENS // 10**6}M distinct tokens, a third of them one word"
    for name, each in ((many, large), (lopsided, skewed)):
        peak = f"{each.task_mb:,.0f} MB, with {each.count_shards()} shards"
        yield Row(f"Spark's largest Python worker: {name}", peak)

    report = json.loads((large.output / "report.json").read_bytes())
    log = report["sources"]["log"]
    sizes = log["records"], log["distinct"], sum(report["model"]["unpruned_ngrams"])
    yield Row(f"Lines, distinct queries and n-grams in {many}", "; ".join(f"{n:,}" for n in sizes))
    headers = "step", "CPU, measured", "stages, measured", "core hours", "stored"
    update_doc_table("estimate", headers, _estimate_steps(large, report), PAGE)
    update_doc_table("tasks", ("what", "size"), _estimate_tasks(large, skewed, sizes[-1]), PAGE)


def _estimate_steps(build: SparkRun, report: dict) -> Iterator[tuple[str, ...]]:
    """Yield each step's unit costs, and what they come to in the large build."""
    ngrams = sum(report["model"]["unpruned_ngrams"])
    costs = {
        name: (
            sum(taken for step, taken in report["seconds"].items() if step.startswith(shown)),
            sum(part["size"] for stage in stages for part in build.list_parts(stage)),
        )
        for name, (shown, stages) in STEPS.items()
    }
    listed = sum(seconds for seconds, _ in costs.values())
    costs["all else, with start-up"] = build.cost.seconds - listed, 0
    total_hours = 0.0
    total_gb = 0.0
    for name, (seconds, stored) in costs.items():
        by_token = name.startswith("read")
        unit, units, large = (
            ("token", TOKENS[-1], LARGE_TOKENS) if by_token else ("n-gram", ngrams, LARGE_NGRAMS)
        )
        hours = CORES * seconds / units * large / 3600
        gigabytes = stored / units * large / 1e9
        total_hours += hours
        total_gb += gigabytes
        cpu = f"{CORES * seconds / units * 1e6:.2f} µs per {unit}"
        yield name, cpu, f"{stored / units:.1f} B", f"{hours:.0f}", f"{gigabytes:,.0f} GB"
    yield "in all", "", "", f"{total_hours:.0f}", f"{total_gb:,.0f} GB"


def _estimate_tasks(build: SparkRun, skewed: SparkRun, ngrams: int) -> Iterator[tuple[str, str]]:
    """Yield the large build's shards, and the memory of its largest task."""
    shards = math.ceil(build.count_shards() * LARGE_NGRAMS / ngrams)
    measured = max(build.task_mb, skewed.task_mb)
    # A build's last shard makes all of them smaller, by up to this much.
    fill = 1 - 1 / min(build.count_shards(), skewed.count_shards()) or 1
    full = measured / fill * (1 + MAX_SHARED_NGRAMS / DEFAULT_SHARD_TOKENS)
    yield "shards", f"about {round(shards, -2):,}"
    yield "the largest Python worker of the benchmarks, measured", f"{measured / 1000:.1f} GB"
    yield "that with a full shard, and the most shared n-grams", f"{full / 1000:.1f} GB"
    yield "a task in all, with its executor's heap", f"{(full + EXECUTOR_HEAP_MB) / 1000:.1f} GB"
