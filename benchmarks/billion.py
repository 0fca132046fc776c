"""A build of one billion tokens on the local engine.

It needs about 50 GB of free disk, in the folder for temporary files.
"""

import json
import shutil
from collections.abc import Iterator

from benchmarks.engines import write_log
from benchmarks.harness import LMFORGE, Bench, Row

TOKENS = 1_000_000_000
MIN_LISTED_SHARE = 0.03  # of the build's time, for a step to get a row


def run(bench: Bench) -> Iterator[Row]:
    for tokens in (200_000, TOKENS):  # the first compiles the kernels
        recipe = write_log(bench, tokens)
        large = bench.run(f"{LMFORGE} build {recipe} -o large-build --work large-work")
        stored = sum(file.stat().st_size for file in bench.work.glob("large-work/**/*.parquet"))
        shutil.rmtree(bench.work / "large-work")
        shutil.rmtree(recipe.with_suffix(""))
    yield Row(f"build, {TOKENS // 10**6:,}M tokens", str(large))
    report = json.loads((bench.work / "large-build/report.json").read_bytes())
    log = report["sources"]["log"]
    sizes = log["records"], log["distinct"], sum(report["model"]["unpruned_ngrams"])
    yield Row("its lines, distinct queries and n-grams", "; ".join(f"{n:,}" for n in sizes))
    yield Row("its stages on disk", f"{stored / 1e9:.1f} GB")
    for step, seconds in report["seconds"].items():
        if seconds >= MIN_LISTED_SHARE * large.seconds:
            yield Row(step, f"{seconds:,.0f} s")
