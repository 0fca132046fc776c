"""Each source's share of the probability of each n-gram in lm.arpa, kept for `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lmforge.builds.folder import MODEL, SHARES, BuildDir
from lmforge.ngram.mixing.merge import SourceShares


@dataclass(frozen=True)
class ShareTable:
    """The sources' names, and for each order, bytes with the shape (n-grams, sources)."""

    sources: Sequence[str]
    levels: SourceShares

    def get_shares(self, order: int, row: int) -> dict[str, float]:
        """Return one n-gram's shares, the largest first, without those that round to nothing."""
        parts = dict(zip(self.sources, self.levels[order - 1][row].tolist(), strict=True))
        whole = sum(parts.values())
        ranked = sorted(parts.items(), key=lambda item: -item[1])
        return {source: round(part / whole, 3) for source, part in ranked if part}


def write_shares(folder: Path, table: ShareTable) -> None:
    """Write the table into a new build."""
    arrays: dict[str, Any] = {f"shares{n}": level for n, level in enumerate(table.levels, 1)}
    np.savez_compressed(folder / SHARES, sources=np.array(table.sources), **arrays)


def read_shares(build: BuildDir) -> ShareTable | None:
    """Return a build's table, or None if it has none or if lm.arpa has been edited since."""
    if SHARES not in build.manifest.sha256 or build.is_edited(MODEL):
        return None
    with build.reading(SHARES) as path, np.load(path, allow_pickle=False) as arrays:
        levels = tuple(arrays[f"shares{order}"] for order in range(1, len(arrays)))
        return ShareTable(arrays["sources"].tolist(), levels)
