"""How long steps are shown, by code that knows nothing of terminals."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# Wraps a long step, given its description.
Progress = Callable[[str], AbstractContextManager[object]]


def silent(_: str) -> AbstractContextManager[object]:
    return nullcontext()
