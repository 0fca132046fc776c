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
    data: Path
    peers: Path
    work: Path  # scratch space, shared by the benchmarks of one run

    def peer(self, name: str) -> Path:
        return next(self.peers.glob(f"*/bin/{name}"))

    def lines(self, name: str) -> Iterator[str]:
        opener = gzip.open if name.endswith(".gz") else open
        with opener(self.data / name, "rt", encoding="utf-8", newline="\n") as file:
            yield from (line.rstrip("\n") for line in file)

    def write(self, name: str, lines: Iterable[str]) -> Path:
        with (self.work / name).open("w", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in lines)
        return self.work / name

    def prose(self) -> Path:
        """Cantonese Wikipedia and the Hansard as sentences of characters and Latin words."""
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
        peak, cpu_before, start = 0, _children_cpu(), time.perf_counter()
        with tempfile.TemporaryFile("w+") as log:
            shell = subprocess.Popen(command, shell=True, cwd=self.work, stdout=log, stderr=log)
            while shell.poll() is None:
                peak = max(peak, _resident(shell.pid))
                with suppress(subprocess.TimeoutExpired):
                    shell.wait(0.1)
            if shell.returncode:
                log.seek(0)
                print(log.read()[-3000:], file=sys.stderr)
                raise subprocess.CalledProcessError(shell.returncode, command)
        return Cost(time.perf_counter() - start, _children_cpu() - cpu_before, peak / 1e6)

    def median(self, command: str, runs: int = 3) -> Cost:
        return sorted(self.run(command) for _ in range(runs))[runs // 2]

    def arpa_size(self, name: str | Path) -> int:
        with (self.work / name).open(encoding="utf-8") as file:
            return sum(map(int, re.findall(r"^ngram \d+=(\d+)", file.read(200), re.MULTILINE)))


def _children_cpu() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def _resident(pid: int) -> int:
    try:
        root = psutil.Process(pid)
        return sum(p.memory_info().rss for p in (root, *root.children(recursive=True)))
    except psutil.NoSuchProcess:  # it ended between two looks
        return 0
