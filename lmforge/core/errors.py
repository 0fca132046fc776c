"""The error that a user can cause and mend."""


class UserError(Exception):
    """Shown as one line with no traceback, so it says where, what and the remedy."""


def located(problem: str, name: str, line: int | None = None) -> UserError:
    """An error that opens with the file, and with the line if it is known."""
    return UserError(f"{name}, line {line}: {problem}" if line else f"{name}: {problem}")
