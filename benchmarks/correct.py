"""The corrector's latency on queries, and its time on long lines, with a build of 3M n-grams.

Times are CPU times in one thread, once the build is loaded. No other tool does this job.
"""

import statistics
import time
from collections.abc import Iterator, Sequence

from benchmarks.harness import Bench, Row
from lmforge.correction.corrector import Corrector
from tools.tables.correction import make_builds

LINE_LENGTHS = (1000, 10_000)  # characters


def run(bench: Bench) -> Iterator[Row]:
    corrector = Corrector.load(make_builds(bench.data)["large"])
    queries = sorted(set(bench.lines("queries/hk_trends_test.txt")))
    sentences = [line.split("\t")[1] for line in bench.lines("recognised/apple_dev.tsv")]
    corrector.correct("清泉橋 star bucks")  # loads the tables and kernels
    for kind, lines in (("queries", queries), ("recognised sentences", sentences)):
        milliseconds = _time_each(corrector, lines)
        slow = statistics.quantiles(milliseconds, n=20)[-1]
        figures = f"median {statistics.median(milliseconds):.1f} ms; 95% within {slow:.1f} ms"
        yield Row(f"Correct {len(lines):,} {kind}, one at a time", figures)
    text = "".join(sentences)
    for length in LINE_LENGTHS:
        [total] = _time_each(corrector, [text[:length]])
        yield Row(f"Correct one line of {length:,} characters", f"{total / length:.2f} ms each")


def _time_each(corrector: Corrector, lines: Sequence[str]) -> list[float]:
    """Return the milliseconds that each line takes."""
    times = []
    for line in lines:
        start = time.thread_time()
        corrector.correct(line)
        times.append(1000 * (time.thread_time() - start))
    return times
