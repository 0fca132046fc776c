"""Synthetic query logs of any size, written at millions of lines a second."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.harness import Bench
from lmforge.core.han import split_mixed_tokens

NEW_SHARE = 0.25  # of the log's lines; the rest repeat real queries, as often as those were made
USERS = 1_000_000
_LINES_AT_ONCE = 1_000_000


class SyntheticLog:
    """Draws queries. A new one is the first half of one real query and the second of another."""

    def __init__(self, bench: Bench) -> None:
        rows = [line.rsplit("\t", 1) for line in bench.lines("queries/sogou_counts.tsv.gz")]
        logged = [query for query, _ in rows]
        others = (*bench.lines("queries/shopping.txt.gz"), *bench.lines("queries/video.txt.gz"))
        real = [*logged, *others]
        self._occurrences = pa.array(logged).take(
            np.repeat(np.arange(len(rows)), [int(count) for _, count in rows])
        )
        self._first_halves = pa.array([query[: (len(query) + 1) // 2] for query in real])
        self._second_halves = pa.array([query[len(query) // 2 :] for query in real])
        self._rng = np.random.default_rng(0)

    def count_lines(self, tokens: int) -> int:
        """Return about how many lines hold so many tokens."""
        sample = self._draw(100_000).to_pylist()
        return round(tokens * len(sample) / sum(len(split_mixed_tokens(q)) for q in sample))

    def write(self, path: Path, lines: int, with_users: bool = False) -> None:
        """Write a query on each line, or else a table with the columns `user` and `query`."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            if with_users:
                file.write(b"user\tquery\n")
            for start in range(0, lines, _LINES_AT_ONCE):
                rows = self._draw(min(_LINES_AT_ONCE, lines - start))
                if with_users:
                    users = pa.array(self._rng.integers(USERS, size=len(rows))).cast(pa.string())
                    rows = pc.binary_join_element_wise(users, rows, "\t")
                text = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n")
                file.writelines([text[0].as_buffer(), b"\n"])

    def _draw(self, count: int) -> pa.StringArray:
        new = round(count * NEW_SHARE)
        halves = self._choose(self._first_halves, new), self._choose(self._second_halves, new)
        spliced = pc.binary_join_element_wise(*halves, "")
        return pa.concat_arrays([spliced, self._choose(self._occurrences, count - new)])

    def _choose(self, strings: pa.StringArray, count: int) -> pa.StringArray:
        return strings.take(self._rng.integers(len(strings), size=count))
