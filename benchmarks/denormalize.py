"""Writing spoken form as it is typed, beside wetext, and the time that a long line takes."""

import random
import re
import time
from collections.abc import Iterator

from benchmarks.harness import LMFORGE, Bench, Row
from benchmarks.normalize import LOGS
from lmforge import api
from lmforge.core.locale import YUE_HK
from lmforge.denormalize.denormalizer import Denormalizer
from lmforge.normalize.normalizer import MAX_LENGTH

PEER_SAMPLE = 10_000
AWKWARD_UNITS = ("一", "二十", "一點", "十二個八", "三至", "a ", "one ", "a dot ", "a一", "天")

WETEXT = """\
import contextlib, sys, wetext
normalizer = wetext.Normalizer(lang="zh", operator="itn")
for line in sys.stdin:
    with contextlib.suppress(Exception):
        normalizer.normalize(line.strip())
"""


def run(bench: Bench) -> Iterator[Row]:
    rows = (row for name in LOGS for row in bench.lines(f"queries/{name}"))
    queries = list(dict.fromkeys(row.split("\t")[0] for row in rows))
    spoken = dict(zip(queries, api.TextNormalizer("cmn-CN").map(queries), strict=True))
    with_digits = [query for query in queries if re.search("[0-9]", query)]
    bench.write("run_wetext.py", [WETEXT])
    command = f"{LMFORGE} denormalize --locale cmn-CN"
    bench.run(f"echo 二十 | {command} > /dev/null")  # compiles the grammar

    for label, typed in (("queries", queries), ("queries that had digits", with_digits)):
        lines = list(dict.fromkeys(filter(None, map(spoken.get, typed))))
        sample = random.Random(0).sample(lines, min(PEER_SAMPLE, len(lines)))
        bench.write("spoken.txt", lines)
        bench.write("sample.txt", sample)
        peer = bench.run(f"{bench.peers / 'venv/bin/python'} run_wetext.py < sample.txt")
        theirs = len(sample) / peer.cpu_seconds
        ours = len(lines) / bench.run(f"{command} spoken.txt > /dev/null").cpu_seconds
        yield Row(
            f"denormalise {len(lines):,} distinct Mandarin {label}",
            f"{ours:,.0f} per CPU second",
            f"wetext {theirs:,.0f}",
            f"{ours / theirs:.1f} times as fast",
        )
    short, long = (_time_slowest_line(length) for length in (MAX_LENGTH // 10, MAX_LENGTH))
    yield Row(
        f"the slowest awkward line of {MAX_LENGTH // 10:,} and {MAX_LENGTH:,} characters",
        f"{short:.2f} s and {long:.2f} s",
    )


def _time_slowest_line(length: int) -> float:
    """Return the most CPU seconds that a line of one repeated pattern takes."""
    denormalizer = Denormalizer(YUE_HK)
    times = []
    for unit in AWKWARD_UNITS:
        denormalizer.written(unit * 50)
        start = time.process_time()
        denormalizer.written(unit * (length // len(unit)))
        times.append(time.process_time() - start)
    return max(times)
