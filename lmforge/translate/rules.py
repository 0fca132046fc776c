"""Translation rules, and their file: ordered text that a person can read and edit."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files

from lmforge.core.errors import InputError
from lmforge.core.han import is_han
from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants

FORMAT_VERSION = 1
SHIPPED = "cantonese.rules"
EDGE = 0  # the class of the marks that end a clause, and of a line's two ends
EDGE_MARKS = frozenset("，。！？；：…,!?;\n")
MAX_CLASSES = 100

# A neighbour is a word, a class, or anything.
Neighbor = str | int | None

_PREAMBLE = """\
# Standard Chinese to written Cantonese. Rules apply in order, each to the result of the last:
#
#   replace WORDS with WORDS [after NEIGHBOUR] [before NEIGHBOUR]
#   delete WORDS [after NEIGHBOUR] [before NEIGHBOUR]
#   insert WORDS [after NEIGHBOUR] [before NEIGHBOUR]
#
# A neighbour is a word, a class such as <3>, or the <edge> of a clause. A rule's gain is the
# number of character edits that it saved in the training pairs.
"""
_VERSION = re.compile(r"lmforge rules (\d{1,9})")
_RULE = re.compile(
    r"(?P<verb>replace|delete|insert) (?P<words>.+?)(?: with (?P<target>.+?))?"
    r"(?: after (?P<after>\S+))?(?: before (?P<before>\S+))?"
)
_KEYWORDS = frozenset(("with", "after", "before"))
_COUNT = re.compile(r"\d{1,15}(\.\d+)?")
_CLASS = re.compile(r"<(\d{1,9})>")
_WORD = re.compile(r"[\w']+")


@dataclass(frozen=True)
class Rule:
    """A rewrite of the words `source` as `target`, where its neighbours match.

    Attributes:
        source: The words to replace; none for an insertion.
        target: The words to write; none for a deletion.
        after: What must stand on the left: a word, a class, or None for anything.
        before: What must stand on the right, likewise.
        gain: The character edits that it saved in training, if it was learned.
    """

    source: tuple[str, ...]
    target: tuple[str, ...]
    after: Neighbor = None
    before: Neighbor = None
    gain: int | None = field(default=None, compare=False)

    def __str__(self) -> str:
        """Return the rule as a line of a rule file, without its gain."""
        source = " ".join(self.source)
        target = " ".join(self.target)
        if source and target:
            text = f"replace {source} with {target}"
        else:
            text = f"delete {source}" if source else f"insert {target}"
        for side, neighbor in (("after", self.after), ("before", self.before)):
            if isinstance(neighbor, str):
                text += f" {side} {neighbor}"
            elif neighbor is not None:
                text += f" {side} <{neighbor or 'edge'}>"
        return text

    def sought(self) -> list[str]:
        """Return the words that the rule looks for: its source, and neighbours that are words."""
        return [*self.source, *(n for n in (self.after, self.before) if isinstance(n, str))]


@dataclass(frozen=True)
class RuleSet:
    """Rules in order, with the word list and the classes that they were learned with."""

    rules: tuple[Rule, ...]
    counts: Mapping[str, float]
    classes: Mapping[str, int]

    def class_of(self, word: str) -> int | None:
        """Return a word's class, `EDGE` for a clause's end, or None if it has no class."""
        if not word or word in EDGE_MARKS:
            return EDGE
        return self.classes.get(word)


def format_rules(rule_set: RuleSet) -> str:
    """Return the text of a rule file, which `parse_rules` reads back."""
    lines = [f"lmforge rules {FORMAT_VERSION}", _PREAMBLE, "[rules]"]
    lines += (f"{r}" if r.gain is None else f"{r}  # gain {r.gain}" for r in rule_set.rules)
    lines += ("", "[words]", "# Word, count, and class if it has one.")
    for word, count in sorted(rule_set.counts.items(), key=lambda item: (-item[1], item[0])):
        number = rule_set.classes.get(word)
        lines.append(f"{word} {count:.15g}" + (f" <{number}>" if number else ""))
    return "\n".join(lines) + "\n"


def parse_rules(text: str, name: str) -> RuleSet:
    """Return the rule set in the text of a rule file.

    Args:
        text: The file's content, which may have been edited by hand.
        name: The file's name, for errors.

    Raises:
        InputError: If the version is wrong, a line is malformed, or a rule could never fire.
    """
    lines = _content_lines(canonicalize_variants(text.removeprefix("\ufeff"), YUE_HK))
    _check_version(next(lines, (None, "", "")), name)
    rules: dict[int, Rule] = {}
    counts: dict[str, float] = {}
    classes: dict[str, int] = {}
    section = ""
    for number, line, comment in lines:
        try:
            if line in ("[rules]", "[words]"):
                section = line
            elif section == "[rules]":
                rules[number] = _parse_rule(line, comment)
            elif section == "[words]":
                _parse_word(line, counts, classes)
            else:
                raise ValueError("a line [rules] or [words] must come before this one")
        except ValueError as error:
            raise InputError(str(error), name, number) from None

    used_classes = {EDGE, *classes.values()}
    produced_words: set[str] = set()
    for number, rule in rules.items():
        for word in rule.sought():
            if (
                len(word) > 1
                and any(map(is_han, word))
                and not (word in counts or word in produced_words)
            ):
                remedy = f"add a line such as '{word} 100' under [words], or write it as its words"
                raise InputError(f"{word} is not a listed word; {remedy}", name, number)
        for neighbor in (rule.after, rule.before):
            if isinstance(neighbor, int) and neighbor not in used_classes:
                raise InputError(f"no word under [words] has the class <{neighbor}>", name, number)
        produced_words.update(rule.target)
    return RuleSet(tuple(rules.values()), counts, classes)


@cache
def load_shipped_rules() -> RuleSet:
    """Return the shipped Cantonese rules, which are parsed once."""
    return parse_rules((files("lmforge.rules") / SHIPPED).read_text(encoding="utf-8"), SHIPPED)


def _content_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield the number, single-spaced content and comment of each line that has content."""
    for number, line in enumerate(text.split("\n"), 1):
        content, _, comment = line.partition("#")
        words = content.split()
        if words:
            yield number, " ".join(words), comment


