"""The error that a user can cause and mend."""

import re

_RUN = re.compile(r"([^\s/]{80})[^\s/]+")  # a damaged file can have a word of any length


class UserError(Exception):
    """Shown as one line with no traceback, so it says where, what and the remedy."""


def located(problem: str, name: str, line: int | None = None) -> UserError:
    """An error that opens with the file, and with the line if it is known."""
    problem = _RUN.sub(r"\1…", problem)
    return UserError(f"{name}, line {line}: {problem}" if line else f"{name}: {problem}")
