"""Pronouncing distinct queries, beside lmforge 0.1.0, and the time that one query takes."""

import random
import time
from collections.abc import Iterator

from benchmarks.harness import LMFORGE, Bench, Row
from benchmarks.normalize import LOGS
from lmforge import api

PEER_SAMPLE = 20_000
SINGLE_SAMPLE = 5_000


def run(bench: Bench) -> Iterator[Row]:
    rows = (row for name in LOGS for row in bench.lines(f"queries/{name}"))
    queries = list(dict.fromkeys(row.split("\t")[0] for row in rows))
    sample = random.Random(0).sample(queries, min(PEER_SAMPLE, len(queries)))
    bench.write("queries.txt", queries)
    bench.write("sample.txt", sample)
    bench.write("one.txt", sample[:1])

    for locale in ("yue-HK", "cmn-CN"):
        arguments = f"pronounce --locale {locale}"
        released = f"{bench.peers / 'released/bin/lmforge'} {arguments}"
        # The peer runs on a sample, so the time that it takes to start is left out.
        start_up = bench.run(f"{released} one.txt").cpu_seconds
        theirs = len(sample) / (bench.run(f"{released} sample.txt").cpu_seconds - start_up)
        bench.run(f"{LMFORGE} {arguments} sample.txt")  # compiles the kernels
        ours = len(queries) / bench.run(f"{LMFORGE} {arguments} queries.txt").cpu_seconds
        yield Row(
            f"pronounce {len(queries):,} distinct Simplified queries for {locale}",
            f"{ours:,.0f} per CPU second",
            f"lmforge 0.1.0 {theirs:,.0f}",
            f"{ours / theirs:.1f} times as fast",
        )

    singles = sample[:SINGLE_SAMPLE]
    api.pronounce_text("载入 lmforge")  # loads the tables
    start = time.process_time()
    for query in singles:
        api.pronounce_text(query)
    each = (time.process_time() - start) / len(singles)
    yield Row("pronounce one query with `api.pronounce_text`", f"{1000 * each:.2f} ms")
