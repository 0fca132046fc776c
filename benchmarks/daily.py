"""A small log, a month of logs, and that month again with one more day, beside lmforge 0.1.0."""

import filecmp
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import LMFORGE, Bench, Cost, Row
from benchmarks.synthetic_log import SyntheticLog

DAYS = 30
DAILY_LINES = 100_000
SMALL_RECIPE = """
[sources.trends]
path = "${LMFORGE_DATA}/queries/hk_trends_train.tsv"
column = 1
"""
RECIPE = """
[sources.log]
path = "days"
column = "query"
user_column = "user"
min_users = 2
half_life_days = 60

[sources.forums]
path = "${LMFORGE_DATA}/text/yue_openrice.txt.gz"
prose = true

[model]
size = 500_000
"""


def run(bench: Bench) -> Iterator[Row]:
    log = SyntheticLog(bench)
    recipe = bench.write("daily.toml", [RECIPE])

    def add_day(day: int) -> None:
        log.write(bench.work / f"days/dt=2024-10-{day:02}/part.tsv", DAILY_LINES, with_users=True)

    def build(name: str, source: Path = recipe, program: object = LMFORGE) -> Cost:
        return bench.run(f"{program} build {source} -o {name} --work {name}-work")

    def compare(job: str, name: str, source: Path = recipe) -> Row:
        theirs = build(f"released-{name}", source, bench.peers / "released/bin/lmforge")
        ours = build(name, source)
        ratio = f"{theirs.seconds / ours.seconds:.1f} times as fast"
        return Row(job, str(ours), f"lmforge 0.1.0: {theirs}", ratio)

    for day in range(1, DAYS + 1):
        add_day(day)
    small = bench.write("small.toml", [SMALL_RECIPE])
    # These compile the kernels.
    build("warm")
    compare("", "warm-small", small)
    yield compare("build Hong Kong's trending searches, 23,737 rows", "small", small)
    yield compare(f"build {DAYS} days, {DAYS * DAILY_LINES:,} rows", "daily")
    add_day(DAYS + 1)
    yield compare("build again with one more day", "daily")
    fresh = build("fresh")
    models = [bench.work / name / "lm.arpa" for name in ("daily", "fresh")]
    verdict = "the same model" if filecmp.cmp(*models, shallow=False) else "ANOTHER MODEL"
    yield Row("build those days from nothing", str(fresh), ratio=verdict)
