"""Records that were dropped, and why."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

# The number of records dropped for each reason.
Drops = Counter[str]


class DropReason(StrEnum):
    """The reasons that `compare` and the report's verdict act on. Other reasons are only shown.

    The values are keys in stored reports, so they must not be reworded.
    """

    HELD_OUT_FOR_DEV = "held out for dev"
    HELD_OUT_FOR_TEST = "held out for test"
    BEFORE_THE_WINDOW = "before the window"
    IN_THE_FUTURE = "dated in the future"


# The recipe asks for these drops, so they are no sign of a broken log.
SET_ASIDE = frozenset(
    {DropReason.HELD_OUT_FOR_DEV, DropReason.HELD_OUT_FOR_TEST, DropReason.BEFORE_THE_WINDOW}
)


class Dropped(NamedTuple):
    """What a stage returns for a record that it refuses. The reason never quotes the record."""

    reason: str


def describe_drops(drops: Drops) -> str:
    """Return the counts as text, the largest first: "12 other language, 3 too long"."""
    ranked = sorted((+drops).items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{count:,} {reason}" for reason, count in ranked)