def _check_version(first: tuple[int | None, str, str], name: str) -> None:
    """Raise an InputError unless the file's first line names the format that this release reads."""
    number, line, _ = first
    match = _VERSION.fullmatch(line)
    if not match:
        problem = f"a rule file opens with 'lmforge rules {FORMAT_VERSION}'; learn-rules makes one"
        raise InputError(problem, name, number)
    if int(match[1]) != FORMAT_VERSION:
        problem = f"this lmforge reads rules of format {FORMAT_VERSION}, not {match[1]}; upgrade it"
        raise InputError(problem, name, number)


def _parse_rule(line: str, comment: str) -> Rule:
    """Return the rule on a line of [rules], or raise a ValueError that says how to write it."""
    match = _RULE.fullmatch(line)
    words = tuple(match["words"].split()) if match else ()
    target = tuple((match["target"] or "").split()) if match else ()
    if not match or (match["verb"] == "replace") != bool(target) or _KEYWORDS & {*words, *target}:
        raise ValueError(
            "write 'replace WORDS with WORDS', 'delete WORDS' or 'insert WORDS', then "
            "'after NEIGHBOUR', 'before NEIGHBOUR' or both, in that order and with spaces between"
        )
    for word in (*words, *target):
        if not _WORD.fullmatch(word):
            raise ValueError(f"{word} is not a word; a mark or a class can only be a neighbour")
    after = _parse_neighbor(match["after"])
    before = _parse_neighbor(match["before"])
    if match["verb"] == "insert":
        if not isinstance(after, str) and not isinstance(before, str):
            raise ValueError("an insertion needs a word as its neighbour on one side")
        target = words
        words = ()
    gain = re.match(r"\s*gain\s+(\d{1,15})", comment)
    return Rule(words, target, after, before, int(gain[1]) if gain else None)


def _parse_neighbor(text: str | None) -> Neighbor:
    """Return a neighbour condition: a word or mark, a class, or None if there is none."""
    if text == "<edge>":
        return EDGE
    if text is None or len(text) == 1 or _WORD.fullmatch(text):
        return text
    return _parse_class(text, "a neighbour is one word, one mark, <edge> or")


def _parse_class(text: str, expected: str) -> int:
    """Return the number in a class such as `<3>`, or raise a ValueError that opens `expected`."""
    match = _CLASS.fullmatch(text)
    if not match or not 1 <= int(match[1]) <= MAX_CLASSES:
        raise ValueError(f"{expected} a class from <1> to <{MAX_CLASSES}>, not {text}")
    return int(match[1])


def _parse_word(line: str, counts: dict[str, float], classes: dict[str, int]) -> None:
    """Add a line of [words] to `counts` and `classes`, or raise a ValueError."""
    word, *rest = line.split()
    counted = bool(rest and _COUNT.fullmatch(rest[0]) and float(rest[0]))
    if word in ("replace", "delete", "insert") and not counted:
        raise ValueError("this rule is among the words; move it above the line [words]")
    if not counted:
        raise ValueError("write a word, a count above 0 and perhaps a class, as in '今日 50 <3>'")
    counts[word] = counts.get(word, 0) + float(rest[0])
    if rest[1:]:
        classes[word] = _parse_class(" ".join(rest[1:]), "the line may end in")
