"""Builds from generated logs of two sizes, on a standalone Spark and on the local engine."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import LMFORGE, Bench, Cost, Row
from benchmarks.synthetic_log import SyntheticLog
from tools.spark_cluster import HOST, SETTINGS, standalone

TOKENS = (10_000_000, 100_000_000)
FILES = 20
JOB = Path(__file__).parents[1] / "jobs/build.py"
RECIPE = """
sources.log.path = "{}"
model.size = 500_000
rescoring.units = []
evaluate.decode = 0
"""


def write_log(bench: Bench, tokens: int) -> Path:
    """Write a synthetic log of about so many tokens, and return its recipe."""
    log = SyntheticLog(bench)
    lines = log.count_lines(tokens) // FILES
    name = f"log-{tokens}"
    for part in range(FILES):
        log.write(bench.work / name / f"{part}.txt", lines)
    return bench.write(f"{name}.toml", [RECIPE.format(name)])


def build_on_spark(bench: Bench, master: str, recipe: Path) -> Cost:
    """Build on the cluster. The memory in the cost is the driver's alone: Python and JVM."""
    return bench.run(
        f"PATH={Path(sys.executable).parent}:$PATH SPARK_LOCAL_IP={HOST} spark-submit "
        f"--master {master} {SETTINGS} --conf spark.pyspark.python={sys.executable} "
        f"{JOB} {recipe} -o spark-build --work spark-{recipe.stem}"
    )


def run(bench: Bench) -> Iterator[Row]:
    bench.run(f"{LMFORGE} build {write_log(bench, 200_000)} -o warm")  # compiles the kernels
    recipes = [write_log(bench, tokens) for tokens in TOKENS]
    with standalone(bench.work) as (master, _):
        small, large = (build_on_spark(bench, master, recipe) for recipe in recipes)
    few, many = (f"{tokens // 10**6}M tokens" for tokens in TOKENS)
    yield Row(
        f"Spark, {many}; the memory is the driver's",
        str(large),
        f"{few}: {small}",
        f"{large.seconds / small.seconds:.1f} times the time, "
        f"{large.peak_mb / small.peak_mb:.2f} times the memory",
    )
    local = bench.run(f"{LMFORGE} build {recipes[-1]} -o local-build --work local-work")
    ratio = f"Spark takes {large.seconds / local.seconds:.1f} times as long"
    yield Row(f"The local engine, {many}", str(local), f"Spark: {large.seconds:.1f} s", ratio)
    yield from _list_unit_costs(bench)


def _list_unit_costs(bench: Bench) -> Iterator[Row]:
    """Yield the costs per step and stage, from which docs/spark.md sizes a larger build."""
    report = json.loads((bench.work / "spark-build/report.json").read_bytes())
    ngrams = sum(report["model"]["unpruned_ngrams"])
    log = report["sources"]["log"]
    yield Row(
        "Its lines, distinct queries and n-grams",
        f"{log['records']:,}; {log['distinct']:,}; {ngrams:,}",
    )
    for step, seconds in report["seconds"].items():
        yield Row(f"Spark: {step}", f"{seconds:.0f} s on two cores")
    for stage in ("records", "spoken", "tokens", "counts", "mixture"):
        files = bench.work.glob(f"spark-log-{TOKENS[-1]}/{stage}-*/*/*.parquet")
        size = sum(file.stat().st_size for file in files)
        yield Row(
            f"Spark: the stage `{stage}`", f"{size / 1e6:,.0f} MB, {size / ngrams:.1f} B per n-gram"
        )
