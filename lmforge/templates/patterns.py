r"""Parse a pattern into a tree that says how likely each of its sentences is.

    {place}     one of a slot's values
    (a|b|c)     one of the alternatives, which are equally likely
    [a]  [a|b]  an optional part, which is there half of the time
    \(          the character itself

The full-width marks that a Chinese keyboard types mean the same. Neighbouring parts without slots
are joined into whole wordings, so that `(2|3)個` and `ticket[s]` are normalised as they would be
in a query.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lmforge.core.errors import InputError

MAX_LENGTH = 1000  # characters of a pattern
MAX_DEPTH = 20  # of brackets within brackets
MAX_JOINED = 64  # wordings of neighbouring parts; any more start a new piece

_FULL_WIDTH = str.maketrans("（）［］｛｝｜", "()[]{}|")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_LEXEME = re.compile(r"\\(?P<escaped>.)|(?P<mark>[][(){}|（）［］｛｝｜])|.", re.DOTALL)
_QUANTIFIERS = ("?", "*", "+")


@dataclass(frozen=True)
class Wordings:
    """Texts with their probabilities, which sum to one. A text may be empty."""

    probabilities: dict[str, float]


@dataclass(frozen=True)
class Slot:
    """One of the values of the slot with this name."""

    name: str


@dataclass(frozen=True)
class Concatenation:
    """Each of the parts, one after another."""

    parts: tuple["Pattern", ...]


@dataclass(frozen=True)
class Alternation:
    """One of the options, each with the probability at the same place."""

    options: tuple["Pattern", ...]
    probabilities: tuple[float, ...]


Pattern = Wordings | Slot | Concatenation | Alternation

NOTHING = Wordings({"": 1.0})


def parse_pattern(text: str) -> Pattern:
    """Return the tree of one pattern.

    Raises:
        InputError: Its brackets do not match, it has a quantifier, or it is over a limit.
    """
    if len(text) > MAX_LENGTH:
        raise InputError(f"the pattern is over {MAX_LENGTH:,} characters; move lists into slots")
    lexemes = [
        _Lexeme(
            match["escaped"] or match[0],
            match["mark"] and match["mark"].translate(_FULL_WIDTH),
            match[0] in _QUANTIFIERS,
        )
        for match in _LEXEME.finditer(text)
    ]
    return _parse_alternatives(iter(lexemes), None, 0)


def list_leaves(
    pattern: Pattern, probability: float = 1.0
) -> Iterator[tuple[Wordings | Slot, float]]:
    """Yield each set of wordings and each use of a slot, with the chance that a sentence has it."""
    if isinstance(pattern, Concatenation):
        for part in pattern.parts:
            yield from list_leaves(part, probability)
    elif isinstance(pattern, Alternation):
        for option, share in zip(pattern.options, pattern.probabilities, strict=True):
            yield from list_leaves(option, probability * share)
    else:
        yield pattern, probability


def can_be_empty(pattern: Pattern) -> bool:
    """Return True if one of the pattern's sentences has no text."""
    if isinstance(pattern, Concatenation):
        return all(map(can_be_empty, pattern.parts))
    if isinstance(pattern, Alternation):
        return any(map(can_be_empty, pattern.options))
    return isinstance(pattern, Wordings) and "" in pattern.probabilities


class _Lexeme(NamedTuple):
    """One character: as it was typed, and the mark of syntax that it is, if any."""

    character: str
    mark: str | None
    is_quantifier: bool


def _parse_alternatives(lexemes: Iterator[_Lexeme], opener: str | None, depth: int) -> Pattern:
    """Parse up to the bracket that closes `opener`, or to the end if that is None."""
    if depth > MAX_DEPTH:
        raise InputError(f"brackets are nested over {MAX_DEPTH} deep; split the pattern")
    alternatives: list[list[Pattern]] = [[]]
    text = ""  # since the last mark
    for lexeme in lexemes:
        parts = alternatives[-1]
        if lexeme.is_quantifier and parts and not text:
            raise InputError(
                f"{lexeme.character} after a bracket does not repeat or leave out a part; write an "
                f"optional part as [part], or \\{lexeme.character} for the character itself"
            )
        if not lexeme.mark:
            text += lexeme.character
            continue
        parts.append(Wordings({text: 1.0}))
        text = ""
        if lexeme.mark == "|":
            alternatives.append([])
        elif lexeme.mark == "{":
            parts.append(_parse_slot(lexemes))
        elif lexeme.mark == "(":
            parts.append(_parse_alternatives(lexemes, "(", depth + 1))
        elif lexeme.mark == "[":
            parts.append(_choose([_parse_alternatives(lexemes, "[", depth + 1), NOTHING]))
        elif opener and lexeme.mark == _CLOSERS[opener]:
            break
        elif opener:
            raise InputError(f"{opener} is closed by {lexeme.mark}; use {_CLOSERS[opener]}")
        else:
            raise InputError(f"{lexeme.mark} closes nothing; remove it, or write \\{lexeme.mark}")
    else:
        if opener:
            raise InputError(f"{opener} is never closed; add {_CLOSERS[opener]}")
        alternatives[-1].append(Wordings({text: 1.0}))
    return _choose([_concatenate(parts) for parts in alternatives])


def _parse_slot(lexemes: Iterator[_Lexeme]) -> Slot:
    name = ""
    for lexeme in lexemes:
        if lexeme.mark == "}" and name.strip():
            return Slot(name.strip())
        if lexeme.mark:
            break
        name += lexeme.character
    raise InputError("a slot is one name in braces, such as {place}; alternatives are (a|b)")


def _concatenate(parts: Sequence[Pattern]) -> Pattern:
    """Return the parts in a row, with neighbouring wordings joined while there are few."""
    joined: list[Pattern] = []
    for part in parts:
        last = joined[-1] if joined else None
        if isinstance(last, Wordings) and isinstance(part, Wordings):
            sizes = len(last.probabilities), len(part.probabilities)
            if min(sizes) == 1 or math.prod(sizes) <= MAX_JOINED:
                joined[-1] = _join(last, part)
                continue
        if part != NOTHING:
            joined.append(part)
    if len(joined) > 1:
        return Concatenation(tuple(joined))
    return joined[0] if joined else NOTHING


def _join(first: Wordings, second: Wordings) -> Wordings:
    probabilities: defaultdict[str, float] = defaultdict(float)
    for head, head_probability in first.probabilities.items():
        for tail, tail_probability in second.probabilities.items():
            probabilities[head + tail] += head_probability * tail_probability
    return Wordings(dict(probabilities))


def _choose(options: Sequence[Pattern]) -> Pattern:
    """Return a choice among equally likely options, as one set of wordings if they all are."""
    if len(options) == 1:
        return options[0]
    share = 1 / len(options)
    probabilities: defaultdict[str, float] = defaultdict(float)
    for option in options:
        if not isinstance(option, Wordings):
            return Alternation(tuple(options), (share,) * len(options))
        for text, probability in option.probabilities.items():
            probabilities[text] += share * probability
    return Wordings(dict(probabilities))
