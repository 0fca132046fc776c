"""Training from text to ARPA, against KenLM's lmplz, and on ten times the corpus."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks.harness import LMFORGE, Bench, Cost, Row


def run(bench: Bench) -> Iterator[Row]:
    """Yield the rows of the training benchmark."""
    prose = bench.prose()
    with prose.open(encoding="utf-8", newline="\n") as file:
        tenth = bench.write("tenth.txt", (line[:-1] for line in islice(file, 0, None, 10)))

    def train(text: Path, flags: str = "") -> Cost:
        return bench.median(f"{LMFORGE} train {text} --order 4 {flags} -o ours.arpa")

    # The tenth goes first. Its median leaves out the run that fills the compile cache.
    small = train(tenth, "--smoothing kneser-ney")
    theirs = bench.median(f"{bench.peer('lmplz')} -o 4 -S 4G -T . < {prose} > theirs.arpa")
    textbook = train(prose, "--smoothing kneser-ney")
    size = bench.arpa_size("ours.arpa")
    if size != bench.arpa_size("theirs.arpa"):
        raise RuntimeError("lmplz and lmforge counted different n-grams")

    bounded = "--memory 700M"
    for name, ours in (
        ("Kneser-Ney", textbook),
        ("tuned", train(prose)),
        (f"Kneser-Ney, `{bounded}`", train(prose, f"--smoothing kneser-ney {bounded}")),
        (f"tuned, `{bounded}`", train(prose, bounded)),
    ):
        speed = f"{theirs.seconds / ours.seconds:.1f} times as fast"
        yield Row(
            f"train {size / 1e6:.1f}M n-grams, {name}",
            str(ours),
            f"lmplz: {theirs}",
            f"{speed}, in {ours.peak_mb / theirs.peak_mb:.0%} of the memory",
        )
    yield Row(
        "train on ten times the text",
        f"{small.seconds:.1f} s, then {textbook.seconds:.1f} s",
        ratio=f"{textbook.seconds / small.seconds:.1f} times the time",
    )
    for name in ("ours.arpa", "theirs.arpa"):
        (bench.work / name).unlink()
