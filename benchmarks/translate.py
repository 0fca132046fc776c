"""Learning rules and translating, with OpenCC's phrase replacement as the yardstick for speed."""

import time
from collections.abc import Callable, Iterator

import opencc

from benchmarks.harness import LMFORGE, Bench, Row
from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.translate.translator import load_shipped_translator

BATCH = 1000


def run(bench: Bench) -> Iterator[Row]:
    pairs = bench.data / "parallel" / "dictionary_train.tsv"
    learning = bench.run(f"{LMFORGE} learn-rules {pairs} -o learned.rules")
    yield Row("learn-rules, 10,960 pairs", str(learning))

    lines = [canonicalize_variants(line, YUE_HK) for line in bench.lines("text/zh_legco.txt.gz")]
    characters = sum(map(len, lines))

    def measure_speed(rewrite: Callable[[list[str]], object]) -> float:
        """Return the millions of characters a second on one core, once the tables are loaded."""
        rewrite(lines[:BATCH])
        start = time.perf_counter()
        for first in range(0, len(lines), BATCH):
            rewrite(lines[first : first + BATCH])
        return characters / (time.perf_counter() - start) / 1e6

    convert = opencc.OpenCC("tw2sp").convert
    ours = measure_speed(load_shipped_translator().translate_all)
    theirs = measure_speed(lambda batch: convert("\n".join(batch)))
    yield Row(
        "segment and translate the Hansard, one core",
        f"{ours:.1f}M characters/s",
        f"OpenCC phrase conversion: {theirs:.1f}M characters/s",
        f"{ours / theirs:.1f} times as fast",
    )
    command = bench.run(f"{LMFORGE} translate {bench.write('hansard.txt', lines)} > /dev/null")
    rate = characters / command.seconds / 1e6
    yield Row(
        "translate, with start-up and script conversion", f"{command}, {rate:.1f}M characters/s"
    )
