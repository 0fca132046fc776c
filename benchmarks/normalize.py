"""Normalising beside wetext and canto-hk-g2p, and the time that a long line takes."""

import random
import re
import time
from collections.abc import Iterator

from benchmarks.harness import LMFORGE, Bench, Row
from lmforge.core.locale import YUE_HK
from lmforge.normalize.normalizer import MAX_LENGTH, Normalizer

LOGS = ("sogou_counts.tsv.gz", "shopping.txt.gz", "video.txt.gz")
PEER_SAMPLE = 20_000
POSTS = ("yue_lihkg.txt.gz", "yue_openrice.txt.gz", "yue_wikipedia.txt.gz")
MAX_CLAUSES = 600_000
CLAUSE_SAMPLE = 200_000

WETEXT = """\
import contextlib, sys, wetext
normalizer = wetext.Normalizer(lang="zh", operator="tn")
for line in sys.stdin:
    with contextlib.suppress(Exception):
        normalizer.normalize(line.strip())
"""
CANTO = """\
import sys, canto_hk_g2p
pipeline = canto_hk_g2p.Pipeline()
for line in sys.stdin:
    pipeline.convert(line.strip())
"""


def run(bench: Bench) -> Iterator[Row]:
    rows = (row for name in LOGS for row in bench.lines(f"queries/{name}"))
    queries = list(dict.fromkeys(row.split("\t")[0] for row in rows))
    sample = random.Random(0).sample(queries, min(PEER_SAMPLE, len(queries)))
    bench.write("queries.txt", queries)
    bench.write("sample.txt", sample)
    bench.write("run_wetext.py", [WETEXT])

    peer = bench.run(f"{bench.peers / 'venv/bin/python'} run_wetext.py < sample.txt")
    theirs = len(sample) / peer.cpu_seconds
    for locale in ("yue-HK", "cmn-CN"):
        command = f"{LMFORGE} normalize --locale {locale}"
        bench.run(f"{command} sample.txt > /dev/null")  # compiles the grammars
        ours = len(queries) / bench.run(f"{command} queries.txt > /dev/null").cpu_seconds
        yield Row(
            f"normalise {len(queries):,} distinct Simplified queries for {locale}",
            f"{ours:,.0f} per CPU second",
            f"wetext {theirs:,.0f}",
            f"{ours / theirs:.1f} times as fast",
        )
    yield _compare_on_clauses(bench)
    short, long = (_time_slowest_line(length) for length in (MAX_LENGTH // 10, MAX_LENGTH))
    yield Row(
        f"normalise the slowest awkward line of {MAX_LENGTH // 10:,} and {MAX_LENGTH:,} characters",
        f"{short:.2f} s and {long:.2f} s",
    )


def _compare_on_clauses(bench: Bench) -> Row:
    """Return the speeds on Cantonese clauses. The peer also gives each clause's Jyutping."""
    posts = (post for name in POSTS for post in bench.lines(f"text/{name}"))
    parts = (part for post in posts for part in re.split("[，。！？、；]", post))
    clauses = list(dict.fromkeys(part for part in parts if 2 < len(part) < 25))[:MAX_CLAUSES]
    sample = random.Random(0).sample(clauses, min(CLAUSE_SAMPLE, len(clauses)))
    bench.write("clauses.txt", clauses)
    bench.write("sample.txt", sample)
    bench.write("run_canto.py", [CANTO])
    peer = bench.run(f"{bench.peers / 'venv/bin/python'} run_canto.py < sample.txt")
    theirs = len(sample) / peer.cpu_seconds
    ours = len(clauses) / bench.run(f"{LMFORGE} normalize clauses.txt > /dev/null").cpu_seconds
    return Row(
        f"normalise {len(clauses):,} distinct Cantonese clauses",
        f"{ours:,.0f} per CPU second",
        f"canto-hk-g2p, which gives Jyutping too, {theirs:,.0f}",
        f"{ours / theirs:.1f} times as fast",
    )


def _time_slowest_line(length: int) -> float:
    """Return the most CPU seconds that a line of one repeated pattern takes to normalise."""
    normalizer = Normalizer(YUE_HK)
    times = []
    for unit in ("1", "1 ", "1.", "1-", "1,", "a", "A", "aA", "a.", "a@", "a-", "$1", "2個", "发"):
        normalizer.spoken(unit * 50)
        start = time.process_time()
        normalizer.spoken(unit * (length // len(unit)))
        times.append(time.process_time() - start)
    return max(times)
