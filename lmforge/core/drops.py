"""Records that were dropped, and why."""

from collections import Counter
from typing import NamedTuple

# Records dropped, by reason.
Drops = Counter[str]


class Dropped(NamedTuple):
    """What a stage gives for a record that it refuses. The reason never quotes the record."""

    reason: str


def describe_drops(drops: Drops) -> str:
    ranked = sorted((+drops).items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{count:,} {reason}" for reason, count in ranked)
