"""The error that a user can cause and mend."""

import re
from collections.abc import Sequence

MAX_EXPLAINED_ROWS = 10
MAX_NAMED_ROWS = 200

_RUN = re.compile(r"([^\s/]{80})[^\s/]+")  # a damaged file can have a word of any length


class UserError(Exception):
    """Shown as one line with no traceback, so it says where, what and the remedy."""


def located(problem: str, name: str, line: int | None = None) -> UserError:
    """An error that opens with the file, and with the line if it is known."""
    problem = _RUN.sub(r"\1…", problem)
    return UserError(f"{name}, line {line}: {problem}" if line else f"{name}: {problem}")


def bad_rows(problems: Sequence[tuple[int, str]], name: str) -> UserError:
    """Return one error for all the bad rows of a file, given each one's line and problem."""
    (first_line, text), *others = problems[:MAX_EXPLAINED_ROWS]
    text += "".join(f". Line {line}: {problem}" for line, problem in others)
    if named := problems[MAX_EXPLAINED_ROWS:MAX_NAMED_ROWS]:
        text += f". Also mend lines {', '.join(str(line) for line, _ in named)}"
    if len(problems) > MAX_NAMED_ROWS:
        text += f" and {len(problems) - MAX_NAMED_ROWS:,} more"
    return located(text, name, first_line)


def wrong_encoding(
    name: str, encoding: str, line: int, likely: str = "big5-hkscs or gb18030"
) -> UserError:
    """Return the error for a file that is not in the encoding that it was read in."""
    remedy = f"save it as UTF-8, or, where --encoding applies, name its own, such as {likely}"
    return located(f"this is not {encoding}; {remedy}", name, line)
