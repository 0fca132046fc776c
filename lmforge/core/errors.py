"""The errors that a user can cause and mend, and messages that name options.

The library names an option by its Python parameter or recipe key, with `option`. The command line
prints the same message with flags.
"""

import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

MAX_EXPLAINED_ROWS = 10
MAX_NAMED_ROWS = 200

_LONG_WORD = re.compile(r"([^\s/]{80})[^\s/]+")  # a damaged file can have a word of any length


class OptionMention(NamedTuple):
    """A parameter or recipe key in a message, with the value to give it, if one is advised."""

    name: str
    value: str | bool | None = None

    def __str__(self) -> str:
        if self.value is None:
            return f"`{self.name}`"
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return f"`{self.name}={value}`"


class Message(str):
    """A string that remembers which of its parts name options.

    It reads as a Python caller should see it. `+` keeps the parts. An f-string, `str` or `join`
    gives a plain string, which the command line prints as it is.
    """

    parts: tuple[str | OptionMention, ...]

    def __new__(cls, *pieces: str | OptionMention) -> Self:
        message = super().__new__(cls, "".join(map(str, pieces)))
        message.parts = ()
        for piece in pieces:
            message.parts += piece.parts if isinstance(piece, Message) else (piece,)
        return message

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def render(self, name_option: Callable[[OptionMention], str]) -> str:
        """Return the text, with each option written as `name_option` writes it."""
        return "".join(part if isinstance(part, str) else name_option(part) for part in self.parts)


def option(name: str, value: str | bool | None = None) -> Message:
    """Return a mention of a parameter or recipe key, to be joined to a message with `+`."""
    return Message(OptionMention(name, value))


class UserError(Exception):
    """A fault that the user can mend, told in one line: the place, the problem and the remedy.

    Raised as it is, it means that the arguments are wrong. Other faults have subclasses.

    Attributes:
        problem: What is wrong and how to mend it, without the place.
        path: The file or folder at fault, or None.
        line: The line of that file, from 1, or None.
    """

    def __init__(
        self, problem: str, path: str | os.PathLike[str] | None = None, line: int | None = None
    ) -> None:
        self.problem = Message(problem) if path is None else _shorten_words(Message(problem))
        self.path = None if path is None else os.fspath(path)
        self.line = int(line) if line else None
        super().__init__(self.message)

    @property
    def message(self) -> Message:
        """The whole text: the place, if it is known, and then the problem."""
        if self.path is None:
            return self.problem
        place = f"{self.path}, line {self.line}" if self.line else self.path
        return f"{place}: " + self.problem

    @property
    def option(self) -> str | None:
        """The first parameter or recipe key that the message names, or None."""
        names = (part.name for part in self.problem.parts if isinstance(part, OptionMention))
        return next(names, None)

    def at(self, path: str | os.PathLike[str], line: int | None = None) -> "UserError":
        """Return this error as a fault of the given file. A plain one becomes an `InputError`."""
        kind = InputError if type(self) is UserError else type(self)
        return kind(self.message, path, line)

    def to_json(self) -> str:
        """Return the error as JSON, for a channel that carries only text."""
        return json.dumps([type(self).__name__, self.problem.parts, self.path, self.line])

    @staticmethod
    def from_json(text: str) -> "UserError":
        """Return the error that `to_json` wrote."""
        kind_name, parts, path, line = json.loads(text)
        kinds = {kind.__name__: kind for kind in UserError.__subclasses__()}
        pieces = (part if isinstance(part, str) else OptionMention(*part) for part in parts)
        return kinds.get(kind_name, UserError)(Message(*pieces), path, line)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.path, self.line)


class InputError(UserError):
    """The user's data is at fault: a log, table, recipe, ARPA file, clip, array or string."""


class ArtifactError(UserError):
    """What lmforge stored is missing, damaged or too new: a build, graph, stage or model."""


class MissingDependency(UserError):  # noqa: N818
    """An optional package or program that the job needs is not installed."""


def _shorten_words(message: Message) -> Message:
    parts = (
        _LONG_WORD.sub(r"\1…", part) if isinstance(part, str) else part for part in message.parts
    )
    return Message(*parts)


def bad_rows(problems: Sequence[tuple[int, str]], name: str) -> InputError:
    """Return one error for all the bad rows of a file, given each one's line and problem."""
    (first_line, text), *others = problems[:MAX_EXPLAINED_ROWS]
    for line, problem in others:
        text += f". Line {line}: " + problem
    if named := problems[MAX_EXPLAINED_ROWS:MAX_NAMED_ROWS]:
        text += f". Also mend lines {', '.join(str(line) for line, _ in named)}"
    if len(problems) > MAX_NAMED_ROWS:
        text += f" and {len(problems) - MAX_NAMED_ROWS:,} more"
    return InputError(text, name, first_line)


def wrong_encoding(
    name: str, encoding: str, line: int, likely: str = "big5-hkscs or gb18030"
) -> InputError:
    """Return the error for a file that is not in the encoding that it was read in."""
    problem = f"this is not {encoding}; save it as UTF-8, or, where " + option("encoding")
    return InputError(problem + f" applies, name its own, such as {likely}", name, line)
