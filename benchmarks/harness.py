"""What every benchmark needs: timed commands, peers, corpora, and the rows of the table."""

import gzip
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

from lmforge.core.han import HAN

LMFORGE = f"{sys.executable} -m lmforge"


class Cost(NamedTuple):
    """The wall time, CPU time and peak memory of one command."""

    seconds: float
    cpu_seconds: float
    peak_mb: float  # of all the command's processes together

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.peak_mb:,.0f} MB"


class Row(NamedTuple):
    """A line of the table in docs/benchmarks.md."""

    job: str
    lmforge: str
    peer: str = ""
    ratio: str = ""


@dataclass(frozen=True)
class Bench:
    """The folders of one run: the public data, the peers, and scratch space."""

    data: Path
    peers: Path
    work: Path  # scratch space, shared by the benchmarks of one run

    def peer(self, name: str) -> Path:
        """Return the path of another toolkit's program."""
        return next(self.peers.glob(f"*/bin/{name}"))

    def lines(self, name: str) -> Iterator[str]:
        """Yield the lines of a file of the public data."""
        opener = gzip.open if name.endswith(".gz") else open
        with opener(self.data / name, "rt", encoding="utf-8", newline="\n") as file:
            yield from (line.rstrip("\n") for line in file)

    def write(self, name: str, lines: Iterable[str]) -> Path:
        """Write lines to a file in the scratch folder, and return its path."""
        with (self.work / name).open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        return self.work / name

    def prose(self) -> Path:
        """Return a file of Cantonese Wikipedia and the Hansard, as tokenised sentences."""
        path = self.work / "prose.txt"
        if not path.exists():
            token = re.compile(f"[{HAN}]|[a-z]+|[0-9]")
            texts = (*self.lines("text/yue_wikipedia.txt.gz"), *self.lines("text/zh_legco.txt.gz"))
            sentences = (part for text in texts for part in re.split("[。！？；]", text.lower()))
            self.write(path.name, filter(None, (" ".join(token.findall(s)) for s in sentences)))
        return path

    def run(self, command: str) -> Cost:
        """Run a shell command in the scratch folder, and sample its memory as it goes."""
        os.sync()  # or this command would share the cores with writing out the last one's files
        peak = 0
        cpu_before = _measure_children_cpu()
        start = time.perf_counter()
        with tempfile.TemporaryFile("w+") as log:
            shell = subprocess.Popen(command, shell=True, cwd=self.work, stdout=log, stderr=log)
            while shell.poll() is None:
                peak = max(peak, _measure_resident_bytes(shell.pid))
                with suppress(subprocess.TimeoutExpired):
                    shell.wait(0.1)
            if shell.returncode:
                log.seek(0)
                print(log.read()[-3000:], file=sys.stderr)
                raise subprocess.CalledProcessError(shell.returncode, command)
        return Cost(time.perf_counter() - start, _measure_children_cpu() - cpu_before, peak / 1e6)

    def median(self, command: str, runs: int = 3) -> Cost:
        """Run a command several times, and return the cost of the median run by wall time."""
        return sorted(self.run(command) for _ in range(runs))[runs // 2]

    def arpa_size(self, name: str | Path) -> int:
        """Return the number of n-grams in an ARPA file's header."""
        with (self.work / name).open(encoding="utf-8") as file:
            return sum(map(int, re.findall(r"^ngram \d+=(\d+)", file.read(200), re.MULTILINE)))


def _measure_children_cpu() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def _measure_resident_bytes(pid: int) -> int:
    try:
        root = psutil.Process(pid)
        return sum(p.memory_info().rss for p in (root, *root.children(recursive=True)))
    except psutil.NoSuchProcess:  # it ended between two looks
        return 0
