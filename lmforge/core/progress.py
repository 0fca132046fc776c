"""How the library reports its long steps, and how far each has come."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

# Wraps a long step, given its description.
Progress = Callable[[str], AbstractContextManager[object]]


@dataclass
class Position:
    """How far a step's current loop has come. Both numbers are 0 outside any loop."""

    done: int = 0
    total: int = 0

    def __str__(self) -> str:
        if self.total:
            return f"{self.done:,} of {self.total:,}"
        return f"{self.done:,}" if self.done else ""


_watched: ContextVar[Position | None] = ContextVar("watched", default=None)


def silent(_: str) -> AbstractContextManager[object]:
    """Show nothing: the default `Progress`."""
    return nullcontext()


@contextmanager
def watch_position() -> Iterator[Position]:
    """Yield the position that `track` moves within the block, for a `Progress` to show."""
    position = Position()
    token = _watched.set(position)
    try:
        yield position
    finally:
        _watched.reset(token)


def track(items: Iterable[T], total: int = 0) -> Iterator[T]:
    """Yield the items of a long loop, and count them as the progress of the step that it is in.

    Args:
        items: What the loop runs over.
        total: Their number, if it is known and they have no length.
    """
    position = _watched.get()
    if position is None or position.done or position.total:  # only the outermost loop counts
        yield from items
        return
    position.total = len(items) if isinstance(items, Sized) else total
    try:
        for item in items:
            yield item
            position.done += 1
    finally:
        position.done = 0
        position.total = 0
