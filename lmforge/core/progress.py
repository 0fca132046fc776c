"""The callback through which the library reports its long steps."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# Wraps a long step, given its description.
Progress = Callable[[str], AbstractContextManager[object]]


def silent(_: str) -> AbstractContextManager[object]:
    """Show nothing: the default `Progress`."""
    return nullcontext()
