"""A month of logs built from nothing, and then again with one more day."""

import filecmp
from collections.abc import Iterator

from benchmarks.harness import LMFORGE, Bench, Cost, Row
from benchmarks.synthetic_log import SyntheticLog

DAYS = 30
DAILY_LINES = 100_000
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

    def build(name: str) -> Cost:
        return bench.run(f"{LMFORGE} build {recipe} -o {name} --work {name}-work")

    for day in range(1, DAYS + 1):
        add_day(day)
    build("warm")  # compiles the kernels
    yield Row(f"build {DAYS} days, {DAYS * DAILY_LINES:,} rows", str(build("daily")))
    add_day(DAYS + 1)
    daily = build("daily")
    fresh = build("fresh")
    models = [bench.work / name / "lm.arpa" for name in ("daily", "fresh")]
    verdict = "the same model" if filecmp.cmp(*models, shallow=False) else "ANOTHER MODEL"
    ratio = f"{fresh.seconds / daily.seconds:.1f} times as fast; {verdict}"
    yield Row("build again with one more day", str(daily), f"from nothing: {fresh}", ratio)
